"""The verb `run`."""

import argparse

from sordino.rt.cli.chains import run_chain
from sordino.rt.cli.options import add_audio_options, add_control_options, add_midi_out_option, add_trust_option
from sordino.rt.presets.naming import open_chain


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "chain", metavar="CHAIN", help="plugins joined by | in one argument, FILE.toml, or a built-in preset"
    )
    parser.add_argument("--watch", action="store_const", const=True, help="live: reload plugin files on each save")
    add_audio_options(parser)
    add_control_options(parser)
    add_midi_out_option(parser)
    add_trust_option(parser)


def run(options: argparse.Namespace) -> None:
    run_chain(open_chain(options.chain, trust=options.trust_preset), options)
