"""Turns a take into what a network reads, by the product's own kernel, and what it should answer."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sordino.kernels.pitch.features import BANDS, HOP_S, KEYS, LOWEST_KEY, PLANES
from sordino.kernels.pitch.network import wiring
from sordino.kernels.pitch.network.runs import FeatureRun
from sordino.rt.compiled.native import new_run
from sordino.train.notes.bank import RATE_HZ
from sordino.train.notes.studio import Take

ONSET_REACH_HOPS = 3
USUAL_VELOCITY = 68
UNHEARD_SHARE = 0.7  # Of how loudly a whole clip is played: the features hide the level, and leave only the timbre.


class Example(NamedTuple):
    planes: NDArray[np.float16]  # Hops, planes, bands.
    targets: NDArray[np.float16]  # Hops, keys, the live and then the late outputs. NaN where any answer will do.


def planes_of(audio: NDArray[np.float32], rate_hz: float, peak: float = 0) -> NDArray[np.float32]:
    """Return the features of each whole hop, as if sound with the power `peak` had gone before."""
    state, library = new_run(FeatureRun, rate_hz)
    state.features.peak, hop = peak, state.features.hop_frames
    state.hops = audio[: len(audio) // hop * hop].reshape(-1, hop)
    state.results = np.zeros((len(audio) // hop, PLANES * BANDS), np.float32)
    library.functions["run"](state.address)
    return state.results.reshape(-1, PLANES, BANDS)


def targets_of(take: Take) -> NDArray[np.float32]:
    hops = len(take.sounding)
    targets = np.zeros((hops + 2 * wiring.LATE_LAG_HOPS, KEYS, wiring.OUTPUTS), np.float32)
    live, late = targets[..., : wiring.LIVE_OUTPUTS], targets[..., wiring.LIVE_OUTPUTS :]
    live[..., [wiring.AGE, wiring.VELOCITY, wiring.DETUNE]] = np.nan
    late[..., [wiring.LATE_VELOCITY, wiring.LATE_DETUNE]] = np.nan
    detune = np.where(take.sounding, take.detune, np.nan)
    for head, output, lag, roll in (
        (live, wiring.HELD, wiring.HELD_LAG_HOPS, take.sounding),
        (live, wiring.SOUNDING, wiring.SOUNDING_LAG_HOPS, take.sounding),
        (live, wiring.DETUNE, wiring.SOUNDING_LAG_HOPS, detune),
        (late, wiring.LATE_SOUNDING, wiring.LATE_LAG_HOPS, take.sounding),
        (late, wiring.LATE_DETUNE, wiring.LATE_LAG_HOPS, detune),
    ):
        head[lag : lag + hops, :, output] = roll
    loudness = np.mean([note.velocity for note in take.notes] or [USUAL_VELOCITY])
    for note in take.notes:
        velocity = (note.velocity - UNHEARD_SHARE * (loudness - USUAL_VELOCITY)) / 127
        key, start = note.key - LOWEST_KEY, note.start_s / HOP_S
        rows = int(start) + np.arange(wiring.STRUCK_HOPS)
        live[rows, key, wiring.STRUCK], live[rows, key, wiring.VELOCITY] = 1, velocity
        live[rows, key, wiring.AGE] = (rows + 1 - start) / wiring.STRUCK_HOPS
        rows = int(start) + np.arange(-ONSET_REACH_HOPS, ONSET_REACH_HOPS)
        nearness = np.minimum(1.5 * (1 - np.abs(rows + 1 - start) / ONSET_REACH_HOPS), 1)
        late[rows + wiring.LATE_LAG_HOPS, key, wiring.LATE_ONSET] = nearness
        late[rows + wiring.LATE_LAG_HOPS, key, wiring.LATE_VELOCITY] = velocity
    return targets[:hops]


def example_of(take: Take) -> Example:
    earlier_peak = 10 ** take.rng.uniform(-3, -0.5) if take.rng.random() < 0.4 else 0
    return Example(planes_of(take.audio, RATE_HZ, earlier_peak).astype(np.float16), targets_of(take).astype(np.float16))
