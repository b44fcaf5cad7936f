"""Plays random music on the bank's instruments, in random rooms, and notes down what was played."""

from dataclasses import dataclass

import numba
import numpy as np
from numpy.random import Generator
from scipy import fft

from sordino.kernels.jit import Doubles, Floats
from sordino.kernels.pitch.features import HOP_S, HOP_SAMPLES, KEYS, LOWEST_KEY
from sordino.train.notes.additive import gain_at, random_curve, ring
from sordino.train.notes.bank import NOTE_RATE_HZ, OVERSAMPLING, RATE_HZ, Instrument
from sordino.train.notes.composer import CLIP_S, Note, chorale, piano_piece
from sordino.train.notes.noises import Recordings, random_noise

HOPS = round(CLIP_S / HOP_S)
FRAMES = HOPS * HOP_SAMPLES
FFT_SIZE = 2**17
BIN_HZ = np.fft.rfftfreq(FFT_SIZE, 1 / RATE_HZ)
KNOTS_HZ = np.r_[0, np.geomspace(20, RATE_HZ / 2, 300)]


@dataclass
class Bank:
    """Within a kind, each entry is as likely as any other."""

    pianos: list[Instrument]
    held: list[Instrument]
    plucked: list[Instrument]
    noises: list[Recordings]


@numba.njit(fastmath=True)
def add_tone(audio: Floats, samples: Floats, place: float, steps: Doubles, gains: Doubles) -> None:
    """Read `samples` from `place` on by cubic interpolation. Speed and gain are given hop by hop."""
    for n in range(min(len(audio), (len(gains) - 1) * HOP_SAMPLES)):
        hop, index = n // HOP_SAMPLES, int(place)
        if index + 3 >= len(samples):
            return
        a, b, c, d, x = samples[index], samples[index + 1], samples[index + 2], samples[index + 3], place - index
        value = b + 0.5 * x * (c - a + x * (2 * a - 5 * b + 4 * c - d + x * (3 * (b - c) + d - a)))
        audio[n] += value * (gains[hop] + (gains[hop + 1] - gains[hop]) * (n % HOP_SAMPLES) / HOP_SAMPLES)
        place += steps[hop]


