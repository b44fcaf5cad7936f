"""Training scenes: a voice and up to three noises, each at its own speed, colour and distance."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from scipy import fft
from torch import Tensor

from sordino.kernels.jit import Floats
from sordino.train.speech import noises
from sordino.train.speech.analysis import RATE_HZ, analyse
from sordino.train.speech.corpus import Corpus, unit_power
from sordino.train.speech.loss import FLOOR
from sordino.train.speech.noises import colour, log_uniform, room

FRAMES = 61_440
BINS = FRAMES // 2 + 1
HZ = np.linspace(0, RATE_HZ / 2, BINS, dtype=np.float32)
# Stretching one of these to a scene's length changes the speed. All are quick to transform.
SOURCE_FRAMES = 49_152, 51_200, 54_000, 55_296, 57_600, 60_000, 61_440, 61_440, 62_208, 64_000, 65_536, 69_120, 72_000
RUMBLE_HZ = 150  # What is lower hides no speech, so it counts little towards the SNR.
STOCK = 300  # Made-up noises and responses are slow to make, so each is used several times before it is replaced.
CLEAN_SHARE, SPEECHLESS_SHARE, NARROW_SHARE, RECORDED_SHARE, MUTED_SHARE = 0.05, 0.03, 0.04, 0.35, 0.04


class Scenes(NamedTuple):
    spectra: Tensor
    features: Tensor
    targets: Tensor


class Mixer:
    def __init__(self, speech: Corpus, noise: Corpus, random: Generator) -> None:
        self.speech, self.noise, self.random = speech, noise, random
        self.made_up = [noises.made_up_noise(random, speech) for _ in range(STOCK)]
        self.voice_responses = [self._voice_response() for _ in range(STOCK)]
        self.noise_responses = [self._noise_response() for _ in range(STOCK)]

    def batch(self, count: int) -> Scenes:
        random = self.random
        for index in random.integers(STOCK, size=count // 4):
            self.made_up[index] = noises.made_up_noise(random, self.speech)
        index = random.integers(STOCK)
        self.voice_responses[index], self.noise_responses[index] = self._voice_response(), self._noise_response()
        is_narrow = [random.random() < NARROW_SHARE for _ in range(count)]
        voices, backgrounds = np.stack([self.scene(narrow) for narrow in is_narrow], axis=1)
        return Scenes(*analyse(voices + backgrounds, is_narrow), torch.from_numpy(voices + FLOOR * backgrounds))

    def scene(self, is_narrow: bool) -> tuple[Floats, Floats]:
        """Return the voice, at a power of about 1, and the noise."""
        random = self.random
        top_hz = 3900 if is_narrow else random.choice([random.uniform(3400, 7800), 8000], p=[0.1, 0.9])
        passed = top_hz >= HZ
        voice = unit_power(fft.irfft(self._voice() * passed)) * (random.random() > SPEECHLESS_SHARE)
        spectrum = np.sum([self._noise() for _ in range(random.integers(1, 4))], axis=0) * passed
        heard_share = np.linalg.norm(spectrum[HZ > RUMBLE_HZ]) / (np.linalg.norm(spectrum) + 1e-9)
        noise = unit_power(fft.irfft(spectrum)) / np.float32(max(heard_share, 0.4))
        if random.random() < MUTED_SHARE:  # The microphone is opened late, so the tracker has learnt the wrong noise.
            opened = int(random.uniform(0.2, 1.5) * RATE_HZ)
            voice[:opened] = 0
            noise[:opened] = log_uniform(random, 0.0005, 0.03) * random.standard_normal(opened)
        elif random.random() < 0.1:  # It starts or stops.
            noise[slice(*sorted(random.integers(FRAMES, size=2)))] *= log_uniform(random, 0.03, 0.5)
        snr_db = random.uniform(-4, 14) if random.random() < 0.85 else random.uniform(14, 32)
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
        return _stretched(audio) * self.voice_responses[random.integers(STOCK)]

    def _noise(self) -> Floats:
        random, frames = self.random, self.random.choice(SOURCE_FRAMES)
        if random.random() < RECORDED_SHARE:
            audio = self.noise.draw(random, frames)
        else:
            audio = self.made_up[random.integers(STOCK)][random.integers(noises.FRAMES - frames) :][:frames]
        spectrum = _stretched(audio) * self.noise_responses[random.integers(STOCK)]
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


def _stretched(audio: Floats) -> Floats:
    """Return the spectrum of the audio played in a scene's time. Slowed down, its top is mirrored to fill the band."""
    spectrum: Floats = fft.rfft(audio)[:BINS]
    return np.concatenate([spectrum, spectrum[::-1][: BINS - len(spectrum)]])
