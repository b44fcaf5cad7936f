"""Finds where music begins in a microphone's signal, whatever its level.

A breath or a pedal is louder than the room too, so a sound is music once most of its power lies in sharp peaks at the
harmonics of the expected notes. Its start is then looked up in the recent levels.
"""

import math

from sordino.kernels.downmix import Downmix
from sordino.kernels.effects.filter import BUTTERWORTH_Q, HIGHPASS, Filter, warp
from sordino.kernels.jit import Arena, Doubles, Floats, Ints, Struct
from sordino.kernels.units import hz_of
from sordino.rt.contract.plugin import Block

CUTOFF_HZ = 100.0  # Rumble swells and fades by itself.
STEP_S = 0.0025
SILENT_POWER = 1e-14
FLOOR_STEPS = 800  # The noise is a mean over two seconds, so that a slow attack still outruns it.
LEARNING_STEPS = 12
RISE = 4.0  # 6 dB over the noise, which itself passes that only for a step or two.
HIT_STEPS = 12  # How long a rise must last where drums begin: longer than a click.
HISTORY_STEPS = 160
ATTACK_SHARE = 0.02  # A note starts where it comes within 17 dB of its peak.
GAP_STEPS = 5  # A low note has troughs as long.

WINDOW_STEPS = 32
BIN_HZ = 1 / (WINDOW_STEPS * STEP_S)
BINS = 200
LOWEST_BIN = 7  # Above the fundamental of mains hum.
NEIGHBOURS = 8
PEAK_OVER_NEIGHBOURS = 10.0
HARMONICS = 8
TUNING_TOLERANCE = 0.03  # Half a semitone.


class NoteSpectrum(Struct):
    """A Hann-windowed spectrum by Goertzel's recursion, which spreads the work evenly over the steps."""

    is_expected: Ints
    coefficients: Doubles
    latest: Doubles
    earlier: Doubles
    powers: Doubles

    def layout(self, arena: Arena) -> None:
        self.is_expected = arena.ints(BINS)
        self.coefficients = arena.doubles(BINS)
        self.latest = arena.doubles(BINS)
        self.earlier = arena.doubles(BINS)
        self.powers = arena.doubles(BINS)

    def init(self, rate_hz: float) -> None:
        for index in range(BINS):
            self.coefficients[index] = 2 * math.cos(2 * math.pi * index * BIN_HZ / rate_hz)

    def expect(self, pitch: int) -> None:
        fundamental_bins = hz_of(pitch, 0) / BIN_HZ
        for harmonic in range(1, HARMONICS + 1):
            centre = harmonic * fundamental_bins
            reach = TUNING_TOLERANCE * centre + 1
            self.is_expected[max(math.ceil(centre - reach), 0) : math.floor(centre + reach) + 1] = 1

    def clear(self) -> None:
        self.latest[:] = 0
        self.earlier[:] = 0

    def add(self, sample: float, progress: float) -> None:
        windowed = sample * (1 - math.cos(2 * math.pi * progress))
        coefficients, latest, earlier = self.coefficients, self.latest, self.earlier
        for index in range(BINS):
            latest[index], earlier[index] = (
                windowed + coefficients[index] * latest[index] - earlier[index],
                latest[index],
            )

    def holds_expected_notes(self) -> bool:
        powers, in_peaks, in_all = self.powers, 0.0, 0.0
        for index in range(BINS):
            latest, earlier = self.latest[index], self.earlier[index]
            powers[index] = latest * latest + earlier * earlier - self.coefficients[index] * latest * earlier
        for index in range(LOWEST_BIN, BINS):
            in_all += powers[index]
            if self.is_expected[index] and self.is_peak(index):
                in_peaks += powers[index]
        return in_peaks > 0.5 * in_all

    def is_peak(self, index: int) -> bool:
        """Tell whether a bin stands out on both sides, which the top of a slope of noise does not."""
        powers, below, above = self.powers, 0, 0
        for distance in range(1, NEIGHBOURS + 1):
            below += powers[index] > PEAK_OVER_NEIGHBOURS * powers[max(index - distance, 0)]
            above += powers[index] > PEAK_OVER_NEIGHBOURS * powers[min(index + distance, BINS - 1)]
        return min(below, above) >= NEIGHBOURS // 2


