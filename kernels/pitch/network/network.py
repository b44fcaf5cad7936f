"""A small causal network that tells where notes begin and sound, key by key. `wiring` names its outputs."""

from sordino.kernels.activations import rectify, squash
from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.matrices import flat
from sordino.kernels.pitch.features import BANDS, BANDS_PER_KEY, KEYS, PLANES, NoteFeatures
from sordino.kernels.pitch.network import wiring
from sordino.kernels.pitch.network.gauge import Gauge
from sordino.kernels.pitch.network.layers import Dense, Exchange, Memory
from sordino.kernels.pitch.network.wiring import LATE_AGES, MEMORY, MESSAGE, TAPS, WIDTH
from sordino.kernels.vectors import add_scaled

SEMITONES = BANDS // BANDS_PER_KEY
KEPT_HOPS = int(LATE_AGES.max()) + 1


class NoteNetwork(Struct):
    """Python fills in the weights of each `Dense` between `layout` and `init`. One hop is `features.hop_frames`."""

    features: NoteFeatures
    gauge: Gauge
    is_bare: bool  # Leave the outputs as they were trained, without the gauge's corrections.
    read: Dense
    first_exchange: Exchange
    memory: Memory
    second_exchange: Exchange
    live: Dense
    keep: Dense
    recall: Dense
    late: Dense
    by_semitone: Matrix  # Every third band of each plane, so that a tap is one run of values.
    taps: Matrix
    kept: Matrix
    recalled: Matrix
    newest_kept: int

    def layout(self, arena: Arena, rate_hz: float) -> None:
        self.features.layout(arena, rate_hz)
        self.gauge.layout(arena)
        self.read.layout(arena, len(TAPS), WIDTH)
        self.first_exchange.layout(arena, WIDTH)
        self.memory.layout(arena, WIDTH, MEMORY)
        self.second_exchange.layout(arena, MEMORY)
        self.live.layout(arena, MEMORY, wiring.LIVE_OUTPUTS)
        self.keep.layout(arena, MEMORY, MESSAGE)
        self.recall.layout(arena, MESSAGE * len(LATE_AGES), MEMORY)
        self.late.layout(arena, MEMORY, wiring.LATE_OUTPUTS)
        self.by_semitone, self.taps = arena.matrix(PLANES * BANDS_PER_KEY, SEMITONES), arena.matrix(len(TAPS), KEYS)
        self.kept, self.recalled = arena.matrix(KEPT_HOPS, MESSAGE * KEYS), arena.matrix(MESSAGE * len(LATE_AGES), KEYS)

    def init(self) -> None:
        self.features.init()

    def hear(self, samples: Floats) -> Matrix:
        """Take one hop of one channel, and return the live outputs, a row for each. [audio-thread]"""
        self.features.hear(samples)
        self.stack_harmonics()
        values = self.read.apply(self.taps)
        rectify(flat(values))
        outputs = self.live.apply(self.second_exchange.apply(self.memory.apply(self.first_exchange.apply(values))))
        squash(outputs[wiring.STRUCK])
        squash(outputs[wiring.HELD])
        squash(outputs[wiring.SOUNDING])
        if not self.is_bare:
            self.gauge.hear(self.features)
            self.gauge.tune(outputs[wiring.SOUNDING], outputs[wiring.DETUNE], wiring.SOUNDING_LAG_HOPS)
            add_scaled(outputs[wiring.VELOCITY], self.gauge.touch_now, f32(1))
        return outputs

    def look_back(self) -> Matrix:
        """Return the late outputs. Whoever wants them calls this after every `hear`. [audio-thread]"""
        self.newest_kept = (self.newest_kept + 1) % KEPT_HOPS
        copy(flat(self.keep.apply(self.second_exchange.hear.outputs)), self.kept[self.newest_kept])
        for index, age in enumerate(LATE_AGES):
            copy(self.kept[(self.newest_kept - age) % KEPT_HOPS], flat(self.recalled[index * MESSAGE :]))
        values = self.recall.apply(self.recalled)
        rectify(flat(values))
        outputs = self.late.apply(values)
        squash(outputs[wiring.LATE_ONSET])
        squash(outputs[wiring.LATE_SOUNDING])
        if not self.is_bare:
            self.gauge.tune(outputs[wiring.LATE_SOUNDING], outputs[wiring.LATE_DETUNE], wiring.LATE_LAG_HOPS)
            add_scaled(outputs[wiring.LATE_VELOCITY], self.gauge.late_touch(), f32(1))
        return outputs

    def stack_harmonics(self) -> None:
        planes, by_semitone = self.features.planes, self.by_semitone
        for row in range(len(by_semitone)):
            bands, semitones = planes[row // BANDS_PER_KEY][row % BANDS_PER_KEY :], by_semitone[row]
            for semitone in range(SEMITONES):
                semitones[semitone] = bands[semitone * BANDS_PER_KEY]
        for tap in range(len(TAPS)):
            shift, third = TAPS[tap, 1] // BANDS_PER_KEY, TAPS[tap, 1] % BANDS_PER_KEY
            source = by_semitone[TAPS[tap, 0] * BANDS_PER_KEY + third]
            copy(source[max(shift, 0) :], self.taps[tap][max(-shift, 0) :])
