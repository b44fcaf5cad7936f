"""A causal estimate of the echo's delay, from the coherence of the microphone with each past frame of the reference.

Only phases count, as in Knapp and Carter's phase transform (1976), so neither level nor colour matters.
"""

import math

from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32, kernel
from sordino.kernels.units import pole_of
from sordino.kernels.vectors import dot

LONGEST_DELAY_S = 0.52
LOWEST_HZ, BINS = 300, 96  # Up to about 3.3 kHz, where even a small loudspeaker is heard.
MEMORY_S = 0.7
FILLING_S = 0.04
LEAST_CHANCE = 3.0  # By bin. One shared click is not enough.
LEAKAGE = f32(1e-5)  # Bins this far under the whole hold only the window's leakage, whose phases all agree.
TINY = f32(1e-18)

OVERLAP_FACTOR = 1.5  # Frames overlap, so chance agreements add up faster than independent ones.
CONTRAST = 1.3
LATE_CONTRAST, LATE_S = 1.8, 3.0  # No echo for so long means headphones, and a long call gives chance many tries.
LARGEST_BIN_SHARE = 0.05
BROAD_CONTRAST = 1.2
STEADY_S = 0.02  # A lag must stand out for this long.


@kernel
def fill_phases(spectrum: Matrix, first_bin: int, weight: f32, phases: Matrix) -> None:
    """The frame is tapered first. Its abrupt end would spread a tone over all bins, in phases that agree."""
    for row in range(2):
        below, bins, above = spectrum[row][first_bin - 1 :], spectrum[row][first_bin:], spectrum[row][first_bin + 1 :]
        tapered = phases[row]
        for k in range(BINS):
            tapered[k] = f32(2) * bins[k] - below[k] - above[k]
    real, imag = phases[0], phases[1]
    floor = LEAKAGE * (dot(real, real) + dot(imag, imag)) + TINY
    for k in range(BINS):
        scale = weight / f32(math.sqrt(real[k] * real[k] + imag[k] * imag[k] + floor))
        real[k], imag[k] = scale * real[k], scale * imag[k]


class DelayFinder(Struct):
    lag_hops: int  # Valid once `is_found`.
    is_found: bool
    is_clear: bool  # Whether that lag stands out now.
    uncancelled: float  # The share of the coherence at that lag which the error still has, beyond chance.
    lags: int
    first_bin: int
    hop_s: float
    hops: int
    compared_s: float
    candidate: int
    candidate_s: float
    reference_phases: Matrix  # A ring of two rows a hop.
    phases: Matrix
    error_cross: Matrix
    pole: f32
    chance: f32  # The score of unrelated sounds.
    cross: Matrix  # Two rows a lag.
    scores: Floats

    def layout(self, arena: Arena, hop_s: float, bin_hz: float) -> None:
        self.hop_s, self.lags, self.first_bin = hop_s, int(LONGEST_DELAY_S / hop_s) + 1, int(LOWEST_HZ / bin_hz)
        self.reference_phases, self.cross = arena.matrix(2 * self.lags, BINS), arena.matrix(2 * self.lags, BINS)
        self.phases, self.error_cross = arena.matrix(2, BINS), arena.matrix(2, BINS)
        self.scores, self.pole = arena.floats(self.lags), f32(pole_of(MEMORY_S, 2 * hop_s))

    def follow(self, mic: Matrix, error: Matrix, reference: Matrix, weight: f32) -> None:
        """Take one hop's spectra, which count by `weight`. Frames overlap, so every second will do. [audio-thread]"""
        self.hops += 1
        if self.hops * self.hop_s < FILLING_S:  # Both sounds begin with a step, which would pass for an echo.
            return
        row = 2 * (self.hops % self.lags)
        fill_phases(reference, self.first_bin, f32(1), self.reference_phases[row : row + 2])
        if weight > 0 and self.hops % 2 == 0:
            fill_phases(mic, self.first_bin, weight, self.phases)
            for lag in range(self.lags):
                self.scores[lag] = self.correlate(lag, self.cross[2 * lag : 2 * lag + 2])
            self.chance = self.pole * self.pole * self.chance + f32(OVERLAP_FACTOR * BINS) * weight * weight
            self.compared_s += 2 * self.hop_s * weight
            self.choose()
            fill_phases(error, self.first_bin, weight, self.phases)
            left = self.correlate(self.lag_hops, self.error_cross) - self.chance
            self.uncancelled = max(left, 0.0) / (self.scores[self.lag_hops] + TINY)

    def correlate(self, lag: int, sums: Matrix) -> f32:
        """Add `phases` times the conjugate of the reference's to the running sums, and return their power."""
        row, pole = 2 * ((self.hops + self.lags - lag) % self.lags), self.pole
        past_real, past_imag = self.reference_phases[row], self.reference_phases[row + 1]
        real, imag, cosines, sines = sums[0], sums[1], self.phases[0], self.phases[1]
        for k in range(len(real)):
            real[k] = pole * real[k] + cosines[k] * past_real[k] + sines[k] * past_imag[k]
        for k in range(len(imag)):
            imag[k] = pole * imag[k] + sines[k] * past_real[k] - cosines[k] * past_imag[k]
        return dot(real, real) + dot(imag, imag)

    def is_broad(self, lag: int) -> bool:
        """Two voices on one note agree in a few bins. An echo beats chance even if no bin counts for much."""
        real, imag, most = self.cross[2 * lag], self.cross[2 * lag + 1], f32(LARGEST_BIN_SHARE) * self.chance
        score = f32(0)
        for k in range(BINS):
            score += min(real[k] * real[k] + imag[k] * imag[k], most)
        return bool(score > BROAD_CONTRAST * self.chance)

    def choose(self) -> None:
        """A lag must stand above all that are not its neighbours. A held chord is coherent at every lag."""
        scores, best, reach = self.scores, 0, int(0.04 / self.hop_s)
        for lag in range(self.lags):
            best = lag if scores[lag] > scores[best] else best
        rival = self.chance + f32(LEAST_CHANCE * BINS)
        for lag in range(self.lags):
            rival = max(rival, scores[lag]) if abs(lag - best) > reach else rival
        contrast = CONTRAST if self.is_found or self.compared_s < LATE_S else LATE_CONTRAST
        stands_out = scores[best] > contrast * rival and self.is_broad(best)
        is_same = stands_out and abs(best - self.candidate) <= 2
        self.candidate, self.candidate_s = best, self.candidate_s + 2 * self.hop_s if is_same else 0.0
        self.is_clear = self.candidate_s >= STEADY_S
        if self.is_clear:
            self.lag_hops, self.is_found = best, True
