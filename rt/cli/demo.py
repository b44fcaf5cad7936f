"""The verb `demo`."""

import argparse

from sordino.rt.cli.options import path_argument


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", type=path_argument, default="sordino-demo", metavar="FOLDER", help="default: %(default)s")


def run(options: argparse.Namespace) -> None:
    from sordino.rt.cli.demo_steps import run_demo

    print(run_demo(options.output))
