"""Control ports as parameters, and the curve from the values that a plugin shows to the raw ones that it takes."""

import contextlib
import math
import numbers
import re
from typing import Any

import numpy as np

from sordino.kernels.jit import Doubles, Floats, Ints, Struct, f32, kernel
from sordino.kernels.jit.primitives import doubles_at
from sordino.rt.base.errors import UsageError
from sordino.rt.base.limits import MAX_RATE_HZ
from sordino.rt.contract.parameters import LOGARITHMIC_UNITS, SWITCH_WORDS, WIDE_RATIO, Number, Scale
from sordino.rt.foreign.description import Control

AUTO = "auto"  # A default that depends on the rate. Compiled code sees NaN.

Knot = tuple[float, float]  # A shown value and its raw one. They are sorted by the first, with lines between.
LIST_STEPS = 512  # A list's entries are found to one part in so many of the raw range.
RAW_TOLERANCE = 1e-6


def identifier(text: str) -> str:
    """Return `text` as a word that a chain can hold: "Gain (dB)" is `gain_db`."""
    return re.sub(r"[\W_]+", "_", text.lower()).strip("_")


def _word(label: str) -> str:
    """Signs stay: "-6 dB" is not "+6 dB"."""
    return "_".join(label.lower().split())


def as_typed(value: float) -> float:
    """Return the shortest decimal of a float32, so that a bound of 0.1 admits 0.1."""
    return float(str(np.float32(value)))


class ControlPort(Number):
    """A number that may also be given by its label."""

    def __init__(self, control: Control) -> None:
        self.control = control
        low, high = self.bounds_at(MAX_RATE_HZ)
        super().__init__(control.default, min(low, self.bounds_at(0)[0]), high, control.unit, control.title, live=True)
        self._words = {_word(label): value for label, value in control.labels.items()}
        if control.is_toggle:
            self._words |= SWITCH_WORDS
        elif control.is_enumeration and not control.knots and sorted(control.labels.values()) == [0, 1]:
            self._words = SWITCH_WORDS | self._words  # A switch may have names for its two positions.
        if control.default_per_rate:
            self.default, self._words[AUTO] = AUTO, math.nan

    def bounds_at(self, rate_hz: float) -> tuple[float, float]:
        """Return the range, which takes in the default and the labels even where the plugin's own does not."""
        control = self.control
        scale = rate_hz if control.bounds_per_rate else 1
        values = [as_typed(control.low * scale), as_typed(control.high * scale), self.default_at(rate_hz)]
        values += control.labels.values()
        return min(values), max(values)

    def default_at(self, rate_hz: float) -> float:
        return as_typed(self.control.default * (rate_hz if self.control.default_per_rate else 1))

    def scale_at(self, rate_hz: float) -> Scale:
        control, unit, (low, high) = self.control, self.unit.lower(), self.bounds_at(rate_hz)
        labelled = tuple(sorted(control.labels.values())) if control.is_enumeration else ()
        notches = (0.0, 1.0) if control.is_toggle else labelled
        is_logarithmic = (unit in LOGARITHMIC_UNITS or control.bounds_per_rate) and low >= 0
        is_logarithmic |= 0 < low * WIDE_RATIO <= high and not control.is_integer
        return Scale(low, high, self.default_at(rate_hz), unit == "db", is_logarithmic, control.is_integer, notches)

    @property
    def range_text(self) -> str:
        control = self.control
        if control.is_toggle:
            return "on, off"
        if control.is_enumeration:
            return ", ".join(f"{value:g} ({label})" for label, value in control.labels.items())
        if control.bounds_per_rate:
            return f"{control.low:g} to {control.high:g} times the rate, in Hz"
        return super().range_text + (", whole" if control.is_integer else "")

    def encode(self, label: str, value: object) -> float:
        if isinstance(value, str) and _word(value) in self._words:
            return self._words[_word(value)]
        if isinstance(value, str):
            with contextlib.suppress(ValueError):
                value = float(value.removesuffix(self.unit))
        if not (isinstance(value, numbers.Real) and self._admits(float(value))):
            shown = f"{float(value):g}" if isinstance(value, numbers.Real) else repr(value)
            raise UsageError(f"{label} takes {self.range_text}; not {shown}")
        return float(value)

    def as_saved(self, value: Any) -> Any:
        """A value that is not the plugin's raw one is saved with its unit."""
        return f"{value!r} {self.unit}".strip() if self.control.knots else value

    def _admits(self, value: float) -> bool:
        control = self.control
        if value == self.default:
            return True
        if control.is_toggle:
            return value in (0, 1)
        if control.is_enumeration:
            return value in control.labels.values()
        return self.low <= value <= self.high and (value.is_integer() or not control.is_integer)

    def read(self, struct: Struct, address: int) -> Any:
        value = super().read(struct, address)
        return AUTO if math.isnan(value) else value


