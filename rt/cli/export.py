"""The verb `export`."""

import argparse

from sordino.rt.export.library import export_ladspa
from sordino.rt.presets.naming import open_chain


def run_export(options: argparse.Namespace) -> None:
    chain = open_chain(options.chain, trust=options.trust_preset)
    exported = export_ladspa(chain, options.target, cpu=options.cpu)
    print(f"{options.target}: {', '.join(exported.labels)}")
    for index, port in enumerate(exported.controls):
        print(f"  c{index}  {port.name} = {port.exported:g}  ({port.low:g} to {port.high:g})")
