"""The verb `enroll`."""

import argparse
import contextlib

import numpy as np

from sordino.kernels.jit import Floats
from sordino.rt.base.errors import UsageError
from sordino.rt.cli.audio import MICROPHONE_OPTIONS, ONLY_LIVE, make_live, refuse, show_until_stopped
from sordino.rt.cli.options import add_microphone_options, path_argument
from sordino.rt.graphs.chain import Chain
from sordino.rt.tasks.files import blaming
from sordino.rt.tasks.speech.learning import LONGEST_ENROLMENT_S, enroll
from sordino.rt.tasks.speech.sources import RATE_HZ, files_of
from sordino.rt.tasks.speech.stored import load_words
from sordino.rt.ui.messages import tell
from sordino.rt.ui.runs.folders import reserved_model

USUAL_S = 30


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    about = f"files, folders, or - for a pipe; without any, {USUAL_S} s from the microphone"
    add("sources", nargs="*", type=path_argument, metavar="INPUT", help=about)
    add("-o", "--output", dest="target", required=True, type=path_argument, metavar="PROFILE", help="the file to write")
    about = "the model from `learn-words` that the profile is for; say only its words"
    add("--words", required=True, type=path_argument, metavar="MODEL", help=about)
    add_microphone_options(parser)


def run(options: argparse.Namespace) -> None:
    if options.sources:
        refuse(options, MICROPHONE_OPTIONS, ONLY_LIVE)
    model = load_words(options.words)
    files = [path for source in options.sources for path in files_of(source)]
    with reserved_model(options.target, [*files, options.words]) as partial:
        with blaming(options.sources[0]) if len(options.sources) == 1 else contextlib.nullcontext():
            profile = enroll(options.sources or _spoken(options), RATE_HZ, words=model)
        profile.save(partial)
    tell(f"saved your voice profile to {options.target}; use it with `recognize --voice`")


def _spoken(options: argparse.Namespace) -> Floats:
    from sordino.rt.tasks.speech.listener import Microphone
    from sordino.rt.ui.terminal.words_panel import WordsPanel

    options.seconds = USUAL_S if options.seconds is None else options.seconds
    if options.seconds > LONGEST_ENROLMENT_S:
        raise UsageError(f"a voice is learned from at most {LONGEST_ENROLMENT_S} s, and {USUAL_S} s are enough")
    request = "say the model's words, in any order"
    with make_live(Chain(), options) as live:
        microphone, blocks = Microphone(live, RATE_HZ), []
        tell(f"{request}, for {options.seconds:g} s")
        show_until_stopped(live, WordsPanel(lambda: blocks.append(microphone.read()), lambda: request))
    microphone.tell_of_losses()
    return np.concatenate(blocks)
