"""The options that all verbs on audio share, for files and live."""

import _thread
import argparse
import contextlib
import functools
import shlex
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from sordino.rt.base.errors import UsageError
from sordino.rt.cli.signals import on_stop_signals
from sordino.rt.graphs.graph import Graph
from sordino.rt.io.audiofile.formats import RAW_FORMATS, AudioFormat
from sordino.rt.ui.runs.folders import Files

if TYPE_CHECKING:
    from sordino.rt.live.live import Live
    from sordino.rt.ui.terminal.view import Panel

LIVE_OPTIONS = ("backend", "input_device", "output_device", "monitor", "virtual_mic", "no_connect", "block", "seconds")
MICROPHONE_OPTIONS = ("backend", "input_device", "no_connect", "rate", "channels", "block", "seconds")
ONLY_LIVE = "is for live audio; leave out either it or the INPUT"


def refuse(options: argparse.Namespace, names: Iterable[str], reason: str) -> None:
    """Raise `UsageError` if any of these options was given."""
    for name in names:
        if getattr(options, name) is not None:
            raise UsageError(f"--{name.replace('_', '-')} {reason}")


def named_files(options: argparse.Namespace, for_one_file: Iterable[str] = ()) -> Files:
    """Check the options of a run on files. Those `for_one_file` are refused for several, like --plot and --raw."""
    refuse(options, LIVE_OPTIONS, ONLY_LIVE)
    *others, last = options.sources
    if options.target is None:
        if len(others) == 1 and not last.exists():
            raise UsageError(f"{last}: to write there, say -o {last}")
        raise UsageError(f"{last}: say where the result goes, with -o OUTPUT")
    files = Files(options.sources, options.target, options.has_slash, plot=options.plot)
    if files.are_several:
        refuse(options, ["plot", "raw", *for_one_file], "takes one file, not a folder or several")
    if options.raw and options.rate is None:
        raise UsageError("raw PCM does not state its rate; give it with --rate")
    if not options.raw and (options.rate, options.channels) != (None, None):
        raise UsageError("a file keeps its own rate and channels; --rate and --channels are for devices and --raw")
    return files._replace(raw=options.raw and AudioFormat(options.rate, _channels(options), RAW_FORMATS[options.raw]))


def make_live(graph: Graph, options: argparse.Namespace, **more: Any) -> "Live":
    """Return `graph` on the devices that the options name. `more` goes to `Live`."""
    from sordino.rt.live.live import Live

    refuse(options, ["plot"], "draws a file; name an INPUT")
    return Live(
        graph,
        input=options.input_device,
        output=options.output_device,
        monitor=bool(options.monitor),
        virtual_mic=bool(options.virtual_mic),
        backend=options.backend,
        connect=not options.no_connect,
        channels=_channels(options),
        rate_hz=options.rate,
        block_frames=options.block,
        raw_subtype=RAW_FORMATS.get(options.raw),
        seconds=options.seconds,
        **more,
    )


def show_until_stopped(
    live: "Live",
    panel: "Panel",
    beside: contextlib.AbstractContextManager[Any] | None = None,
    *,
    is_recorded: bool = False,
) -> None:
    """Show a running `live`, and let `set` reach it, until it ends. Then close it. `beside` is entered meanwhile."""
    from sordino.rt.control.requests import obey
    from sordino.rt.control.server import serving
    from sordino.rt.ui.terminal.view import LiveView

    stops: list[int] = []

    def ask_to_stop(number: int) -> None:
        stops.append(number)
        _thread.start_new_thread(live.gate.nudge, ())  # This thread may be just about to wait there, and miss it.

    on_stop_signals(ask_to_stop)  # From here on a signal only asks, so nothing cuts the recording short.
    channel = serving(functools.partial(obey, live, shlex.join(["sordino", *sys.argv[1:]]), panel.details))
    with contextlib.closing(live), beside or contextlib.nullcontext(), channel:
        LiveView(live, panel, should_stop=lambda: bool(stops), is_recorded=is_recorded).run()


def _channels(options: argparse.Namespace) -> int:
    return 1 if options.channels is None else int(options.channels)
