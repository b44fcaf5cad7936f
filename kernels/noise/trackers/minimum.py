"""The recent minimum of each bin's power."""

import math

from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32, i32, kernel
from sordino.kernels.jit.primitives import bits_of, copy, from_bits
from sordino.kernels.noise.trackers.smoothing import smooth
from sordino.kernels.units import pole_of
from sordino.kernels.vectors import fill

BLOCKS = 8  # To a window, in most papers. The window then overshoots its length by an eighth at most.


# Floats that are not negative are ordered as their bits are. Comparing those takes one instruction, whereas
# `a[k] = min(a[k], b)` becomes a masked store, which is several times slower on some processors.
@kernel
def lesser(first: f32, second: f32) -> f32:
    return from_bits(i32(min(bits_of(first), bits_of(second))))


@kernel
def greater(first: f32, second: f32) -> f32:
    return from_bits(i32(max(bits_of(first), bits_of(second))))


@kernel
def lower_to(values: Floats, limits: Floats) -> None:
    for k in range(len(values)):
        values[k] = lesser(values[k], limits[k])


@kernel
def raise_to(values: Floats, limits: Floats) -> None:
    for k in range(len(values)):
        values[k] = greater(values[k], limits[k])


class SlidingMinimum(Struct):
    """The minimum over some whole blocks of steps and the block under way, at a cost that ignores their length."""

    least: Floats  # The result.
    this_block: Floats
    past_blocks: Matrix  # A ring.
    oldest: int
    block_steps: int
    steps: int

    def layout(self, arena: Arena, bins: int, blocks: int) -> None:
        self.least, self.this_block = arena.floats(bins), arena.floats(bins)
        self.past_blocks = arena.matrix(blocks, bins)

    def init(self, step_s: float, window_s: float) -> None:
        """`window_s` is the length of the whole blocks together."""
        self.block_steps = max(1, round(window_s / (len(self.past_blocks) * step_s)))
        self.restart()

    def restart(self) -> None:
        self.steps = 0
        fill(self.least, f32(math.inf))
        fill(self.this_block, f32(math.inf))
        for block in range(len(self.past_blocks)):
            fill(self.past_blocks[block], f32(math.inf))

    def follow(self, level: Floats) -> Floats:
        """Move on by one step, and return `least`. A block's last level also opens the next. [audio-thread]"""
        self.include(level)
        self.steps += 1
        if self.steps % self.block_steps == 0:
            self.close_block()
            self.include(level)
        return self.least

    def include(self, level: Floats) -> None:
        least, this_block = self.least, self.this_block
        for k in range(len(least)):
            value = level[k]
            least[k], this_block[k] = lesser(least[k], value), lesser(this_block[k], value)

    def close_block(self) -> None:
        """Put this block in place of the oldest, and open an empty one."""
        copy(self.this_block, self.past_blocks[self.oldest])
        self.oldest = (self.oldest + 1) % len(self.past_blocks)
        fill(self.this_block, f32(math.inf))
        copy(self.past_blocks[0], self.least)
        for block in range(1, len(self.past_blocks)):
            lower_to(self.least, self.past_blocks[block])


class RecentMinimum(Struct):
    """Smooths a power, and keeps its minimum over this block of updates and the last: one to two blocks back."""

    level: Floats  # The smoothed power: at first a plain mean, so that it needs no start value.
    window: SlidingMinimum
    rate: float
    updates: int

    def layout(self, arena: Arena, bins: int) -> None:
        self.level = arena.floats(bins)
        self.window.layout(arena, bins, 1)

    def init(self, step_s: float, smoothing_s: float, block_s: float) -> None:
        self.rate = 1 - pole_of(smoothing_s, step_s)
        self.window.init(step_s, block_s)

    def restart(self, level: Floats) -> None:
        """Forget the minimum, and go on from `level`."""
        copy(level, self.level)
        self.window.restart()

    def smooth(self, power: Floats) -> None:
        """[audio-thread]"""
        self.updates += 1
        smooth(self.level, power, f32(max(self.rate, 1 / self.updates)))

    def cap(self, values: Floats, factor: f32) -> None:
        """Take in the latest level, and hold `values` to `factor` times the minimum. [audio-thread]"""
        self.window.include(self.level)
        least = self.window.least
        for k in range(len(least)):
            values[k] = lesser(values[k], factor * least[k])
        if self.updates % self.window.block_steps == 0:
            self.window.close_block()
            self.window.include(self.level)
