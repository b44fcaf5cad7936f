"""The verb `devices`."""

import argparse


def add_options(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def run(options: argparse.Namespace) -> None:
    from sordino.rt.ui.reports.listings import devices_text

    print(devices_text())
