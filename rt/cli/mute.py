"""The verb `mute`."""

import argparse

from sordino.rt.cli.asking import add_pid_option, set_mute

add_options = add_pid_option


def run(options: argparse.Namespace) -> None:
    set_mute(options, is_muted=True)
