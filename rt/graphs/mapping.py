"""Which MIDI controller moves which parameter: `cc7=gain.db`, or `ch2:cc74=highpass.cutoff:40..400`."""

import dataclasses
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from sordino.kernels.jit import Doubles
from sordino.rt.base.errors import UsageError
from sordino.rt.base.limits import MAX_MAPPINGS
from sordino.rt.contract.midi import CONTROL_VALUES
from sordino.rt.contract.parameters import Parameter, look_up
from sordino.rt.contract.plugin import Plugin
from sordino.rt.graphs.wiring import HOST_PREFIX, Blend, Mute, host_setting

if TYPE_CHECKING:
    from sordino.rt.graphs.graph import Graph

LAST_CONTROLLER, CHANNELS = 119, 16  # Higher numbers are channel mode messages, such as "all notes off".
WHOLE_BYPASS, WHOLE_MUTE = "bypass", "mute"  # Of all of a live run, as with the keys b and x.
WHOLE_RUN = {WHOLE_BYPASS: Blend.parameters["bypass"], WHOLE_MUTE: Mute.parameters["on"]}
NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:e[-+]?\d+)?"
TEXT = re.compile(rf"(?:ch(\d{{1,9}}):)?cc(\d{{1,9}})=([^:=]+)(?::({NUMBER})\.\.({NUMBER}))?", re.IGNORECASE)


@dataclasses.dataclass(frozen=True)
class Mapping:
    """The controller `cc`, on one `channel` or on any, moves a `parameter` over a `range` that may run backwards."""

    cc: int
    parameter: str
    channel: int | None = None
    range: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if type(self.cc) is not int or not 0 <= self.cc <= LAST_CONTROLLER:
            raise UsageError(f"cc must be a whole number from 0 to {LAST_CONTROLLER}, not {self.cc!r}")
        if self.channel is not None and not (type(self.channel) is int and 1 <= self.channel <= CHANNELS):
            raise UsageError(f"channel must be a whole number from 1 to {CHANNELS}, not {self.channel!r}")
        if not isinstance(self.parameter, str):
            raise UsageError(f"parameter must be a name such as gain.db, not {self.parameter!r}")
        if self.range is not None:
            ends = self.range if isinstance(self.range, list | tuple) else ()
            if len(ends) != 2 or not all(isinstance(end, int | float) and abs(end) < 1e300 for end in ends):
                raise UsageError(f"range must be two numbers, such as [-20, 6], not {self.range!r}")
            vars(self).update(range=(float(ends[0]), float(ends[1])))

    @property
    def source(self) -> str:
        return f"ch{self.channel}:cc{self.cc}" if self.channel else f"cc{self.cc}"

    def renamed(self, names: dict[str, str]) -> "Mapping":
        """Return it for a graph in which the plugins have these new names."""
        place, _, key = self.parameter.rpartition(".")
        return dataclasses.replace(self, parameter=f"{names[place]}.{key}") if place in names else self

    def values(self, parameter: Parameter, rate_hz: float) -> Doubles:
        """Return what compiled code sees at each of the controller's positions."""
        scale = parameter.scale_at(rate_hz)
        return scale.travel(*self.range, CONTROL_VALUES) if self.range else scale.usual_travel(CONTROL_VALUES)


def checked(mapping: Mapping | str, graph: "Graph") -> Mapping:
    """Return `mapping` with its parameter spelled as `graph` has it, or raise `UsageError` if it does not fit."""
    mapping = mapping if isinstance(mapping, Mapping) else _parsed(mapping)
    path, parameter = live_parameter(mapping.parameter, graph)
    for end in mapping.range or ():
        parameter.encode(f"the range of {path}", int(end) if end.is_integer() else end)
    return dataclasses.replace(mapping, parameter=path)


def live_parameter(name: str, graph: "Graph") -> tuple[str, Parameter]:
    """Like `find_parameter`, for one that is to change while audio runs."""
    path, parameter = find_parameter(name, graph)
    if not parameter.live:
        raise UsageError(f"{path} cannot change while audio runs; only a new plugin can have another value")
    return path, parameter


def find_parameter(name: str, graph: "Graph") -> tuple[str, Parameter]:
    """Return a parameter, with its path as `graph` spells it."""
    place, dot, key = name.rpartition(".")
    if key.lower() in WHOLE_RUN and not dot:
        return key.lower(), WHOLE_RUN[key.lower()]
    if not dot:
        raise UsageError(f"name a parameter as plugin.parameter, such as gain.db, not {name!r}")
    step = graph.steps[look_up("plugin", place, graph.steps)]
    if host_key := host_setting(type(step.plugin), key, Blend.parameters):
        return f"{step.name}.{host_key_in(step.plugin, host_key)}", Blend.parameters[host_key]
    key = step.plugin.parameter_name(key)
    return f"{step.name}.{key}", step.plugin.parameters[key]


def _parsed(mapping: str) -> Mapping:
    match = TEXT.fullmatch("".join(str(mapping).split()).replace("\N{MINUS SIGN}", "-"))
    if not match:
        raise UsageError(f"write a mapping like cc7=gain.db or ch2:cc7=gain.db:-20..6, not {mapping!r}")
    channel, cc, parameter, start, end = match.groups()
    return Mapping(int(cc), parameter, int(channel) if channel else None, (float(start), float(end)) if start else None)


def merged(*mappings: Iterable[Mapping]) -> tuple[Mapping, ...]:
    """Return the last mapping of each parameter. One controller may move several."""
    latest = {mapping.parameter: mapping for group in mappings for mapping in group}
    if len(latest) > MAX_MAPPINGS:
        raise UsageError(f"at most {MAX_MAPPINGS} parameters can be mapped")
    return tuple(latest.values())


def host_key_in(plugin: Plugin, key: str) -> str:
    """Return how a path spells the host's `mix` or `bypass`, which give way to a plugin's own."""
    return key if host_setting(type(plugin), key, Blend.parameters) else HOST_PREFIX + key
