"""The notes that a live graph sends, as a keyboard with a piano roll that rises from it."""

import functools
import itertools
from collections import deque
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from sordino.kernels.jit import Ints
from sordino.kernels.units import PITCHES
from sordino.rt.io.midi.outbox import OUTBOX, Outbox
from sordino.rt.live.live import Live
from sordino.rt.ui.terminal.view import Panel

if TYPE_CHECKING:
    from sordino.rt.ui.terminal.screen import Line

NAMES = ("C", "C#", "D", "D#", "E", "F", "F#", "G", "G#", "A", "A#", "B")
LOWEST, HIGHEST = 21, 108
MOST_ROLL_LINES = 16
OWN_LINES = 4
STYLES = ("green4", "green3", "yellow", "dark_orange")  # From soft to loud.


def note_name(pitch: int) -> str:
    return f"{NAMES[pitch % 12]}{pitch // 12 - 1}"


class KeyboardPanel(Panel):
    def __init__(self, live: Live) -> None:
        self._live = live
        self._roll: deque[str] = deque(maxlen=MOST_ROLL_LINES)

    def details(self) -> list[str]:
        return [f"notes {_names(self._velocities()) or 'none'}"]

    def rows(self, width: int, height: int) -> Sequence["Line"]:
        from rich.text import Text

        now = self._velocities()
        cut = max(HIGHEST + 1 - LOWEST - width, 0)  # A narrow terminal loses both ends.
        pitches = range(LOWEST + cut // 2, HIGHEST + 1 - (cut + 1) // 2)
        lines = min(max(height - OWN_LINES, 0), MOST_ROLL_LINES)
        cells = list(zip(now[pitches.start : pitches.stop].tolist(), pitches, strict=True))
        self._roll.append(_joined(itertools.starmap(_roll_cell, cells)))
        roll = [*[""] * MOST_ROLL_LINES, *self._roll][len(self._roll) + MOST_ROLL_LINES - lines :]
        keys = [_joined(_key_cell(*cell, is_front) for cell in cells) for is_front in (False, True)]
        octaves = ""
        for pitch in pitches[:-1]:
            if pitch % 12 == 0:
                octaves = octaves.ljust(pitch - pitches[0]) + note_name(pitch)
        return [*roll, *keys, Text(octaves, "dim"), Text(_names(now)[:width], "bold")]

    def _velocities(self) -> Ints:
        velocities: Ints = self._live.state_of(Outbox, OUTBOX).velocities.reshape(-1, PITCHES).max(axis=0)
        return velocities


def _joined(cells: Iterable[tuple[str, str]]) -> str:
    from sordino.rt.ui.terminal.screen import PLAIN, style_code

    return "".join([style_code(style) + glyph for glyph, style in cells]) + PLAIN


def _names(velocities: Ints) -> str:
    return " ".join(map(note_name, velocities.nonzero()[0].tolist()))


def _style(velocity: int) -> str:
    return STYLES[velocity * len(STYLES) // 128]


@functools.cache
def _roll_cell(velocity: int, pitch: int) -> tuple[str, str]:
    return ("█", _style(velocity)) if velocity else ("·" if pitch % 12 == 0 else " ", "grey42")


@functools.cache
def _key_cell(velocity: int, pitch: int, is_front: bool) -> tuple[str, str]:
    if "#" in NAMES[pitch % 12] and is_front:
        return "│", "grey42 on grey85"
    return "█", _style(velocity) if velocity else "grey15" if "#" in NAMES[pitch % 12] else "grey85"
