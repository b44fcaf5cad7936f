"""The verb `recognize`, and the spoken words beside a live `run`."""

import argparse
import contextlib
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from sordino.rt.base.atomic import PIPE, refuse_overwriting
from sordino.rt.base.errors import SordinoError
from sordino.rt.base.remarks import held_remarks, remark
from sordino.rt.cli.audio import MICROPHONE_OPTIONS, ONLY_LIVE, make_live, refuse, show_until_stopped
from sordino.rt.cli.options import add_microphone_options, add_midi_out_option, add_word_options, path_argument
from sordino.rt.graphs.chain import Chain
from sordino.rt.io.audiofile.reader import open_reader
from sordino.rt.tasks.speech.learning import first_minutes, utterances_of
from sordino.rt.tasks.speech.recogniser import SPEAKER_SCHEMES, HeardWord, enrol
from sordino.rt.tasks.speech.recognition import CONFIDENCE, Decoder
from sordino.rt.tasks.speech.sources import files_of
from sordino.rt.tasks.speech.stored import Profile, load_words
from sordino.rt.ui.messages import one_line
from sordino.rt.ui.runs.folders import Advance, run_each

if TYPE_CHECKING:
    from sordino.rt.live.live import Live
    from sordino.rt.ui.terminal.view import Panel


def add_options(parser: argparse.ArgumentParser) -> None:
    about = "files, folders, or - for a pipe; without any, listen live"
    parser.add_argument("sources", nargs="*", type=path_argument, metavar="INPUT", help=about)
    add_word_options(parser, required=True)
    add_microphone_options(parser)
    add_midi_out_option(parser)


def run(options: argparse.Namespace) -> None:
    if options.sources:
        _run_files(options)
        return
    live = make_live(Chain(), options, midi_out=options.midi_out)
    show = listening(live, options, _print_live)
    with live:
        show(None)


def _print_live(words: list[HeardWord]) -> None:
    # On a terminal the view has taken stderr, and keeps only those lines clear of its picture.
    print(text_of(words), file=sys.stderr if sys.stdout.isatty() and sys.stderr.isatty() else sys.stdout, flush=True)


def _run_files(options: argparse.Namespace) -> None:
    refuse(options, [*MICROPHONE_OPTIONS, "on", "midi_out"], ONLY_LIVE)
    voice = options.voice and Profile.load(options.voice)
    decoder = Decoder(load_words(options.words), voice, options.adapt, options.confidence)
    names, doubted = _named_files(options.sources), list[int]()
    if decoder.scheme in SPEAKER_SCHEMES and not voice:
        _learn_speaker(decoder, [path for path in names if path != PIPE and path.is_file()])

    def hear(path: Path, advance: Advance) -> list[HeardWord]:
        words = []
        for word in decoder.all_words_in(path):
            advance(0, None)  # So that a signal ends the work.
            words.append(word)
        return words

    def report(path: Path, words: list[HeardWord]) -> None:
        sure = decoder.sure(words)
        doubted.append(len(words) - len(sure))
        print(one_line(names[path]), text_of(sure), sep="\t", flush=True)

    run_each(list(names), hear, report, shows_bar=not sys.stdout.isatty())
    if any(doubted) and options.confidence is None:
        remark(f"{sum(doubted)} word(s) were too unlike the taught ones to write; --confidence 0 writes them all")


def _named_files(sources: list[Path]) -> dict[Path, str]:
    """Name each file as it is within its folder, or where that would confuse two, by its whole path."""
    files = [
        (path, path.name if path == source else str(path.relative_to(source)))
        for source in sources
        for path in files_of(source)
    ]
    return dict(files) if len({name for _, name in files}) == len(files) else {path: str(path) for path, _ in files}


def _learn_speaker(decoder: Decoder, paths: list[Path]) -> None:
    """The paper's batch mode: one speaker for all the files. Failing that, each utterance gets its own."""
    with held_remarks(), contextlib.suppress(SordinoError):  # A bad file is reported in its turn.
        utterances = utterances_of(first_minutes(path for path in paths if _opens(path)), decoder.model)
        decoder.speaker = enrol(decoder.model, utterances, decoder.scheme)


def _opens(path: Path) -> bool:
    with contextlib.suppress(SordinoError), open_reader(path):
        return True
    return False


def text_of(words: Iterable[HeardWord]) -> str:
    return one_line(" ".join(each.word for each in words))


def listening(
    live: "Live", options: argparse.Namespace, heard: Callable[[list[HeardWord]], None] | None = None
) -> Callable[["Panel | None"], None]:
    """Check the options before `live` starts. Return what shows it, with a panel, and listens until it ends."""
    from sordino.rt.tasks.speech.listener import Listener
    from sordino.rt.ui.terminal.words_panel import WordsPanel

    if target := getattr(options, "target", None):
        refuse_overwriting(target, filter(None, [options.words, options.voice]))
    listener = Listener(
        live,
        words=load_words(options.words),
        on=options.on or (),
        heard=heard,
        voice=options.voice and Profile.load(options.voice),
        adapt=options.adapt,
        confidence=CONFIDENCE if options.confidence is None else options.confidence,
    )

    def report() -> str:
        return f"heard {text_of(listener.latest) or 'nothing yet'}" + f", obeyed {listener.obeyed}" * bool(options.on)

    return lambda panel: show_until_stopped(live, WordsPanel(listener.check, report, panel), listener)
