"""The verb `export`."""

import argparse

from sordino.rt.chain_text import parse_chain
from sordino.rt.export.library import export_ladspa


def run_export(options: argparse.Namespace) -> None:
    exported = export_ladspa(parse_chain(options.chain), options.target, cpu=options.cpu)
    print(f"{options.target}: {', '.join(exported.labels)}")
    for index, port in enumerate(exported.controls):
        print(f"  c{index}  {port.name} = {port.exported:g}  ({port.low:g} to {port.high:g})")
