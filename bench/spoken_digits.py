"""Strings of spoken digits in recorded noise, and the count of a recogniser's errors on them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from sordino.kernels.adapt.gaussians import Array

RATE_HZ = 8000
STRING_WORDS = 4
PAUSE_S, EDGE_S = (0.05, 0.3), 0.3


class Clip(NamedTuple):
    word: str
    speaker: str
    take: int
    audio: Array


class Spoken(NamedTuple):
    words: list[str]
    audio: Array
    speech_frames: int


def read_clips(folder: Path) -> list[Clip]:
    """Read files named WORD_SPEAKER_TAKE, at 8 kHz."""
    named = [(path.stem.split("_"), path) for path in sorted(folder.glob("*_*_*.*"))]
    return [Clip(word, speaker, int(take), soundfile.read(path)[0]) for (word, speaker, take), path in named]


def strings_of(clips: Sequence[Clip], count: int, random: np.random.Generator) -> list[Spoken]:
    order = random.permutation(len(clips))[: count * STRING_WORDS]
    strings = []
    for first in range(0, len(order), STRING_WORDS):
        chosen = [clips[index] for index in order[first : first + STRING_WORDS]]
        pauses_s = [*random.uniform(*PAUSE_S, len(chosen) - 1), EDGE_S]
        spaced = [np.pad(clip.audio, (0, round(s * RATE_HZ))) for clip, s in zip(chosen, pauses_s, strict=True)]
        audio = np.pad(np.concatenate(spaced), (round(EDGE_S * RATE_HZ), 0))
        strings.append(Spoken([clip.word for clip in chosen], audio, sum(len(clip.audio) for clip in chosen)))
    return strings


def through_channel(audio: Array) -> Array:
    """A small microphone: no bass, and a resonance of 9 dB at 2 kHz."""
    hz = np.fft.rfftfreq(size := 1 << len(audio).bit_length(), 1 / RATE_HZ)
    gains = hz**2 / np.hypot(hz**2, 400**2) * 10 ** (9 / 20 * np.exp(-(((hz - 2000) / 600) ** 2)))
    return np.fft.irfft(np.fft.rfft(audio, size) * gains)[: len(audio)]


def mixed(strings: Sequence[Spoken], noise: Array | None, snr_db: float, has_channel: bool = False) -> list[Array]:
    """Return the strings in one running noise. Each has the SNR, by the power of its words without the pauses."""
    speech = [through_channel(each.audio) if has_channel else each.audio for each in strings]
    if noise is None:
        return speech
    ends = np.cumsum([len(audio) for audio in speech])
    pieces = np.split(np.resize(noise, ends[-1]), ends[:-1])
    return [
        piece + audio * np.sqrt(10 ** (snr_db / 10) * np.mean(piece**2) * each.speech_frames / np.sum(audio**2))
        for each, audio, piece in zip(strings, speech, pieces, strict=True)
    ]


def word_errors(said: Sequence[str], heard: Sequence[str]) -> int:
    """Return the fewest substitutions, deletions and insertions that turn one into the other."""
    row = list(range(len(heard) + 1))
    for count, word in enumerate(said, 1):
        above, row = row, [count]
        for index, other in enumerate(heard):
            row.append(min(above[index] + (word != other), above[index + 1] + 1, row[-1] + 1))
    return row[-1]
