"""The shipped note networks: their weights, and a way to run one over arrays."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sordino.kernels.jit import Floats
from sordino.kernels.pitch.features import KEYS, hop_frames_at
from sordino.kernels.pitch.network import wiring
from sordino.kernels.pitch.network.network import NoteNetwork
from sordino.kernels.pitch.network.runs import NetworkRun
from sordino.rt.base.weights import fill_fields
from sordino.rt.compiled.native import new_run

PIANO, ENSEMBLE = (Path(__file__).with_name("models") / f"{kind}.npz" for kind in ("piano", "ensemble"))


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
