"""A score as the chords that the follower and the aligner go through."""

import numpy as np
from numpy.typing import NDArray

from sordino.kernels.following.chords import TOGETHER_S, UNPITCHED, ChordTable, find_chords
from sordino.kernels.units import PITCHES
from sordino.rt.music.score import Score


def chord_table(score: Score) -> ChordTable:
    notes = score.notes
    pitches = np.where(notes["is_drum"], UNPITCHED, notes["pitch"].clip(0, PITCHES - 1))
    return find_chords(notes["start_s"].copy(), notes["end_s"], pitches)


def chords_from(times_s: NDArray[np.float64], chord_starts_s: NDArray[np.float64]) -> NDArray[np.int64]:
    """Return the first chord at or after each time, or the number of chords, for the `starts_s` of a `ChordTable`."""
    return 1 + np.searchsorted(chord_starts_s[1:-1], times_s - TOGETHER_S)
