"""Plays a score on a learned instrument: for each note, a sine at each peak of its spectrum, under its envelope."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sordino.kernels.jit import Doubles, Floats
from sordino.kernels.pitch.features import KEYS, LOWEST_KEY
from sordino.kernels.pitch.piano.events import SHORTEST
from sordino.kernels.pitch.piano.spectrum import BIN_HZ, HOP_S
from sordino.kernels.units import hz_of
from sordino.rt.music.piano import BANDS_HZ, Piano
from sordino.rt.music.score import Score

BLOCK_FRAMES = 4096
MOST_PARTIALS = 24
LEAST_PARTIAL = 0.01  # Of the strongest.
ATTACK_S, RELEASE_S = 0.004, 0.08
FADE_S, FADED_S = 1.5, 15.0  # Past the envelope's end: the time constant, and when nothing is left.
NOTE_RMS = 0.1  # At full velocity, which leaves room for chords.


class Voice(NamedTuple):
    start_s: float
    end_s: float
    key: int  # From 0.
    gain: float


def resynthesise(score: Score, piano: Piano, rate_hz: float) -> Iterator[Floats]:
    """Yield mono blocks until the last note has died. Drums, bends and notes off the keyboard are left out."""
    partials = [partials_of(piano, key, rate_hz) for key in range(KEYS)]
    waiting = deque(
        Voice(start_s, min(end_s, start_s + FADED_S) + RELEASE_S, pitch - LOWEST_KEY, (velocity / 127) ** 2)
        for start_s, end_s, _, pitch, velocity, is_drum in score.notes.tolist()
        if not is_drum and 0 <= pitch - LOWEST_KEY < KEYS
    )
    frames = round(max((voice.end_s for voice in waiting), default=0) * rate_hz)
    voices: list[Voice] = []
    for first in range(0, frames, BLOCK_FRAMES):
        times_s = np.arange(first, min(first + BLOCK_FRAMES, frames)) / rate_hz
        while waiting and waiting[0].start_s <= times_s[-1]:
            voices.append(waiting.popleft())
        voices = [voice for voice in voices if voice.end_s > times_s[0]]
        block = np.zeros(len(times_s), np.float32)
        for voice in voices:
            ages_s = times_s - voice.start_s
            damper = np.clip((voice.end_s - times_s) / RELEASE_S, 0, 1)
            gains = voice.gain * damper * _amplitudes(piano.envelopes[voice.key], ages_s)
            block += gains * _sines(*partials[voice.key], ages_s)
        yield block


def partials_of(piano: Piano, key: int, rate_hz: float) -> tuple[Doubles, Floats]:
    """Return the frequencies in Hz and the amplitudes of a key's strongest peaks."""
    spectrum = piano.spectra[key]
    below, middle, above = spectrum[:-2], spectrum[1:-1], spectrum[2:]
    peaks = 1 + np.flatnonzero((middle > below) & (middle >= above) & (middle > LEAST_PARTIAL * spectrum.max()))
    around = peaks[:, None] + np.arange(-1, 2)
    powers = spectrum[around].astype(float) ** 2
    peaks_hz = (powers * BANDS_HZ[around]).sum(axis=1) / powers.sum(axis=1)
    # The bands are too coarse to tune by, so a peak that may be a harmonic is played as one.
    fundamental_hz = hz_of(LOWEST_KEY + key, 0)
    harmonics_hz = np.round(peaks_hz / fundamental_hz) * fundamental_hz
    reach_hz = np.maximum(np.gradient(BANDS_HZ)[peaks], BIN_HZ) / 2
    peaks_hz = np.where(np.abs(peaks_hz - harmonics_hz) < reach_hz, harmonics_hz, peaks_hz)
    playable = np.flatnonzero((peaks_hz > 0.9 * fundamental_hz) & (peaks_hz < rate_hz / 2))
    amplitudes = NOTE_RMS * np.sqrt(2 * powers.sum(axis=1))
    kept = playable[np.argsort(-amplitudes[playable])[:MOST_PARTIALS]]
    return peaks_hz[kept], amplitudes[kept].astype(np.float32)


def _amplitudes(envelope: Floats, ages_s: Doubles) -> Doubles:
    """The envelope's slow rise is the analysis window's, not the instrument's, so a short ramp replaces it."""
    decay = envelope[SHORTEST - 1 :] ** 2
    top = decay.argmax()
    decay[top:] = np.minimum.accumulate(decay[top:])  # A damper leaves a dip, whose end would sound like a new strike.
    decay_s = HOP_S * np.arange(len(decay))
    fade = np.exp(-np.maximum(ages_s - decay_s[-1], 0) / FADE_S)
    return np.asarray(np.clip(ages_s / ATTACK_S, 0, 1) * np.interp(ages_s, decay_s, decay) * fade)


def _sines(partials_hz: Doubles, amplitudes: Floats, ages_s: Doubles) -> Floats:
    turns = np.outer(partials_hz, ages_s)
    return np.asarray(amplitudes @ np.sin(2 * np.pi * (turns - np.rint(turns)).astype(np.float32)), np.float32)