class Take:
    """One clip. Row n of a roll is the moment at which hop n ends."""

    def __init__(self, rng: Generator) -> None:
        self.rng = rng
        self.audio = np.zeros(FRAMES, np.float32)
        self.sounding, self.detune = np.zeros((2, HOPS, KEYS), np.float32)
        self.notes: list[Note] = []
        self.tuning = rng.normal(0, 0.08) if rng.random() < 0.85 else rng.uniform(-0.42, 0.42)

    def play(self, audio: Floats, instrument: Instrument, note: Note, shift: float, gain: float, held: bool) -> None:
        """Add a note, made from a tone about `shift` semitones away, which moves the instrument's formants."""
        rng = self.rng
        if not (0 <= note.start_s < CLIP_S - HOP_S and 0 <= note.key - LOWEST_KEY < KEYS):
            return
        force = note.velocity / 127 + rng.normal(0, 0.1)
        tone = min(instrument, key=lambda tone: abs(tone.pitch - note.key - shift) + 5 * abs(tone.force - force))
        skipped_s = rng.uniform(0.03, 0.3) if held and rng.random() < 0.5 else 0  # Legato has no attack of its own.
        left_s = (len(tone.samples) / NOTE_RATE_HZ - skipped_s) / 2 ** ((note.key + 1 - tone.pitch) / 12)
        attack_s = rng.uniform(0.01, 0.06)
        release_s = rng.uniform(0.008, 0.04) if held else rng.uniform(0.025, 0.09)
        length_s = max(min(note.end_s - note.start_s, left_s - 3 * release_s), 0.04)
        times = np.arange(0, length_s + 7 * release_s, HOP_S)
        gains = gain * np.exp(-np.maximum(times - length_s, 0) / release_s)
        if held:
            unrest = rng.random() > 0.15  # Synthesisers are as steady as hum.
            bend = self.tuning + rng.normal(0, 0.08) + self.waver(times, 0.04 * unrest)
            bend += rng.normal(0, 0.25) * np.exp(-times / rng.uniform(0.01, 0.05))
            depth = rng.uniform(0.03, 0.4) * (rng.random() < 0.3) * np.minimum(times / 0.25, 1)
            bend += depth * np.sin(2 * np.pi * (rng.uniform(4.5, 7) * times + rng.random()))
            gains *= np.exp(self.waver(times, 0.22 * unrest)) * np.minimum(times / attack_s, 1)
        else:
            bend = np.full(len(times), self.tuning + rng.normal(0, 0.025) + 0.25 * ((note.key - 64) / 44) ** 3)
            gains *= np.exp(-times * rng.uniform(0, 0.7))
        steps = OVERSAMPLING * 2 ** ((note.key + bend - tone.pitch) / 12)
        add_tone(audio[int(note.start_s * RATE_HZ) :], tone.samples, float(skipped_s * NOTE_RATE_HZ), steps, gains)
        # A held note counts from the middle of its attack until it has fallen by some 10 dB.
        first_s, last_s = note.start_s + held * attack_s / 2, note.start_s + length_s + held * 1.3 * release_s
        rows = np.arange(int(first_s / HOP_S), min(int(last_s / HOP_S), HOPS))
        self.sounding[rows, note.key - LOWEST_KEY] = 1
        self.detune[rows, note.key - LOWEST_KEY] = bend[rows - int(note.start_s / HOP_S)]
        self.notes.append(note)

    def waver(self, times: Doubles, spread: float) -> Doubles:
        knots = np.arange(0, times[-1] + 0.3, 0.3)
        return np.interp(times, knots, self.rng.normal(0, spread, len(knots)))

    def play_piano(self, instrument: Instrument) -> None:
        rng = self.rng
        shift, power, tilt_db = rng.normal(0, 2), rng.uniform(1.9, 3.0), rng.normal(-0.05, 0.08)
        for note in piano_piece(rng):
            db = tilt_db * (note.key - 60) + rng.normal(0, 1)
            gain = (note.velocity / 90) ** power * 10 ** (db / 20)
            self.play(self.audio, instrument, note, shift + rng.normal(0, 1), gain, held=False)

    def play_ensemble(self, bank: Bank, voices: int) -> None:
        rng = self.rng
        centres = np.linspace(50, 70, voices) + rng.normal(0, 3.5) + rng.normal(0, 2, voices)
        if voices < 3 or rng.random() < 0.12:
            centres = rng.uniform(38, 90, voices)
        for centre, line in zip(centres, chorale(rng, [(centre - 7, centre + 7) for centre in centres]), strict=True):
            held = rng.random() < 0.94
            choices = [i for i in (bank.held if held else bank.plucked) if i[0].pitch - 1 < centre < i[-1].pitch + 1]
            instrument = choices[rng.integers(len(choices))] if choices else bank.held[-1]
            stem, shift, level = np.zeros_like(self.audio), rng.normal(0, 2), rng.lognormal(0, 0.4)
            for note in line:
                self.play(stem, instrument, note, shift, level * note.velocity / 80, held)
            self.audio += stem
            for delay in rng.integers(5, 200, 3):  # Early reflections colour each player's partials differently.
                self.audio[delay:] += np.float32(rng.normal(0, 0.25)) * stem[:-delay]

    def record(self, noises: list[Recordings]) -> None:
        """Put the music in a room with noise, hum and knocks, before a poor microphone."""
        rng = self.rng
        level = float(self.audio.std()) or 1.0
        times = np.arange(2 * RATE_HZ, dtype=np.float32) / RATE_HZ
        room = rng.standard_normal(len(times), np.float32) * np.exp(-6.9 * times / rng.uniform(0.15, 1.7))
        room[: rng.integers(30, 300)] = 0
        room *= 10 ** (rng.uniform(-26, 3) / 20) / np.linalg.norm(room)
        room[0] = 1
        for start in rng.integers(0, FRAMES - 4000, rng.poisson(1.0)):
            hz = np.exp(rng.uniform(np.log(40), np.log(rng.uniform(300, 7000)), 64))
            knock = ring(hz, np.ones(64), rng.uniform(25, 120, 64), rng.uniform(0, 2 * np.pi, 64), 4000)
            self.audio[start : start + 4000] += knock * level * 10 ** rng.uniform(-2.6, -1.1)
        intruded = bool(noises) and rng.random() < (0.3 if self.notes else 0.7)
        if intruded:
            intruder = random_noise(rng, noises[rng.integers(len(noises))], FRAMES)
            self.audio += intruder * level * 10 ** (rng.uniform(-30, -8 if self.notes else 0) / 20)
        response = gain_at(random_curve(rng, 12, rng.uniform(1, 5)), KNOTS_HZ) * (KNOTS_HZ / 500 + 0.2) ** rng.normal(
            0, 0.3
        )
        response /= 1 + (rng.uniform(20, 130) / (KNOTS_HZ + 1)) ** 3
        if rng.random() < 0.15:
            response /= 1 + (KNOTS_HZ / rng.uniform(3000, 7000)) ** 24
        spectrum = fft.rfft(self.audio, FFT_SIZE) * fft.rfft(room, FFT_SIZE) * np.interp(BIN_HZ, KNOTS_HZ, response)
        colour = gain_at(random_curve(rng, 14, 4), KNOTS_HZ) * (KNOTS_HZ + 20) ** rng.uniform(-1.4, 0.1)
        hiss = rng.standard_normal(2 * len(BIN_HZ), np.float32).view(np.complex64) * np.interp(BIN_HZ, KNOTS_HZ, colour)
        music, noise = (fft.irfft(part.astype(np.complex64))[:FRAMES] for part in (spectrum, hiss))
        noise /= noise.std()
        if rng.random() < (0.25 if self.notes or intruded else 0.8):
            h = np.arange(1.0, 25)
            amplitudes = rng.lognormal(0, rng.random(), 24) * h ** -rng.uniform(0.3, 2) * (h <= rng.integers(2, 40))
            amplitudes[1::2] *= rng.choice([0.02, 1, 1, 5, 300])
            hum = ring(h * rng.normal(rng.choice([50, 60]), 0.05), amplitudes, 0 * h, rng.uniform(0, 7, 24), FRAMES)
            noise += hum / hum.std() * 10 ** rng.uniform(-0.5, 1 if self.notes else 3)
        if self.notes or intruded:
            music /= music.std() + 1e-9
        audio = music + noise / noise.std() * 10 ** (rng.uniform(-65, -20) / 20)
        self.audio = (0.05 * audio).astype(np.float32)


def random_take(rng: Generator, bank: Bank, piano_share: float) -> Take:
    take = Take(rng)
    if rng.random() < (0.75 if bank.noises else 0.89):  # Or else there is only the room.
        with_piano = rng.random() < piano_share
        if with_piano:
            take.play_piano(bank.pianos[rng.integers(len(bank.pianos))])
        if not with_piano:
            take.play_ensemble(bank, rng.choice([1, 2, 3, 4, 5, 6], p=[0.08, 0.1, 0.17, 0.52, 0.1, 0.03]))
        elif piano_share < 1 and rng.random() < 0.5:
            take.play_ensemble(bank, int(rng.integers(1, 3)))
    take.record(bank.noises)
    return take
