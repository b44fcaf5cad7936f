"""The live view while a score is followed: the players' place and pitch, and keys that go to a bar."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from sordino.rt.base.errors import UsageError
from sordino.rt.live.live import Live
from sordino.rt.music.score import Score
from sordino.rt.plugins.follower import Follower
from sordino.rt.plugins.separate import Separate
from sordino.rt.tasks.music.separation import Separation
from sordino.rt.ui.terminal.keys import BACKSPACES, ENTERS, ESCAPE
from sordino.rt.ui.terminal.parts_panel import PartsPanel

if TYPE_CHECKING:
    from sordino.rt.ui.terminal.screen import Line

BAR_STEPS = {"[": -1, "]": 1}
MOST_DIGITS = 6
STEADY_CENTS = 10  # The tuning is told again only when it has moved so far.


class FollowingPanel(PartsPanel):
    def __init__(self, live: Live, separation: Separation, score: Score) -> None:
        super().__init__(live, separation)
        self._score, self._pitching = score, self._follower.pitching()
        self._typed: str | None = None
        self._refusal = ""

    @property
    def _follower(self) -> Follower:
        return self._live.state_of(Separate).follower

    @property
    def is_typing(self) -> bool:
        return self._typed is not None

    def check(self) -> None:
        now, told = self._follower.pitching(), self._pitching
        if now.semitones != told.semitones or abs(now.tuning_cents - told.tuning_cents) > STEADY_CENTS:
            self._pitching = now

    def obey(self, key: str) -> None:
        self._refusal = ""
        if self._typed is not None:
            self._type(key, self._typed)
        elif key == "g":
            self._typed = ""
        elif key in BAR_STEPS:
            bars, asked = np.unique(self._score.bar_numbers), self._live.get(f"{Separate.name}.bar")
            index = np.searchsorted(bars, asked if asked >= 0 else self._score.bar_at(self._follower.position_s))
            self._go_to(int(bars[np.clip(index + BAR_STEPS[key], 0, len(bars) - 1)]))
        else:
            super().obey(key)

    def _type(self, key: str, typed: str) -> None:
        if key in "0123456789":
            self._typed = (typed + key)[:MOST_DIGITS]
        elif key in BACKSPACES:
            self._typed = typed[:-1]
        elif key in ENTERS or key == ESCAPE:
            self._typed = None
            if typed and key != ESCAPE:
                self._go_to(int(typed))

    def _go_to(self, bar: int) -> None:
        try:
            self._live.set(f"{Separate.name}.bar", bar)
        except UsageError as error:
            self._refusal = str(error)

    def rows(self, width: int, height: int) -> Sequence["Line"]:
        from rich.text import Text

        notice = self._refusal if self._typed is None else f"go to bar: {self._typed}"
        lines = [Text(line, "yellow") for line in filter(None, [notice, "; ".join(self._findings())])]
        return [*super().rows(width, height - len(lines)), *lines]

    def key_hints(self) -> dict[str, str]:
        if self.is_typing:
            return {"enter": "accept", "esc": "cancel"}
        return super().key_hints() | {"g": "go to bar", "[ ]": "bar back, on"}

    def details(self) -> list[str]:
        return [*super().details(), *self._findings()]

    def state(self) -> str:
        playing = f"the score is playing, from bar {self._score.bar_at(self._follower.take_start_s)}"
        return "\n".join([*self._position(while_playing=playing), *self._findings()])

    def _findings(self) -> list[str]:
        return self._pitching.findings(self._score.parts)

    def _position(self, while_playing: str = "") -> list[str]:
        if self._follower.is_lost:
            return ["lost: this is not heard in the score, and passes untouched"]
        return super()._position(while_playing)
