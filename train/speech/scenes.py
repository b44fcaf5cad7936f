"""Training scenes: a voice, up to three noises and at times music, each at its own speed, colour and distance."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft
from torch import Tensor

from sordino.kernels.jit import Floats
from sordino.train.speech import noises, voices
from sordino.train.speech.analysis import RATE_HZ, Analysis, analyse
from sordino.train.speech.corpus import Corpora, unit_power
from sordino.train.speech.loss import FLOOR
from sordino.train.speech.noises import colour, log_uniform, room

FRAMES = 61_440
BINS = FRAMES // 2 + 1
HZ = np.linspace(0, RATE_HZ / 2, BINS, dtype=np.float32)
# Stretching one of these to a scene's length changes the speed. All are quick to transform.
SOURCE_FRAMES = 49_152, 51_200, 54_000, 55_296, 57_600, 60_000, 61_440, 61_440, 62_208, 64_000, 65_536, 69_120, 72_000
RUMBLE_HZ = 150  # What is lower hides no speech, so it counts little towards the SNR.
STOCK = 300  # Made-up noises and responses are slow to make, so each is used several times before it is replaced.
CLEAN_SHARE, SPEECHLESS_SHARE, NARROW_SHARE, RECORDED_SHARE, MUTED_SHARE = 0.06, 0.03, 0.04, 0.35, 0.04
# The two shares of music are of the scenes that keep it, and of those that remove it.
KEEP_SHARE, WANTED_MUSIC_SHARE, UNWANTED_MUSIC_SHARE = 0.75, 0.08, 0.35
DISTANT_MUSIC_SHARE, OTHER_VOICE_SHARE, BREATH_SHARE, MAINS_SHARE = 0.06, 0.07, 0.3, 0.04
Draw: TypeAlias = Callable[[Generator, int], Floats]  # Gives so many frames from a random place.


class Scenes(NamedTuple):
    heard: Analysis
    keeps_music: Tensor
    targets: Tensor


class Mixer:
    def __init__(self, corpora: Corpora, random: Generator) -> None:
        self.corpora, self.speech, self.random = corpora, corpora.speech, random
        self.performances = [self._performance() for _ in range(STOCK)]
        self.made_up = [noises.made_up_noise(random, self.speech) for _ in range(STOCK)]
        self.voice_responses = [self._voice_response() for _ in range(STOCK)]
        self.noise_responses = [self._noise_response() for _ in range(STOCK)]

    def batch(self, count: int) -> Scenes:
        random = self.random
        for index in random.integers(STOCK, size=count // 4):
            self.made_up[index] = noises.made_up_noise(random, self.speech)
        index = random.integers(STOCK)
        self.voice_responses[index], self.noise_responses[index] = self._voice_response(), self._noise_response()
        self.performances[index] = self._performance()
        keeps_music = random.random(count) < KEEP_SHARE
        is_narrow = [random.random() < NARROW_SHARE for _ in range(count)]
        wanted, backgrounds = np.stack(list(map(self.scene, is_narrow, keeps_music)), axis=1)
        targets = torch.from_numpy(wanted + FLOOR * backgrounds)
        return Scenes(analyse(wanted + backgrounds, is_narrow), torch.from_numpy(keeps_music).float(), targets)

    def scene(self, is_narrow: bool, keeps_music: bool) -> tuple[Floats, Floats]:
        """Return the wanted sound, at a power of about 1, and the noise."""
        random = self.random
        top_hz = 3900 if is_narrow else random.choice([random.uniform(3400, 7800), 8000], p=[0.1, 0.9])
        passed = top_hz >= HZ
        voice = unit_power(fft.irfft(self._voice() * passed)) * (random.random() > SPEECHLESS_SHARE)
        spectrum = np.sum([self._noise() for _ in range(random.integers(1, 4))], axis=0) * passed
        heard_share = np.linalg.norm(spectrum[HZ > RUMBLE_HZ]) / (np.linalg.norm(spectrum) + 1e-9)
        noise = unit_power(fft.irfft(spectrum)) / np.float32(max(heard_share, 0.4))
        if random.random() < MAINS_SHARE:
            buzz = fft.irfft(fft.rfft(noises.mains(random)[:FRAMES]) * passed)
            noise = unit_power(buzz + log_uniform(random, 0.002, 0.5) * noise)
            voice *= random.random() > 0.2
        if random.random() < MUTED_SHARE:  # The microphone is opened late, so the tracker has learnt the wrong noise.
            opened = int(random.uniform(0.2, 1.5) * RATE_HZ)
            voice[:opened] = 0
            noise[:opened] = log_uniform(random, 0.0005, 0.03) * random.standard_normal(opened)
        elif random.random() < 0.1:  # It starts or stops.
            noise[slice(*sorted(random.integers(FRAMES, size=2)))] *= log_uniform(random, 0.03, 0.5)
        snr_db = random.uniform(-4, 14) if random.random() < 0.6 else random.uniform(10, 28)
        if random.random() < (WANTED_MUSIC_SHARE if keeps_music else UNWANTED_MUSIC_SHARE):
            voice, music = self._with_other(voice, self._played(self.corpora.music.draw, passed))
            if random.random() < 0.6:  # Music mostly has only hiss under it.
                noise = unit_power(fft.irfft(fft.rfft(noises.steady(random)[:FRAMES]) * passed))
            noise *= 10 ** (-random.uniform(12, 45) / 20)
            return (voice + music, noise) if keeps_music else (voice, noise + log_uniform(random, 0.2, 1) * music)
        if voice.any() and random.random() < DISTANT_MUSIC_SHARE:
            noise += log_uniform(random, 0.15, 0.7) * self._played(self.corpora.music.draw, passed)
            snr_db = max(snr_db, 8)
        if random.random() < OTHER_VOICE_SHARE:
            draw = self.corpora.voices.draw if random.random() < 0.3 else _from_stock(self.performances)
            voice, snr_db = (
                np.add(*self._with_other(voice, self._played(draw, passed), 0)),
                snr_db + random.uniform(5, 25),
            )
        if random.random() < CLEAN_SHARE:  # A good room's noise belongs to the recording, and is left alone.
            return voice + log_uniform(random, 0.002, 0.015) * noises.coloured(random, FRAMES, -5), 1e-4 * noise
        return voice, 10 ** (-snr_db / 20) * noise

    def _voice(self) -> Floats:
        random = self.random
        audio = self.speech.draw(random, random.choice(SOURCE_FRAMES))
        # A pause at the start, as most recordings have, and at times another.
        for start, share, longest_s in ((0, 0.7, 0.9), (random.integers(len(audio)), 0.3, 1.5)):
            if random.random() < share:
                end = start + int(random.uniform(0.05, longest_s) * RATE_HZ)
                frames = np.arange(len(audio), dtype=np.float32)
                audio *= np.clip(np.maximum((start - frames) / 1600, (frames - end) / 500), 0, 1)
                if end + RATE_HZ // 10 < len(audio) and random.random() < BREATH_SHARE:
                    breath = voices.breath(random)[-end:]
                    audio[end - len(breath) : end] += log_uniform(random, 0.006, 0.06) * breath
        return _stretched(audio) * self.voice_responses[random.integers(STOCK)]

    def _performance(self) -> Floats:
        perform = voices.PERFORMANCES[self.random.integers(len(voices.PERFORMANCES))]
        return perform(self.random, self.speech.draw(self.random, noises.FRAMES))

    def _played(self, draw: Draw, passed: NDArray[np.bool_]) -> Floats:
        spectrum = _stretched(draw(self.random, self.random.choice(SOURCE_FRAMES)))
        return unit_power(fft.irfft(spectrum * self.voice_responses[self.random.integers(STOCK)] * passed))

    def _with_other(self, voice: Floats, other: Floats, together_share: float = 0.3) -> tuple[Floats, Floats]:
        """Let another sound go with the talker, take over from the talker, or be alone."""
        random = self.random
        if random.random() < together_share:
            return voice, log_uniform(random, 0.35, 1.2) * other
        turn = random.uniform(0.5, 2.2) * RATE_HZ * (random.random() < 0.6)
        frames = np.arange(FRAMES, dtype=np.float32) - np.float32(turn)
        return voice * np.clip(-frames / 1000, 0, 1), log_uniform(random, 0.5, 1.5) * other * np.clip(
            frames / 100, 0, 1
        )

    def _noise(self) -> Floats:
        random, frames = self.random, self.random.choice(SOURCE_FRAMES)
        draw = self.corpora.noise.draw if random.random() < RECORDED_SHARE else _from_stock(self.made_up)
        spectrum = _stretched(draw(random, frames)) * self.noise_responses[random.integers(STOCK)]
        return spectrum * (log_uniform(random, 0.1, 1) / (float(np.linalg.norm(spectrum)) + 1e-9))

    def _voice_response(self) -> Floats:
        random = self.random
        bass = 1 + random.uniform(-0.3, 1.8) / (1 + (HZ / log_uniform(random, 120, 350)) ** 2)  # A close microphone.
        response = colour(random, BINS, 3, random.uniform(-1.5, 1.5)) * bass * (HZ**2 / (HZ**2 + 40**2))
        if random.random() >= 0.8:
            response = response * room(random, FRAMES, random.uniform(0.1, 0.6), random.uniform(3, 20))
        return np.asarray(response)

    def _noise_response(self) -> Floats:
        random = self.random
        response = colour(random, BINS, 4, random.uniform(-2.5, 2))
        is_dry = random.random() < 0.6
        return response if is_dry else response * room(random, FRAMES, random.uniform(0.1, 0.8), random.uniform(-5, 12))


def _from_stock(sounds: list[Floats]) -> Draw:
    return lambda random, frames: sounds[random.integers(STOCK)][random.integers(noises.FRAMES - frames) :][:frames]


def _stretched(audio: Floats) -> Floats:
    """Return the spectrum of the audio played in a scene's time. Slowed down, its top is mirrored to fill the band."""
    spectrum: Floats = fft.rfft(audio)[:BINS]
    return np.concatenate([spectrum, spectrum[::-1][: BINS - len(spectrum)]])
