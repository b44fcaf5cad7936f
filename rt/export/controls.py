"""Live parameters as control ports whose defaults are the exported settings."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sordino.rt.export.stages import PlannedStage
from sordino.rt.parameters import Number, Switch

BOUNDED, TOGGLED = 0x3, 0x4
FIXED_DEFAULTS = {0.0: 0x200, 1.0: 0x240, 100.0: 0x280, 440.0: 0x2C0}
DEFAULTS_BY_SHARE = {0.0: 0x40, 0.25: 0x80, 0.5: 0xC0, 0.75: 0x100, 1.0: 0x140}  # Of the way from low to high.


class Hint(NamedTuple):
    flags: int
    low: float
    high: float


class ControlPort(NamedTuple):
    name: str
    stage: int
    offset: int
    exported: float
    low: float
    high: float
    is_switch: bool

    @property
    def hint(self) -> Hint:
        """LADSPA can name only nine defaults. For any other, the range is widened as little as makes it one of them."""
        value, low, high = self.exported, self.low, self.high
        if value in FIXED_DEFAULTS:
            return Hint((TOGGLED if self.is_switch else BOUNDED) | FIXED_DEFAULTS[value], low, high)
        if value in (low, high):
            return Hint(BOUNDED | DEFAULTS_BY_SHARE[float(value == high)], low, high)
        span, share = min((max((value - low) / at, (high - value) / (1 - at)), at) for at in (0.25, 0.5, 0.75))
        return Hint(BOUNDED | DEFAULTS_BY_SHARE[share], value - share * span, value + (1 - share) * span)


def control_ports(stages: Sequence[PlannedStage]) -> Iterator[ControlPort]:
    for index, stage in enumerate(stages):
        for name, parameter in stage.plugin.parameters.items():
            if stage.name and parameter.live and isinstance(parameter, Number | Switch):
                low, high = (parameter.low, parameter.high) if isinstance(parameter, Number) else (0, 1)
                value, is_switch = float(getattr(stage.plugin, name)), isinstance(parameter, Switch)
                yield ControlPort(f"{stage.name}.{name}", index, parameter.offset, value, low, high, is_switch)
