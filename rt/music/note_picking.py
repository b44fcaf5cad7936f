"""Notes and pitches from a whole recording's late outputs."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sordino.kernels.jit import Floats, Matrix
from sordino.kernels.pitch import wiring
from sordino.kernels.pitch.decoders import RELEASE_CHANCE, SHORTEST_HOPS, USUAL_TOUCH, midi_velocity
from sordino.kernels.pitch.features import KEYS, LOWEST_KEY
from sordino.kernels.pitch.runs import PitchRun
from sordino.rt.compiled.native import load_methods
from sordino.rt.music.note_network import Listener

ONSET_CHANCE = 0.5
ONSET_REACH_HOPS = 4  # An onset is the likeliest within so many hops on either side.
MOST_PITCHES = 24


class HeardNote(NamedTuple):
    start_s: float
    end_s: float
    key: int
    velocity: int


def late_outputs(weights: Path, blocks: Iterable[Floats], rate_hz: float) -> tuple[NDArray[np.float16], float]:
    """Return (hops, outputs, keys), where row n describes the time of n hops, and a hop's length in seconds."""
    listener = Listener(weights, rate_hz)
    parts = [listener.hear(block)[1].astype(np.float16) for block in blocks]
    parts.append(listener.hear(np.zeros(wiring.LATE_LAG_HOPS * listener.hop_frames, np.float32))[1].astype(np.float16))
    return np.concatenate(parts)[wiring.LATE_LAG_HOPS - 1 :], listener.hop_frames / rate_hz


def pick_pitches(sounding: Matrix, detune: Matrix) -> Matrix:
    """Turn (hops, keys) of either into a row a hop: its pitches as rising MIDI numbers, and then zeros."""
    run = PitchRun(sounding=sounding, detune=detune, results=np.zeros((len(sounding), MOST_PITCHES)))
    run.picker.pitches = np.zeros(KEYS, np.float32)
    load_methods(PitchRun, ["run"]).functions["run"](run.address)
    return run.results


def pick_notes(late: NDArray[np.float16], hop_s: float) -> list[HeardNote]:
    """Return the notes in order of time. Each lasts until its key falls silent or is struck again."""
    notes = []
    for key in range(KEYS):
        outputs = late[:, :, key].T.astype(np.float32)
        starts = _peaks(outputs[wiring.LATE_ONSET])
        silent = np.r_[np.flatnonzero(outputs[wiring.LATE_SOUNDING] < RELEASE_CHANCE), len(late)]
        ends = silent[np.searchsorted(silent, np.minimum(starts + SHORTEST_HOPS, len(late)))]
        ends[:-1] = np.minimum(ends[:-1], starts[1:])
        notes += [
            (start * hop_s, end * hop_s, LOWEST_KEY + key, outputs[wiring.LATE_VELOCITY, start])
            for start, end in zip(starts.tolist(), ends.tolist(), strict=True)
        ]
    shift = USUAL_TOUCH - sum(touch for *_, touch in notes) / max(len(notes), 1)
    return sorted(HeardNote(start, end, key, midi_velocity(touch + shift)) for start, end, key, touch in notes)


def _peaks(chances: Floats) -> NDArray[np.intp]:
    smooth = np.convolve(np.pad(chances, 1, "edge"), np.full(3, 1 / 3), "valid")
    likely = np.flatnonzero(smooth > ONSET_CHANCE)
    around = sliding_window_view(np.pad(smooth, ONSET_REACH_HOPS), 2 * ONSET_REACH_HOPS + 1)[likely]
    peaks: NDArray[np.intp] = likely[around.argmax(axis=1) == ONSET_REACH_HOPS]
    return peaks
