"""The verb `validate`."""

import argparse

from sordino.rt.base.errors import SordinoError
from sordino.rt.tools.validation.validate import ROWS, Verdict, validate
from sordino.rt.ui.messages import printable


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("plugins", nargs="+", metavar="PLUGIN", help="as in a chain, with any settings in the same argument")
    add("--timeout", type=float, default=60, metavar="S", help="a check that takes longer hangs (default: %(default)s)")


def run(options: argparse.Namespace) -> None:
    failed, width = [], max(map(len, ROWS))
    for text, report in validate(options.plugins, options.timeout).items():
        print(printable(text))
        for check, (verdict, detail) in report.items():
            print(f"  {check:{width}}  {verdict:7}  {printable(detail)}".rstrip(), flush=True)
        if checks := [check for check, finding in report.items() if finding.verdict == Verdict.FAIL]:
            failed.append(f"{text} fails: {'; '.join(checks)}")
    if failed:
        raise SordinoError(". ".join(failed))
