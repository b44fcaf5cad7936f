"""Heard pitches as the parts of a score, from high to low."""

import itertools
import numbers

import numpy as np

from sordino.kernels.jit import Matrix
from sordino.kernels.pitch.voices import MOST_VOICES, VoiceRun
from sordino.rt.base.errors import UsageError
from sordino.rt.compiled.native import new_run
from sordino.rt.music.score import BEND, NOTE, Score
from sordino.rt.plugins.pitch import LEAST_BEND_SEMITONES, VELOCITY


def voice_names(count: int) -> tuple[str, ...]:
    if not (isinstance(count, numbers.Integral) and 1 <= count <= MOST_VOICES):
        raise UsageError(f"the number of voices must be from 1 to {MOST_VOICES}, not {count}")
    return tuple(f"voice{number}" for number in range(1, count + 1))


def score_of_voices(rows: Matrix, hop_s: float, count: int) -> Score:
    """Deal out a row of pitches a hop, as the `pitch` plugin does."""
    run, library = new_run(VoiceRun, count)
    run.heard = rows
    run.keys, run.pitches = np.zeros((2, len(rows), count), np.float32)
    library.functions["run"](run.address)
    notes, bends = [], []
    for voice, (keys, pitches) in enumerate(zip(run.keys.T.astype(int), run.pitches.T, strict=True)):
        changes = np.flatnonzero(np.diff(keys, prepend=0, append=0)).tolist()
        for start, end in itertools.pairwise(changes):
            if key := keys[start]:
                notes.append((start * hop_s, end * hop_s, voice, key, VELOCITY, False))
                sent = 0.0
                for hop, pitch in enumerate(pitches[start:end].tolist(), start):
                    if abs(pitch - sent) >= LEAST_BEND_SEMITONES:
                        bends.append((hop * hop_s, voice, key, round(100 * (pitch - key))))
                        sent = pitch
    return Score(voice_names(count), np.sort(np.array(notes, NOTE)), np.sort(np.array(bends, BEND)))
