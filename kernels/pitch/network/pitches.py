"""The note network as a multi-pitch estimator."""

from sordino.kernels.jit import Arena, Floats, Struct
from sordino.kernels.jit.primitives import copy
from sordino.kernels.pitch.decoders import PitchPicker
from sordino.kernels.pitch.features import KEYS
from sordino.kernels.pitch.network import wiring
from sordino.kernels.pitch.network.network import NoteNetwork
from sordino.kernels.pitch.network.solo import Soloist


class NetworkPitches(Struct):
    """Tells which pitches sounded `lag_hops` before the end of the latest hop. Set the options before `layout`."""

    is_late: bool  # Use the outputs that look further ahead.
    most_pitches: int  # 0 for no limit.
    finds_solos: bool  # Give one line while one player holds nearly all the power.
    network: NoteNetwork
    picker: PitchPicker
    soloist: Soloist
    hop_frames: int
    lag_hops: int
    pitches: Floats  # Rising MIDI numbers, as many as `hear` returned.
    is_solo: bool

    def layout(self, arena: Arena, rate_hz: float) -> None:
        self.network.layout(arena, rate_hz)
        self.picker.layout(arena)
        self.soloist.layout(arena)
        self.hop_frames = self.network.features.hop_frames
        self.lag_hops = wiring.LATE_LAG_HOPS if self.is_late else wiring.SOUNDING_LAG_HOPS
        self.pitches = arena.floats(KEYS)

    def init(self) -> None:
        self.network.init()

    def hear(self, samples: Floats) -> int:
        """Take one hop of one channel, and return the number of pitches. [audio-thread]"""
        network, soloist = self.network, self.soloist
        outputs = network.hear(samples)
        sounding, detune = outputs[wiring.SOUNDING], outputs[wiring.DETUNE]
        if self.is_late:
            outputs = network.look_back()
            sounding, detune = outputs[wiring.LATE_SOUNDING], outputs[wiring.LATE_DETUNE]
        count = self.picker.pick(sounding, detune, self.most_pitches or KEYS)
        if self.finds_solos or self.most_pitches == 1:
            soloist.hear(sounding, detune, network.gauge.sharp_at(self.lag_hops), network.features.peak)
            self.is_solo = soloist.is_alone or self.most_pitches == 1
        if self.is_solo:
            self.pitches[0] = soloist.pitch
            return int(soloist.pitch > 0)
        copy(self.picker.pitches[:count], self.pitches)
        return count
