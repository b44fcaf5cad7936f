"""The pitches of a recording as notes on one keyboard."""

import numpy as np

from sordino.kernels.jit import Matrix
from sordino.rt.graphs.chain import Chain
from sordino.rt.io.audiofile.formats import Reader
from sordino.rt.io.midi.note_book import NoteRun, score_of
from sordino.rt.music.score import Score
from sordino.rt.plugins.pitch import VELOCITY, Pitch
from sordino.rt.tasks.music.pitches import ROWS_PER_S, PitchTracker

SHORTEST_ROWS = 5


def hear_notes(reader: Reader, method: str, offline: bool) -> Score:
    """Return the notes that the plugin sends, or `offline` those that last in the table."""
    rate_hz, channels = reader.format.rate_hz, reader.format.channels
    if offline:
        rows = PitchTracker(method, offline, rate_hz, channels).follow(reader.blocks())
        return score_of_rows(np.concatenate(list(rows)), SHORTEST_ROWS)
    return NoteRun(Chain(Pitch(method=method)), rate_hz, channels).score(reader.blocks())


def score_of_rows(rows: Matrix, shortest_rows: int = 1) -> Score:
    """Make a note of each run of rows, 10 ms apart, in which a key is nearest to some pitch."""
    keys, notes = np.rint(rows).astype(np.uint8), []
    for key in np.unique(keys[keys > 0]).tolist():
        runs = np.flatnonzero(np.diff((keys == key).any(axis=1), prepend=False, append=False)).reshape(-1, 2)
        lasting_s = runs[runs[:, 1] - runs[:, 0] >= shortest_rows] / ROWS_PER_S
        notes += [(start_s, end_s, 0, key, VELOCITY) for start_s, end_s in lasting_s.tolist()]
    return score_of(notes)
