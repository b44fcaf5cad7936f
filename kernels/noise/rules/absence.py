"""Cohen's prior probability that a bin holds no speech, from the prior SNR near it, around it and overall."""

import math

from sordino.kernels.jit import Arena, Floats, Struct, f32, kernel
from sordino.kernels.jit.primitives import copy
from sordino.kernels.spectral.bands import Bands
from sordino.kernels.spectral.fastmath import fast_log
from sordino.kernels.units import pole_of
from sordino.kernels.vectors import add_scaled, blur, clamp, fill, total

SMOOTHING_S = 0.0224
GLOBAL_REACH_HZ, FRAME_FROM_HZ = 15 * 31.25, 50.0
NO_SPEECH_SNR, LEAST_LIKELIHOOD = f32(0.1), f32(0.005)
RAMP_NEPERS = f32(0.5 * math.log(10))  # Speech is sure 5 dB over NO_SPEECH_SNR.
LEAST_PEAK, MOST_PEAK = f32(1), f32(10)
SURE_ABSENCE = f32(0.9)  # From here on it is taken for 1.


@kernel
def likelihood(snr: f32) -> f32:
    ramp = clamp(fast_log(snr / NO_SPEECH_SNR) / RAMP_NEPERS, f32(0), f32(1))
    return LEAST_LIKELIHOOD + (f32(1) - LEAST_LIKELIHOOD) * ramp


class SpeechAbsence(Struct):
    smoothed: Floats
    padded: Floats  # The same, between zeros.
    taps: Floats
    local: Floats
    result: Floats
    frame_from: int
    frame_to: int
    frame_snr: f32
    peak_snr: f32
    rate: f32

    def layout(self, arena: Arena, bands: Bands) -> None:
        self.taps = arena.floats(2 * round(GLOBAL_REACH_HZ / bands.bin_hz) + 1)
        self.smoothed, self.padded = arena.floats(bands.count), arena.floats(bands.count + len(self.taps) - 1)
        self.local, self.result = arena.floats(bands.count), arena.floats(bands.count)
        self.frame_from, self.frame_to = round(FRAME_FROM_HZ / bands.bin_hz), bands.fine_count

    def init(self, step_s: float) -> None:
        self.rate, self.peak_snr, span = 1 - pole_of(SMOOTHING_S, step_s), LEAST_PEAK, len(self.taps) + 1
        for tap in range(len(self.taps)):
            self.taps[tap] = 2 / span * math.sin(math.pi * (tap + 1) / span) ** 2

    def update(self, prior_snr: Floats) -> Floats:
        """Return each bin's probability, valid until the next call. [audio-thread]"""
        smoothed, local, result, taps, rate = self.smoothed, self.local, self.result, self.taps, self.rate
        for k in range(len(smoothed)):
            smoothed[k] += rate * (prior_snr[k] - smoothed[k])
        blur(smoothed, local)
        copy(smoothed, self.padded[len(taps) // 2 :])
        fill(result, f32(0))
        for tap in range(len(taps)):
            add_scaled(result, self.padded[tap : tap + len(result)], taps[tap])
        frame = self.frame_likelihood()
        for k in range(len(result)):
            absence = f32(1) - frame * likelihood(local[k]) * likelihood(result[k])
            result[k] = absence if absence < SURE_ABSENCE else f32(1)
        return result

    def frame_likelihood(self) -> f32:
        snr = total(self.smoothed[self.frame_from : self.frame_to]) / f32(self.frame_to - self.frame_from)
        is_rising, self.frame_snr = snr > self.frame_snr, snr
        if snr < NO_SPEECH_SNR:
            return LEAST_LIKELIHOOD
        if is_rising:
            self.peak_snr = clamp(snr, LEAST_PEAK, MOST_PEAK)
            return f32(1)
        return likelihood(snr / self.peak_snr)
