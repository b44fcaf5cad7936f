"""Second-order filters.

The trapezoidal state-variable form, whose state stays meaningful while the tuning moves, so that a sweep is silent.
Every response is a mix of its high-pass, band-pass and low-pass outputs.
"""

import math

from sordino.kernels.effects.ramp import Ramp
from sordino.kernels.jit import Arena, Doubles, Floats, Struct, kernel
from sordino.kernels.units import amplitude_of

BUTTERWORTH_Q = math.sqrt(0.5)
HIGHEST_FREQUENCY = 0.49  # Of the rate; the warped frequency is infinite at a half.
HIGHPASS, BANDPASS, LOW_SHELF, BELL, HIGH_SHELF = range(5)


@kernel
def warp(frequency_hz: float, rate_hz: float) -> float:
    return math.tan(math.pi * min(frequency_hz / rate_hz, HIGHEST_FREQUENCY))


class Filter(Struct):
    """Two integrators for each channel, in 64 bits: a low frequency at a high rate needs them.

    The loop is solved when it is tuned, so that each sample waits for only two multiplications on the last.
    """

    band: Doubles
    low: Doubles
    band_kept: float
    coupling: float
    low_gained: float
    from_input: float
    from_band: float
    from_low: float

    def layout(self, arena: Arena, channels: int) -> None:
        self.band = arena.doubles(channels)
        self.low = arena.doubles(channels)

    def mix(self, warped: float, damping: float, high: float, band: float, low: float) -> None:
        """Take the response (high s² + band s + low) / (s² + damping s + 1)."""
        scale = 1 / (1 + warped * (warped + damping))
        self.band_kept, self.coupling, self.low_gained = 2 * scale - 1, 2 * warped * scale, 2 * warped * warped * scale
        self.from_input = scale * (high + warped * (band + warped * low))
        self.from_band = scale * (band + warped * low - high * (damping + warped))
        self.from_low = low - self.from_input

    def tune(self, shape: int, warped: float, q: float, db: float) -> None:
        """Take one of the shapes. A shelf has half of its `db` at its frequency."""
        half = amplitude_of(db / 2)
        if shape == HIGHPASS:
            self.mix(warped, 1 / q, 1.0, 0.0, 0.0)
        elif shape == BANDPASS:
            self.mix(warped, 1 / q, 0.0, 1 / q, 0.0)
        elif shape == LOW_SHELF:
            self.mix(warped / math.sqrt(half), 1 / q, 1.0, half / q, half * half)
        elif shape == BELL:
            self.mix(warped, 1 / (q * half), 1.0, half / q, 1.0)
        else:
            self.mix(warped * math.sqrt(half), 1 / q, half * half, half / q, 1.0)

    def step(self, sample: float, band: float, low: float) -> tuple[float, float, float]:
        """Return the output and the next state, which a loop keeps in registers. [audio-thread]"""
        above_low = sample - low
        return (
            self.from_input * sample + self.from_band * band + self.from_low * low,
            self.coupling * above_low + self.band_kept * band,
            self.low_gained * above_low + (self.coupling * band + low),
        )

    def process(self, channel: int, source: Floats, target: Floats) -> None:
        """Filter `source` into `target`, which may be the same memory. [audio-thread]"""
        band, low = self.band[channel], self.low[channel]
        for frame in range(len(source)):
            target[frame], band, low = self.step(1.0 * source[frame], band, low)
        self.band[channel], self.low[channel] = band, low

    def process_before(self, second: "Filter", channel: int, samples: Floats) -> None:
        """Run two filters in place in about the time of one, since each fills the other's waits. [audio-thread]"""
        band, low = self.band[channel], self.low[channel]
        second_band, second_low = second.band[channel], second.low[channel]
        for frame in range(len(samples)):
            between, band, low = self.step(1.0 * samples[frame], band, low)
            samples[frame], second_band, second_low = second.step(between, second_band, second_low)
        self.band[channel], self.low[channel] = band, low
        second.band[channel], second.low[channel] = second_band, second_low


class GlidingFilter(Struct):
    """A filter whose settings move smoothly. They start at the first that it is aimed at."""

    shape: int
    rate_hz: float
    hz: Ramp
    q: Ramp
    db: Ramp
    filter: Filter

    def layout(self, arena: Arena, channels: int, rate_hz: float, shape: int) -> None:
        self.shape, self.rate_hz = shape, rate_hz
        self.filter.layout(arena, channels)

    def aim(self, hz: float, q: float, db: float) -> None:
        if self.hz.glide_steps == 0:
            self.hz.init(hz, self.rate_hz)
            self.q.init(q, self.rate_hz)
            self.db.init(db, self.rate_hz)
            self.advance()
        self.hz.aim(hz)
        self.q.aim(q)
        self.db.aim(db)

    def steps_left(self) -> int:
        return max(self.hz.steps_left, self.q.steps_left, self.db.steps_left)

    def advance(self) -> None:
        self.filter.tune(self.shape, warp(self.hz.advance(), self.rate_hz), self.q.advance(), self.db.advance())

    def is_flat(self) -> bool:
        return self.shape >= LOW_SHELF and self.db.value == 0

    def process(self, channel: int, samples: Floats) -> None:
        """Filter in place, as tuned now. A flat filter changes no sample, and forgets its past. [audio-thread]"""
        if not self.is_flat():
            self.filter.process(channel, samples, samples)
        else:
            self.filter.band[channel] = self.filter.low[channel] = 0
