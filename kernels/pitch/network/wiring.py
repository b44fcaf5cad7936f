"""The shape of the note networks, which training and inference share. Stored weights hold for one `VERSION` of it."""

import math

import numpy as np

from sordino.kernels.pitch.features import BANDS_PER_KEY, LONG, MEDIUM, RISE, SHARP, SHORT

VERSION = 1


def _taps(plane: int, harmonics: tuple[float, ...], nudges: tuple[int, ...] = (0,)) -> list[tuple[int, int]]:
    return [(plane, 1 + round(12 * BANDS_PER_KEY * math.log2(h)) + nudge) for h in harmonics for nudge in nudges]


# What a key reads: a plane, and a band counted from BANDS_PER_KEY * key. Harmonics below 1 and between whole numbers
# tell a note from a partial of a lower one.
TAPS = np.array(
    _taps(LONG, (1, 2, 3, 4, 5, 6, 7, 8), (-1, 0, 1))
    + _taps(LONG, (1 / 3, 1 / 2, 2 / 3, 3 / 2, 5 / 2, 9, 10, 11, 12))
    + _taps(LONG, (1, 2), (-3, 3))
    + _taps(SHARP, (1 / 2, 1, 2, 3, 4, 5, 6, 7), (-1, 0, 1))
    + _taps(SHARP, (1, 2, 3), (-2, 2))
    + _taps(MEDIUM, (1 / 3, 1 / 2, 1, 3 / 2, 2, 5 / 2, 3, 4, 5, 6, 7, 8, 9, 10))
    + _taps(MEDIUM, (1, 2, 3, 4), (-3, 3))
    + _taps(SHORT, (1 / 2, 1, 3 / 2, 2, 3, 4, 5, 6, 8))
    + _taps(RISE, (1 / 3, 1 / 2, 1, 3 / 2, 2, 5 / 2, 3, 4, 5, 6, 7, 8, 9, 10))
    + _taps(RISE, (2, 3, 4, 5, 6, 7), (1,))
    + _taps(RISE, (1,), (-3, 3))
)
RELATIVES = np.array([-28, -24, -19, -12, -7, -2, -1, 1, 2, 12, 19])  # Whom each key hears from, in semitones.
WIDTH, MEMORY, MESSAGE = 48, 32, 8  # Values a key has before and after the recurrence, and tells its relatives.

# The live outputs. Times count back from the end of the latest hop.
STRUCK, AGE, VELOCITY, HELD, SOUNDING, DETUNE = range(6)
LIVE_OUTPUTS = 6
STRUCK_HOPS = 7  # STRUCK: a note began within so many hops. AGE says how long ago, as a share of them.
HELD_LAG_HOPS = 2
SOUNDING_LAG_HOPS = 6  # Also of DETUNE, which is in semitones.

# The late outputs, which all describe the moment LATE_LAG_HOPS ago.
LATE_ONSET, LATE_VELOCITY, LATE_SOUNDING, LATE_DETUNE = range(4)
LATE_OUTPUTS = 4
OUTPUTS = LIVE_OUTPUTS + LATE_OUTPUTS
LATE_LAG_HOPS = 18
LATE_AGES = np.array([0, 3, 6, 9, 11, 13, 14, 15, 16, 18, 21, 24])  # The past hops that they read.
