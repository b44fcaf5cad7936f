"""Minima-controlled recursive averaging (Cohen and Berdugo, IEEE SPL, 2002).

A bin holds speech while its smoothed power is five times its recent minimum; elsewhere the estimate averages the power.
A third-party port confirms the recursion and its factors. The 8 ms step that they are stated for, and the smoothing
over frequency, are from memory of the paper. A rise of more than 7 dB freezes the estimate for one to two seconds.
"""

from sordino.kernels.jit import Arena, Floats, Matrix, f32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.noise.trackers.minimum import SlidingMinimum
from sordino.kernels.noise.trackers.smoothing import Neighbourhood, rate_of, smooth
from sordino.kernels.noise.trackers.tracker import Framing, Tracker
from sordino.kernels.vectors import fill

LEVEL_S, PRESENCE_S, NOISE_S, WINDOW_S = 0.0359, 0.00497, 0.156, 1.0
SPEECH_RATIO = f32(5)


class MinimaControlled(Tracker):
    """What MCRA and its variants share."""

    neighbourhood: Neighbourhood
    minimum: SlidingMinimum
    level: Floats  # The power, smoothed over frequency and time.
    is_speech: Floats  # 0 or 1.
    presence: Floats
    scratch: Floats
    level_rate: f32
    presence_rate: f32
    noise_rate: f32

    def layout_with(self, arena: Arena, framing: Framing, blocks: int) -> None:
        bins = framing.bins
        self.neighbourhood.layout(arena, framing)
        self.minimum.layout(arena, bins, blocks)
        self.level, self.is_speech = arena.floats(bins), arena.floats(bins)
        self.presence, self.scratch = arena.floats(bins), arena.floats(bins)

    def init(self, framing: Framing) -> None:
        self.neighbourhood.init()
        self.minimum.init(self.step_s, WINDOW_S)
        self.level_rate, self.presence_rate = rate_of(LEVEL_S, self.step_s), rate_of(PRESENCE_S, self.step_s)
        self.noise_rate = rate_of(NOISE_S, self.step_s)

    def start_without_speech(self) -> None:
        copy(self.noise, self.level)
        self.minimum.restart()
        self.minimum.include(self.level)
        fill(self.is_speech, f32(0))
        fill(self.presence, f32(0))

    def detect(self, power: Floats, ratio_after_speech: f32) -> None:
        """Set `is_speech`. A bin that held speech at the last step need only pass `ratio_after_speech`."""
        self.neighbourhood.average(power, self.scratch)
        smooth(self.level, self.scratch, self.level_rate)
        level, least, is_speech = self.level, self.minimum.follow(self.level), self.is_speech
        for k in range(len(level)):
            ratio = ratio_after_speech if is_speech[k] > f32(0) else SPEECH_RATIO
            is_speech[k] = f32(level[k] > ratio * least[k])

    def average(self, power: Floats) -> None:
        """Move the estimate towards `power`, as far as speech has lately been absent."""
        smooth(self.presence, self.is_speech, self.presence_rate)
        noise, presence, rate = self.noise, self.presence, self.noise_rate
        for k in range(len(noise)):
            noise[k] += rate * (f32(1) - presence[k]) * (power[k] - noise[k])


class Mcra(MinimaControlled):
    name = "mcra"

    def layout(self, arena: Arena, framing: Framing) -> None:
        self.layout_with(arena, framing, 1)

    def start(self) -> None:
        self.start_without_speech()

    def update(self, power: Floats, spectra: Matrix) -> None:
        self.detect(power, SPEECH_RATIO)
        self.average(power)
