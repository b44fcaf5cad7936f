"""The prior SNR of Breithaupt, Gerkmann and Martin (ICASSP 2008): the speech power, smoothed in the cepstrum.

The bias correction is the constant one. Factors are stated for their step of 16 ms.
"""

import math

from sordino.kernels.jit import Arena, Floats, Struct, f32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.noise.rules.cepstral import EvenTransform
from sordino.kernels.spectral.fastmath import fast_exp, fast_log
from sordino.kernels.vectors import add_scaled, fill

PAPER_STEP_S = 0.016
LEAST_EXCESS = f32(0.001)
LEVEL_S, ENVELOPE_S = 0.000125, 0.00125  # The quefrencies that part the first three factors.
LEVEL_POLE, ENVELOPE_POLE, DETAIL_POLE, PITCH_POLE, RELAXING_POLE = 0.5, 0.7, 0.97, 0.2, 0.96
LOWEST_PITCH_HZ, HIGHEST_PITCH_HZ, PITCH_REACH_S = 70.0, 300.0, 0.000125
HAMMING_S = 0.0005
VOICED_PEAK = 0.2 * 16_000  # Over the rate.
LOG_BIAS = f32(0.5 * 0.5772)


class CepstralPrior(Struct):
    transform: EvenTransform
    smoothed: Floats
    base_poles: Floats
    poles: Floats
    taps: Floats  # A Hamming window, forwards and backwards.
    peaks: Floats  # The cepstrum through `taps`, from `first_pitch` on.
    rate_hz: float  # Of a signal that has just these bins.
    first_pitch: int
    pitch_reach: int
    pitch_pole: f32
    relaxing_pole: f32
    has_started: bool

    def layout(self, arena: Arena, bins: int, bin_hz: float) -> None:
        rate_hz = self.rate_hz = 2 * (bins - 1) * bin_hz
        self.first_pitch, self.pitch_reach = round(rate_hz / HIGHEST_PITCH_HZ), round(rate_hz * PITCH_REACH_S)
        self.transform.layout(arena, bins)
        self.smoothed, self.base_poles, self.poles = arena.floats(bins), arena.floats(bins), arena.floats(bins)
        self.taps = arena.floats(2 * max(round(rate_hz * HAMMING_S), 2) - 1)
        last_pitch = min(round(rate_hz / LOWEST_PITCH_HZ), bins - 1 - len(self.taps) // 2)
        self.peaks = arena.floats(last_pitch + 1 - self.first_pitch)

    def init(self, step_s: float) -> None:
        self.transform.fft.init()
        steps = step_s / PAPER_STEP_S
        self.pitch_pole, self.relaxing_pole = PITCH_POLE**steps, RELAXING_POLE**steps
        fill(self.base_poles, f32(DETAIL_POLE**steps))
        fill(self.base_poles[: round(self.rate_hz * ENVELOPE_S) + 1], f32(ENVELOPE_POLE**steps))
        fill(self.base_poles[: round(self.rate_hz * LEVEL_S) + 1], f32(LEVEL_POLE**steps))
        copy(self.base_poles, self.poles)
        last = len(self.taps) // 2
        for m in range(last + 1):
            for n in range(last + 1):
                self.taps[m + n] += self.hamming(m, last) * self.hamming(n, last)

    def hamming(self, n: int, last: int) -> float:
        """Return a point of the window, scaled so that its sum is 1."""
        return (0.54 - 0.46 * math.cos(2 * math.pi * n / last)) / (0.54 * last + 0.08)

    def estimate(self, posterior_snr: Floats, inverse_noise: Floats, prior_snr: Floats) -> None:
        """Write the first `bins` of `prior_snr`. [audio-thread]"""
        even, smoothed, poles, base_poles = self.transform.even, self.smoothed, self.poles, self.base_poles
        scale, relaxing_pole = f32(1 / len(even)), self.relaxing_pole
        for k in range(len(smoothed)):
            even[k] = scale * fast_log(max(posterior_snr[k] - f32(1), LEAST_EXCESS) / inverse_noise[k])
        cepstrum = self.transform.run()
        if not self.has_started:
            copy(cepstrum, smoothed)
            self.has_started = True
        for q in range(len(poles)):
            poles[q] = base_poles[q] + relaxing_pole * (poles[q] - base_poles[q])
        self.free_the_pitch(cepstrum)
        for q in range(len(poles)):
            smoothed[q] = cepstrum[q] + poles[q] * (smoothed[q] - cepstrum[q])
        copy(smoothed, even)
        log_speech = self.transform.run()
        for k in range(len(log_speech)):
            prior_snr[k] = fast_exp(log_speech[k] + LOG_BIAS) * inverse_noise[k]

    def free_the_pitch(self, cepstrum: Floats) -> None:
        peaks, taps, best = self.peaks, self.taps, 0
        fill(peaks, f32(0))
        for tap in range(len(taps)):
            add_scaled(peaks, cepstrum[self.first_pitch + tap - len(taps) // 2 :][: len(peaks)], taps[tap])
        for index in range(len(peaks)):
            best = index if peaks[index] > peaks[best] else best
        if peaks[best] > VOICED_PEAK / self.rate_hz and cepstrum[1] > 0:
            pitch = self.first_pitch + best
            fill(self.poles[pitch - self.pitch_reach : pitch + self.pitch_reach + 1], self.pitch_pole)
