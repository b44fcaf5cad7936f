"""The shipped note networks over arrays, and notes from their late outputs, which look further ahead than live."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sordino.kernels.jit import Floats, Matrix
from sordino.kernels.pitch.decoders import RELEASE_CHANCE, SHORTEST_HOPS, USUAL_TOUCH, midi_velocity
from sordino.kernels.pitch.features import KEYS, LOWEST_KEY, hop_frames_at
from sordino.kernels.pitch.network import wiring
from sordino.kernels.pitch.network.network import NoteNetwork
from sordino.kernels.pitch.network.runs import NetworkRun, PitchRun
from sordino.kernels.pitch.voices import MOST_PITCHES
from sordino.rt.base.weights import fill_fields
from sordino.rt.compiled.native import new_run

PIANO, ENSEMBLE = (Path(__file__).with_name("models") / f"{kind}.npz" for kind in ("piano", "ensemble"))

ONSET_CHANCE = 0.5
ONSET_REACH_HOPS = 4  # An onset is the likeliest within so many hops on either side.
Late = NDArray[np.float32]  # Shaped (hops, outputs, keys).


def hop_s_at(rate_hz: float) -> float:
    return hop_frames_at(rate_hz) / rate_hz


def load_weights(network: NoteNetwork, path: Path) -> None:
    fill_fields(network, path, wiring.VERSION)


class NetworkRunner:
    """Runs a network over one channel, piece by piece."""

    def __init__(self, weights: Path, rate_hz: float, *, is_bare: bool = False) -> None:
        self._state, self._library = new_run(NetworkRun, rate_hz)
        load_weights(self._state.network, weights)
        self._state.network.is_bare = is_bare
        self.hop_frames = self._state.network.features.hop_frames
        self._unheard = np.zeros(0, np.float32)

    def hear(self, samples: Floats) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Return the live and late outputs, as (hops, outputs, keys), of each hop that finite `samples` complete."""
        joined = np.concatenate([self._unheard, samples])
        hops = len(joined) // self.hop_frames
        whole, self._unheard = np.split(joined, [hops * self.hop_frames])
        outputs = np.empty((hops, wiring.OUTPUTS, KEYS), np.float32)
        self._state.hops = whole.reshape(hops, self.hop_frames)
        self._state.results = outputs.reshape(hops, wiring.OUTPUTS * KEYS)
        self._library.functions["run"](self._state.address)
        return outputs[:, : wiring.LIVE_OUTPUTS], outputs[:, wiring.LIVE_OUTPUTS :]


class HeardNote(NamedTuple):
    start_s: float
    end_s: float
    key: int
    velocity: int


def late_outputs(weights: Path, blocks: Iterable[Floats], rate_hz: float) -> Iterator[Late]:
    """Yield runs of hops, of which the nth describes the time of n hops."""
    listener, early_hops = NetworkRunner(weights, rate_hz), wiring.LATE_LAG_HOPS - 1
    for block in itertools.chain(blocks, [np.zeros(wiring.LATE_LAG_HOPS * listener.hop_frames, np.float32)]):
        late = listener.hear(block)[1]
        yield late[early_hops:]
        early_hops = max(early_hops - len(late), 0)


def pick_pitches(runs: Iterable[Late]) -> Iterator[Matrix]:
    """Yield a row a hop: its pitches as rising MIDI numbers, and then zeros."""
    state, library = new_run(PitchRun)
    for late in runs:
        state.sounding, state.detune = late[:, wiring.LATE_SOUNDING], late[:, wiring.LATE_DETUNE]
        state.results = rows = np.zeros((len(late), MOST_PITCHES), np.float32)
        library.functions["run"](state.address)
        yield rows


def pick_notes(runs: Iterable[Late], hop_s: float) -> list[HeardNote]:
    """Return the notes in order of time. Each lasts until its key falls silent or is struck again."""
    notes: list[tuple[int, int, int, float]] = []  # Start and end in hops, key and touch.
    sounding: dict[int, tuple[int, float]] = {}
    hop = 0
    for late, is_onset in _with_onsets(runs):
        is_silent = late[:, wiring.LATE_SOUNDING] < RELEASE_CHANCE
        for outputs, silent, onsets in zip(late, is_silent, is_onset, strict=True):
            for key, (start, touch) in list(sounding.items()):
                if onsets[key] or (silent[key] and hop >= start + SHORTEST_HOPS):
                    notes.append((start, hop, key, touch))
                    del sounding[key]
            sounding |= {key: (hop, float(outputs[wiring.LATE_VELOCITY, key])) for key in onsets.nonzero()[0].tolist()}
            hop += 1
    notes += [(start, hop, key, touch) for key, (start, touch) in sounding.items()]
    shift = USUAL_TOUCH - sum(touch for *_, touch in notes) / max(len(notes), 1)
    return sorted(
        HeardNote(start * hop_s, end * hop_s, LOWEST_KEY + key, midi_velocity(touch + shift))
        for start, end, key, touch in notes
    )


def _with_onsets(runs: Iterable[Late]) -> Iterator[tuple[Late, NDArray[np.bool_]]]:
    """Yield the hops again, and for each hop and key whether a note begins."""
    margin = ONSET_REACH_HOPS + 1
    recent = silence = np.zeros((margin, wiring.LATE_OUTPUTS, KEYS), np.float32)
    for late in itertools.chain(runs, [silence]):
        recent = np.concatenate([recent[-2 * margin :], late])
        if len(recent) > 2 * margin:
            chances = recent[:, wiring.LATE_ONSET]
            around = sliding_window_view((chances[:-2] + chances[1:-1] + chances[2:]) / 3, 2 * margin - 1, axis=0)
            is_onset = around[..., ONSET_REACH_HOPS] > ONSET_CHANCE
            likely = is_onset.nonzero()
            is_onset[likely] = around[likely].argmax(axis=1) == ONSET_REACH_HOPS
            yield recent[margin:-margin], is_onset
