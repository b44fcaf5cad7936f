"""The verbs and their options."""

import argparse
import functools
import sys
from pathlib import Path
from typing import NoReturn

from sordino.rt.chain_text import EXAMPLE
from sordino.rt.cli.noise_options import add_noise_options
from sordino.rt.cli.preset_options import add_control_options, add_trust_option
from sordino.rt.errors import UsageError
from sordino.rt.io.audiofile.formats import RAW_FORMATS
from sordino.rt.parameters import Parameter
from sordino.rt.plugins import Denoise
from sordino.rt.plugins.score_player import STARTS
from sordino.rt.plugins.separate import Separate

WRONG_CALL = 2


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `{self.prog} --help`")


def path_argument(text: str) -> Path:
    if not text:  # As from an unset shell variable. Path would take it for the current folder.
        raise argparse.ArgumentTypeError("the name is empty")
    return Path(text)


def block_sizes(text: str) -> list[int]:
    try:
        return [int(size) for size in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected frames such as 128 or 64,128,256, not {text!r}") from None


def help_of(parameter: Parameter) -> str:
    return f"{parameter.about} ({parameter.range_text}; default: {parameter.default})"


def build_parser() -> Parser:
    parser = Parser(
        prog="sordino", description="A real-time audio plugin host that cleans speech and splits music into its parts."
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    verbs = parser.add_subparsers(dest="verb", metavar="VERB")

    def verb(name: str, about: str, example: str) -> argparse.ArgumentParser:
        epilog = f"example:\n  sordino {name} {example}".rstrip()
        layout = argparse.RawDescriptionHelpFormatter
        return verbs.add_parser(
            name, help=about, description=about, epilog=epilog, formatter_class=layout, allow_abbrev=False
        )

    demo = verb("demo", "denoise a clip and separate a quartet; needs no device", "-o sordino-demo")
    demo.add_argument(
        "-o",
        "--output",
        dest="target",
        type=path_argument,
        default="sordino-demo",
        metavar="FOLDER",
        help="default: %(default)s",
    )

    denoise = verb("denoise", "remove noise from speech", "noisy.wav -o clean.wav")
    for option, name, kind, metavar in (
        ("--reduce", "reduce_db", float, "DB"),
        ("--latency", "latency_ms", float, "MS"),
        ("--tracker", "tracker", str, "NAME"),
        ("--rule", "rule", str, "NAME"),
        ("--prior", "prior", str, "NAME"),
    ):
        parameter = Denoise.parameters[name]
        denoise.add_argument(
            option, dest=name, type=kind, default=parameter.default, metavar=metavar, help=help_of(parameter)
        )
    about = Denoise.parameters["noise"].about
    denoise.add_argument("--noise-clip", dest="noise", type=path_argument, metavar="FILE", help=about)
    for name in ("hold", "removed"):
        denoise.add_argument(f"--{name}", action="store_true", help=Denoise.parameters[name].about)
    add_audio_options(denoise)
    add_control_options(denoise, path_argument)

    add_noise_options(verb("noise", "estimate the noise spectrum over time", "noisy.wav -o noise.png"), path_argument)

    separate = verb("separate", "split music into its parts, along its MIDI", "band.wav --midi band.mid -o stems")
    add_audio_options(
        separate,
        source="a file, or - for a pipe",
        target="a folder for the stems, or a file or - for a remix",
        plot="draw the notes over each stem's spectrogram",
    )
    add_separation_options(separate)
    add_trust_option(separate)

    run = verb("run", "run any chain of plugins", f"{EXAMPLE} noisy.wav -o clean.wav")
    run.add_argument(
        "chain", metavar="CHAIN", help="plugins joined by | in one argument, FILE.toml, or a built-in preset"
    )
    run.add_argument("--watch", action="store_const", const=True, help="live: reload plugin files when they are saved")
    add_audio_options(run)
    add_control_options(run, path_argument)
    add_trust_option(run)

    add = verb("validate", "check that plugins are sound", 'tremolo.py "limiter ceiling=-3"').add_argument
    add("plugins", nargs="+", metavar="PLUGIN", help="as in a chain, with any settings in the same argument")
    add("--timeout", type=float, default=60, metavar="S", help="a check that takes longer hangs (default: %(default)s)")

    add_latency_options(verb("latency", "measure delay, load and dropouts", '"denoise | limiter" --sweep'))
    add_evaluation_options(verb("evaluate", "compare noise trackers", "--speech clean/ --noise car.wav -o results"))

    export = verb("export", "make a LADSPA library for other hosts", '"denoise | limiter" -o voice.so')
    export.add_argument("chain", metavar="CHAIN", help=f"such as {EXAMPLE}, or a preset")
    add_trust_option(export)
    export.add_argument("-o", "--output", dest="target", type=path_argument, required=True, metavar="FILE.so")
    export.add_argument("--cpu", default="portable", help="portable (default), or native: faster, for this machine")

    plugins = verb("plugins", "list the plugins and their parameters", "reverb")
    plugins.add_argument("wanted", nargs="?", metavar="NAME-OR-TEXT", help="one plugin to show, or words to search for")
    verb("devices", "list the audio devices", "")
    return parser


def add_separation_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the notes").add_argument
    add("--midi", type=path_argument, metavar="FILE", help="a MIDI file, with a track for each part")
    add("--midi-in", metavar="PORT", help="live: a MIDI port by name, or `jack` or `virtual` for one of our own")
    add("--parts", metavar="NAME=CHANNEL,...", help="the port's parts, such as violin=1,cello=2")
    add("--follow", action="store_const", const=True, help="the file is the written score: follow the players' tempo")
    add("--alignment", type=path_argument, metavar="FILE.mid", help="write the notes at the times they were followed")
    add("--midi-offset", type=float, metavar="S", help="play the file this much later, or earlier if negative")
    add("--from-bar", type=int, metavar="N", help="start the file at this bar")
    add("--transpose", type=int, metavar="N", help="shift the file by semitones")
    add("--start", choices=STARTS, help="live: when the file starts (default: on the first sound)")
    add = parser.add_argument_group("the method").add_argument
    add("--latency", type=float, metavar="MS", help=help_of(Separate.parameters["latency_ms"]))
    add("--offline", action="store_const", const=True, help="look at the whole recording: slower, and better")
    add = parser.add_argument_group("one remix in place of stems (repeatable; `residual` is a part too)").add_argument
    add("--solo", action="append", default=[], metavar="PART", help="only this part, without even the residual")
    add("--mute", action="append", default=[], metavar="PART", help="all but this part")
    add("--gain", action="append", default=[], metavar="PART=DB", help="change this part's level")
    add("--on", action="append", default=[], metavar="PART=CHAIN", help="run plugins on this part, also for its stem")


def add_latency_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("chain", nargs="?", default="denoise", metavar="CHAIN", help="as for `run` (default: %(default)s)")
    add_trust_option(parser)
    add("--sweep", action="store_true", help="try block sizes, idle and under load, and recommend one")
    add("--seconds", type=float, default=1, metavar="S", help="how long to time each case (default: %(default)s)")
    add("--backend", choices=("jack", "portaudio", "dummy", "simulated"), help="default: the first of these that works")
    add("--block", type=block_sizes, metavar="FRAMES", help="the block size; with --sweep, a list such as 64,128,256")
    add("--rate", type=int, metavar="HZ", help="the device's rate")
    add = parser.add_argument_group("the round trip (plays a second of quiet noise)").add_argument
    add("--output-device", metavar="DEVICE", help="play into a cable or a loudspeaker on this device")
    add("--monitor", action="store_true", help="the same, on the default device")
    add("--input-device", metavar="DEVICE", help="where it comes back, if not on the default device")
    add("--loop", action="store_true", help="instead, patch our own JACK output to our input")
    add = parser.add_argument_group("the result").add_argument
    add("--json", action="store_true", help="print JSON in place of the tables")
    add("--plot", type=path_argument, metavar="FILE.png", help="draw the histograms, with the deadline")
    add("--max-ms", type=float, metavar="MS", help="fail if the measured delay, with any round trip, is longer")
    add("--max-load", type=float, metavar="PERCENT", help="fail if the 99.9th percentile takes more of a block's time")


def add_evaluation_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    many = functools.partial(add, action="extend", nargs="+", default=[])
    many("--speech", type=path_argument, metavar="PATH", help="files or folders of clean speech, which are joined")
    many("--noise", type=path_argument, metavar="PATH", help="files or folders, beside white and modulated white noise")
    many("--tracker", metavar="NAME", help="names, or .py files with subclasses of Tracker (default: all built-in)")
    many("--snr", type=float, metavar="DB", help="default: -5 0 5 10 15 20")
    add("--seconds", type=float, default=120, metavar="S", help="the most speech to use (default: %(default)s)")
    add("--rate", type=int, default=8000, metavar="HZ", help="all is resampled to this (default: %(default)s)")
    add("--frame", type=int, metavar="SAMPLES", help="default: 32 ms, which is 256 at 8000 Hz")
    add("--no-quality", action="store_true", help="leave out PESQ and STOI, which are slow")
    add("-o", "--output", dest="target", type=path_argument, metavar="FOLDER", help="write CSV files and plots here")


def add_audio_options(
    parser: argparse.ArgumentParser,
    *,
    source: str = "a file, a folder, or - for a pipe",
    target: str = "a file, a folder, or - for a pipe",
    plot: str = "draw a file before and after",
) -> None:
    add = parser.add_argument
    add("source", nargs="?", type=path_argument, metavar="INPUT", help=f"{source}; without it, run live")
    add("-o", "--output", dest="target", type=path_argument, metavar="OUTPUT", help=f"{target}; live, a recording")
    add("--plot", type=path_argument, metavar="FILE.png", help=plot)
    add("--raw", choices=RAW_FORMATS, help="the input, or a live recording, is headerless PCM")
    add("--rate", type=int, metavar="HZ", help="the rate of a device or of raw PCM")
    add("--channels", type=int, metavar="N", help="the channels of a device or of raw PCM (default: 1)")
    add = parser.add_argument_group("live").add_argument
    add("--backend", choices=("jack", "portaudio"), help="default: JACK if a server is running")
    add("--input-device", metavar="DEVICE", help="the microphone, by a part of its name")
    add("--output-device", metavar="DEVICE", help="play to this device")
    add("--monitor", action="store_const", const=True, help="play to the default device; wear headphones")
    add("--virtual-mic", action="store_const", const=True, help="be a microphone named Sordino for other programs")
    add("--no-connect", action="store_const", const=True, help="leave the JACK ports unpatched")
    add("--block", type=int, metavar="FRAMES", help="the device's block size")
    add("--seconds", type=float, metavar="S", help="stop after this long")


def parse(argv: list[str]) -> argparse.Namespace:
    parser = build_parser()
    options, rest = parser.parse_known_args(argv)
    # Before Python 3.12.7, argparse drops an optional INPUT that options part from the CHAIN.
    if (
        len(rest) == 1
        and options.verb == "run"
        and options.source is None
        and (rest == ["-"] or rest[0][:1] not in "-")
    ):
        options.source = path_argument(rest.pop())
    if rest:
        raise UsageError(
            f"unrecognised: {' '.join(rest)}; see `sordino {options.verb or ''} --help`".replace("  ", " ")
        )
    if not (options.verb or options.version):
        parser.print_help()
        sys.exit(WRONG_CALL)
    return options
