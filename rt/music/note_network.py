"""The shipped note networks over arrays, and notes from their late outputs, which look further ahead than live."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sordino.kernels.jit import Floats
from sordino.kernels.pitch.decoders import RELEASE_CHANCE, SHORTEST_HOPS, UNDAMPED_SHARE, USUAL_TOUCH, midi_velocity
from sordino.kernels.pitch.features import KEYS, LOWEST_KEY, hop_frames_at
from sordino.kernels.pitch.network import wiring
from sordino.kernels.pitch.network.network import NoteNetwork
from sordino.kernels.pitch.network.runs import NetworkRun
from sordino.kernels.pitch.pedal import OVERLAP_HOPS, PEDAL_DOWN, PEDAL_UP, SHORTEST_NOTE_HOPS, PedalRun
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


@dataclass
class _Strike:
    key: int
    touch: float
    start_hop: int
    undamped_hop: int = 0  # The last, as in `KeyTracker`.
    best_chance: float = 0.0

    def note(self, hop_s: float, touch_shift: float) -> HeardNote:
        end_hop = max(self.undamped_hop, self.start_hop + SHORTEST_NOTE_HOPS)
        velocity = midi_velocity(self.touch + touch_shift)
        return HeardNote(self.start_hop * hop_s, end_hop * hop_s, LOWEST_KEY + self.key, velocity)


def pick_notes(runs: Iterable[Late], hop_s: float) -> list[HeardNote]:
    """Return the notes in order of time. Each lasts until its damper falls or its key is struck again."""
    strikes: list[_Strike] = []
    sounding: dict[int, _Strike] = {}
    hops = itertools.chain.from_iterable(itertools.starmap(zip, _with_onsets(runs)))
    for hop, (outputs, onsets) in enumerate(hops):
        for key, strike in list(sounding.items()):
            chance = float(outputs[wiring.LATE_SOUNDING, key])
            strike.best_chance = max(strike.best_chance, chance)
            if chance >= UNDAMPED_SHARE * strike.best_chance:
                strike.undamped_hop = hop
            if chance < RELEASE_CHANCE and hop >= strike.start_hop + SHORTEST_HOPS:
                del sounding[key]
        for key in onsets.nonzero()[0].tolist():
            sounding[key] = _Strike(key, float(outputs[wiring.LATE_VELOCITY, key]), hop)
            strikes.append(sounding[key])
    shift = USUAL_TOUCH - sum(strike.touch for strike in strikes) / max(len(strikes), 1)
    return sorted(strike.note(hop_s, shift) for strike in strikes)


def guess_pedal(notes: Sequence[HeardNote], hop_s: float) -> tuple[list[HeardNote], list[tuple[float, float]]]:
    """Take notes in order of time. Return them ending where their keys rise, and the pedal's spans in seconds."""
    run, library = new_run(PedalRun)
    starts_s, ends_s, keys, _ = np.reshape(notes, (-1, 4)).T
    times = np.c_[ends_s / hop_s, starts_s / hop_s, starts_s / hop_s + OVERLAP_HOPS].ravel()
    steps = np.argsort(times, kind="stable")  # An earlier note ends before its key is struck again.
    run.keys, run.ends, run.steps, run.times = keys - LOWEST_KEY, ends_s / hop_s, steps, times[steps]
    pedal = run.pedal
    pedal.moved_keys, pedal.moved_at = np.zeros_like(steps), np.zeros_like(times)
    library.functions["run"](run.address)
    moved_keys, moved_s = pedal.moved_keys[: pedal.move_count], pedal.moved_at[: pedal.move_count] * hop_s
    moves_s = {key: iter(moved_s[moved_keys == key].tolist()) for key in range(PEDAL_UP, KEYS)}
    pedals = [(down_s, next(moves_s[PEDAL_UP], ends_s.max())) for down_s in moves_s[PEDAL_DOWN]]
    return [note._replace(end_s=next(moves_s[note.key - LOWEST_KEY])) for note in notes], pedals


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
