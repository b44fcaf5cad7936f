"""What the speech model hears: the log-mel bands of the input and of its noise, relative to the speech's level.

The shipped model was trained on these, and users' profiles are tied to that model: the bands must not change.
"""

import math

from sordino.kernels.jit import Arena, Floats, Ints, Matrix, Struct, f32, kernel
from sordino.kernels.noise.enhancer import Enhancer
from sordino.kernels.spectral.bands import Bands
from sordino.kernels.spectral.mel import mel_position
from sordino.kernels.vectors import dot, total

MEL_BANDS = 32
LOWEST_HZ, HIGHEST_HZ = 50.0, 7300.0
WINDOW_SPREAD_HZ = 55.0  # Bins closer than this are nearly one measurement.
LEAST_SNR = 2.0  # Until speech is heard, it is expected this far over the noise.
SNR_SLACK = 4.0  # The remembered SNR overrules the remembered level only when the whole input is turned down.


@kernel
def band_at(hz: float) -> float:
    return mel_position(hz, LOWEST_HZ, HIGHEST_HZ, MEL_BANDS)


class MelFeatures(Struct):
    count: int  # The bands that the rate has room for. The arrays always hold all.
    observed: Floats
    noise_means: Floats
    noise_variances: Floats  # Of a steady noise's log power.
    log_biases: Floats  # The mean of a log lies under the log of the mean.
    weights: Matrix  # A band's triangle, from its first bin on.
    first_bins: Ints
    widths: Ints

    def layout(self, arena: Arena, bands: Bands) -> None:
        self.observed = arena.floats(MEL_BANDS)
        self.noise_means = arena.floats(MEL_BANDS)
        self.noise_variances = arena.floats(MEL_BANDS)
        self.log_biases = arena.floats(MEL_BANDS)
        self.weights = arena.matrix(MEL_BANDS, bands.fine_count)
        self.first_bins = arena.ints(MEL_BANDS)
        self.widths = arena.ints(MEL_BANDS)

    def init(self, bands: Bands) -> None:
        self.count = min(int(band_at((bands.fine_count - 1) * bands.bin_hz)), MEL_BANDS)
        for band in range(self.count):
            weights, width = self.weights[band], 0
            for k in range(bands.fine_count):
                weight = 1 - abs(band_at(k * bands.bin_hz) - band)
                if weight > 0:
                    weights[width] = weight
                    self.first_bins[band] = k - width
                    width += 1
            self.widths[band] = width
            area = total(weights)
            for k in range(width):
                weights[k] /= area
            # The band's power is about gamma distributed. These are the series of digamma - log, and of trigamma.
            shape = max(bands.bin_hz / WINDOW_SPREAD_HZ / dot(weights, weights), 1.0)
            self.log_biases[band] = -1 / (2 * shape) - 1 / (12 * shape**2)
            self.noise_variances[band] = 1 / shape + 1 / (2 * shape**2) + 1 / (6 * shape**3)

    def measure(self, enhancer: Enhancer) -> None:
        """Read an enhancer that has just updated its noise. [audio-thread]"""
        estimator, reduction, noise = enhancer.estimator, enhancer.reduction, enhancer.estimator.tracker.noise
        noise_level = estimator.speech_band(noise)
        level = min(reduction.speech_level, SNR_SLACK * reduction.speech_snr * noise_level)
        level = max(level - noise_level, LEAST_SNR * noise_level) / (estimator.speech_to - estimator.speech_from)
        for band in range(self.count):
            weights, first = self.weights[band][: self.widths[band]], self.first_bins[band]
            self.observed[band] = math.log(dot(weights, enhancer.power[first:]) / level)
            noise_power = dot(weights, noise[first:]) / estimator.bias
            self.noise_means[band] = f32(math.log(noise_power / level)) + self.log_biases[band]
