"""The verb `latency`."""

import argparse
import contextlib

from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.cli.options import add_trust_option, path_argument
from sordino.rt.ui.progress import ProgressBar

PASSED_ON = "sweep", "seconds", "backend", "rate_hz", "block_frames", "input", "output", "monitor", "loop"


def block_sizes(text: str) -> list[int]:
    try:
        return [int(size) for size in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected frames such as 128 or 64,128,256, not {text!r}") from None


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("chain", nargs="?", default="denoise", metavar="CHAIN", help="as for `run` (default: %(default)s)")
    add_trust_option(parser)
    add("--sweep", action="store_true", help="try block sizes, idle and under load, and recommend one")
    add("--seconds", type=float, default=1, metavar="S", help="how long to time each case (default: %(default)s)")
    add("--backend", choices=("jack", "portaudio", "dummy", "simulated"), help="default: the first of these that works")
    about = "the block size; with --sweep, a list such as 64,128,256"
    add("--block", dest="block_frames", type=block_sizes, metavar="FRAMES", help=about)
    add("--rate", dest="rate_hz", type=int, metavar="HZ", help="the device's rate")
    add = parser.add_argument_group("the round trip (plays a second of quiet noise)").add_argument
    add("--output-device", dest="output", metavar="DEVICE", help="play into a cable or a loudspeaker on this device")
    add("--monitor", action="store_true", help="the same, on the default device")
    add("--input-device", dest="input", metavar="DEVICE", help="where it comes back, if not on the default device")
    add("--loop", action="store_true", help="instead, patch our own JACK output to our input")
    add = parser.add_argument_group("the result").add_argument
    add("--json", action="store_true", help="print JSON in place of the tables")
    add("--plot", type=path_argument, metavar="FILE.png", help="draw the histograms, with the deadline")
    add("--max-ms", type=float, metavar="MS", help="fail if the measured delay, with any round trip, is longer")
    add("--max-load", type=float, metavar="PERCENT", help="fail if the 99.9th percentile takes more of a block's time")


def run(options: argparse.Namespace) -> None:
    from sordino.rt.presets.naming import open_chain
    from sordino.rt.tools.latency.measure import measure_latency
    from sordino.rt.ui.pictures.latency import draw_latency
    from sordino.rt.ui.reports.latency import report_json, report_text
    from sordino.rt.ui.runs.folders import PICTURE, reserved

    for option, limit in (("--max-ms", options.max_ms), ("--max-load", options.max_load)):
        if limit is not None and not limit >= 0:
            raise UsageError(f"{option} must be 0 or more, not {limit:g}")
    chain = open_chain(options.chain, trust=options.trust_preset)
    with contextlib.ExitStack() as stack:
        picture = options.plot and stack.enter_context(reserved(options.plot, PICTURE, []))
        with ProgressBar("measuring") as bar:
            report = measure_latency(chain, progress=bar.advance_to, **{key: vars(options)[key] for key in PASSED_ON})
        print((report_json if options.json else report_text)(report, options.chain), flush=True)
        if picture:
            draw_latency(report, options.chain, picture)
    if failures := report.failures(max_ms=options.max_ms, max_load_percent=options.max_load):
        raise SordinoError("; ".join(failures))
