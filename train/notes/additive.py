"""Instruments that do not exist, so that a network cannot learn the few recorded ones by heart."""

import numba
import numpy as np
from numpy.random import Generator

from sordino.kernels.jit import Doubles, Floats
from sordino.kernels.units import hz_of
from sordino.train.notes.bank import RATE_HZ, Instrument, tone_of

HIGHEST_HZ = 7_600
TONE_FRAMES = 3 * RATE_HZ


@numba.njit(fastmath=True)
def ring(hz: Doubles, amplitudes: Doubles, decays_per_s: Doubles, phases: Doubles, frames: int) -> Floats:
    """Sum decaying sines."""
    turn = np.exp((2j * np.pi * hz - decays_per_s) / RATE_HZ)
    cosine, sine, real, imaginary = turn.real.copy(), turn.imag.copy(), np.cos(phases), np.sin(phases)
    result = np.empty(frames, np.float32)
    for n in range(frames):
        total = 0.0
        for k in range(len(hz)):
            x, y = real[k], imaginary[k]
            real[k], imaginary[k] = x * cosine[k] - y * sine[k], x * sine[k] + y * cosine[k]
            total += amplitudes[k] * y
        result[n] = total
    return result


def random_curve(rng: Generator, knots: int, spread_db: float) -> Doubles:
    return rng.normal(0, spread_db, knots)


def gain_at(curve_db: Doubles, hz: Doubles) -> Doubles:
    """Read a curve whose knots are spread evenly over the octaves from 30 Hz to 8 kHz."""
    gains: Doubles = 10 ** (np.interp(np.log2(hz + 1), np.linspace(5, 13, len(curve_db)), curve_db) / 20)
    return gains


def additive_piano(rng: Generator) -> Instrument:
    """Stiff strings in beating pairs, struck near their end, on a random soundboard that knocks."""
    board, stiffness, strike = random_curve(rng, 30, 4), rng.lognormal(0, 0.4), rng.uniform(0.1, 0.14)
    bass_hz, bright_hz, damping = rng.uniform(70, 200), rng.uniform(500, 1500), rng.lognormal(0, 0.3)
    knock, tones = rng.lognormal(-1.5, 0.6), []
    for key in range(21 + rng.integers(3), 109, 3):
        for force in (0.3, 0.8):
            f0, h = hz_of(key, 0), np.arange(1.0, 61)
            inharmonicity = stiffness * (np.exp(0.085 * (key - 60) - 8.0) + np.exp(-0.06 * (key - 21) - 8.4))
            hz = f0 * h * np.sqrt((1 + inharmonicity * h**2) / (1 + inharmonicity))
            h, hz = h[hz < HIGHEST_HZ], hz[hz < HIGHEST_HZ]
            amplitudes = (np.abs(np.sin(np.pi * h * strike)) + 0.08) * h**-0.6 * gain_at(board, hz)
            amplitudes *= rng.lognormal(0, 0.5, len(h)) / (1 + (bass_hz / hz) ** 3)
            amplitudes /= 1 + (hz / (bright_hz * (0.4 + 1.3 * force))) ** 2.7
            decays = damping * (0.8 + f0 / 300 + (hz / 1800) ** 1.5) * rng.lognormal(0, 0.4, len(h))
            strings = ring(
                np.r_[hz, hz * (1 + rng.normal(0, 8e-4, len(h)))],
                np.r_[amplitudes, amplitudes * rng.uniform(0.1, 0.6, len(h))],
                np.r_[decays, decays / 4],
                np.tile(rng.uniform(0, 2 * np.pi, len(h)), 2),
                TONE_FRAMES,
            )
            modes_hz = np.exp(rng.uniform(np.log(60), np.log(4000), 96))
            modes = gain_at(board, modes_hz) / (1 + modes_hz / 700)
            thud = ring(modes_hz, modes, 15 + modes_hz / 40, rng.uniform(0, 2 * np.pi, 96), RATE_HZ // 2)
            strings[: len(thud)] += thud * knock * 2 ** ((key - 72) / 20) * np.abs(strings).max() / np.abs(thud).max()
            attack = np.minimum(np.arange(TONE_FRAMES, dtype=np.float32) / rng.uniform(30, 200), 1)
            tones.append(tone_of(strings * attack, key, force))
    return tones


def additive_voice(rng: Generator) -> Instrument:
    """A steady harmonic tone with random formants, at times with weak even partials, or a plain sine."""
    formants, slope, corner_hz = random_curve(rng, 22, 6), rng.uniform(0.2, 1.9), rng.uniform(500, 4000)
    lowest, even = int(rng.integers(30, 64)), rng.uniform(0.03, 0.3) if rng.random() < 0.35 else 1
    bass_hz, tones = hz_of(lowest, 0) * rng.uniform(0.5, 5 if even == 1 else 1), []
    most_partials = rng.choice([1, 3, 48], p=[0.14, 0.04, 0.82])
    for key in range(lowest, lowest + 38, 4):
        h = np.arange(1.0, min(HIGHEST_HZ // hz_of(key, 0), most_partials) + 1)
        hz = hz_of(key, 0) * h
        amplitudes = gain_at(formants, hz) * h**-slope * np.where((h == 2) | (h == 4), even, 1)
        amplitudes *= rng.lognormal(0, 0.45, len(h)) / (1 + (hz / corner_hz) ** 2) / (1 + (bass_hz / hz) ** 2)
        samples = ring(  # A faint, mistuned twin makes each partial waver by itself.
            np.r_[hz, hz + rng.normal(0, 2, len(h))],
            np.r_[amplitudes, amplitudes * rng.uniform(0, 0.25, len(h))],
            np.zeros(2 * len(h)),
            rng.uniform(0, 2 * np.pi, 2 * len(h)),
            TONE_FRAMES,
        )
        samples += rng.standard_normal(TONE_FRAMES, np.float32) * samples.std() * 10 ** rng.uniform(-3, -1.4)
        tones.append(tone_of(samples, key, 0.5))
    return tones
