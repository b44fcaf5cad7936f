"""Loudness after ITU-R BS.1770: K-weighted power, in blocks of 400 ms every 100 ms. All channels weigh the same."""

import math

from sordino.kernels.effects.filter import warp
from sordino.kernels.jit import Arena, Doubles, Floats, Struct, kernel

# The analogue filters that give the standard's coefficients at 48 kHz.
SHELF_HZ, SHELF_DAMPING, SHELF_HIGH, SHELF_BAND = 1681.9745, 1.414077, 1.584865, 1.779934
HIGHPASS_HZ, HIGHPASS_DAMPING, HIGHPASS_GAIN = 38.13547, 1.998693, 1.004995
WEIGHTS, PAST_SAMPLES = 7, 6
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


@kernel
def bilinear(warped: float, high: float, band: float, low: float) -> tuple[float, float, float]:
    """Return the weights of a sample and of the two before it, for the polynomial high s² + band s + low."""
    band, low = band * warped, low * warped * warped
    return high + band + low, 2 * (low - high), high - band + low


class LoudnessMeter(Struct):
    """The two filters never move, so they can be in direct form, where a sample waits for one multiplication only."""

    weights: Doubles  # The shelf's three on its input and two on its past, and the high-pass filter's two on its own.
    pasts: Doubles  # For each channel: the last two samples of its input, of the shelf's output and of the result.
    energies: Doubles  # Of each channel in this step.
    recent: Doubles  # A ring of the steps' powers.
    steps: int

    def layout(self, arena: Arena, channels: int) -> None:
        self.weights = arena.doubles(WEIGHTS)
        self.pasts = arena.doubles(PAST_SAMPLES * channels)
        self.energies = arena.doubles(channels)
        self.recent = arena.doubles(RECENT_STEPS)

    def init(self, rate_hz: float) -> None:
        shelf, highpass = warp(SHELF_HZ, rate_hz), warp(HIGHPASS_HZ, rate_hz)
        b0, b1, b2 = bilinear(shelf, SHELF_HIGH, SHELF_BAND, 1.0)
        a0, a1, a2 = bilinear(shelf, 1.0, SHELF_DAMPING, 1.0)
        c0, c1, c2 = bilinear(highpass, 1.0, HIGHPASS_DAMPING, 1.0)
        gain = HIGHPASS_GAIN / (a0 * c0)
        for index, weight in enumerate((gain * b0, gain * b1, gain * b2, -a1 / a0, -a2 / a0, -c1 / c0, -c2 / c0)):
            self.weights[index] = weight

    def hear(self, channel: int, samples: Floats) -> None:
        """Add to this step. [audio-thread]"""
        past, energy = self.pasts[PAST_SAMPLES * channel :], self.energies[channel]
        w = self.weights
        b0, b1, b2, a1, a2, c1, c2 = w[0], w[1], w[2], w[3], w[4], w[5], w[6]
        x1, x2, s1, s2, y1, y2 = past[0], past[1], past[2], past[3], past[4], past[5]
        for frame in range(len(samples)):
            x = 1.0 * samples[frame]
            s = b0 * x + b1 * x1 + b2 * x2 + a2 * s2 + a1 * s1
            y = (s - s1) - (s1 - s2) + c2 * y2 + c1 * y1
            energy += y * y
            x1, x2, s1, s2, y1, y2 = x, x1, s, s1, y, y1
        for index, value in enumerate((x1, x2, s1, s2, y1, y2)):
            past[index] = value
        self.energies[channel] = energy

    def end_step(self, frames: int) -> None:
        energy = 0.0
        for channel in range(len(self.energies)):
            energy += self.energies[channel]
            self.energies[channel] = 0
        self.recent[self.steps % RECENT_STEPS] = energy / frames
        self.steps += 1

    def step_power(self) -> float:
        return float(self.recent[(self.steps - 1) % RECENT_STEPS])

    def forget(self, steps: int) -> None:
        """Take so many steps before the latest to have been like it."""
        for step in range(self.steps - 1 - steps, self.steps - 1):
            self.recent[step % RECENT_STEPS] = self.step_power()

    def block_power(self) -> float:
        """Return the power of the block that ends with the latest step."""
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