class ControlValues(Struct):
    """The control ports' memory, which all instances of a plugin on one stream share."""

    parameters: int  # The address of the first, in the plugin's state. The others follow it.
    values: Floats
    by_rate: Ints  # The controls whose range was not known when they were set, with these three for each.
    lows: Doubles
    highs: Doubles
    defaults: Doubles

    def refresh(self) -> None:
        """[audio-thread]"""
        values = self.values
        wanted = doubles_at(self.parameters, len(values))
        for index in range(len(values)):
            values[index] = f32(wanted[index])
        for row in range(len(self.by_rate)):
            value = wanted[self.by_rate[row]]
            bounded = min(max(value, self.lows[row]), self.highs[row])
            values[self.by_rate[row]] = f32(bounded if value == value else self.defaults[row])


def connect_controls(controls: ControlValues, ports: list[ControlPort], state: Struct, rate_hz: float) -> None:
    """Make `controls` follow the parameters of `state`, starting with their present values."""
    controls.parameters = state.address + (ports[0].offset if ports else 0)
    values = [port.read(state, state.address + port.offset) for port in ports]
    controls.values = np.array([p.default_at(rate_hz) if v == AUTO else v for p, v in zip(ports, values, strict=True)])
    by_rate = {index: port for index, port in enumerate(ports) if port.control.bounds_per_rate}
    controls.by_rate = np.array(list(by_rate))
    controls.lows, controls.highs = np.reshape([port.bounds_at(rate_hz) for port in by_rate.values()], (-1, 2)).T
    controls.defaults = np.array([port.default_at(rate_hz) for port in by_rate.values()])


@kernel
def raw_value(knots: Doubles, is_geometric: bool, value: float) -> float:
    """`knots` is flat. Without any, the value is raw already."""
    if len(knots) == 0:
        return value
    at = 0
    while at + 4 < len(knots) and value >= knots[at + 2]:
        at += 2
    low, high = knots[at], knots[at + 2]
    value = min(max(value, low), high)
    share = math.log(value / low) / math.log(high / low) if is_geometric and low > 0 else (value - low) / (high - low)
    return float((1 - share) * knots[at + 1] + share * knots[at + 3])


def shown_value(control: Control, raw: float) -> float:
    """Return the value of `control` that is nearest to `raw`."""
    value = raw
    if control.knots and control.is_enumeration:
        reached = [knot for knot in control.knots if knot[1] <= raw + 1 / LIST_STEPS] or control.knots[:1]
        value = max(reached, key=lambda knot: knot[1])[0]
    elif control.knots:
        values, raws = zip(*sorted(control.knots, key=lambda knot: knot[1]), strict=True)
        place = float(np.interp(raw, raws, range(len(raws))))
        at = min(int(place), len(raws) - 2)
        first, second, share = values[at], values[at + 1], place - at
        is_geometric = control.is_geometric and min(first, second) > 0
        value = first * (second / first) ** share if is_geometric else round(first + (second - first) * share, 5)
        value = round(value) if control.is_integer else float(f"{value:.5g}")  # Raw values are often 32-bit.
    elif control.is_integer:
        value = math.trunc(raw)
    return float(min(max(value, control.low), control.high))


def fewest_knots(knots: list[Knot], is_geometric: bool) -> list[Knot]:
    """Leave out those that lie on the line between others."""
    ends = np.ravel([knots[0], knots[-1]])
    errors = [abs(raw_value(ends, is_geometric, value) - raw) for value, raw in knots]
    if max(errors) <= RAW_TOLERANCE:
        return [knots[0], knots[-1]]
    middle = len(knots) // 2
    return fewest_knots(knots[: middle + 1], is_geometric) + fewest_knots(knots[middle:], is_geometric)[1:]
