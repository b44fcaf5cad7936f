"""The options that several verbs share."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sordino.rt.base.errors import UsageError
from sordino.rt.contract.parameters import Parameter
from sordino.rt.io.audiofile.formats import RAW_FORMATS


def path_argument(text: str) -> Path:
    if not text:  # As from an unset shell variable. Path would take it for the current folder.
        raise argparse.ArgumentTypeError("the name is empty")
    return Path(os.path.expanduser(text))  # noqa: PTH111 - No shell expands --output=~/a.wav, and Path's would raise.


class OutputAction(argparse.Action):
    """Keeps a slash at the end, which `Path` drops, as `has_slash`."""

    def __call__(self, parser: object, options: argparse.Namespace, text: Any, flag: str | None = None) -> None:
        if not text:
            raise argparse.ArgumentError(self, "the name is empty")
        options.target, options.has_slash = path_argument(text), text.endswith(("/", os.sep))


def add_output_option(parser: argparse.ArgumentParser, about: str) -> None:
    parser.add_argument("-o", "--output", dest="target", action=OutputAction, metavar="OUTPUT", help=about)


def help_of(parameter: Parameter) -> str:
    return f"{parameter.about} ({parameter.range_text}; default: {parameter.default})"


def add_audio_options(
    parser: argparse.ArgumentParser,
    *,
    target: str = "a file, a folder, or - for a pipe",
    plot: str = "draw a file before and after",
) -> None:
    add = parser.add_argument
    add(
        "sources",
        nargs="*",
        type=path_argument,
        metavar="INPUT",
        help="files, folders, or - for a pipe; without it, run live",
    )
    add_output_option(parser, f"{target}; live, a recording")
    add("--plot", type=path_argument, metavar="FILE.png", help=plot)
    add("--raw", choices=RAW_FORMATS, help="the input, or a live recording, is headerless PCM")
    add("--rate", type=int, metavar="HZ", help="the rate of a device or of raw PCM")
    add("--channels", type=int, metavar="N", help="the channels of a device or of raw PCM (default: 1)")
    add = parser.add_argument_group("live").add_argument
    _add_device_options(add)
    add("--output-device", metavar="DEVICE", help="play to this device")
    add("--monitor", action="store_const", const=True, help="play to the default device; wear headphones")
    add("--virtual-mic", action="store_const", const=True, help="be a microphone named Sordino for other programs")


def add_midi_out_option(parser: argparse.ArgumentParser) -> None:
    about = "live: send MIDI to a port by name, or from one of our own with `jack` or `virtual`"
    parser.add_argument("--midi-out", metavar="PORT", help=about)


def add_trust_option(parser: argparse.ArgumentParser) -> None:
    """For every verb that takes a CHAIN."""
    about = "let a preset run the .py files that it names, and load foreign plugins' state from elsewhere"
    parser.add_argument("--trust-preset", action="store_true", help=about)


def add_control_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("presets and MIDI controllers").add_argument
    about = "write the settings at the end, and on the key s; with no INPUT and no option for live audio, do only that"
    add("--save-preset", type=path_argument, metavar="FILE.toml", help=about)
    add("--midi-in", metavar="PORT", help="live: a MIDI port by name, or `jack` or `virtual` for one of our own")
    about = "let a controller move a parameter: cc7=gain.db, ch2:cc7=gain.db:-20..6 or cc64=bypass (repeatable)"
    add("--map", action="append", default=[], metavar="CC=PARAMETER", help=about)


def add_microphone_options(parser: argparse.ArgumentParser) -> None:
    """For a verb that listens live and makes no sound."""
    add = parser.add_argument_group("live").add_argument
    _add_device_options(add)
    add("--rate", type=int, metavar="HZ", help="the device's rate")
    add("--channels", type=int, metavar="N", help="the device's channels, which are averaged (default: 1)")
    parser.set_defaults(output_device=None, monitor=None, virtual_mic=None, raw=None, plot=None)


def add_word_options(parser: argparse.ArgumentParser, *, required: bool) -> None:
    add = parser.add_argument_group("spoken words").add_argument
    add("--words", required=required, type=path_argument, metavar="MODEL", help="what `learn-words` wrote")
    add("--voice", type=path_argument, metavar="FILE", help="your profile from `enroll`, used as it is")
    about = "how the model is fitted to each utterance (default: vts, or joint with --voice)"
    add("--adapt", choices=("none", "vts", "mllr", "vts-mllr", "joint"), help=about)
    about = 'live: what a word does: "next=pc 5", "louder=gain.db by 3" or "quiet=mute on" (repeatable)'
    add("--on", action="append", metavar="WORD=ACTION", help=about)
    about = "ignore what is less certain than this, from 0 to 1 (default: 0.5; on files, 0 in loud noise)"
    add("--confidence", type=float, metavar="LEAST", help=about)


def check_word_options(options: argparse.Namespace) -> None:
    """For a verb that runs a chain, where words are only commands."""
    for name in ("on", "voice", "adapt", "confidence"):
        if options.words is None and getattr(options, name) is not None:
            raise UsageError(f"--{name} needs a word model; name it with --words")
    if options.words is not None and options.on is None:
        raise UsageError('say what a word does, such as --on "stop=bypass"')


def _add_device_options(add: Callable[..., object]) -> None:
    add("--backend", choices=("jack", "portaudio"), help="default: JACK if a server is running")
    add("--input-device", metavar="DEVICE", help="the microphone, by a part of its name")
    add("--no-connect", action="store_const", const=True, help="leave the JACK ports unpatched")
    add("--block", type=int, metavar="FRAMES", help="the device's block size")
    add("--seconds", type=float, metavar="S", help="stop after this long")
