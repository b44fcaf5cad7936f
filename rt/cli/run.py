"""The verb `run`."""

import argparse

from sordino.rt.base.errors import UsageError
from sordino.rt.cli.audio import ONLY_LIVE, refuse
from sordino.rt.cli.chains import run_chain
from sordino.rt.cli.options import (
    add_audio_options,
    add_control_options,
    add_midi_out_option,
    add_trust_option,
    add_word_options,
    check_word_options,
    path_argument,
)
from sordino.rt.plugins import PLUGINS
from sordino.rt.presets.naming import open_chain
from sordino.rt.presets.paths import built_in_presets


def add_options(parser: argparse.ArgumentParser) -> None:
    about = f"plugins and presets, joined by | in one argument; a preset is FILE.toml, {', '.join(built_in_presets())}"
    parser.add_argument("chain", metavar="CHAIN", help=about)
    parser.add_argument("--watch", action="store_const", const=True, help="live: reload plugin files on each save")
    add_audio_options(parser)
    about = "a second input: for `echo`, what the loudspeakers played"
    parser.add_argument("--side", type=path_argument, metavar="FILE", help=about)
    add_control_options(parser)
    add_midi_out_option(parser)
    add_word_options(parser, required=False)
    add_trust_option(parser)


def run(options: argparse.Namespace) -> None:
    if any(not path.exists() and (path.name.lower() in PLUGINS or "=" in path.name) for path in options.sources):
        raise UsageError('a CHAIN is one argument, in quotes: "highpass | gain db=3"')
    if options.sources:
        refuse(options, ["words"], ONLY_LIVE)
    check_word_options(options)
    inputs = [*filter(None, [options.words, options.voice])]
    run_chain(open_chain(options.chain, trust=options.trust_preset, files_read=inputs), options, inputs)
