"""The options of `sordino noise`, apart from the verb so that other verbs start without importing it."""

import argparse
from collections.abc import Callable
from pathlib import Path

from sordino.kernels.noise.trackers import TRACKERS
from sordino.rt.io.audiofile.formats import RAW_FORMATS
from sordino.rt.noise.analysis import DEFAULT_TRACKER, WINDOW_MS


def add_noise_options(parser: argparse.ArgumentParser, path: Callable[[str], Path]) -> None:
    add = parser.add_argument
    add("source", type=path, metavar="INPUT", help="a file, or - for a pipe")
    add("-o", "--output", dest="target", type=path, required=True, metavar="OUTPUT", help="data (.npz) or a .png")
    add("--tracker", default=DEFAULT_TRACKER, metavar="NAME", help=f"{', '.join(TRACKERS)} (default: %(default)s)")
    add("--window", type=float, default=WINDOW_MS, metavar="MS", help="the window's length (default: %(default)g)")
    add("--hop", type=float, metavar="MS", help="from one frame to the next (default: half the window)")
    add("--raw", choices=RAW_FORMATS, help="the input is headerless PCM")
    add("--rate", type=int, metavar="HZ", help="the rate of raw PCM")
    add("--channels", type=int, metavar="N", help="the channels of raw PCM (default: 1)")
