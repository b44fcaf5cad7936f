"""How a parameter's range lies along a knob's travel, and along the steps of an arrow key."""

import math
from dataclasses import dataclass

import numpy as np

from sordino.kernels.jit import Doubles

LOGARITHMIC_UNITS = ("hz", "khz", "ms", "s")  # Pitch and time are heard as ratios.
FADER_DB = -60.0, 12.0  # A fader that reached +60 dB would be a danger to ears.
WIDE_RATIO = 100  # A range of so many times its lowest value, such as a compressor's ratio, is logarithmic too.


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    default: float
    is_decibels: bool = False
    is_logarithmic: bool = False
    is_whole: bool = False
    notches: tuple[float, ...] = ()  # If there are any, they are the only values, in rising order.

    def travel(self, start: float, end: float, positions: int) -> Doubles:
        """Return values from `start` to `end` that sound evenly spaced."""
        if self.notches:
            notches = sorted((each for each in self.notches if (each - start) * (each - end) <= 0), reverse=start > end)
            return np.array(notches, np.float64)[np.arange(positions) * len(notches) // positions]
        values = np.linspace(start, end, positions)
        if self.is_logarithmic and start != end:
            offset = 0 if min(start, end) > 0 else max(start, end) / WIDE_RATIO  # Zero has no logarithm.
            values[1:-1] = np.geomspace(start + offset, end + offset, positions)[1:-1] - offset
        return (values.round() if self.is_whole else values).clip(self.low, self.high)

    def usual_travel(self, positions: int) -> Doubles:
        """Return the whole range, or a fader's share of a gain's. One position is exactly the default."""
        low, high = self.low, self.high
        if self.is_decibels and low < 0 < high and FADER_DB[0] <= self.default <= FADER_DB[1] and not self.notches:
            low, high = max(low, FADER_DB[0]), min(high, FADER_DB[1])
        values = self.travel(low, high, positions)
        values[0] = self.low
        if low < self.default < high:
            values[1 + np.abs(values[1:-1] - self.default).argmin()] = self.default
        return values

    def stepped(self, value: float, direction: int) -> float:
        """Return the next round value above `value`, or with a `direction` of -1 below it."""
        span = self.high - self.low
        if self.notches or not span:
            return next((each for each in self.notches[::direction] if direction * (each - value) > 0), value)
        if self.is_decibels:
            step = 1.0 if span > 10 else 0.1
        elif self.is_logarithmic:
            step = _round_below(max(value * (1 + direction * 1e-6), self.low or span / 1000) / 10)
        else:
            step = _round_below(span / 40)
        step = max(step, 1.0) if self.is_whole else step
        count = math.floor(direction * value / step + 1e-6) + 1
        return min(max(float(f"{direction * count * step:.12g}"), self.low), self.high)


def _round_below(value: float) -> float:
    """Return the nearest 1, 2 or 5 times a power of ten that is no larger."""
    decade = 10.0 ** math.floor(math.log10(value))
    return decade * max(factor for factor in (1, 2, 5) if factor == 1 or factor * decade <= value)
