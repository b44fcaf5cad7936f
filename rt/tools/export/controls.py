"""Live parameters as control ports whose defaults are the exported settings."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sordino.rt.contract.parameters import Number, Switch
from sordino.rt.contract.plugin import Plugin
from sordino.rt.foreign.ladspa import DEFAULT_SHARES, DEFAULT_VALUES, HAS_HIGH, HAS_LOW, TOGGLED
from sordino.rt.graphs.wiring import HOST_PREFIX, Blend
from sordino.rt.tools.export.runtime import Stage
from sordino.rt.tools.export.stages import PlannedStage

BOUNDED = HAS_LOW | HAS_HIGH
FIXED_DEFAULTS = {value: code for code, value in DEFAULT_VALUES.items()}
DEFAULTS_BY_SHARE = {share: code for code, share in DEFAULT_SHARES.items()}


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
        if stage.name:
            yield from _ports_of(stage.plugin, f"{stage.name}.", index, Stage.header_bytes)
        if stage.blend:
            prefix = HOST_PREFIX if stage.plugin.parameters.keys() & Blend.parameters else ""
            yield from _ports_of(stage.blend, f"{stage.name}.{prefix}", index, Stage.fields["blend"].offset)


def _ports_of(plugin: Plugin, prefix: str, stage: int, offset: int) -> Iterator[ControlPort]:
    for name, parameter in plugin.parameters.items():
        if parameter.live and isinstance(parameter, Number | Switch):
            low, high = (parameter.low, parameter.high) if isinstance(parameter, Number) else (0, 1)
            value, is_switch = float(getattr(plugin, name)), isinstance(parameter, Switch)
            yield ControlPort(prefix + name, stage, offset + parameter.offset, value, low, high, is_switch)
