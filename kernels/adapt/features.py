"""Mel cepstra with deltas. They keep c0 and are not normalised, or the mismatch function would not hold."""

import functools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sordino.kernels.adapt.gaussians import Array
from sordino.kernels.spectral.mel import mel_position

FRAME_S, HOP_S = 0.025, 0.01
LOW_HZ, HIGH_HZ = 100.0, 3700.0  # The same at every rate, so a model suits any recording from 8 kHz up.
BANDS, CEPSTRA, STREAMS = 23, 13, 3
FEATURES = STREAMS * CEPSTRA
LEAST_POWER = 1e-20
BATCH_FRAMES = 512  # Bounds the memory that spectra take.


def cosine_transform(cepstra: int = CEPSTRA, bands: int = BANDS) -> Array:
    """Return the first rows of the orthonormal DCT-II, which turn log band powers into cepstra."""
    rows = np.cos(np.pi / bands * np.outer(np.arange(cepstra), np.arange(bands) + 0.5))
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def band_powers(audio: Array, rate_hz: float) -> Array:
    """Return (frames, BANDS) of mono audio; frame t is centred on t * HOP_S. White noise at 8 kHz reads its power."""
    if audio.ndim != 1 or rate_hz < 2 * HIGH_HZ:
        raise ValueError(f"expected mono audio at {2 * HIGH_HZ:.0f} Hz or more, not {audio.shape} at {rate_hz} Hz")
    if not len(audio):
        return np.zeros((0, BANDS))
    window, fft_size, weights = _analysis(rate_hz)
    frames = sliding_window_view(np.pad(audio, (len(window) // 2, len(window)), "reflect"), len(window))
    starts = np.arange(0, len(audio), HOP_S * rate_hz).round().astype(int)
    powers = np.empty((len(starts), BANDS))
    for first in range(0, len(starts), BATCH_FRAMES):
        batch = frames[starts[first : first + BATCH_FRAMES]]
        spectra = np.fft.rfft((batch - batch.mean(axis=1, keepdims=True)) * window, fft_size)[:, : len(weights)]
        powers[first : first + BATCH_FRAMES] = (spectra.real**2 + spectra.imag**2) @ weights
    return powers


def features_of(powers: Array) -> Array:
    """Turn band powers into (frames, FEATURES): cepstra, their deltas, and the deltas of those."""
    static = np.log(powers + LEAST_POWER) @ cosine_transform().T
    slopes = deltas(static)
    return np.hstack([static, slopes, deltas(slopes)])


def cepstra(audio: Array, rate_hz: float) -> Array:
    """Return 13 cepstra, 13 deltas and 13 delta-deltas for every 10 ms of mono audio."""
    return features_of(band_powers(np.asarray(audio), rate_hz))


def deltas(values: Array) -> Array:
    """Return the slope of the line that fits two frames either side best."""
    padded = np.concatenate([values[:1], values[:1], values, values[-1:], values[-1:]])
    return np.asarray((padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10)


@functools.lru_cache(maxsize=8)
def _analysis(rate_hz: float) -> tuple[Array, int, Array]:
    window = np.hamming(round(FRAME_S * rate_hz))
    fft_size = 1 << len(window).bit_length()
    positions = [mel_position(hz, LOW_HZ, HIGH_HZ, BANDS) for hz in np.arange(0, HIGH_HZ, rate_hz / fft_size)]
    triangles = np.maximum(1 - np.abs(np.subtract.outer(positions, np.arange(BANDS))), 0)
    return window, fft_size, triangles / (triangles.sum(axis=0) * (window**2).sum() * rate_hz / 8000)
