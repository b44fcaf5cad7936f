"""Noise trackers on audio: whole or block by block, and an estimate of any length as an .npz file."""

import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from shutil import copyfileobj
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sordino.kernels.jit import Doubles
from sordino.rt.base.errors import UsageError, check_positive
from sordino.rt.base.limits import MAX_CHANNELS
from sordino.rt.base.short_time import Reals, Spectra, mean_power, short_time_spectra
from sordino.rt.engine.stream import as_float32
from sordino.rt.tasks.noise.tracker import (
    LEAST_BINS,
    MOST_BINS,
    NoiseTracker,
    TrackerChoice,
    check_count,
    root_hann,
    tracker_class,
)

DEFAULT_TRACKER, WINDOW_MS = "spp", 32.0
WINDOW_FRAMES = 2 * (LEAST_BINS - 1), 2 * (MOST_BINS - 1)
PIECE_VALUES = 2**16  # So much is transformed at once: it stays in the cache, and memory stays flat.
VERSION = 1


class NoiseEstimate(NamedTuple):
    psd: Reals  # Shaped (frames, bins), and linear: white noise reads its variance.
    times_s: Doubles  # The middle of each frame's window.
    freqs_hz: Doubles


class Analysis:
    """Frames of audio under a square-root Hann window, at half overlap unless `hop_frames` says otherwise.

    The first frame starts on the first sample, and the last is the last whole one. Audio is floats, shaped
    (frames, channels) or (frames,); samples that are not finite are taken as zero.
    """

    def __init__(self, rate_hz: float, window_frames: int, hop_frames: int | None = None) -> None:
        hop_frames = window_frames // 2 if hop_frames is None else hop_frames
        check_positive("rate_hz", rate_hz)
        check_count("the window's length in samples", window_frames, *WINDOW_FRAMES)
        check_count("the hop in samples", hop_frames, 1, window_frames)
        self.rate_hz, self.window_frames, self.hop_frames = rate_hz, window_frames, hop_frames
        self.window = root_hann(window_frames)
        self.freqs_hz: Doubles = np.arange(window_frames // 2 + 1, dtype=np.float64) * (rate_hz / window_frames)

    @classmethod
    def in_ms(cls, rate_hz: float, window_ms: float = WINDOW_MS, hop_ms: float | None = None) -> "Analysis":
        check_positive("rate_hz", rate_hz)

        def frames(name: str, ms: float) -> int:
            check_positive(name, ms)
            return round(min(ms * rate_hz / 1000, 1e15))

        return cls(rate_hz, frames("the window", window_ms), None if hop_ms is None else frames("the hop", hop_ms))

    def count(self, audio_frames: int) -> int:
        """Return how many whole windows so much audio holds."""
        return max((audio_frames - self.window_frames) // self.hop_frames + 1, 0)

    def times_s(self, count: int) -> Doubles:
        """Return the middles of the first `count` windows."""
        return (np.arange(count, dtype=np.float64) * self.hop_frames + self.window_frames / 2) / self.rate_hz

    def spectra(self, audio: ArrayLike) -> Spectra:
        """Return complex64 values shaped (frames, channels, bins)."""
        return short_time_spectra(_as_audio(audio), self.window, self.hop_frames)

    def periodograms(self, audio: ArrayLike) -> Reals:
        """Return float32 powers shaped (frames, bins): the mean over channels."""
        samples = _as_audio(audio)
        framer = Framer(self, samples.shape[1])
        return self._gathered((mean_power(framer.spectra(piece)) for piece in framer.pieces(samples)), len(samples))

    def track(self, audio: ArrayLike, tracker: TrackerChoice = DEFAULT_TRACKER) -> Reals:
        """Return the noise power after each frame, shaped like `periodograms`."""
        samples = _as_audio(audio)
        return self._gathered(AudioTracker(self, tracker, samples.shape[1]).follow(samples), len(samples))

    def _gathered(self, parts: Iterable[Reals], audio_frames: int) -> Reals:
        whole, done = np.empty((self.count(audio_frames), len(self.freqs_hz)), np.float32), 0
        for part in parts:
            whole[done : done + len(part)] = part
            done += len(part)
        return whole


class Framer:
    """An analysis of audio that comes in blocks. Their sizes do not change the result."""

    def __init__(self, analysis: Analysis, channels: int) -> None:
        self._analysis = analysis
        self._unused: Reals = np.zeros((0, channels), np.float32)

    def pieces(self, block: Reals) -> Iterator[Reals]:
        """Cut `block` into pieces whose spectra take little memory."""
        windows = max(PIECE_VALUES // (self._analysis.window_frames * block.shape[1]), 1)
        size = windows * self._analysis.hop_frames
        return (block[start : start + size] for start in range(0, len(block), size))

    def spectra(self, block: Reals) -> Spectra:
        """Return the frames that `block`, finite and shaped (frames, channels), completes."""
        audio = np.concatenate([self._unused, block])
        spectra = short_time_spectra(audio, self._analysis.window, self._analysis.hop_frames)
        self._unused = audio[len(spectra) * self._analysis.hop_frames :]
        return spectra


class AudioTracker:
    """Follows the noise in audio that comes in blocks.

    A tracker with `window_steps` gets spectra at a hop of its own, and each of the analysis's frames reads the
    latest estimate that has heard nothing after that frame's end.
    """

    def __init__(self, analysis: Analysis, tracker: TrackerChoice, channels: int) -> None:
        window_steps, size = tracker_class(tracker).window_steps, analysis.window_frames
        self._analysis = analysis
        self._step_frames = max(round(size / window_steps), 1) if window_steps else analysis.hop_frames
        self._tracker = NoiseTracker(tracker, analysis.rate_hz, analysis.window, self._step_frames, channels)
        self._framer = Framer(Analysis(analysis.rate_hz, size, self._step_frames), channels)
        self._latest: Reals = np.zeros((0, len(analysis.freqs_hz)), np.float32)
        self._heard_frames = self._steps = 0

    def follow(self, block: Reals) -> Iterator[Reals]:
        """Yield estimates, shaped (frames, bins), for the frames that `block` completes. It is as for `Framer`."""
        for piece in self._framer.pieces(block):
            estimates = self._tracker.follow(self._framer.spectra(piece))
            yield estimates if self._step_frames == self._analysis.hop_frames else self._read_out(estimates, len(piece))

    def _read_out(self, estimates: Reals, new_frames: int) -> Reals:
        count = self._analysis.count
        frames = np.arange(count(self._heard_frames), count(self._heard_frames + new_frames))
        known = np.concatenate([self._latest, estimates])
        self._heard_frames += new_frames
        self._steps += len(estimates)
        self._latest = known[-1:]
        return known[frames * self._analysis.hop_frames // self._step_frames - (self._steps - len(known))]


def track_noise(
    audio: ArrayLike,
    rate_hz: float,
    tracker: TrackerChoice = DEFAULT_TRACKER,
    *,
    window_ms: float = WINDOW_MS,
    hop_ms: float | None = None,
) -> NoiseEstimate:
    """Estimate the noise spectrum of `audio` over time, causally, with a tracker's name or a `Tracker` subclass.

    `audio` is floats, shaped (frames,) or (frames, channels); channels share one estimate, of their mean power.
    The hop is half the window by default. Audio shorter than a window gives no frames.
    """
    analysis = Analysis.in_ms(rate_hz, window_ms, hop_ms)
    psd = analysis.track(audio, tracker)
    return NoiseEstimate(psd, analysis.times_s(len(psd)), analysis.freqs_hz)


def _as_audio(audio: ArrayLike) -> Reals:
    samples = as_float32(audio)
    if samples.ndim == 1:
        samples = samples[:, None]
    if samples.ndim != 2 or not 1 <= samples.shape[1] <= MAX_CHANNELS:
        raise UsageError(f"expected audio shaped (frames,) or (frames, 1 to {MAX_CHANNELS}), not {samples.shape}")
    return samples if np.isfinite(samples).all() else np.nan_to_num(samples, posinf=0, neginf=0)


def write_archive(estimates: Iterable[Reals], analysis: Analysis, tracker: str, path: Path) -> None:
    """Write `psd`, `times_s`, `freqs_hz`, `tracker` and `version`."""
    # An array's header comes first and states its length, which a pipe tells only at its end.
    with tempfile.TemporaryFile(dir=path.parent) as rows:
        count = 0
        for part in estimates:
            rows.write(np.asarray(part, "<f4").tobytes())
            count += len(part)
        with path.open("wb") as file:
            np.savez(
                file, times_s=analysis.times_s(count), freqs_hz=analysis.freqs_hz, tracker=tracker, version=VERSION
            )
        with zipfile.ZipFile(path, "a") as archive, archive.open("psd.npy", "w", force_zip64=True) as member:
            header = {"descr": "<f4", "fortran_order": False, "shape": (count, len(analysis.freqs_hz))}
            np.lib.format.write_array_header_1_0(member, header)
            rows.seek(0)
            copyfileobj(rows, member)
