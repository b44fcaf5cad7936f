"""Short-time spectra of audio in NumPy, scaled so that white noise reads its variance."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Reals: TypeAlias = NDArray[np.floating[Any]]
Spectra: TypeAlias = NDArray[np.complexfloating[Any, Any]]


def short_time_spectra(audio: Reals, window: Reals, hop_frames: int) -> Spectra:
    """Turn (frames, channels) into (windows, channels, bins). Only whole windows count: nothing is padded."""
    if len(audio) < len(window):
        return np.zeros((0, audio.shape[1], len(window) // 2 + 1), np.complex64)
    pieces = np.lib.stride_tricks.sliding_window_view(audio, len(window), axis=0)[::hop_frames]
    # With a factor of its own to apply, NumPy's FFT stays in single precision, which is several times faster.
    return np.fft.rfft(np.multiply(pieces, window / np.sqrt(np.mean(window**2)), order="C"), norm="ortho")


def mean_power(spectra: Spectra) -> Reals:
    """Turn (windows, channels, bins) into powers shaped (windows, bins): the mean over channels."""
    with np.errstate(over="ignore"):
        powers: Reals = spectra.real**2 + spectra.imag**2
        return powers[:, 0] if powers.shape[1] == 1 else powers.mean(axis=1)