class FirstSound(Struct):
    """Listens frame by frame, so the block size changes nothing. [audio-thread]"""

    highpass: Filter
    spectrum: NoteSpectrum
    downmix: Downmix  # Of one step, filtered.
    mono: Floats
    step_frames: int
    expects_drums: bool
    heard_frames: int  # Since the last digital silence, which says nothing about the room.
    step_energy: float
    energies: Doubles  # A ring of the latest steps.
    floor_energy: float
    floor_steps: int
    rise_start_step: int
    rise_balance: int  # Since then: the steps over the noise, less the others.

    def layout(self, arena: Arena, channels: int, rate_hz: float) -> None:
        self.highpass.layout(arena, channels)
        self.spectrum.layout(arena)
        self.step_frames = round(STEP_S * rate_hz)
        self.downmix.layout(arena, channels, self.step_frames, rate_hz)
        self.mono = arena.floats(self.step_frames)
        self.energies = arena.doubles(HISTORY_STEPS)

    def init(self, rate_hz: float) -> None:
        self.highpass.tune(HIGHPASS, warp(CUTOFF_HZ, rate_hz), BUTTERWORTH_Q, 0.0)
        self.spectrum.init(rate_hz)

    def hear(self, block: Block, frame: int, channels: int) -> int:
        """Take one frame. Return 0, or once the music is certain, for how many frames it has sounded."""
        power, place = 0.0, self.heard_frames % self.step_frames
        for channel in range(channels):
            filtered = self.downmix.hops[channel][place : place + 1]
            self.highpass.process(channel, block.input(channel)[frame : frame + 1], filtered)
            power += filtered[0] * filtered[0]
        if self.heard_frames == 0 and power < SILENT_POWER:
            return 0
        self.heard_frames += 1
        self.step_energy += power
        return 0 if self.heard_frames % self.step_frames else self.finish_step() * self.step_frames

    def finish_step(self) -> int:
        steps, energy = self.heard_frames // self.step_frames, self.step_energy
        self.energies[(steps - 1) % HISTORY_STEPS], self.step_energy = energy, 0.0
        if energy < SILENT_POWER * self.step_frames:
            self.heard_frames = self.floor_steps = self.rise_balance = 0
            self.spectrum.clear()
            return 0
        self.downmix.mix(self.mono)
        for n in range(self.step_frames):
            self.spectrum.add(self.mono[n], ((steps - 1) % WINDOW_STEPS + n / self.step_frames) / WINDOW_STEPS)
        self.follow_floor(energy, steps)
        if steps % WINDOW_STEPS == 0:
            if self.spectrum.holds_expected_notes():
                return self.attack_age(steps)
            self.spectrum.clear()
        return steps - self.rise_start_step if self.expects_drums and self.rise_balance == HIT_STEPS else 0

    def follow_floor(self, energy: float, steps: int) -> None:
        if self.floor_steps >= LEARNING_STEPS and energy > RISE * self.floor_energy:
            if self.rise_balance == 0:
                self.rise_start_step = steps - 1
            self.rise_balance += 1
        else:
            self.rise_balance = max(self.rise_balance - 1, 0)
            self.floor_steps = min(self.floor_steps + 1, FLOOR_STEPS)
            self.floor_energy += (energy - self.floor_energy) / self.floor_steps

    def attack_age(self, steps: int) -> int:
        """Return how many steps ago the sound began."""
        peak, loudest_age = 0.0, 1
        for age in range(1, WINDOW_STEPS + 1):
            if self.energies[(steps - age) % HISTORY_STEPS] > peak:
                peak, loudest_age = self.energies[(steps - age) % HISTORY_STEPS], age
        threshold = ATTACK_SHARE * peak
        if steps > WINDOW_STEPS:  # In the first window the floor may be the music itself.
            threshold = max(threshold, min(RISE * self.floor_energy, peak) / 2)
        found = loudest_age
        for age in range(loudest_age, min(steps, HISTORY_STEPS) + 1):
            if age > found + GAP_STEPS:
                break
            if self.energies[(steps - age) % HISTORY_STEPS] > threshold:
                found = age
        return found
