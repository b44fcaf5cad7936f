"""Words of three vowels each, from a buzz through moving formants."""

import numpy as np
import scipy.signal

VOWELS = {"a": (750, 1250), "e": (480, 1950), "i": (290, 2350), "o": (470, 850), "u": (310, 720)}
WORDS = {"café": "aie", "次": "uoa", "next song": "iua"}


def say(vowels, seed, rate=16_000, tract=1.0):
    random = np.random.default_rng(seed)
    frames = int(rate * random.uniform(0.4, 0.5))
    pitch_hz = random.uniform(105, 135)
    harmonics_hz = pitch_hz * np.arange(1, 3800 // pitch_hz)[:, None]
    along, gains = np.linspace(0, 1, frames), 0.02
    for formant in np.transpose([VOWELS[vowel] for vowel in vowels]) * tract * random.uniform(0.97, 1.03):
        centres_hz = np.interp(along, [0, 0.25, 0.4, 0.6, 0.75, 1], np.repeat(formant, 2))
        gains = gains + 1 / (1 + ((harmonics_hz - centres_hz) / 90) ** 2)
    buzz = (gains * np.sin(2 * np.pi * harmonics_hz * np.arange(frames) / rate)).sum(axis=0)
    return (0.1 * buzz * scipy.signal.windows.tukey(frames, 0.2)).astype(np.float32)


def spaced(sounds, pause_s, rate=16_000, noise_level=0.01):
    audio = np.concatenate([np.pad(sound, (int(pause_s * rate), 0)) for sound in [*sounds, sounds[0][:0]]])
    return audio + noise_level * np.random.default_rng(0).standard_normal(len(audio), np.float32)
