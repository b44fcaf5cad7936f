"""The verb `evaluate`."""

import argparse
import contextlib
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sordino.rt.base.errors import UsageError
from sordino.rt.cli.options import path_argument
from sordino.rt.tools.evaluation.evaluate import SNRS_DB, evaluate_trackers
from sordino.rt.ui.pictures.evaluation import draw_against_snr, draw_estimates
from sordino.rt.ui.progress import ProgressBar
from sordino.rt.ui.reports.evaluation import evaluation_text, write_results, write_summaries
from sordino.rt.ui.runs.folders import reserved

WRITERS: dict[Path, Callable[[Any, Path], None]] = {
    Path("summary.csv"): write_summaries,
    Path("results.csv"): write_results,
    Path("mean-error.png"): draw_against_snr,
    Path("variance.png"): functools.partial(draw_against_snr, measure="variance_db2"),
    Path("estimates.png"): draw_estimates,
}


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    many = functools.partial(add, action="extend", nargs="+", default=[])
    many("--speech", type=path_argument, metavar="PATH", help="files or folders of clean speech, which are joined")
    many("--noise", type=path_argument, metavar="PATH", help="files or folders, beside white and modulated white noise")
    many("--tracker", metavar="NAME", help="names, or .py files with subclasses of Tracker (default: all built-in)")
    many("--snr", type=float, metavar="DB", help="default: -5 0 5 10 15 20")
    add("--seconds", type=float, default=120, metavar="S", help="the most speech to use (default: %(default)s)")
    add("--rate", type=int, default=8000, metavar="HZ", help="all is resampled to this (default: %(default)s)")
    add("--frame", type=int, metavar="SAMPLES", help="default: 32 ms, which is 256 at 8000 Hz")
    add("--no-quality", action="store_true", help="leave out PESQ and STOI, which are slow")
    add("-o", "--output", dest="target", type=path_argument, metavar="FOLDER", help="write CSV files and plots here")


def run(options: argparse.Namespace) -> None:
    if not options.speech:
        raise UsageError("evaluate needs clean speech to mix with noise; give --speech with audio files or folders")
    inputs = [*options.speech, *options.noise, *map(Path, options.tracker)]
    with contextlib.ExitStack() as stack:
        outputs = {
            stack.enter_context(reserved(options.target / name, (name.suffix,), inputs)): write
            for name, write in (WRITERS.items() if options.target else ())
        }
        with ProgressBar("evaluating") as bar:
            evaluation = evaluate_trackers(
                options.speech,
                options.noise,
                options.tracker or None,
                seconds=options.seconds,
                snrs_db=options.snr or SNRS_DB,
                rate_hz=options.rate,
                frame_size=options.frame,
                quality=not options.no_quality,
                progress=bar.advance_to,
            )
        print(evaluation_text(evaluation), flush=True)
        for path, write in outputs.items():
            write(evaluation, path)
