"""Made-up noises, of the kinds that open recordings lack."""

import numpy as np
from numpy.random import Generator
from scipy import fft

from sordino.kernels.jit import Doubles, Floats
from sordino.train.speech.analysis import RATE_HZ
from sordino.train.speech.corpus import Corpus, unit_power

FRAMES = 81_920
TIMES_S = np.arange(FRAMES, dtype=np.float32) / RATE_HZ


def log_uniform(random: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** random.random())


def white(random: Generator, frames: int) -> Floats:
    return random.standard_normal(frames, np.float32)


def wander(random: Generator, points: float, frames: int = FRAMES) -> Floats:
    """Return straight lines through about so many normal values."""
    values = white(random, int(points) + 2)
    return np.interp(np.linspace(0, len(values) - 1, frames), np.arange(len(values)), values).astype(np.float32)


def colour(random: Generator, bins: int, spread_db: float, tilt_db: float, points: int = 10) -> Floats:
    """Return a random response. The tilt is by the octave."""
    octaves = np.log2(np.linspace(40, RATE_HZ / 2, bins, dtype=np.float32) / 40)
    knots = np.linspace(0, octaves[-1], points)
    log_gains = np.interp(octaves, knots, spread_db * random.standard_normal(points) + tilt_db * knots) / 8.686
    return np.exp(log_gains, dtype=np.float32)


def coloured(random: Generator, frames: int, tilt_db: float, spread_db: float = 5) -> Floats:
    bins = frames // 2 + 1
    response = colour(random, bins, spread_db, tilt_db, int(log_uniform(random, 5, 60)))
    return unit_power(fft.irfft(white(random, 2 * bins).view(np.complex64) * response))


def steady(random: Generator) -> Floats:
    return coloured(random, FRAMES, random.uniform(-6, 2))


def gusts(random: Generator) -> Floats:
    """Wind and passing traffic: a few colours, each with its own swell."""
    swells = [np.exp(random.uniform(0.2, 1) * wander(random, log_uniform(random, 2, 80))) for _ in range(3)]
    tilt_db = random.uniform(-8, 1)
    result: Floats = np.sum([swell * coloured(random, FRAMES, tilt_db, 8) for swell in swells], axis=0)
    return result


def harmonics(random: Generator, count: float, slope: float, spread: float, turns: Doubles) -> Floats:
    """Play partials of random levels and phases from a wavetable, at a phase given in turns."""
    orders = np.arange(1, max(count, 2))
    partials = orders**-slope * np.exp(spread * white(random, len(orders)) + 7j * random.random(len(orders)))
    return unit_power(fft.irfft(np.r_[0, partials], 16384)[(16384 * turns).astype(int) % 16384].astype(np.float32))


def machine(random: Generator) -> Floats:
    """Hum, engines and whines: a tone at a nearly steady pitch, over noise that may throb with it."""
    pitch_hz = log_uniform(random, 8, 130) if random.random() < 0.75 else log_uniform(random, 400, 3000)
    turns = np.cumsum(pitch_hz / RATE_HZ * np.exp(log_uniform(random, 1e-4, 0.05) * wander(random, 3)), dtype=float)
    tone = harmonics(random, min(RATE_HZ / 2.2 / pitch_hz, 200), random.uniform(0.3, 2), 1, turns)
    throb = np.exp(random.uniform(0, 1.5) * np.sin((2 * np.pi * turns / random.integers(1, 8)).astype(np.float32)))
    return tone + log_uniform(random, 0.05, 2) * unit_power(steady(random) * throb)


def mains(random: Generator) -> Floats:
    """The buzz of a ground loop or a rectifier: as clear as a held note, but known by its pitch and its stillness."""
    pitch_hz = random.choice([50, 60, 100, 120]) * random.normal(1, 0.001)
    count = log_uniform(random, 3, RATE_HZ / 2.1 / pitch_hz)
    turns = pitch_hz / RATE_HZ * np.arange(FRAMES, dtype=float)
    return harmonics(random, count, random.uniform(0, 1.5), log_uniform(random, 0.1, 1.2), turns)


def strike(random: Generator, decay_s: float, lowest_hz: float, ring: float) -> Floats:
    """A burst of noise, and the modes that it sets ringing."""
    times_s = TIMES_S[: 256 * int(min(6 * decay_s, 1) * RATE_HZ / 256 + 2)]
    burst_s = decay_s / (1 + 8 * ring)
    burst = coloured(random, len(times_s), random.uniform(-6, 3), 7) * np.exp(-times_s / burst_s)
    modes: Floats = np.zeros_like(times_s)
    for _ in range(random.integers(2, 10)):
        envelope = random.random() * np.exp(-times_s / (decay_s * random.uniform(0.3, 1)))
        modes += envelope * np.sin(2 * np.pi * log_uniform(random, lowest_hz, 7800) * times_s)
    return unit_power(burst.astype(np.float32)) + ring * unit_power(modes)


