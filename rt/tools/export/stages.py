"""A graph as a row of stages that holds at any rate, what its plugins load, and its control ports."""

import ctypes
import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sordino.kernels.jit import Struct
from sordino.kernels.jit.struct import WORD_BYTES, ArrayField, NestedField
from sordino.rt.base.errors import UsageError
from sordino.rt.base.limits import MAX_RATE_HZ
from sordino.rt.compiled.native import laid_out
from sordino.rt.contract.parameters import Number, Switch
from sordino.rt.contract.plugin import Plugin
from sordino.rt.engine.node import Hosted, Instance, header_for, load_plugin
from sordino.rt.foreign.ladspa import DEFAULT_SHARES, DEFAULT_VALUES, HAS_HIGH, HAS_LOW, TOGGLED, Hint
from sordino.rt.graphs.graph import Graph, Port
from sordino.rt.graphs.wiring import HOST_PREFIX, Blend, Delay, Sum
from sordino.rt.tools.export.runtime import LOWEST_RATE_HZ, Stage

TRIED_RATES_HZ = (
    LOWEST_RATE_HZ, 11_025, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000, 88_200, 96_000, 176_400, 192_000, 384_000,
    MAX_RATE_HZ,
)  # fmt: skip
BOUNDED = HAS_LOW | HAS_HIGH
FIXED_DEFAULTS = {value: code for code, value in DEFAULT_VALUES.items()}
DEFAULTS_BY_SHARE = {share: code for code, share in DEFAULT_SHARES.items()}


class PlannedStage(NamedTuple):
    plugin: Plugin
    inputs: Sequence[int]
    first_output: int
    name: str = ""  # Empty for the host's own.
    blend: Blend | None = None  # Only where the graph mixes or bypasses, or every plugin would have two more ports.
    peers: Sequence[int] = ()


class Stages:
    """Which branch is the slowest may depend on the rate, so wherever branches meet each gets a delay, maybe of 0."""

    def __init__(self, graph: Graph) -> None:
        if len(graph.outputs) != 1:
            raise UsageError(f"only a graph with one output can be exported, and this has {len(graph.outputs)}")
        if graph.hears_side:
            raise UsageError("an exported plugin has no side input; leave out the echo canceller")
        self.stages: list[PlannedStage] = []
        self.signal_count = 1
        self._signals = {graph.input: 0}
        for step in graph.steps.values():
            _refuse_unexportable(step.plugin)
            blend = Blend(mix=step.mix, bypass=step.bypass) if step.mix != 1 or step.bypass else None
            first = self._add(step.plugin, self._join(step.inputs), name=step.name, blend=blend)
            self._signals |= {Port(step, index): first + index for index in range(len(step.plugin.audio_outputs))}
        (self.output,) = self._join(graph.outputs)

    def _join(self, sources: Sequence[Sequence[Port]]) -> list[int]:
        """Return a signal for each source: the sum of its ports, with all of them in step."""
        peers = sorted({self._signals[port] for ports in sources for port in ports})
        delayed = {peer: self._add(Delay(), [peer], peers=peers) if len(peers) > 1 else peer for peer in peers}
        groups = [[delayed[self._signals[port]] for port in ports] for ports in sources]
        return [functools.reduce(lambda *pair: self._add(Sum(), pair), group) for group in groups]

    def _add(self, plugin: Plugin, inputs: Sequence[int], **details: Any) -> int:
        self.stages.append(PlannedStage(plugin, inputs, self.signal_count, **details))
        self.signal_count += len(plugin.audio_outputs)
        return self.stages[-1].first_output

    def rates_hz(self, channels: int) -> list[int]:
        """Return the tried rates that every plugin takes. `check` is Python, so the library cannot ask it."""
        taken, refusals = [], []
        for rate_hz in TRIED_RATES_HZ:
            try:
                for stage in self.stages:
                    header_for(stage.plugin, rate_hz, channels).check()
                taken.append(rate_hz)
            except UsageError as refusal:
                refusals.append(refusal)
        if not taken:
            raise refusals[TRIED_RATES_HZ.index(48_000)]
        for stage in self.stages:  # The host refuses some plugins only as it starts them.
            Instance(stage.plugin, min(taken, key=lambda rate_hz: abs(rate_hz - 48_000)), channels)
        return taken


def _refuse_unexportable(plugin: Plugin) -> None:
    if isinstance(plugin, Hosted):
        raise UsageError(f"{plugin.reference} cannot be exported: it is another library; load it in that host itself")
    if plugin.sends_events:
        raise UsageError(f"{plugin.name} cannot be exported: it sends MIDI, and LADSPA has none")


class Loaded(NamedTuple):
    """The content of one field."""

    offset: int
    array_rank: int
    elements: int
    data: bytes


def loaded_by(plugin: Plugin, rates_hz: Sequence[int], channels: int) -> list[Loaded]:
    """Return the fields that `load` fills, or raise `UsageError` if they are not the same at all these rates."""
    if type(plugin).load is Plugin.load:
        return []
    first = _loaded_at(plugin, rates_hz[0], channels)
    if any(_loaded_at(plugin, rate_hz, channels) != first for rate_hz in rates_hz[1:]):
        source = f" from {plugin.files[0]}" if plugin.files else ""
        raise UsageError(
            f"{plugin.name} cannot be exported: what it loads{source} depends on the rate, "
            "which a library learns only when it runs"
        )
    return first


def _loaded_at(plugin: Plugin, rate_hz: int, channels: int) -> list[Loaded]:
    state = laid_out(header_for(plugin, rate_hz, channels), load_plugin(type(plugin)).functions.get("layout"))
    before = list(_contents(state, state.address))
    plugin.load(state)
    return [new for old, new in zip(before, _contents(state, state.address), strict=True) if new != old]


def _contents(struct: Struct, base: int) -> Iterator[Loaded]:
    for field in struct.fields.values():
        address = struct.address + field.offset
        if isinstance(field, NestedField):
            yield from _contents(field.read(struct, address), base)
        elif isinstance(field, ArrayField):
            array = field.read(struct, address)
            yield Loaded(address - base, array.ndim, array.size, array.tobytes())
        else:
            yield Loaded(address - base, 0, 1, ctypes.string_at(address, WORD_BYTES))


class ExportedPort(NamedTuple):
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


def control_ports(stages: Sequence[PlannedStage]) -> Iterator[ExportedPort]:
    for index, stage in enumerate(stages):
        if stage.name:
            yield from _ports_of(stage.plugin, f"{stage.name}.", index, Stage.header_bytes)
        if stage.blend:
            prefix = HOST_PREFIX if stage.plugin.parameters.keys() & Blend.parameters else ""
            yield from _ports_of(stage.blend, f"{stage.name}.{prefix}", index, Stage.fields["blend"].offset)


def _ports_of(plugin: Plugin, prefix: str, stage: int, offset: int) -> Iterator[ExportedPort]:
    for name, parameter in plugin.parameters.items():
        if parameter.live and isinstance(parameter, Number | Switch):
            low, high = (parameter.low, parameter.high) if isinstance(parameter, Number) else (0, 1)
            value, is_switch = float(getattr(plugin, name)), isinstance(parameter, Switch)
            yield ExportedPort(prefix + name, stage, offset + parameter.offset, value, low, high, is_switch)
