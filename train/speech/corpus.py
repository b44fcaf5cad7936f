"""The recordings to learn from, held in memory. docs/model-card.md describes the folder that they are in."""

import json
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
from numpy.random import Generator
from numpy.typing import NDArray

from sordino.kernels.jit import Floats

LEVEL = 10 ** (-26 / 20)  # Of every clip.
# A source's weight is the root of its length, times this.
FAVOUR = {
    "librispeech": 2.5, "librispeech-test-clean": 1.5, "vcc2018": 2, "vctk": 2, "speechocean762": 0.3,
    "commonvoice-59lang": 0.5, "commonvoice-en-b": 0.4, "commonvoice-en-c": 0.5,
    "esc50": 1.5, "ambient-apps": 1.5, "ambient-apps-b": 1.5, "esc50-laughter": 2.5, "rendered": 1.5,
    "esc10-babies": 0.5,
}  # fmt: skip


def unit_power(audio: Floats) -> Floats:
    return audio / np.float32(np.sqrt(audio @ audio / len(audio)) + 1e-12)


def read_file(path: Path, rate_hz: int) -> NDArray[np.float16]:
    audio, own_rate_hz = soundfile.read(path, dtype="float32")
    return np.asarray(soxr.resample(audio, own_rate_hz, rate_hz) / LEVEL, np.float16)


class Corpus:
    def __init__(self, folder: Path, rate_hz: int, least_bandwidth_hz: int = 0) -> None:
        files, source_frames = [], defaultdict[str, int](int)
        for path in sorted(folder.glob("*.opus")):
            index = json.loads(path.with_suffix(".json").read_text())
            if index["bandwidth_hz"] >= least_bandwidth_hz:
                files.append((index["source"], audio := read_file(path, rate_hz)))
                source_frames[index["source"]] += len(audio)
        if not files:
            raise SystemExit(f"no usable recordings in {folder}")
        weights = [len(audio) * FAVOUR.get(source, 1) / source_frames[source] ** 0.5 for source, audio in files]
        self.files, self.chances = [audio for _, audio in files], np.divide(weights, sum(weights))

    def draw(self, random: Generator, frames: int) -> Floats:
        audio = self.files[random.choice(len(self.files), p=self.chances)]
        start = random.integers(max(len(audio) - frames, 1))
        return np.resize(audio[start : start + frames].astype(np.float32), frames)


class Corpora(NamedTuple):
    speech: Corpus
    voices: Corpus  # Laughter and singing.
    music: Corpus
    noise: Corpus


def read_corpora(folder: Path, rate_hz: int) -> Corpora:
    return Corpora(*(Corpus(folder / kind, rate_hz) for kind in Corpora._fields))
