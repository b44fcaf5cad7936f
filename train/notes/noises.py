"""Recorded sounds in which there are no notes to find: rooms, weather, animals, talk and babble."""

from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.random import Generator

from sordino.kernels.jit import Floats
from sordino.train.notes.bank import RATE_HZ

LONGEST_S = 60
Recordings = list[Floats]


def folder_recordings(folder: Path) -> Recordings:
    """Read every file of `folder`, at a level of 1."""
    recordings = []
    for path in sorted(folder.iterdir()):
        with soundfile.SoundFile(path) as file:
            first_channel = file.read(LONGEST_S * file.samplerate, "float32", always_2d=True)[:, 0]
            samples = soxr.resample(first_channel, file.samplerate, RATE_HZ)
        recordings.append(samples / (samples.std() + 1e-9))
    return recordings


def random_noise(rng: Generator, recordings: Recordings, frames: int) -> Floats:
    """Sum one or many of `recordings`, each at its own speed, to a level of 1. Many talkers make babble."""
    noise = np.zeros(frames, np.float32)
    for index in rng.integers(len(recordings), size=rng.choice([1, 1, 2, 4, 8])):
        samples = soxr.resample(recordings[index], RATE_HZ * rng.lognormal(0, 0.12), RATE_HZ, "LQ")
        noise += np.resize(np.roll(samples, rng.integers(len(samples))), frames) * np.float32(rng.lognormal(0, 0.4))
    noise /= noise.std() + 1e-9
    return noise
