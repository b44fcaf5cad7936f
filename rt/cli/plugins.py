"""The verb `plugins`."""

import argparse


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("wanted", nargs="?", metavar="NAME-OR-TEXT", help="one plugin to show, or words to search for")


def run(options: argparse.Namespace) -> None:
    from sordino.rt.ui.reports.listings import plugins_text

    print(plugins_text(options.wanted))
