"""Minimum statistics (Martin, IEEE TSAP, 2001), with the equations and constants that VOICEBOX confirms.

The estimate is the minimum of an optimally smoothed power over 1.5 s, raised by the bias that a minimum has for the
variance seen in that bin. It follows a fall at once, and a large rise only after the whole window.
"""

import math

import numpy as np

from sordino.kernels.jit import Arena, Floats, Matrix, f32, kernel
from sordino.kernels.jit.primitives import copy
from sordino.kernels.noise.trackers.minimum import BLOCKS, SlidingMinimum, greater, lesser, lower_to
from sordino.kernels.noise.trackers.tracker import Framing, Tracker
from sordino.kernels.units import pole_of
from sordino.kernels.vectors import clamp, fill, total

WINDOW_S, LEAST_BLOCK_UPDATES = 1.536, 4
AGREEMENT_S, SLOWEST_S, QUICKEST_S, FALL_S, MOMENTS_S = 0.0449, 0.392, 0.0133, 0.064, 0.0717
LEAST_FREEDOM, MOST_FREEDOM_PER_UPDATE, MARGIN = 2, 14, 2.12

# Martin's M (Signal Processing, 2006), by the number of values that a minimum is taken over.
LONGEST = 300
LENGTHS = np.array([1, 2, 5, 8, 10, 15, 20, 30, 40, 60, 80, 120, 140, 160, 180, 220, 260, LONGEST])
M = np.array([0, 260, 480, 580, 610, 668, 705, 762, 800, 841, 865, 890, 900, 910, 920, 930, 935, 940]) / 1000


@kernel
def bias_terms(length: int) -> tuple[f32, f32]:
    """Return a and b: a minimum of `length` values with 1 / q degrees of freedom is low by 1 + a q / (1 - b q)."""
    above = 1
    while above < len(LENGTHS) - 1 and LENGTHS[above] < length:
        above += 1
    start, end = 1 / math.sqrt(LENGTHS[above - 1]), 1 / math.sqrt(LENGTHS[above])
    m = M[above - 1] + (M[above] - M[above - 1]) * (1 / math.sqrt(length) - start) / (end - start)
    return f32(2 * (length - 1) * (1 - m)), f32(2 * m)


@kernel
def steepest_rise_db_per_s(inverse_freedom: float) -> float:
    """The steadier the smoothed power, the steeper the rise that is believed to be the noise's."""
    if inverse_freedom < 0.03:
        return 47.0
    return 31.4 if inverse_freedom < 0.05 else 15.7 if inverse_freedom < 0.06 else 4.1


