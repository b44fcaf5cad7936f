"""Spoken words beside a live run, for the verbs `recognize` and `run`."""

import argparse
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from sordino.rt.base.atomic import refuse_overwriting
from sordino.rt.cli.audio import show_until_stopped
from sordino.rt.tasks.speech.recogniser import HeardWord
from sordino.rt.tasks.speech.recognition import CONFIDENCE
from sordino.rt.tasks.speech.stored import Profile, load_words
from sordino.rt.ui.messages import one_line

if TYPE_CHECKING:
    from sordino.rt.live.live import Live
    from sordino.rt.ui.terminal.view import Panel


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
