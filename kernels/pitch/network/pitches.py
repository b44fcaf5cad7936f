"""The note network as a multi-pitch estimator."""

from sordino.kernels.jit import Arena, Floats, Struct
from sordino.kernels.jit.primitives import copy
from sordino.kernels.pitch.decoders import PitchPicker
from sordino.kernels.pitch.features import KEYS
from sordino.kernels.pitch.network import wiring
from sordino.kernels.pitch.network.network import NoteNetwork


class NetworkPitches(Struct):
    """Tells which pitches sounded `lag_hops` before the end of the latest hop."""

    network: NoteNetwork
    picker: PitchPicker
    hop_frames: int
    lag_hops: int
    pitches: Floats  # Rising MIDI numbers, as many as `hear` returned.

    def layout(self, arena: Arena, rate_hz: float) -> None:
        self.network.layout(arena, rate_hz)
        self.picker.layout(arena)
        self.hop_frames, self.lag_hops = self.network.features.hop_frames, wiring.SOUNDING_LAG_HOPS
        self.pitches = arena.floats(KEYS)

    def init(self) -> None:
        self.network.init()

    def hear(self, samples: Floats) -> int:
        """Take one hop of one channel, and return the number of pitches. [audio-thread]"""
        outputs = self.network.hear(samples)
        count = self.picker.pick(outputs[wiring.SOUNDING], outputs[wiring.DETUNE])
        copy(self.picker.pitches[:count], self.pitches)
        return count
