"""A gain that brings a programme to a loudness, knowing only its past.

Loudness is that of ITU-R BS.1770, over the latest stretch of programme: K-weighted power, in blocks of 400 ms every
100 ms, gated at -70 LUFS and at 10 LU under the mean. All channels weigh the same. Telling programme from background
is our own addition.
"""

import math

from sordino.kernels.effects.filter import Filter, warp
from sordino.kernels.jit import Arena, Doubles, Floats, Struct, f32, kernel
from sordino.kernels.units import amplitude_of

# The analogue filters that give the standard's coefficients at 48 kHz.
SHELF_HZ, SHELF_DAMPING, SHELF_HIGH, SHELF_BAND = 1681.9745, 1.414077, 1.584865, 1.779934
HIGHPASS_HZ, HIGHPASS_DAMPING, HIGHPASS_GAIN = 38.13547, 1.998693, 1.004995
OFFSET_DB = -0.691
STEP_S, BLOCK_STEPS = 0.1, 4
ABSOLUTE_GATE, RELATIVE_GATE = 10 ** ((-70 - OFFSET_DB) / 10), 0.1  # As powers.

RECENT_STEPS = 20  # Speech dips at least once in two seconds.
SWING = 4.0  # 6 dB: more than steady noise moves by.
RISE_SHARE, FASTEST_RISE_DB = 0.3, 2.0  # In a step. Rising is wary, since what came first may have been only a breath.
FALL_SHARE = 0.7


@kernel
def lufs_of(power: float) -> float:
    return OFFSET_DB + 10 * math.log10(power)


@kernel
def mean_above(powers: Doubles, gate: float) -> float:
    total, count = 0.0, 0
    for power in powers:
        if power > gate:
            total, count = total + power, count + 1
    return total / count


class Leveller(Struct):
    shelf: Filter
    highpass: Filter
    weighted: Floats
    energies: Doubles  # Of each channel in this step.
    recent: Doubles  # A ring of the steps' powers.
    steps: int
    programme: Doubles  # A ring of the powers of the blocks that counted.
    blocks: int
    step_frames: int
    position: int
    gain_db: float
    start_gain: float  # The gain goes in a line across each step.
    end_gain: float

    def layout(self, arena: Arena, channels: int, rate_hz: float, memory_s: float, most_frames: int) -> None:
        self.shelf.layout(arena, channels)
        self.highpass.layout(arena, channels)
        self.weighted = arena.floats(most_frames)
        self.energies = arena.doubles(channels)
        self.recent = arena.doubles(RECENT_STEPS)
        self.programme = arena.doubles(round(memory_s / STEP_S))
        self.step_frames = round(STEP_S * rate_hz)

    def init(self, rate_hz: float) -> None:
        self.shelf.mix(warp(SHELF_HZ, rate_hz), SHELF_DAMPING, SHELF_HIGH, SHELF_BAND, 1.0)
        self.highpass.mix(warp(HIGHPASS_HZ, rate_hz), HIGHPASS_DAMPING, HIGHPASS_GAIN, 0.0, 0.0)
        self.start_gain = self.end_gain = 1.0

    def frames_left(self) -> int:
        return self.step_frames - self.position

    def process(self, channel: int, source: Floats, target: Floats) -> None:
        """Measure and scale up to `frames_left` of a channel. After the last channel, `advance`. [audio-thread]"""
        weighted, energy = self.weighted[: len(source)], self.energies[channel]
        self.shelf.process(channel, source, weighted)
        self.highpass.process(channel, weighted, weighted)
        start_gain, slope, position = (
            self.start_gain,
            (self.end_gain - self.start_gain) / self.step_frames,
            self.position,
        )
        for frame in range(len(source)):
            energy += 1.0 * weighted[frame] * weighted[frame]
            target[frame] = source[frame] * f32(start_gain + slope * (position + frame))
        self.energies[channel] = energy

    def advance(self, frames: int, target_lufs: float, most_gain_db: float) -> None:
        self.position += frames
        if self.position == self.step_frames:
            self.position = 0
            self.steer(self.end_step(), target_lufs)
            self.gain_db = min(self.gain_db, most_gain_db)
            self.start_gain, self.end_gain = self.end_gain, amplitude_of(self.gain_db)

    def end_step(self) -> float:
        """Return the power of the block that ends here."""
        energy = 0.0
        for channel in range(len(self.energies)):
            energy += self.energies[channel]
            self.energies[channel] = 0
        self.recent[self.steps % RECENT_STEPS] = energy / self.step_frames
        self.steps += 1
        power, count = 0.0, min(self.steps, BLOCK_STEPS)
        for step in range(self.steps - count, self.steps):
            power += self.recent[step % RECENT_STEPS] / count
        return power

    def is_lively(self) -> bool:
        """Say whether the level has lately fallen and is now up again. A fan that starts or stops does only one."""
        highest, dip, power = 0.0, math.inf, 0.0
        for step in range(self.steps, self.steps + RECENT_STEPS):
            power = self.recent[step % RECENT_STEPS]
            highest = max(highest, power)
            if SWING * power < highest:
                dip = min(dip, power)
        return power > SWING * dip

    def steer(self, power: float, target_lufs: float) -> None:
        """A steady sound counts only if it comes out too loud, so background never raises the gain."""
        if power <= ABSOLUTE_GATE or not (self.is_lively() or lufs_of(power) + self.gain_db > target_lufs):
            return
        self.programme[self.blocks % len(self.programme)] = power
        self.blocks += 1
        gate = RELATIVE_GATE * mean_above(self.programme, 0.0)
        error_db = target_lufs - lufs_of(mean_above(self.programme, gate)) - self.gain_db
        if error_db < 0:
            self.gain_db += FALL_SHARE * error_db
        elif power > gate:
            self.gain_db += min(RISE_SHARE * error_db, FASTEST_RISE_DB)
