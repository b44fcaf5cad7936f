"""The verbs `denoise` and `run`."""

import argparse
import contextlib

from sordino.rt.chain_text import parse_chain
from sordino.rt.cli.audio import ONLY_LIVE, check_for_files, make_live, raw_format, refuse, show_until_stopped
from sordino.rt.errors import UsageError
from sordino.rt.foreign.stdout import reserve_stdout
from sordino.rt.graph import Chain
from sordino.rt.io.audiofile.formats import PIPE
from sordino.rt.live.reloader import Reloader, plugin_files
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
    refuse(options, vars(options).keys() & {"watch"}, ONLY_LIVE)
    source, target = options.source, options.target
    if source != PIPE and source.is_dir():
        if options.plot or options.raw:
            raise UsageError(f"{source}: --plot and --raw take one file, not a folder")
        process_folder(chain, source, target)
    else:
        process_file(chain, source, target, raw=raw_format(options), plot=options.plot)


def _run_live(chain: Chain, options: argparse.Namespace) -> None:
    is_watched = getattr(options, "watch", None)
    if is_watched and not plugin_files(chain):
        raise UsageError("--watch reloads plugin files, and the chain names no FILE.py")
    reserve_stdout(chain, options.target)
    live = make_live(chain, options, record=options.target)
    with live, Reloader(live) if is_watched else contextlib.nullcontext():
        show_until_stopped(live, SpectrumPanel(live))
