"""The verb `set`."""

import argparse
import contextlib
from pathlib import Path

from sordino.rt.base.errors import UsageError
from sordino.rt.cli.asking import add_pid_option, answers, reach, title_of
from sordino.rt.control.client import Message
from sordino.rt.ui.messages import settings_text

COMPILING_S = 120  # A setting that restarts a plugin may need code that is not in the cache.


def add_options(parser: argparse.ArgumentParser) -> None:
    about = "plugin.parameter, a parameter that only one plugin has, bypass or mute; `status` lists them"
    parser.add_argument("settings", nargs="+", metavar="NAME=VALUE", help=about)
    add_pid_option(parser)


def run(options: argparse.Namespace) -> None:
    request: Message = {"do": "set", "settings": {}}
    for setting in options.settings:
        name, equals, value = map(str.strip, setting.partition("="))
        if not (name and equals):
            raise UsageError(f"write a setting as NAME=VALUE, such as gain.db=-6, not {setting!r}")
        if name in request["settings"]:
            raise UsageError(f"{name} is set twice; keep one")
        request["settings"][name] = value
    with contextlib.suppress(FileNotFoundError):  # The shell may stand in a folder that has been removed.
        request["folder"] = str(Path.cwd())
    if len(connections := reach(options.pid)) > 1:
        titles = ", ".join(map(title_of, answers(connections, {"do": "status"})))
        raise UsageError(f"several sordinos are running; choose one with --pid: {titles}")
    for answer in answers(connections, request, COMPILING_S):
        print(settings_text(answer["settings"]))
