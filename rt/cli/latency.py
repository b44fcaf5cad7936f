"""The verb `latency`."""

import argparse
import contextlib

from sordino.rt.errors import SordinoError, UsageError
from sordino.rt.latency.measure import measure_latency
from sordino.rt.presets.naming import open_chain
from sordino.rt.ui.file_jobs import PICTURE, reserved
from sordino.rt.ui.latency_json import report_json
from sordino.rt.ui.latency_picture import draw_latency
from sordino.rt.ui.latency_text import report_text
from sordino.rt.ui.progress import ProgressBar


def run_latency(options: argparse.Namespace) -> None:
    for option, limit in (("--max-ms", options.max_ms), ("--max-load", options.max_load)):
        if limit is not None and not limit >= 0:
            raise UsageError(f"{option} must be 0 or more, not {limit:g}")
    chain = open_chain(options.chain, trust=options.trust_preset)
    with contextlib.ExitStack() as stack:
        picture = options.plot and stack.enter_context(reserved(options.plot, PICTURE, []))
        with ProgressBar("measuring") as bar:
            report = measure_latency(
                chain,
                sweep=options.sweep,
                seconds=options.seconds,
                backend=options.backend,
                rate_hz=options.rate,
                block_frames=options.block,
                input=options.input_device,
                output=options.output_device,
                monitor=options.monitor,
                loop=options.loop,
                progress=bar.advance_to,
            )
        print((report_json if options.json else report_text)(report, options.chain), flush=True)
        if picture:
            draw_latency(report, options.chain, picture)
    if failures := report.failures(max_ms=options.max_ms, max_load_percent=options.max_load):
        raise SordinoError("; ".join(failures))
