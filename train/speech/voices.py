"""Wanted sounds that corpora of read speech lack: song, laughter, whispers, breaths and keypad tones.

The first three are a made-up source heard through the vocal tract of a real speaker.
"""

import numpy as np
from numpy.random import Generator
from scipy import fft, ndimage, signal

from sordino.kernels.jit import Doubles, Floats
from sordino.train.speech.analysis import RATE_HZ
from sordino.train.speech.corpus import unit_power
from sordino.train.speech.noises import FRAMES, TIMES_S, harmonics, log_uniform, strike, wander, white

SIZE, HOP_FRAMES = 320, 80
HOPS = FRAMES // HOP_FRAMES
HOP_S = HOP_FRAMES / RATE_HZ
TRACT_QUEFRENCIES = 28  # Under the period of any speaking voice.
HZ = fft.rfftfreq(SIZE, 1 / RATE_HZ)
KEYPAD_HZ = (697, 770, 852, 941), (1209, 1336, 1477, 1633)


def filtered_noise(random: Generator, gains: Floats) -> Floats:
    return unit_power(fft.irfft(white(random, 2 * len(gains)).view(np.complex64) * gains))


def spectra_of(audio: Floats | Doubles) -> Floats:
    return np.asarray(signal.stft(audio, nperseg=SIZE, noverlap=SIZE - HOP_FRAMES)[2].T[:HOPS])


def by_frame(by_hop: Doubles, smoothing_s: float) -> Doubles:
    smooth = ndimage.gaussian_filter1d(by_hop, smoothing_s / HOP_S)
    return np.asarray(np.interp(np.arange(FRAMES) / HOP_FRAMES, np.arange(HOPS), smooth[:HOPS]))