def _scatter(random: Generator, sounds: list[Floats], rate_hz: float, echo_s: float) -> Floats:
    """Place the sounds at random or in time, many of them twice, as a key is pressed and let go or a spoon bounces."""
    result, time_s, jitter = np.zeros(2 * FRAMES, np.float32), random.random() / rate_hz, random.uniform(0, 0.9)
    spread = random.uniform(0.2, 1)
    while time_s < TIMES_S[-1]:
        level = random.lognormal(0, spread)
        for bounce in range(random.integers(1, 4)):
            sound = sounds[random.integers(len(sounds))]
            start = int((time_s + bounce * echo_s * random.uniform(0.6, 1.4)) * RATE_HZ)
            result[start : start + len(sound)] += level * 0.55**bounce * sound
        time_s += random.lognormal(0, jitter) / rate_hz
    return result[:FRAMES]


def taps(random: Generator) -> Floats:
    """Keys, clicks, steps and knocks."""
    decay_s = log_uniform(random, 0.001, 0.04)
    sounds = [strike(random, decay_s * random.uniform(0.5, 1.5), 100, random.random() ** 2) for _ in range(6)]
    return _scatter(random, sounds, log_uniform(random, 1.5, 14), log_uniform(random, 0.01, 0.12))


def clinks(random: Generator) -> Floats:
    """Dishes, cutlery and tools."""
    lowest_hz = log_uniform(random, 300, 2500)
    sounds = [strike(random, log_uniform(random, 0.01, 0.25), lowest_hz, log_uniform(random, 0.5, 4)) for _ in range(5)]
    return _scatter(random, sounds, log_uniform(random, 0.7, 7), log_uniform(random, 0.02, 0.15))


def chirps(random: Generator) -> Floats:
    """Birds, squeaks and beeps. They lie above the tones of a keypad, which are wanted."""
    sounds, pitch_hz = [], random.uniform(1700, 6000)
    for _ in range(5):
        frames = int(log_uniform(random, 0.03, 0.5) * RATE_HZ)
        glide = np.exp(log_uniform(random, 0.01, 0.3) * wander(random, log_uniform(random, 1, 25), frames))
        phase = np.cumsum(np.minimum(pitch_hz * random.uniform(0.8, 1.25) * glide, 7900) * (2 * np.pi / RATE_HZ))
        envelope = np.hanning(frames) ** random.uniform(0.2, 1.5) * np.exp(0.6 * wander(random, 8, frames))
        sounds.append((envelope * np.sin(phase)).astype(np.float32))
    return _scatter(random, sounds, log_uniform(random, 1, 15), log_uniform(random, 0.06, 0.25))


def room(random: Generator, frames: int, decay_s: float, direct_db: float) -> Floats:
    """Return the spectrum of a room's response: the direct sound, then noise that dies by 60 dB in `decay_s`."""
    times_s = TIMES_S[: int(decay_s * RATE_HZ)]
    tail = white(random, len(times_s)) * np.exp(-6.9 / decay_s * times_s) * (times_s > random.uniform(0.002, 0.015))
    tail[1:] += tail[:-1] * random.random()
    tail *= 10 ** (-direct_db / 20) / np.sqrt(tail @ tail)
    tail[0] = 1
    spectrum: Floats = fft.rfft(tail, frames)
    return spectrum


def babble(random: Generator, speech: Corpus) -> Floats:
    """Many voices, some way off."""
    voices = np.zeros(FRAMES, np.float32)
    for _ in range(int(log_uniform(random, 4, 30))):
        voices += random.lognormal(0, 0.3) * unit_power(speech.draw(random, FRAMES))
    return unit_power(
        fft.irfft(fft.rfft(voices) * room(random, FRAMES, random.uniform(0.2, 1.2), random.uniform(-12, 4)))
    )


def made_up_noise(random: Generator, speech: Corpus) -> Floats:
    kinds = steady, steady, gusts, gusts, gusts, machine, machine, taps, taps, taps, clinks, clinks, chirps, chirps
    if random.random() < 0.25:
        return babble(random, speech)
    return unit_power(kinds[random.integers(len(kinds))](random))
