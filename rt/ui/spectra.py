"""Power spectra for the eye, scaled like the trackers': white noise reads its variance."""

import numpy as np
from numpy.typing import NDArray

from sordino.rt.base.short_time import mean_power, short_time_spectra

Powers = NDArray[np.float64]
SILENCE = 1e-20
SPEECH_WINDOW_S = 0.032  # Shows both the harmonics and the syllables.


def periodograms(audio: NDArray[np.float32], size: int) -> Powers:
    """Return a row of `size // 2 + 1` bins, the mean over channels, for each half-overlapping window of `audio`."""
    return np.asarray(mean_power(short_time_spectra(audio, np.hanning(size + 1)[:-1], size // 2)), np.float64)


def window_size(rate_hz: float, seconds: float = SPEECH_WINDOW_S) -> int:
    """Return the power of two nearest to `seconds`."""
    return int(2 ** round(np.log2(seconds * rate_hz)))


def band_means(power: Powers, edges_hz: Powers, rate_hz: float) -> Powers:
    """Return the mean of a spectrum, of evenly spaced bins up to half the rate, between each two edges."""
    bin_hz = rate_hz / 2 / (len(power) - 1)
    sums = np.diff(np.interp(edges_hz, (np.arange(len(power)) + 0.5) * bin_hz, np.cumsum(power)))
    means: Powers = np.maximum(sums, 0) * bin_hz / np.diff(edges_hz)
    return means


def decibels(power: Powers) -> Powers:
    return 10 * np.log10(power + SILENCE)
