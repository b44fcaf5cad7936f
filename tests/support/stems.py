"""What the tests of `separate` share: its results read back and scored, and a score played at another pace."""

from pathlib import Path

import numpy as np
import soundfile
from helpers import level_db

from sordino import Score
from sordino.rt.demo.quartet import quartet


def read(path):
    return soundfile.read(path, dtype="float32")[0]


def read_stems(folder):
    return {path.stem: read(path) for path in Path(folder).glob("*.wav")}


def mean_sdr_db(parts, stems):
    return np.mean([level_db(part) - level_db(part - stems[name]) for name, part in parts.items()])


def retimed(warp):
    score = quartet()
    notes = score.notes.copy()
    notes["start_s"], notes["end_s"] = warp(notes["start_s"]), warp(notes["end_s"])
    return Score(score.parts, notes)
