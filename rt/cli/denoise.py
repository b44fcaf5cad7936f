"""The verb `denoise`."""

import argparse

from sordino.rt.cli.chains import run_chain
from sordino.rt.cli.options import add_audio_options, add_control_options, help_of, path_argument
from sordino.rt.graphs.chain import Chain
from sordino.rt.plugins.denoise import Denoise


def add_options(parser: argparse.ArgumentParser) -> None:
    for option, name, kind, metavar in (
        ("--reduce", "reduce_db", float, "DB"),
        ("--latency", "latency_ms", float, "MS"),
        ("--music", "music", str, "keep|remove"),
        ("--method", "method", str, "NAME"),
        ("--tracker", "tracker", str, "NAME"),
        ("--rule", "rule", str, "NAME"),
        ("--prior", "prior", str, "NAME"),
    ):
        parser.add_argument(option, dest=name, type=kind, metavar=metavar, help=help_of(Denoise.parameters[name]))
    about = Denoise.parameters["noise"].about
    parser.add_argument("--noise-clip", dest="noise", type=path_argument, metavar="FILE", help=about)
    for name in ("hold", "removed"):
        parser.add_argument(f"--{name}", action="store_true", help=Denoise.parameters[name].about)
    about = "also remove the echo of the loudspeakers; on files, name a recording of what they played"
    parser.add_argument("--echo", nargs="?", const=True, type=path_argument, metavar="LOUDSPEAKER", help=about)
    add_audio_options(parser)
    add_control_options(parser)


def run(options: argparse.Namespace) -> None:
    given = {name: value for name in Denoise.parameters if (value := getattr(options, name)) is not None}
    options.side = None if options.echo is True else options.echo
    given["echo"] = options.echo is not None
    run_chain(Chain(Denoise(**given)), options)
