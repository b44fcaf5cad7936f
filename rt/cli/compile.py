"""The verb `compile`."""

import argparse

from sordino.rt.cli.options import add_trust_option
from sordino.rt.compiled.families import FAMILIES
from sordino.rt.presets.chain_text import EXAMPLE

RATE_HZ = 48_000  # One compilation serves every rate and channel count.


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("chains", nargs="+", metavar="CHAIN", help=f"such as {EXAMPLE}, or a preset")
    add_trust_option(parser)
    about = f"the processors that will run it: {', '.join(FAMILIES)}; may be given several times"
    parser.add_argument("--cpu", action="append", required=True, choices=FAMILIES, metavar="FAMILY", help=about)


def run(options: argparse.Namespace) -> None:
    from sordino.rt.compiled.code_cache import cache_folder
    from sordino.rt.compiled.objects import compile_ahead_for
    from sordino.rt.engine.node import load_plugin
    from sordino.rt.graphs.wiring import Crossfade, Delay, Group, Sum
    from sordino.rt.presets.naming import open_chain

    compile_ahead_for(options.cpu)
    chains = [open_chain(text, trust=options.trust_preset) for text in options.chains]
    for chain in chains:
        chain.open(RATE_HZ)
    for wiring in (Crossfade, Delay, Group, Sum):  # So that the same plugins can be joined in any other way.
        load_plugin(wiring)
    print(f"{cache_folder()}: holds the code for {', '.join(options.cpu)}")
