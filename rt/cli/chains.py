"""The verbs `denoise` and `run`."""

import argparse

from sordino.rt.chain_text import parse_chain
from sordino.rt.cli.audio import check_for_files, make_live, raw_format, show_until_stopped
from sordino.rt.errors import UsageError
from sordino.rt.graph import Chain
from sordino.rt.io.audiofile.formats import PIPE
from sordino.rt.plugins import Denoise
from sordino.rt.ui.file_jobs import process_file, process_folder
from sordino.rt.ui.spectrum_panel import SpectrumPanel


def run_chain(options: argparse.Namespace) -> None:
    if options.verb == "run":
        chain = parse_chain(options.chain)
    else:
        chain = Chain(Denoise(**{name: getattr(options, name) for name in Denoise.parameters}))
    (_run_live if options.source is None else _run_files)(chain, options)


def _run_files(chain: Chain, options: argparse.Namespace) -> None:
    check_for_files(options)
    source, target = options.source, options.target
    if source != PIPE and source.is_dir():
        if options.plot or options.raw:
            raise UsageError(f"{source}: --plot and --raw take one file, not a folder")
        process_folder(chain, source, target)
    else:
        process_file(chain, source, target, raw=raw_format(options), plot=options.plot)


def _run_live(chain: Chain, options: argparse.Namespace) -> None:
    with make_live(chain, options, record=options.target) as live:
        show_until_stopped(live, SpectrumPanel(live))
