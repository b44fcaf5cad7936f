"""`sordino noise`: a tracker's estimate over a recording, as data or as a picture."""

import argparse
import functools
from collections.abc import Iterator
from pathlib import Path

from sordino.kernels.noise.trackers.table import TRACKERS
from sordino.rt.base.atomic import PIPE
from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.base.remarks import remark
from sordino.rt.cli.audio import LIVE_OPTIONS, named_files
from sordino.rt.cli.options import add_output_option, path_argument
from sordino.rt.io.audiofile.formats import RAW_FORMATS, Audio, Reader, gathered
from sordino.rt.tasks.files import blaming
from sordino.rt.tasks.noise.analysis import DEFAULT_TRACKER, WINDOW_MS, Analysis, AudioTracker, write_archive
from sordino.rt.tasks.noise.tracker import tracker_name
from sordino.rt.ui.pictures.noise import NoisePicture
from sordino.rt.ui.runs.folders import Job, reserved, write_each

SUFFIXES = ".npz", ".png"


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sources", nargs="+", type=path_argument, metavar="INPUT", help="files, folders, or - for a pipe")
    add_output_option(parser, "a .npz, a .png, or a folder of .npz files")
    add("--tracker", default=DEFAULT_TRACKER, metavar="NAME", help=f"{', '.join(TRACKERS)} (default: %(default)s)")
    add("--window", type=float, default=WINDOW_MS, metavar="MS", help="the window's length (default: %(default)g)")
    add("--hop", type=float, metavar="MS", help="from one frame to the next (default: half the window)")
    add("--raw", choices=RAW_FORMATS, help="the input is headerless PCM")
    add("--rate", type=int, metavar="HZ", help="the rate of raw PCM")
    add("--channels", type=int, metavar="N", help="the channels of raw PCM (default: 1)")


def run(options: argparse.Namespace) -> None:
    tracker = tracker_name(options.tracker)
    files = named_files(argparse.Namespace(**dict.fromkeys([*LIVE_OPTIONS, "plot"]), **vars(options)))
    if not files.go_to_folder and files.target.suffix.lower() not in SUFFIXES:
        raise UsageError(f"{files.target}: end the name in .npz for the numbers, or in .png for a picture")
    write_each(files, functools.partial(_write, options, tracker), suffix=".npz")


def _write(options: argparse.Namespace, tracker: str, job: Job) -> None:
    source, target = job.source, job.target
    with job.reading() as reader, reserved(target, SUFFIXES, [source]) as partial:
        with blaming(source):
            analysis = Analysis.in_ms(reader.format.rate_hz, options.window, options.hop)
        follower = AudioTracker(analysis, tracker, reader.format.channels)
        blocks = _checked_blocks(reader, source, analysis)
        if target.suffix.lower() == ".npz":
            write_archive((part for block in blocks for part in follower.follow(block)), analysis, tracker, partial)
        else:
            picture = NoisePicture(analysis, reader.format.channels)
            for block in blocks:
                picture.watch(block, follower.follow(block))
            picture.draw(f"{source.name if source != PIPE else 'standard input'}: the noise by {tracker}", partial)


def _checked_blocks(reader: Reader, source: Path, analysis: Analysis) -> Iterator[Audio]:
    """At the end, refuse an input that gave no frame."""
    frames, is_silent = 0, True
    for block in gathered(reader.blocks()):
        frames, is_silent = frames + len(block), is_silent and not block.any()
        yield block
    if not analysis.count(frames):
        length_ms, window_ms = (1000 * count / analysis.rate_hz for count in (frames, analysis.window_frames))
        raise SordinoError(
            f"{source}: its {length_ms:.4g} ms do not fill one window of {window_ms:.4g} ms; give a longer recording"
        )
    if is_silent:
        remark(f"{source}: is digital silence, so its noise is zero")
