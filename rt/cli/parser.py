"""The verbs. Each is a module beside this one, with `add_options(parser)` and `run(options)`."""

import argparse
import importlib
import os
import sys
from collections.abc import Container
from pathlib import Path
from typing import NoReturn

from sordino.rt.base.errors import UsageError, refuse_removed

WRONG_CALL = 2
ABOUT = "A real-time audio plugin host that cleans speech and splits music into its parts."
WHERE_TO_START = "Try `sordino demo` first. `sordino VERB --help` shows a verb's options and an example."
VERBS = {  # What each does, and an example.
    "demo": ("denoise a clip, separate a quartet and transcribe a piano; needs no device", "-o sordino-demo"),
    "denoise": ("remove noise from speech", "noisy.wav -o clean.wav"),
    "noise": ("estimate the noise spectrum over time", "noisy.wav -o noise.png"),
    "evaluate": ("compare noise trackers", "--speech clean/ --noise car.wav -o results"),
    "separate": ("split music into its parts, along its MIDI or by ear", "band.wav --midi band.mid -o stems"),
    "transcribe": ("turn piano music into MIDI notes", "piano.wav -o piano.mid"),
    "pitch": ("find the pitches that sound", "band.wav -o pitches.csv"),
    "learn-words": ("train a recogniser of your own words", "words/ -o mine.words"),
    "enroll": ("learn your voice, for the word recogniser", "me.wav --words mine.words -o me.voice"),
    "recognize": ("recognise your words, in files or live", "take.wav --words mine.words"),
    "run": ("run any chain of plugins", '"highpass cutoff=100 | denoise | gain db=3" noisy.wav -o clean.wav'),
    "mic": ("keep a cleaned microphone running in the background, also after each login", "on"),
    "status": ("show what each running sordino is doing", "--json"),
    "set": ("change settings of a running sordino", "denoise.reduce=24 bypass=off"),
    "mute": ("silence every running sordino", ""),
    "unmute": ("let every running sordino be heard again", ""),
    "validate": ("check that plugins are sound", 'tremolo.py "limiter ceiling=-3"'),
    "export": ("make a LADSPA library for other hosts", '"denoise | limiter" -o voice.so'),
    "compile": ("compile ahead for other processors, as for a container's image", "denoise --cpu x86-64-v3"),
    "latency": ("measure delay, load and dropouts", '"denoise | limiter" --sweep'),
    "plugins": ("list the plugins and their parameters", "denoise"),
    "devices": ("list the audio devices", ""),
    "completion": ("print the script that makes Tab work in a shell", "bash > sordino.bash && source sordino.bash"),
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `{self.prog} --help`")


def build_parser(wanted: Container[str]) -> Parser:
    """Only the `wanted` verbs are imported and get their options, since start-up time counts."""
    parser = Parser(prog="sordino", description=ABOUT, epilog=WHERE_TO_START)
    parser.add_argument("--version", action="store_true", help="print the version")
    verbs = parser.add_subparsers(dest="verb", metavar="VERB")
    for name, (about, example) in VERBS.items():
        verb = verbs.add_parser(
            name,
            help=about,
            description=about,
            epilog=f"example:\n  sordino {name} {example}".rstrip(),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        if name in wanted:
            module = importlib.import_module(f"sordino.rt.cli.{name.replace('-', '_')}")
            module.add_options(verb)
            verb.set_defaults(run=module.run)
    return parser


def parse(argv: list[str]) -> argparse.Namespace:
    if "_ARGCOMPLETE" in os.environ:  # Set by the script of `sordino completion`.
        from sordino.rt.cli.completion import answer_shell

        answer_shell(build_parser(os.environ["COMP_LINE"].split()[1:2]))
    if argv[:1] == ["help"]:
        argv = [*argv[1:2], "--help"]
    if argv and not argv[0].startswith("-") and argv[0] not in VERBS:
        from sordino.rt.contract.parameters import look_up

        argv = [look_up("verb", argv[0], VERBS), *argv[1:]]
    parser = build_parser(argv[:1])
    options, rest = parser.parse_known_args(argv)
    options.argv = argv
    if hasattr(options, "sources") and all(name == "-" or name[:1] not in "-" for name in rest):
        from sordino.rt.cli.options import path_argument

        options.sources += map(path_argument, rest)  # Those that came after an option.
        rest = []
    for word in rest:
        if word.startswith("--"):
            refuse_removed(options.verb, word[2:].partition("=")[0])
    if rest:
        raise UsageError(f"unrecognised: {' '.join(rest)}; {_remedy(options, rest)}")
    if not (options.verb or options.version):
        parser.print_help()
        sys.exit(WRONG_CALL)
    return options


def _remedy(options: argparse.Namespace, rest: list[str]) -> str:
    if not any(word.startswith("-") for word in rest):
        if len(rest) == 1 and getattr(options, "target", "") is None and not Path(rest[0]).exists():
            return f"to write there, say -o {rest[0]}"
        if hasattr(options, "chain"):
            return 'a CHAIN is one argument, in quotes: "highpass | gain db=3"'
    return f"see `{' '.join(filter(None, ['sordino', options.verb]))} --help`"
