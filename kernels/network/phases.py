"""The lowest bins beside their neighbours in time and in frequency: what the complex filter combines, and is told."""

import math

from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.network.cells import SINGLES

# Each tap takes two rows, as a spectrum does. The first are the frames of 0, 10, 20 and 30 ms ago.
FRAME_TAPS, BELOW, ABOVE, TAPS = 4, 4, 5, 6
PAIRS = (0, 1), (0, 2), (1, 2), (0, BELOW), (0, ABOVE)  # The taps whose phases are compared.
PHASES = 2 * len(PAIRS) + 2  # The last two rows are a running mean of the first two.
MEAN_S = 0.02


class Phases(Struct):
    """The outputs are `taps` and `rows`. A column is a bin."""

    taps: Matrix
    rows: Matrix
    pasts: Matrix  # A ring of the latest frames.
    turns: Matrix  # How far each bin's centre turns over each lag.
    lag_hops: int
    hops: int
    mean_rate: f32

    def layout(self, arena: Arena, lag_hops: int) -> None:
        self.lag_hops = lag_hops
        self.taps, self.rows = arena.matrix(2 * TAPS, SINGLES), arena.matrix(PHASES, SINGLES)
        self.pasts, self.turns = arena.matrix(2 * FRAME_TAPS * lag_hops, SINGLES), arena.matrix(2 * FRAME_TAPS, SINGLES)

    def init(self, hop_s: float, bin_hz: float) -> None:
        self.mean_rate = f32(hop_s / MEAN_S)
        for tap in range(FRAME_TAPS):
            for k in range(SINGLES):
                angle = 2 * math.pi * k * bin_hz * tap * self.lag_hops * hop_s
                self.turns[2 * tap, k], self.turns[2 * tap + 1, k] = math.cos(angle), math.sin(angle)

    def measure(self, spectrum: Matrix, inverse_noise: Floats, power_scale: f32) -> None:
        """[audio-thread]"""
        taps, rows, slots = self.taps, self.rows, len(self.pasts) // 2
        self.hops += 1
        for part in range(2):
            copy(spectrum[part][:SINGLES], self.pasts[2 * (self.hops % slots) + part])
            copy(spectrum[part][: SINGLES - 1], taps[2 * BELOW + part][1:])
            copy(spectrum[part][1 : SINGLES + 1], taps[2 * ABOVE + part])
        for tap in range(FRAME_TAPS):
            self.turn_on(tap, (self.hops + slots - tap * self.lag_hops) % slots)
        for pair, (first, second) in enumerate(PAIRS):
            self.compare(first, second, pair, inverse_noise, power_scale)
        for part in range(2):
            now, mean, rate = rows[part], rows[PHASES - 2 + part], self.mean_rate
            for k in range(SINGLES):
                mean[k] += rate * (now[k] - mean[k])

    def turn_on(self, tap: int, slot: int) -> None:
        """Give an earlier frame the phases that steady tones at the bins' centres would have now."""
        a, b, cos, sin = self.pasts[2 * slot], self.pasts[2 * slot + 1], self.turns[2 * tap], self.turns[2 * tap + 1]
        real, imaginary = self.taps[2 * tap], self.taps[2 * tap + 1]
        for k in range(SINGLES):
            real[k] = a[k] * cos[k] - b[k] * sin[k]
        for k in range(SINGLES):
            imaginary[k] = a[k] * sin[k] + b[k] * cos[k]

    def compare(self, first: int, second: int, pair: int, inverse_noise: Floats, power_scale: f32) -> None:
        """Write the turn from one tap to another, which is the longer the more both stand out from the noise."""
        a, b, c, d = self.taps[2 * first], self.taps[2 * first + 1], self.taps[2 * second], self.taps[2 * second + 1]
        real, imaginary = self.rows[2 * pair], self.rows[2 * pair + 1]
        for k in range(SINGLES):
            noise = f32(1) / (inverse_noise[k] * power_scale)
            imaginary[k] = f32(3) / (a[k] * a[k] + b[k] * b[k] + c[k] * c[k] + d[k] * d[k] + noise)
        for k in range(SINGLES):
            real[k] = imaginary[k] * (a[k] * c[k] + b[k] * d[k])
        for k in range(SINGLES):
            imaginary[k] *= b[k] * c[k] - a[k] * d[k]
