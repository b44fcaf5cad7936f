"""Drums have no partials. Each has a spectrum, learned from what its strokes add to the sound."""

import numpy as np

from sordino.kernels.jit import Arena, Floats, Ints, Matrix, Struct, f32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.units import PITCHES, pole_of
from sordino.kernels.vectors import add_scaled, fill

PEAK_S = 0.03  # The spectrum shows a stroke best when it is this old.
STRIKE_S, RING_S, CYMBAL_S = 0.03, 0.12, 0.8  # Time constants: of the attack, of any drum, and of the longest.
OVER_S = 3.0
CYMBALS = np.isin(np.arange(PITCHES), [49, 52, 55, 57]).astype(np.int64)  # General MIDI's crashes.
CYMBAL_SWELL = 3.0  # They grow after their stroke.
REMEMBERED_STROKES = 8
RISE_WEIGHT = f32(0.4)  # Other sounds start with a stroke and only add to it, so less is believed sooner than more.
FIRST_GUESS = f32(20)  # Times the floor: the spectrum of a drum that is struck for the first time.


class Drums(Struct):
    """All arrays are by key."""

    spectra: Matrix
    befores: Matrix  # The sound when it was struck.
    parts: Ints
    strokes: Ints
    left_s: Floats  # Until it has surely died away.
    due: Floats

    def layout(self, arena: Arena, bins: int) -> None:
        self.spectra, self.befores = arena.matrix(PITCHES, bins), arena.matrix(PITCHES, bins)
        self.parts, self.strokes, self.left_s = arena.ints(PITCHES), arena.ints(PITCHES), arena.floats(PITCHES)
        self.due = arena.floats(bins)

    def hit(self, part: int, key: int, magnitudes: Floats, floor: f32) -> None:
        """[audio-thread]"""
        key %= PITCHES
        self.parts[key], self.left_s[key] = part, OVER_S
        copy(magnitudes, self.befores[key])
        if self.strokes[key] == 0:
            fill(self.spectra[key], FIRST_GUESS * floor)

    def is_at_peak(self, key: int, frame_s: float) -> bool:
        return bool(PEAK_S <= OVER_S - self.left_s[key] < PEAK_S + frame_s)

    def advance(self, frame_s: float) -> None:
        for key in range(PITCHES):
            self.left_s[key] = max(self.left_s[key] - frame_s, 0.0)

    def learn(self, magnitudes: Floats, frame_s: float) -> None:
        """Take a new frame. Drums that are struck together share it. [audio-thread]"""
        due = self.due
        fill(due, f32(1e-20))
        for key in range(PITCHES):
            if self.is_at_peak(key, frame_s):
                add_scaled(due, self.spectra[key], f32(1))
        for key in range(PITCHES):
            if self.is_at_peak(key, frame_s):
                self.strokes[key] = min(self.strokes[key] + 1, REMEMBERED_STROKES)
                spectrum, before, rate = self.spectra[key], self.befores[key], f32(1 / self.strokes[key])
                rise_rate = rate if self.strokes[key] == 1 else RISE_WEIGHT * rate
                for k in range(len(due)):
                    added = max(magnitudes[k] - before[k], f32(0.1) * magnitudes[k]) * spectrum[k] / due[k]
                    spectrum[k] += (added - spectrum[k]) * (rise_rate if added > spectrum[k] else rate)

    def draw(self, decay_s: float, swell: float, magnitudes: Matrix) -> None:
        """Add the drums that ring to their parts' rows, cymbals times `swell`. [audio-thread]"""
        for key in range(PITCHES):
            if self.left_s[key] > 0:
                row, age_s = magnitudes[self.parts[key]], max(OVER_S - self.left_s[key] - PEAK_S, 0.0)
                add_scaled(
                    row, self.spectra[key][: len(row)], f32(pole_of(decay_s, age_s) * (swell if CYMBALS[key] else 1.0))
                )
