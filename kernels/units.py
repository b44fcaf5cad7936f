"""Conversions between the units of settings and those of the arithmetic."""

import math

from sordino.kernels.jit import kernel

PITCHES = 128  # Of MIDI.


@kernel
def amplitude_of(db: float) -> float:
    return math.pow(10.0, db / 20)


@kernel
def hz_of(pitch: int, cents: int) -> float:
    """Return the frequency of a MIDI pitch in equal temperament, with A at 440 Hz."""
    return 440 * math.pow(2.0, (pitch - 69) / 12 + cents / 1200)


@kernel
def pole_of(time_constant_s: float, step_s: float) -> float:
    """Return the share of its past that a running mean keeps at each step."""
    return math.exp(-step_s / time_constant_s)
