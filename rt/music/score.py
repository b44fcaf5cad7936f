"""Music as parts and notes, with all of MIDI's pedals, channels and tempo maps already resolved."""

import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from sordino.kernels.units import PITCHES
from sordino.rt.base.errors import UsageError
from sordino.rt.base.limits import MAX_SCORE_S
from sordino.rt.music.part_names import index_of_part

NOTE = np.dtype(
    [("start_s", "f8"), ("end_s", "f8"), ("part", "i8"), ("pitch", "i8"), ("velocity", "i8"), ("is_drum", "?")]
)
BEND = np.dtype([("time_s", "f8"), ("part", "i8"), ("pitch", "i8"), ("cents", "i8")])
DRUM_S = 0.1  # A hit has no end of its own.


@dataclass(frozen=True, eq=False)
class Score:
    """Notes in the order in which they are played, with every repeat taken as printed.

    `parts` are distinct, safe as file names, and none is "residual". The arrays are in time order. `bar_starts_s`,
    `bar_numbers` and `printed_bars` have one entry for each bar that is played; left out, the last two count the bars.
    """

    parts: tuple[str, ...]
    notes: NDArray[np.void]
    bends: NDArray[np.void] = field(default_factory=lambda: np.zeros(0, BEND))
    bar_starts_s: NDArray[np.float64] = field(default_factory=lambda: np.zeros(1))
    bar_numbers: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))  # A pick-up is 0.
    # The index of the bar on the page, which the passes of a repeat share.
    printed_bars: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    fermatas_s: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))  # Onsets that are held freely.
    track_names: tuple[str, ...] = ()  # Of the parts, as the file spells them.
    fixed_parts: frozenset[int] = frozenset()  # Those that the user transposed, whose key a follower leaves alone.

    def __post_init__(self) -> None:
        indices = np.arange(len(self.bar_starts_s), dtype=np.int64)
        if not len(self.bar_numbers):
            object.__setattr__(self, "bar_numbers", indices + 1)
        if not len(self.printed_bars):
            object.__setattr__(self, "printed_bars", indices)

    def played_bar_at(self, seconds: float) -> int:
        """Return the index of the bar that is played at this time: the first before the music, the last after it."""
        return max(int(np.searchsorted(self.bar_starts_s, seconds, "right")) - 1, 0)

    def bar_at(self, seconds: float) -> int:
        """Return the printed number of the bar that is played at this time."""
        return int(self.bar_numbers[self.played_bar_at(seconds)])

    def start_of_bar_s(self, number: int) -> float:
        """Return when the bar with this printed number is first played."""
        passes = np.flatnonzero(self.bar_numbers == number)
        if not len(passes):
            first, last = self.bar_numbers.min(), self.bar_numbers.max()
            raise UsageError(f"the score has bars {first} to {last}, and no bar {number}")
        return float(self.bar_starts_s[passes[0]])

    def fitted(
        self, *, offset_s: float = 0.0, from_bar: int | None = None, transpose: int | Mapping[str, int] = 0
    ) -> "Score":
        """Return the score from `from_bar` on, `offset_s` later and `transpose` semitones higher, but for its drums.

        `transpose` is for all parts, or gives the semitones of some by name.
        What then lies before time 0 is cut off, and a note that is held across a cut starts there.
        """
        if not abs(offset_s) <= MAX_SCORE_S:
            raise UsageError(f"the MIDI offset must be within {MAX_SCORE_S} s, not {offset_s:g}")
        score = self._transposed(transpose)
        if from_bar is not None:
            score = score._from(score.start_of_bar_s(from_bar))
        score = score._from(-offset_s)
        if len(self.notes) and not len(score.notes):
            raise UsageError("no note of the score is left; start at an earlier bar, or with a smaller offset")
        return score

    def sustained(self) -> "Score":
        """Return it with each note lasting for as long as it sounds. Only a `Performance` keeps a pedal apart."""
        return self

    def next_strikes_s(self) -> NDArray[np.float64]:
        """Return, for each note, when its part next starts the same pitch, or infinity."""
        keys = 2 * key_of(self.notes) + self.notes["is_drum"]
        order = np.argsort(keys, kind="stable")
        is_repeated = np.diff(keys[order]) == 0
        strikes_s = np.full(len(keys), np.inf)
        strikes_s[order[:-1][is_repeated]] = self.notes["start_s"][order[1:][is_repeated]]
        return strikes_s

    def _transposed(self, transpose: int | Mapping[str, int]) -> "Score":
        if isinstance(transpose, Mapping):
            shifts = {index_of_part(name, self.parts, self.track_names): shift for name, shift in transpose.items()}
        else:
            shifts = dict.fromkeys(range(len(self.parts)), transpose) if transpose else {}
        notes, bends = self.notes.copy(), self.bends.copy()
        for part, semitones in shifts.items():
            if not (isinstance(semitones, numbers.Integral) and abs(semitones) < PITCHES):
                raise UsageError(f"transpose by a whole number of semitones under {PITCHES}, not {semitones}")
            notes["pitch"][(notes["part"] == part) & ~notes["is_drum"]] += semitones
            bends["pitch"][bends["part"] == part] += semitones
            if np.any((notes["pitch"] < 0) | (notes["pitch"] >= PITCHES)):
                raise UsageError(f"transposing by {semitones} semitones takes notes out of MIDI's range; use fewer")
        return replace(self, notes=notes, bends=bends, fixed_parts=self.fixed_parts.union(shifts))

    def _from(self, zero_s: float) -> "Score":
        """Return the score with `zero_s` as its time 0."""
        starts_s, ends_s = self.notes["start_s"], self.notes["end_s"]
        is_held = (starts_s < zero_s) & (ends_s > zero_s) & ~self.notes["is_drum"]
        held_since_s = np.full(len(self.parts) * PITCHES, zero_s)
        held_since_s[key_of(self.notes[is_held])] = starts_s[is_held]
        notes = self.notes[is_held | (starts_s >= zero_s)]
        bends = self.bends[self.bends["time_s"] >= held_since_s[key_of(self.bends)]]
        for times_s in (notes["start_s"], notes["end_s"], bends["time_s"]):
            times_s[:] = np.maximum(times_s - zero_s, 0)
        first = self.played_bar_at(zero_s)
        return replace(
            self,
            notes=notes,
            bends=bends,
            bar_starts_s=self.bar_starts_s[first:] - zero_s,
            bar_numbers=self.bar_numbers[first:],
            printed_bars=self.printed_bars[first:],
            fermatas_s=self.fermatas_s[self.fermatas_s >= zero_s] - zero_s,
        )


def parse_transpositions(texts: Iterable[str]) -> tuple[int, dict[str, int]]:
    """Return the semitones for all parts, and those that single parts move besides. A later text replaces an earlier.

    >>> parse_transpositions(["-1", "horn=-7"])
    (-1, {'horn': -7})
    """
    shifts = {}
    for text in texts:
        name, _, semitones = text.rpartition("=")
        try:
            shifts[name.strip()] = int(semitones)
        except ValueError:
            raise UsageError(f"transpose by whole semitones, such as -2 or clarinet=-2, not {text!r}") from None
    return shifts.pop("", 0), shifts


def key_of(rows: NDArray[np.void]) -> NDArray[np.int64]:
    """Number each note or bend by its part and pitch, which is how note events tell notes apart."""
    return np.asarray(rows["part"] * PITCHES + rows["pitch"], np.int64)
