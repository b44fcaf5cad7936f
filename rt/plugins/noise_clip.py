"""A recording of noise alone, and its mean power as the denoiser would measure it."""

import os
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from sordino.kernels.jit import Floats
from sordino.kernels.noise.trackers.tracker import LEAST_POWER
from sordino.kernels.spectral.bands import Bands
from sordino.kernels.spectral.stft import Stft
from sordino.kernels.spectral.windows import fill_low_delay_pair
from sordino.rt.base.atomic import PIPE
from sordino.rt.base.errors import UsageError, check_positive
from sordino.rt.io.audiofile.formats import check_limits
from sordino.rt.io.audiofile.reader import read_audio

SHORTEST_S, LONGEST_S = 0.2, 20  # Only so much of a longer clip is read.
RANGE = 1e-12  # A band that the clip's rate lacks is taken to be this far under the strongest.
ClipSource: TypeAlias = str | tuple[ArrayLike, float]


def clip_source(label: str, value: Any) -> ClipSource:
    """Return a file's name, "" for no clip, or samples with their rate."""
    if value is None or isinstance(value, str | os.PathLike):
        return os.fsdecode(value or "")
    if isinstance(value, tuple) and len(value) == 2 and isinstance(value[1], int | float | np.number):
        samples = np.asarray(value[0])
        if samples.dtype.kind == "f" and samples.ndim in (1, 2):
            return value
    raise UsageError(f"{label} must be an audio file, or (samples, rate_hz) with floats shaped (frames, channels)")


class NoiseClip:
    def __init__(self, source: ClipSource) -> None:
        if isinstance(source, str) and Path(source) == PIPE:
            raise UsageError("a noise clip cannot come from a pipe; name a file")
        name = source if isinstance(source, str) else "the noise clip"
        self.files = [Path(source).absolute()] if isinstance(source, str) else []  # The working folder may change.
        self._rate_hz: float
        samples, self._rate_hz = read_audio(Path(source), LONGEST_S) if isinstance(source, str) else source
        samples = np.asarray(samples)
        samples = samples[:, None] if samples.ndim == 1 else samples
        check_positive("the noise clip's rate", self._rate_hz)
        check_limits(name, int(self._rate_hz), samples.shape[1])
        samples = np.nan_to_num(samples[: int(LONGEST_S * self._rate_hz)], posinf=0, neginf=0).astype(np.float32)
        # Digital silence is padding, not noise. Shorter runs of zeros are the rounding of a faint noise.
        run = int(self._rate_hz) // 100
        runs = samples[: len(samples) // run * run].reshape(-1, run, samples.shape[1])
        self._samples = runs[runs.any(axis=(1, 2))].reshape(-1, samples.shape[1])
        if len(self._samples) + run <= SHORTEST_S * self._rate_hz:
            raise UsageError(f"{name}: holds under {SHORTEST_S} s of sound; give a second or more of the noise alone")
        self._profiles: dict[float, Floats] = {}

    def profile(self, rate_hz: float, stft: Stft, bands: Bands) -> Floats:
        """Return each band's power, averaged over time and channels. `stft` and `bands` need only be laid out."""
        if rate_hz not in self._profiles:  # A folder's files share it.
            # The window is stretched to the clip's rate, since a resampler would dull the top of the clip.
            stretch = self._rate_hz / rate_hz
            window = np.empty(round(stretch * stft.fft.size), np.float32)
            fill_low_delay_pair(window, window[:0], stretch * stft.window_frames, 0)
            power = np.mean([_mean_power(channel, window) for channel in self._samples.T], axis=0) / stretch
            clip_hz = np.fft.rfftfreq(len(window), 1 / self._rate_hz)
            by_bin = np.interp(bands.bin_hz * np.arange(len(bands.by_bin)), clip_hz, power, right=0)
            edges = [bands.first_bin(band) for band in range(bands.count + 1)]
            power = np.add.reduceat(by_bin[: edges[-1]], edges[:-1]) / np.diff(edges)
            self._profiles[rate_hz] = np.maximum(power, max(RANGE * power.max(), LEAST_POWER))
        return self._profiles[rate_hz]


def _mean_power(samples: Floats, window: Floats) -> Any:
    centred = samples - samples.mean()  # The denoiser does not see a DC offset either.
    frames = np.lib.stride_tricks.sliding_window_view(centred, len(window))[:: len(window) // 4]
    return np.mean(np.abs(np.fft.rfft(frames * window)) ** 2, axis=0, dtype=float) / (window @ window)
