"""A gain that brings a programme to a loudness, knowing only its past.

The gated loudness of the latest input sets the gain. That misses what a limiter takes away afterwards, and what went
wrong before the level was known, so the output is measured too: its shortfall adds up, and is paid back by a trim.
"""

from sordino.kernels.effects.loudness_meter import (
    ABSOLUTE_GATE,
    RELATIVE_GATE,
    STEP_S,
    LoudnessMeter,
    lufs_of,
    power_of,
)
from sordino.kernels.jit import Arena, Doubles, Floats, Struct, f32, i32, kernel
from sordino.kernels.units import amplitude_of

RISE_SHARE, FASTEST_RISE_DB = 0.5, 3.0  # In a step. Rising is wary, since what came first may have been only a breath.
FALL_SHARE = 0.7
NEAR_TARGET_LU = 1.0
TRIM_DB_PER_BLOCK = 0.16  # A shortfall is paid back over about three seconds.
DEEPEST_TRIM_DB, HIGHEST_TRIM_DB = -4.0, 8.0
LARGEST_SHORTFALL = 100.0
QUIETEST_SHARE = 0.06  # Of the target: about where a meter's relative gate lies, once pauses have lowered its mean.
LEAP = 10.0  # A step this far over both the target and all the programme may be a click, ...
CLICK_STEPS, CLICK_FALL = 3, 100.0  # ... and was one if the power has fallen this far after so many steps.


@kernel
def mean_above(powers: Doubles, gate: float) -> float:
    total, count = 0.0, 0
    for power in powers:
        if power > gate:
            total, count = total + power, count + 1
    return total / count


@kernel
def has_above(powers: Doubles, limit: float) -> bool:
    count = 0
    for power in powers:
        count += power > limit
    return count > 0


class Leveller(Struct):
    """For up to `frames_left`: `process` each channel, let `output` hear the final result, and `advance`."""

    input: LoudnessMeter
    output: LoudnessMeter
    programme: Doubles  # A ring of the powers of the input's blocks that counted.
    blocks: int
    shortfall: float  # In blocks at the target's power.
    step_frames: int
    position: int
    gain_db: float  # Without the trim.
    start_gain: float  # The gain goes in a line across each step.
    end_gain: float
    leap_steps: int  # Since a leap, while it may yet prove to be a click.
    leap_power: float
    blocks_before: int  # These three are from before the leap.
    shortfall_before: float
    gain_before_db: float

    def layout(self, arena: Arena, channels: int, rate_hz: float, memory_s: float) -> None:
        self.input.layout(arena, channels)
        self.output.layout(arena, channels)
        self.programme = arena.doubles(round(memory_s / STEP_S))
        self.step_frames = round(STEP_S * rate_hz)

    def init(self, rate_hz: float) -> None:
        self.input.init(rate_hz)
        self.output.init(rate_hz)
        self.start_gain = self.end_gain = 1.0

    def frames_left(self) -> int:
        return self.step_frames - self.position

    def process(self, channel: int, source: Floats, target: Floats) -> None:
        """Measure and scale one channel. [audio-thread]"""
        self.input.hear(channel, source)
        start_gain, position = f32(self.start_gain), self.position
        slope = f32((self.end_gain - self.start_gain) / self.step_frames)
        for frame in range(len(source)):
            target[frame] = source[frame] * (start_gain + slope * f32(i32(position + frame)))  # 32 bits vectorise.

    def advance(self, frames: int, target_lufs: float, most_gain_db: float) -> None:
        self.position += frames
        if self.position == self.step_frames:
            self.position = 0
            self.input.end_step(self.step_frames)
            self.output.end_step(self.step_frames)
            self.forget_click(self.input.step_power(), target_lufs)
            self.steer(self.input.block_power(), self.output.block_power(), target_lufs)
            self.gain_db = min(self.gain_db, most_gain_db)
            trim_db = min(max(TRIM_DB_PER_BLOCK * self.shortfall, DEEPEST_TRIM_DB), HIGHEST_TRIM_DB)
            self.start_gain, self.end_gain = self.end_gain, amplitude_of(min(self.gain_db + trim_db, most_gain_db))

    def forget_click(self, power: float, target_lufs: float) -> None:
        """The gain falls for any leap, since it may last. If it does not, all that it did is undone."""
        is_over = power > LEAP * power_of(target_lufs - (self.gain_before_db if self.leap_steps else self.gain_db))
        if self.leap_steps and not is_over and CLICK_FALL * power < self.leap_power:
            self.input.forget(self.leap_steps)
            for block in range(self.blocks_before, self.blocks):
                self.programme[block % len(self.programme)] = 0
            self.blocks, self.shortfall, self.gain_db = self.blocks_before, self.shortfall_before, self.gain_before_db
            self.leap_steps = 0
        elif self.leap_steps:
            self.leap_steps, self.leap_power = (self.leap_steps + 1) % (CLICK_STEPS + 1), max(self.leap_power, power)
        elif is_over and not has_above(self.programme, power / LEAP):
            self.blocks_before, self.shortfall_before, self.gain_before_db = self.blocks, self.shortfall, self.gain_db
            self.leap_steps, self.leap_power = 1, power

    def steer(self, power: float, output_power: float, target_lufs: float) -> None:
        """A steady sound counts only if it comes out as loud as the target, so background never raises the gain."""
        if power <= ABSOLUTE_GATE:
            return
        if not self.input.is_lively() and lufs_of(power) + self.gain_db < target_lufs - NEAR_TARGET_LU:
            return
        self.programme[self.blocks % len(self.programme)] = power
        self.blocks += 1
        gate = RELATIVE_GATE * mean_above(self.programme, 0.0)
        if power > gate:
            error_db = target_lufs - lufs_of(mean_above(self.programme, gate)) - self.gain_db
            self.gain_db += FALL_SHARE * error_db if error_db < 0 else min(RISE_SHARE * error_db, FASTEST_RISE_DB)
        share = output_power / power_of(target_lufs)
        if share > QUIETEST_SHARE:
            self.shortfall = min(max(self.shortfall + 1 - share, -LARGEST_SHORTFALL), LARGEST_SHORTFALL)
