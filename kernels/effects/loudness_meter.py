"""Loudness after ITU-R BS.1770: K-weighted power, in blocks of 400 ms every 100 ms. All channels weigh the same."""

import math

from sordino.kernels.effects.filter import Filter, warp
from sordino.kernels.jit import Arena, Doubles, Floats, Struct, kernel

# The analogue filters that give the standard's coefficients at 48 kHz.
SHELF_HZ, SHELF_DAMPING, SHELF_HIGH, SHELF_BAND = 1681.9745, 1.414077, 1.584865, 1.779934
HIGHPASS_HZ, HIGHPASS_DAMPING, HIGHPASS_GAIN = 38.13547, 1.998693, 1.004995
OFFSET_DB = -0.691
STEP_S, BLOCK_STEPS = 0.1, 4
ABSOLUTE_GATE, RELATIVE_GATE = 10 ** ((-70 - OFFSET_DB) / 10), 0.1  # As powers.

RECENT_STEPS = 20  # Speech dips at least once in two seconds.
SWING = 4.0  # 6 dB: more than steady noise moves by.


@kernel
def lufs_of(power: float) -> float:
    return OFFSET_DB + 10 * math.log10(power)


@kernel
def power_of(lufs: float) -> float:
    return math.pow(10.0, (lufs - OFFSET_DB) / 10)


class LoudnessMeter(Struct):
    shelf: Filter
    highpass: Filter
    energies: Doubles  # Of each channel in this step.
    recent: Doubles  # A ring of the steps' powers.
    steps: int

    def layout(self, arena: Arena, channels: int) -> None:
        self.shelf.layout(arena, channels)
        self.highpass.layout(arena, channels)
        self.energies = arena.doubles(channels)
        self.recent = arena.doubles(RECENT_STEPS)

    def init(self, rate_hz: float) -> None:
        self.shelf.mix(warp(SHELF_HZ, rate_hz), SHELF_DAMPING, SHELF_HIGH, SHELF_BAND, 1.0)
        self.highpass.mix(warp(HIGHPASS_HZ, rate_hz), HIGHPASS_DAMPING, HIGHPASS_GAIN, 0.0, 0.0)

    def hear(self, channel: int, samples: Floats) -> None:
        """Add to this step. [audio-thread]"""
        shelf, highpass, energy = self.shelf, self.highpass, self.energies[channel]
        shelf_band, shelf_low = shelf.band[channel], shelf.low[channel]
        band, low = highpass.band[channel], highpass.low[channel]
        for frame in range(len(samples)):  # In one loop, the processor works on both filters at once.
            shelved, shelf_band, shelf_low = shelf.step(1.0 * samples[frame], shelf_band, shelf_low)
            weighted, band, low = highpass.step(shelved, band, low)
            energy += weighted * weighted
        shelf.band[channel], shelf.low[channel] = shelf_band, shelf_low
        highpass.band[channel], highpass.low[channel] = band, low
        self.energies[channel] = energy

    def end_step(self, frames: int) -> float:
        """Return the power of the block that ends here."""
        energy = 0.0
        for channel in range(len(self.energies)):
            energy += self.energies[channel]
            self.energies[channel] = 0
        self.recent[self.steps % RECENT_STEPS] = energy / frames
        self.steps += 1
        power, count = 0.0, min(self.steps, BLOCK_STEPS)
        for step in range(self.steps - count, self.steps):
            power += self.recent[step % RECENT_STEPS] / count
        return power

    def is_lively(self) -> bool:
        """Say whether the level has lately fallen, and is up again in this block. A fan goes only one way."""
        highest, dip = 0.0, math.inf
        for age in range(RECENT_STEPS, 0, -1):
            power = self.recent[(self.steps + RECENT_STEPS - age) % RECENT_STEPS]
            if age <= BLOCK_STEPS and power > SWING * dip:
                return True
            highest = max(highest, power)
            if SWING * power < highest:
                dip = min(dip, power)
        return False
