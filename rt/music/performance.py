"""A score as it was played on a keyboard, whose pedal and wheel are kept apart from its notes."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from sordino.rt.contract.midi import BEND_STEPS, CENTRE
from sordino.rt.music.score import Score

PEDAL = np.dtype([("start_s", "f8"), ("end_s", "f8"), ("part", "i8")])
WHEEL = np.dtype([("time_s", "f8"), ("part", "i8"), ("value", "i8")])  # From -8192 to 8191.


@dataclass(frozen=True, eq=False)
class Performance(Score):
    """Each note ends where its key rises. `pedals` are the spans in which the sustain pedal is down, in time order."""

    pedals: NDArray[np.void] = field(default_factory=lambda: np.zeros(0, PEDAL))
    wheels: NDArray[np.void] = field(default_factory=lambda: np.zeros(0, WHEEL))

    def sustained(self) -> "Performance":
        """Return it without the pedal, each note lasting for as long as it sounded."""
        notes, strikes_s = self.notes.copy(), self.next_strikes_s()
        for start_s, end_s, part in self.pedals.tolist():
            ends_s = self.notes["end_s"]
            is_held = (notes["part"] == part) & (start_s < ends_s) & (ends_s < end_s) & ~notes["is_drum"]
            notes["end_s"][is_held] = np.clip(strikes_s[is_held], ends_s[is_held], end_s)
        return replace(self, notes=notes, pedals=self.pedals[:0])

    def centred(self) -> "Performance":
        """Return the same sound, with each note that has the wheel to itself on the key that it is mostly bent to."""
        notes, wheels = self.notes.copy(), self.wheels.copy()
        for part in range(len(self.parts)):
            own, turns = np.flatnonzero(notes["part"] == part), np.flatnonzero(wheels["part"] == part)
            starts_s, ends_s = notes["start_s"][own], notes["end_s"][own]
            turns_s = np.append(wheels["time_s"][turns], np.inf)
            firsts, stops = np.searchsorted(turns_s, [starts_s, ends_s])
            is_first_alone = np.append(-np.inf, np.maximum.accumulate(ends_s))[:-1] <= starts_s
            is_last_alone = turns_s[stops] <= np.append(starts_s, np.inf)[1:]
            for index in np.flatnonzero(is_first_alone & is_last_alone & (turns_s[firsts] == starts_s)):
                rows = turns[firsts[index] : stops[index]]
                spans_s = np.diff(wheels["time_s"][rows], append=ends_s[index])
                semitones = round(np.average(wheels["value"][rows], weights=spans_s) / BEND_STEPS)
                notes["pitch"][own[index]] += semitones
                wheels["value"][rows] = (wheels["value"][rows] - semitones * BEND_STEPS).clip(-CENTRE, CENTRE - 1)
        return replace(self, notes=notes, wheels=wheels)

    def _from(self, zero_s: float) -> Score:
        pedals, wheels = self.pedals[self.pedals["end_s"] > zero_s], self.wheels.copy()
        for times_s in (pedals["start_s"], pedals["end_s"], wheels["time_s"]):
            times_s[:] = np.maximum(times_s - zero_s, 0)
        return Score._from(replace(self, pedals=pedals, wheels=wheels), zero_s)
