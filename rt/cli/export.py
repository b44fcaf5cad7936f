"""The verb `export`."""

import argparse

from sordino.rt.cli.options import add_trust_option, path_argument
from sordino.rt.presets.chain_text import EXAMPLE


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("chain", metavar="CHAIN", help=f"such as {EXAMPLE}, or a preset")
    add_trust_option(parser)
    parser.add_argument("-o", "--output", dest="target", type=path_argument, required=True, metavar="FILE.so")
    parser.add_argument("--cpu", default="portable", help="portable (default), or native: faster, for this machine")


def run(options: argparse.Namespace) -> None:
    from sordino.rt.presets.naming import open_chain
    from sordino.rt.tools.export.library import export_ladspa

    chain = open_chain(options.chain, trust=options.trust_preset)
    exported = export_ladspa(chain, options.target, cpu=options.cpu)
    print(f"{options.target}: {', '.join(exported.labels)}")
    for index, port in enumerate(exported.controls):
        print(f"  c{index}  {port.name} = {port.exported:g}  ({port.low:g} to {port.high:g})")
