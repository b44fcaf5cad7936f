"""Many hops in one call, for files and for training."""

from sordino.kernels.jit import Arena, Matrix, Struct
from sordino.kernels.jit.primitives import copy
from sordino.kernels.matrices import flat
from sordino.kernels.pitch.features import KEYS, NoteFeatures
from sordino.kernels.pitch.network.network import NoteNetwork
from sordino.kernels.pitch.network.wiring import LIVE_OUTPUTS


class FeatureRun(Struct):
    features: NoteFeatures
    hops: Matrix
    results: Matrix

    def layout(self, arena: Arena, rate_hz: float) -> None:
        self.features.layout(arena, rate_hz)

    def init(self) -> None:
        self.features.init()

    def run(self) -> None:
        for hop in range(len(self.hops)):
            self.features.hear(self.hops[hop])
            copy(flat(self.features.planes), self.results[hop])


class NetworkRun(Struct):
    network: NoteNetwork
    hops: Matrix
    results: Matrix  # For each hop, the live outputs and then the late ones.

    def layout(self, arena: Arena, rate_hz: float) -> None:
        self.network.layout(arena, rate_hz)

    def init(self) -> None:
        self.network.init()

    def run(self) -> None:
        for hop in range(len(self.hops)):
            copy(flat(self.network.hear(self.hops[hop])), self.results[hop])
            copy(flat(self.network.look_back()), self.results[hop][LIVE_OUTPUTS * KEYS :])
