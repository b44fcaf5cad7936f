"""The options about presets and MIDI controllers."""

import argparse
from collections.abc import Callable
from pathlib import Path


def add_trust_option(parser: argparse.ArgumentParser) -> None:
    """For every verb that takes a CHAIN."""
    about = "let a preset run the .py files that it names, and load foreign plugins' state from elsewhere"
    parser.add_argument("--trust-preset", action="store_true", help=about)


def add_control_options(parser: argparse.ArgumentParser, path_argument: Callable[[str], Path]) -> None:
    add = parser.add_argument_group("presets and MIDI controllers").add_argument
    about = "write the settings at the end, and on the key s; with no INPUT and no option for live audio, do only that"
    add("--save-preset", type=path_argument, metavar="FILE.toml", help=about)
    add("--midi-in", metavar="PORT", help="live: a MIDI port by name, or `jack` or `virtual` for one of our own")
    about = "let a controller move a parameter: cc7=gain.db, ch2:cc7=gain.db:-20..6 or cc64=bypass (repeatable)"
    add("--map", action="append", default=[], metavar="CC=PARAMETER", help=about)