class Tract:
    """The spectral envelopes of `FRAMES` of speech."""

    def __init__(self, speech: Floats) -> None:
        power = np.abs(spectra_of(speech)) ** 2
        smooth = ndimage.uniform_filter1d(power, 5, axis=1).clip(1e-11 * power.max() + 1e-30)
        self.cepstra = (
            fft.irfft(np.log(smooth))[:, :TRACT_QUEFRENCIES] * np.hanning(2 * TRACT_QUEFRENCIES)[TRACT_QUEFRENCIES:]
        )
        self.cepstra[:, 0] /= 2
        self.vowels = np.argsort(power[:, (HZ > 300) & (HZ < 2500)].sum(1))[-HOPS // 6 :]

    def held(self, vowels: Doubles) -> Doubles:
        """Return the cepstra of these hops, all equally loud, gliding from one to the next."""
        cepstra = self.cepstra[vowels[:HOPS].astype(int)]
        cepstra[:, 0] -= np.log(np.linalg.norm(np.exp(fft.rfft(cepstra, SIZE).real), axis=1))
        return np.asarray(ndimage.gaussian_filter1d(cepstra, 5, axis=0))


def through(source: Floats | Doubles, cepstra: Doubles, tilt: Doubles | float = 1.0) -> Floats:
    """Filter the source with minimum phase."""
    spectra = spectra_of(source) * np.exp(fft.rfft(cepstra, SIZE)) * tilt
    audio = signal.istft(spectra.T, nperseg=SIZE, noverlap=SIZE - HOP_FRAMES)[1]
    return unit_power(np.resize(audio, FRAMES).astype(np.float32))


def glottis(random: Generator, hz: Doubles, jitter: float) -> Floats:
    hz = hz * np.exp(jitter * wander(random, 500))
    return harmonics(random, 7800 / hz.max(), random.uniform(0, 0.5), 0.1, np.cumsum(hz) / RATE_HZ)


def aspiration(random: Generator, lowest_hz: float) -> Floats:
    hz = fft.rfftfreq(FRAMES, 1 / RATE_HZ).astype(np.float32)
    return filtered_noise(random, hz**2 / (hz**2 + lowest_hz**2))


def song(random: Generator, speech: Floats) -> Floats:
    tract, (semitones, levels, vowels) = Tract(speech), np.zeros((3, 2 * HOPS))
    hop, note, pace_s = 0, 0.0, log_uniform(random, 0.3, 3)
    while hop < HOPS:
        end = hop + int(pace_s * log_uniform(random, 0.5, 2) / HOP_S)
        note = np.clip(note + random.integers(-4, 5), -7, 7)
        semitones[hop:], vowels[hop:] = note, random.choice(tract.vowels)
        levels[hop:end] = random.lognormal(0, 0.3)
        hop = end + int((random.random() < 0.3) * random.uniform(0.05, 0.5) / HOP_S)
    vibrato = log_uniform(random, 0.02, 1) * np.sin(2 * np.pi * random.uniform(4.5, 6.8) * TIMES_S)
    pitch = by_frame(semitones, log_uniform(random, 0.01, 0.06)) + vibrato + 0.15 * wander(random, 16)
    source = glottis(random, log_uniform(random, 115, 650) * 2 ** (pitch / 12), log_uniform(random, 5e-4, 6e-3))
    source += log_uniform(random, 0.01, 0.3) * aspiration(random, 1500)
    envelope = by_frame(levels, log_uniform(random, 0.01, 0.05)) * np.exp(0.2 * wander(random, 10))
    is_hummed = random.random() < 0.15
    return through(source * envelope, tract.held(vowels), 1 / (1 + (HZ / 500) ** 2) if is_hummed else 1.0)


def laughter(random: Generator, speech: Floats) -> Floats:
    """Bouts of short calls that fall in pitch, with breath between them, and a gasp at the end."""
    tract, (octaves, voiced, breathed, vowels) = Tract(speech), np.zeros((4, 2 * HOPS))
    hop, breathiness = 0, log_uniform(random, 0.1, 1.5)
    while hop < HOPS:
        period, share = 1 / (random.uniform(3.2, 7.5) * HOP_S), random.uniform(0.3, 0.85)
        octave, level, vowels[hop:] = random.normal(0.2, 0.25), random.lognormal(0, 0.3), random.choice(tract.vowels)
        for _ in range(random.integers(2, 12)):
            hops = int(period * random.lognormal(0, 0.12) * (3 if random.random() < 0.07 else 1))
            place = np.linspace(0, 1, int(hops * share))
            start, arch = hop + hops - len(place), np.sin(np.pi * place**0.7)
            octaves[start : hop + hops] = octave + random.uniform(0, 0.3) * arch - random.uniform(0, 0.3) * place
            octaves[hop + hops :] = octaves[hop + hops - 1]
            voiced[start : hop + hops] = level * arch.clip(0) ** 0.7 * (random.random() < 0.9)
            breathed[hop : hop + hops] = level * breathiness * random.uniform(0.15, 0.5)
            hop, octave, level = hop + hops, octave + random.normal(-0.04, 0.08), level * random.lognormal(-0.08, 0.2)
        gasp = int(random.uniform(0.15, 0.5) / HOP_S)
        breathed[hop : hop + gasp] = breathiness * random.uniform(0, 0.4) * np.hanning(gasp)
        hop += gasp + int(log_uniform(random, 0.02, 0.6) / HOP_S)
    hz = log_uniform(random, 150, 650) * 2 ** by_frame(octaves, 0.005).clip(-0.8, 0.9)
    voicing = by_frame(voiced, 0.004)
    breath = aspiration(random, 600) * (by_frame(breathed, 0.012) + breathiness * voicing)
    source = glottis(random, hz, log_uniform(random, 0.004, 0.05)) * voicing + breath
    return through(source, tract.held(vowels), (1 + HZ / 800) ** random.uniform(0, 1))


def whisper(random: Generator, speech: Floats) -> Floats:
    tilt = (1 + HZ / 1000) ** random.uniform(0, 0.8) * HZ**2 / (HZ**2 + log_uniform(random, 400, 1000) ** 2)
    return through(aspiration(random, 300), Tract(speech).cepstra, tilt)


def keypad(random: Generator, speech: Floats) -> Floats:
    result, time_s, length_s = np.zeros(2 * FRAMES, np.float32), 0.0, log_uniform(random, 0.06, 0.4)
    twist, gap_s = log_uniform(random, 0.6, 1.6), log_uniform(random, 0.05, 0.5)
    while time_s < FRAMES / RATE_HZ:
        times_s, start = TIMES_S[: int(length_s * log_uniform(random, 0.7, 1.5) * RATE_HZ)], int(time_s * RATE_HZ)
        low, high = (np.sin(2 * np.pi * random.choice(group) * times_s) for group in KEYPAD_HZ)
        result[start : start + len(times_s)] = low + twist * high
        time_s += times_s[-1] + gap_s * log_uniform(random, 0.6, 2)
    return unit_power(result[:FRAMES])


def breath(random: Generator) -> Floats:
    """Return the breath that is drawn before a sentence, at times with a click of the lips, and a short pause."""
    frames = 320 * random.integers(10, 30)
    hz = fft.rfftfreq(frames, 1 / RATE_HZ)
    formants_hz = np.array([600, 1650, 2700, 3900, 6500]) * random.lognormal(0, 0.12, 5)
    heights = np.array([0.3, 1, 0.6, 0.5, 0.3]) * random.lognormal(0, 0.6, 5)
    gains = (heights / (1 + ((hz[:, None] / formants_hz - 1) / random.uniform(0.06, 0.2)) ** 2)).sum(1)
    drawn = filtered_noise(random, gains.astype(np.float32)) * np.hanning(frames) ** random.uniform(0.3, 1)
    click = strike(random, log_uniform(random, 5e-4, 3e-3), 1000, 0.5)
    drawn[: len(click)] += (random.random() < 0.3) * random.uniform(0.2, 1) * click
    return np.pad(drawn.astype(np.float32), (0, int(random.uniform(0.02, 0.15) * RATE_HZ)))


PERFORMANCES = song, song, laughter, laughter, laughter, laughter, whisper, keypad
