"""The verb `devices`."""

import argparse

from sordino.rt.ui.listings import devices_text


def add_options(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def run(options: argparse.Namespace) -> None:
    print(devices_text())
