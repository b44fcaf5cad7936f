"""Audio as the recogniser's frames: brought to one level, over a faint floor of noise that hides digital silence."""

import functools
from collections.abc import Iterable, Iterator

import numpy as np

from sordino.kernels.adapt.features import HOP_S, band_powers, features_of
from sordino.kernels.adapt.gaussians import Array
from sordino.rt.base.errors import UsageError

LEAST_RATE_HZ = 8000
FLOOR = 1e-3  # In each band, against the mean band power of the loudest syllable.
SYLLABLE_FRAMES = 9
PAD_FRAMES = 10  # Of silence around each clip in training.
GAP_FRAMES = 35  # A longer pause parts a word from the clicks and breaths around it.
SPOKEN = 1e-3  # The least power of a word's frames, against its loudest.


def utterance_frames(audio: Array, rate_hz: int, padding: int = 0) -> Array:
    """Return the frames of the audio, between `padding` frames of silence on either side."""
    powers = band_powers(_checked(audio, rate_hz, "the audio"), rate_hz)
    powers = np.pad(powers, ((padding, padding), (0, 0)))
    return _levelled(powers, _level(powers)) if len(powers) else features_of(powers)


def training_frames(clip: Array, rate_hz: int, speeds: Iterable[float], label: str) -> Iterator[tuple[Array, Array]]:
    """Yield for each speed the frames of a word with a little silence around it, and which of them are the word."""
    clip = _checked(clip, rate_hz, label)
    if len(clip) < 5 * HOP_S * rate_hz or not np.ptp(clip):
        raise UsageError(f"{label} is silent or shorter than 50 ms; record it again")
    for speed in speeds:
        powers = band_powers(clip, rate_hz * speed)
        first, end = _word_span(powers.mean(axis=1))
        kept = np.pad(powers, ((PAD_FRAMES, PAD_FRAMES), (0, 0)))[first : end + 2 * PAD_FRAMES]
        yield _levelled(kept, _level(kept)), np.pad(np.ones(end - first, bool), PAD_FRAMES)


def _checked(audio: Array, rate_hz: int, label: str) -> Array:
    audio = np.asarray(audio)
    if rate_hz < LEAST_RATE_HZ:
        raise UsageError(f"{label} is at {rate_hz} Hz; words need {LEAST_RATE_HZ} Hz or more")
    if audio.ndim != 1 or audio.dtype.kind not in "iuf":
        raise UsageError(f"{label} holds {audio.dtype} shaped {audio.shape}; give mono samples, shaped (frames,)")
    if not np.isfinite(audio).all():
        raise UsageError(f"{label} holds NaN or infinite samples; repair it or record it again")
    return audio


def _syllables(power: Array) -> Array:
    padded = np.pad(power, SYLLABLE_FRAMES // 2, "edge")
    return np.convolve(padded, np.full(SYLLABLE_FRAMES, 1 / SYLLABLE_FRAMES), "valid")


def _level(powers: Array) -> float:
    """Return the power of the loudest syllable, without the noise under it."""
    syllables = _syllables(powers.mean(axis=1))
    return max(float(syllables.max() - min(np.quantile(syllables, 0.15), syllables.max() / 2)), 1e-30)


def _word_span(power: Array) -> tuple[int, int]:
    """Return the run of frames, with short gaps, that stands out of the room's noise and holds the most energy."""
    room = _syllables(power).min()
    loud = np.flatnonzero(power >= np.clip(4 * room, SPOKEN * power.max(), 0.02 * power.max()))
    word = max(np.split(loud, np.flatnonzero(np.diff(loud) > GAP_FRAMES) + 1), key=lambda run: power[run].sum())
    return int(word[0]), int(word[-1]) + 1


def _levelled(powers: Array, level: float) -> Array:
    floor = _floor()
    return features_of(powers / level + FLOOR * floor[(np.arange(len(powers)) + 37 * len(powers)) % len(floor)])


@functools.cache
def _floor() -> Array:
    return band_powers(np.random.default_rng(0).standard_normal(10 * LEAST_RATE_HZ), LEAST_RATE_HZ)
