"""A plugin's settings: fields of its state that have a default, a range and a description."""

import difflib
import math
import numbers
import os
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sordino.kernels.jit import Doubles
from sordino.kernels.jit.struct import Field, Struct
from sordino.rt.base.errors import UsageError

LOGARITHMIC_UNITS = ("hz", "khz", "ms", "s")  # Pitch and time are heard as ratios.
FADER_DB = -60.0, 12.0  # A fader that reached +60 dB would be a danger to ears.
WIDE_RATIO = 100  # A range of so many times its lowest value, such as a compressor's ratio, is logarithmic too.

SWITCH_WORDS = dict.fromkeys(("on", "true", "yes", "1"), 1.0) | dict.fromkeys(("off", "false", "no", "0"), 0.0)


@dataclass(frozen=True)
class Scale:
    """How a parameter's range lies along a knob's travel, and along the steps of an arrow key."""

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


class Parameter(Field):
    """A setting. Only one that is `live` can change while audio runs: the others size the state."""

    is_file = False  # If it is, a preset holds its text as a path from the preset's folder.

    def __init__(self, annotation: type, default: float | str, about: str, *, live: bool) -> None:
        if not isinstance(about, str):
            raise TypeError(f"{about!r} stands where the description goes; a switch takes no default, and starts off")
        super().__init__(annotation)
        self.default, self.about, self.live = default, about, live

    @property
    @abstractmethod
    def range_text(self) -> str: ...

    @abstractmethod
    def encode(self, label: str, value: object) -> float:
        """Return the number that compiled code sees for `value`, or raise `UsageError` about `label`."""

    def scale_at(self, rate_hz: float) -> Scale:
        """Return how a knob or a key moves it. Unless it is a number, that is as a switch."""
        return Scale(0, 1, 0, notches=(0.0, 1.0))

    def store(self, plugin: Struct, label: str, value: object) -> None:
        Field.__set__(self, plugin, self.encode(label, value))

    def __set__(self, struct: Struct, value: Any) -> None:
        raise AttributeError(
            "a plugin's settings are fixed: give them when it is made, as to super().__init__(**settings), "
            "or call set() on its stream"
        )


class Number(Parameter):
    def __init__(self, default: float, low: float, high: float, unit: str, about: str, *, live: bool) -> None:
        super().__init__(float, default, about, live=live)
        self.low, self.high, self.unit = low, high, unit

    @property
    def range_text(self) -> str:
        return f"{self.low:g} to {self.high:g} {self.unit}".strip()

    def encode(self, label: str, value: object) -> float:
        if isinstance(value, int) and value.bit_length() > 1000:  # Too large for a float.
            value = np.inf if value > 0 else -np.inf
        if not (isinstance(value, numbers.Real) and self.low <= float(value) <= self.high):
            shown = f"{float(value):g}" if isinstance(value, numbers.Real) else repr(value)
            raise UsageError(f"{label} must be a number from {self.range_text}, not {shown}")
        return float(value)

    def scale_at(self, rate_hz: float) -> Scale:
        unit, low, high = self.unit.lower(), self.low, self.high
        is_logarithmic = (unit in LOGARITHMIC_UNITS and low >= 0) or 0 < low * WIDE_RATIO <= high
        return Scale(low, high, float(self.default), unit == "db", is_logarithmic)


class Choice(Parameter):
    """One of some names. Compiled code sees its index."""

    def __init__(self, default: str, options: Sequence[str], about: str) -> None:
        super().__init__(int, default, about, live=False)
        self.options = tuple(options)
        if isinstance(options, str) or not all(isinstance(option, str) for option in self.options):
            raise TypeError('a choice takes a list of names in quotes, like choice("sine", ["sine", "saw"])')

    @property
    def range_text(self) -> str:
        return ", ".join(self.options)

    def encode(self, label: str, value: object) -> float:
        return self.options.index(look_up(label, str(value), self.options))

    def read(self, struct: Struct, address: int) -> Any:
        return self.options[super().read(struct, address)]


class Switch(Parameter):
    """On or off: a bool in Python, and 1.0 or 0.0 in compiled code."""

    def __init__(self, about: str, *, live: bool = True) -> None:
        super().__init__(float, "off", about, live=live)

    @property
    def range_text(self) -> str:
        return "on, off"

    def encode(self, label: str, value: object) -> float:
        if isinstance(value, str) and value.lower() in SWITCH_WORDS:
            return SWITCH_WORDS[value.lower()]
        if isinstance(value, int | np.bool_) and value in (0, 1):
            return float(value)
        raise UsageError(f"{label} must be on or off, not {value!r}")

    def read(self, struct: Struct, address: int) -> Any:
        return bool(super().read(struct, address))


class PythonOnly(Parameter):
    """A setting that is no number, such as a file. The plugin keeps what `accept` makes of it; its state reads None."""

    def __init__(
        self, default: str, accept: Callable[[str, Any], Any], range_text: str, about: str, is_file: bool
    ) -> None:
        super().__init__(int, default, about, live=False)
        self._accept, self._range_text, self.is_file = accept, range_text, is_file

    @property
    def range_text(self) -> str:
        return self._range_text

    def encode(self, label: str, value: object) -> float:
        raise UsageError(f"{label} is no number or switch, and cannot be set like one")

    def store(self, plugin: Struct, label: str, value: object) -> None:
        if self.is_file and isinstance(value, str):  # No shell sees a ~ within a chain.
            value = os.path.expanduser(value)  # noqa: PTH111 - Path's would raise.
        plugin.keep_alive[plugin.address + self.offset] = self._accept(label, value)

    def read(self, struct: Struct, address: int) -> Any:
        return struct.keep_alive.get(address)


def number(default: float, low: float, high: float, unit: str = "", about: str = "", *, live: bool = True) -> Any:
    """Declare a numeric parameter: `db: float = number(0, -60, 60, "dB")`."""
    return Number(default, low, high, unit, about, live=live)


def choice(default: str, options: Sequence[str], about: str = "") -> Any:
    """Declare a parameter that is one of `options`."""
    return Choice(default, options, about)


def switch(about: str = "", *, live: bool = True) -> Any:
    """Declare a parameter that starts off."""
    return Switch(about, live=live)


def python_only(
    default: str, accept: Callable[[str, Any], Any], range_text: str, about: str = "", *, is_file: bool = False
) -> Any:
    """Declare a setting for Python only. `accept` takes a label and the value, and may raise `UsageError`."""
    return PythonOnly(default, accept, range_text, about, is_file)


def look_up(kind: str, name: str, known: Iterable[str]) -> str:
    """Return the one of `known` that `name` spells in any letter case, or raise `UsageError` with the nearest."""
    spellings = {option.lower(): option for option in known}
    if name.lower() in spellings:
        return spellings[name.lower()]
    spellings = {key: option for key, option in spellings.items() if not key.startswith("_")}  # The host's own.
    nearest = difflib.get_close_matches(name.lower(), spellings, n=1)
    hint = f"did you mean {nearest[0]}?" if nearest else f"choose from: {', '.join(spellings) or 'none'}"
    raise UsageError(f"unknown {kind} {name!r}; {hint}")