class MinimumStatistics(Tracker):
    name = "ms"

    level: Floats  # The smoothed power.
    poles: Floats
    mean: Floats  # Of the level.
    variance: Floats  # Of the level, over its squared mean: a squared power would leave the range of float32.
    inverse_freedom: Floats
    minimum: SlidingMinimum  # Of the level, corrected for the whole window.
    block_minimum: Floats  # This block's, corrected for one block only.
    found_at: Floats  # The update within this block that last lowered it.
    stride: int  # Steps to an update. Above 1 only where the window would pass the end of the table.
    block_updates: int
    agreement: float  # Of the level with the power, summed over bins.
    agreement_pole: float
    slowest_pole: float
    quickest_pole: float
    moments_pole: f32
    window_a: f32
    window_b: f32
    block_a: f32
    block_b: f32

    def layout(self, arena: Arena, framing: Framing) -> None:
        bins, blocks = framing.bins, BLOCKS
        self.stride = math.ceil(WINDOW_S / framing.step_s / (LONGEST // BLOCKS * BLOCKS))
        updates = WINDOW_S / (self.stride * framing.step_s)
        self.block_updates = round(updates / BLOCKS)
        if self.block_updates < LEAST_BLOCK_UPDATES:
            self.block_updates, blocks = LEAST_BLOCK_UPDATES, max(1, round(updates / LEAST_BLOCK_UPDATES))
        self.minimum.layout(arena, bins, blocks)
        self.level, self.poles, self.inverse_freedom = arena.floats(bins), arena.floats(bins), arena.floats(bins)
        self.mean, self.variance = arena.floats(bins), arena.floats(bins)
        self.block_minimum, self.found_at = arena.floats(bins), arena.floats(bins)

    def init(self, framing: Framing) -> None:
        update_s = self.stride * self.step_s
        self.agreement_pole, self.moments_pole = pole_of(AGREEMENT_S, update_s), pole_of(MOMENTS_S, update_s)
        self.slowest_pole, self.quickest_pole = pole_of(SLOWEST_S, update_s), pole_of(QUICKEST_S, update_s)
        self.window_a, self.window_b = bias_terms(len(self.minimum.past_blocks) * self.block_updates)
        self.block_a, self.block_b = bias_terms(self.block_updates)

    def start(self) -> None:
        self.agreement = 1
        self.minimum.restart()
        copy(self.noise, self.minimum.least)
        copy(self.noise, self.level)
        copy(self.noise, self.mean)
        fill(self.variance, f32(0))
        fill(self.found_at, f32(0))

    def update(self, power: Floats, spectra: Matrix) -> None:
        if (self.steps - 1) % self.stride:
            return
        updates = (self.steps - 1) // self.stride + 1
        position = (updates - 2) % self.block_updates + 1  # From 1. The very first spectrum ends a block.
        self.smooth(power)
        inverse_freedom = self.measure_freedom(updates)
        self.search(f32(1 + MARGIN * math.sqrt(inverse_freedom)), f32(position))
        if position == self.block_updates:
            self.close_block(steepest_rise_db_per_s(inverse_freedom))
        elif position > 1:
            lower_to(self.minimum.least, self.block_minimum)
            copy(self.minimum.least, self.noise)

    def smooth(self, power: Floats) -> None:
        """Smooth most where the level is near the noise, and less everywhere once it has lost sight of the power."""
        level, noise, poles, level_sum = self.level, self.noise, self.poles, float(total(self.level))
        error, pole = level_sum / total(power) - 1, self.agreement_pole
        self.agreement = pole * self.agreement + (1 - pole) * max(1 / (1 + error * error), pole)
        most = f32(self.slowest_pole * self.agreement)
        least = f32(min(self.quickest_pole, math.pow(level_sum / total(noise), -self.stride * self.step_s / FALL_S)))
        for k in range(len(level)):
            excess = level[k] / noise[k] - f32(1)
            kept = poles[k] = max(most / (f32(1) + excess * excess), least)
            level[k] = kept * level[k] + (f32(1) - kept) * power[k]

    def measure_freedom(self, updates: int) -> float:
        """Work out each level's inverse degrees of freedom, and return their mean."""
        level, poles, mean, variance, most_pole = self.level, self.poles, self.mean, self.variance, self.moments_pole
        for k in range(len(level)):
            kept, before, now = min(poles[k] * poles[k], most_pole), mean[k], level[k]
            after = mean[k] = kept * before + (f32(1) - kept) * now
            scale = f32(1) / after
            shrink, change = before * scale, (now - before) * scale
            variance[k] = kept * variance[k] * shrink * shrink + kept * (f32(1) - kept) * change * change
        noise, result, least = self.noise, self.inverse_freedom, f32(1 / (MOST_FREEDOM_PER_UPDATE * updates))
        for k in range(len(level)):
            ratio = mean[k] / noise[k]
            result[k] = clamp(f32(0.5) * variance[k] * ratio * ratio, least, f32(1 / LEAST_FREEDOM))
        return total(result) / len(result)

    def search(self, margin: f32, position: f32) -> None:
        level, inverse_freedom, found_at = self.level, self.inverse_freedom, self.found_at
        this_block, block_minimum = self.minimum.this_block, self.block_minimum
        window_a, window_b, block_a, block_b = self.window_a, self.window_b, self.block_a, self.block_b
        for k in range(len(level)):
            q, raised, before = inverse_freedom[k], margin * level[k], this_block[k]
            candidate = raised * (f32(1) + window_a * q / (f32(1) - window_b * q))
            is_new = f32(candidate < before)
            this_block[k], found_at[k] = lesser(before, candidate), greater(found_at[k], position * is_new)
            for_block = raised * (f32(1) + block_a * q / (f32(1) - block_b * q))
            block_minimum[k] = is_new * for_block + (f32(1) - is_new) * block_minimum[k]

    def close_block(self, rise_db_per_s: float) -> None:
        """A minimum that lies inside the block and not far above the window's is taken for a rise of the noise."""
        self.minimum.close_block()
        least, block_minimum, found_at, last = self.minimum.least, self.block_minimum, self.found_at, self.block_updates
        most = f32(math.pow(10.0, rise_db_per_s * last * self.stride * self.step_s / 10))
        past_blocks = self.minimum.past_blocks
        for k in range(len(least)):
            found = block_minimum[k]
            if (found_at[k] > 1) & (found_at[k] < last) & (found > least[k]) & (found < most * least[k]):
                least[k] = found
                for block in range(len(past_blocks)):
                    past_blocks[block, k] = found
        fill(found_at, f32(0))
