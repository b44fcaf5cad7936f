"""The verb `plugins`."""

import argparse

from sordino.rt.ui.listings import plugins_text


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("wanted", nargs="?", metavar="NAME-OR-TEXT", help="one plugin to show, or words to search for")


def run(options: argparse.Namespace) -> None:
    print(plugins_text(options.wanted))
