"""The verb `completion`, and the answers that its script asks for at each Tab."""

import argparse

from argcomplete import CompletionFinder, shellcode
from argcomplete.completers import FilesCompleter

NAMES_PLUGINS = ("CHAIN", "PLUGIN", "NAME-OR-TEXT")
NAMES_NO_FILE = ("NAME", "DEVICE", "PORT", "PART")


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"), help="the shell that will read the script")


def run(options: argparse.Namespace) -> None:
    print(shellcode(["sordino"], shell=options.shell))


def answer_shell(parser: argparse.ArgumentParser) -> None:
    """Give the shell what can stand at its cursor, and end the process."""
    # argcomplete takes any function, though it declares a class.
    CompletionFinder()(parser, always_complete_options=False, default_completer=_values)  # type: ignore[arg-type]


def _values(prefix: str, action: argparse.Action, **_: object) -> list[str]:
    if action.dest == "tracker":
        from sordino.kernels.noise.trackers.table import TRACKERS

        return [*TRACKERS, *FilesCompleter(["py"])(prefix)]
    if action.type in (int, float) or action.metavar in NAMES_NO_FILE:
        return []
    files: list[str] = FilesCompleter()(prefix)
    if action.metavar not in NAMES_PLUGINS:
        return files
    from sordino.rt.plugins import PLUGINS
    from sordino.rt.presets.paths import SUFFIX, built_in_presets

    presets = built_in_presets() if action.metavar == "CHAIN" else {}
    return [*PLUGINS, *presets, *(name for name in files if name.lower().endswith((".py", SUFFIX, "/")))]
