"""Folders of recordings, held in memory at the training rate."""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.random import Generator

from sordino.kernels.jit import Floats
from sordino.train.speech.analysis import RATE_HZ

SUFFIXES = ".wav", ".flac", ".ogg"
STEP_FRAMES = RATE_HZ // 50
LEAST_RANGE_DB = 36  # From a clean recording's pauses to its vowels.
MARGIN_STEPS = 8  # Kept before the first word and after the last.


def unit_power(audio: Floats) -> Floats:
    return audio / np.float32(np.sqrt(audio @ audio / len(audio)) + 1e-12)


def screened_speech(audio: Floats) -> Floats:
    """Return the recording without its silent ends, or nothing of it if its noise floor is high or it is clipped."""
    steps = audio[: len(audio) // STEP_FRAMES * STEP_FRAMES].reshape(-1, STEP_FRAMES)
    levels_db = 10 * np.log10(steps.var(axis=1) + 1e-12)
    loud_db = np.percentile(levels_db, 95)
    first, last = np.flatnonzero(levels_db > loud_db - 25)[[0, -1]]
    kept = slice(max(first - MARGIN_STEPS, 0), last + MARGIN_STEPS)
    is_clean = loud_db - np.percentile(levels_db[kept], 5) > LEAST_RANGE_DB and np.mean(np.abs(audio) > 0.99) < 1e-3
    return steps[kept].ravel() if is_clean else audio[:0]


@functools.cache
def read_folder(folder: Path, is_speech: bool) -> Floats:
    """Return the recordings end to end, each at a power of 1."""
    clips = []
    for path in sorted(path for path in folder.rglob("*") if path.suffix in SUFFIXES):
        channels, rate_hz = soundfile.read(path, dtype="float32", always_2d=True)
        audio = np.trim_zeros(soxr.resample(channels[:, 0], rate_hz, RATE_HZ))
        if len(audio) > RATE_HZ // 4 and len(clip := screened_speech(audio) if is_speech else audio):
            clips.append(unit_power(clip - clip.mean()))
    if not clips:
        raise SystemExit(f"no usable recordings in {folder}")
    joined = np.concatenate(clips)
    print(f"{folder}: {len(clips)} recordings, {len(joined) / RATE_HZ / 60:.0f} min", flush=True)
    return joined


class Corpus:
    """Draws from each folder equally often, so naming one twice doubles its share."""

    def __init__(self, folders: Sequence[Path], is_speech: bool) -> None:
        self.folders = [read_folder(folder, is_speech) for folder in folders]

    def draw(self, random: Generator, frames: int) -> Floats:
        audio = self.folders[random.integers(len(self.folders))]
        start = random.integers(max(len(audio) - frames, 1))
        return np.resize(audio[start : start + frames], frames)
