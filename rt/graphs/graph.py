"""Which plugins feed which: a description that holds no running state."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sordino.rt.base.errors import UsageError
from sordino.rt.base.limits import MAX_PLUGINS
from sordino.rt.contract.parameters import look_up
from sordino.rt.contract.plugin import Plugin
from sordino.rt.graphs.mapping import Mapping, checked, merged
from sordino.rt.graphs.wiring import Blend, Group

if TYPE_CHECKING:
    from sordino.rt.engine.stream import Stream


@dataclass(frozen=True)
class Port:
    """An audio output of a plugin in a graph, or the graph's input. `port["name"]` is another of that plugin's."""

    step: "Step | None" = None
    index: int = 0

    def __getitem__(self, name: str) -> "Port":
        names = self.step.plugin.audio_outputs if self.step else ()
        return Port(self.step, names.index(look_up("port", name, names)))


Source: TypeAlias = Port | Sequence[Port]  # Several ports are lined up in time and summed.


@dataclass(frozen=True, eq=False)
class Step:
    """A plugin's place in a graph."""

    name: str
    plugin: Plugin
    inputs: tuple[tuple[Port, ...], ...]
    events: Port
    mix: float = 1.0
    bypass: bool = False


class Graph:
    """Plugins joined by audio and event ports. A plugin can only read those added before it, so there is no loop.

    >>> graph = Graph()
    >>> wet = graph.add(Denoise(), graph.input)
    >>> dry = graph.add(Gain(db=-20), graph.input)
    >>> graph.output([wet, dry])
    """

    input = Port()
    side = Port(None, 1)  # A second input, with as many channels: what the loudspeakers play, for `echo`.
    mappings: tuple[Mapping, ...] = ()

    def __init__(self) -> None:
        self.steps: dict[str, Step] = {}
        self.outputs: tuple[tuple[Port, ...], ...] = ((self.input,),)
        self.event_output = self.input

    def add(
        self,
        plugin: Plugin,
        *inputs: Source,
        events: Port = input,
        name: str | None = None,
        mix: float = 1.0,
        bypass: bool = False,
    ) -> Port:
        """Add `plugin` with a source for each audio input, and return its first output.

        It hears the events of the plugin behind `events`. `name`, for `set`, defaults to `gain`, `gain2` and so on.
        `mix` is the share of the processed sound in the first output. The rest is the first input, delayed to match.
        """
        if not isinstance(plugin, Plugin):
            raise UsageError(f"expected a plugin such as Gain(db=3), not {plugin!r}")
        if len(inputs) != len(plugin.audio_inputs):
            raise UsageError(f"{plugin.name} takes {len(plugin.audio_inputs)} audio source(s), not {len(inputs)}")
        if len(self.steps) >= MAX_PLUGINS:
            raise UsageError(f"a graph holds at most {MAX_PLUGINS} plugins")
        taken = set(map(str.lower, self.steps))
        if name and name.lower() in taken:
            raise UsageError(f"the graph already has a plugin named {name}")
        usual = (plugin.name + (str(count) if count > 1 else "") for count in range(1, MAX_PLUGINS + 1))
        name = name or next(free for free in usual if free.lower() not in taken)
        (events,) = self._ports(events)
        step = Step(name, plugin, tuple(map(self._audio_ports, inputs)), events, *checked_blend(name, mix, bypass))
        self.steps[name] = step
        return Port(step)

    def add_chain(self, chain: "Graph", source: Port, *, events: Port = input, prefix: str = "") -> Port:
        """Add the plugins of `chain`, with `prefix` before their names, and its mappings. Return its first output."""
        added: dict[Step | None, Step | None] = {}

        def moved(port: Port, origin: Port = source) -> Port:
            return Port(added[port.step], port.index) if port.step else port if port == self.side else origin

        for step in chain.steps.values():
            inputs = [tuple(map(moved, ports)) for ports in step.inputs]
            heard, name = moved(step.events, events), prefix + step.name
            added[step] = self.add(step.plugin, *inputs, events=heard, name=name, mix=step.mix, bypass=step.bypass).step
        self._take_mappings(chain, [prefix + name for name in chain.steps])
        ends = [*map(moved, chain.outputs[0])]
        return ends[0] if len(ends) == 1 else self.add(Group(), source, ends)

    def _take_mappings(self, graph: "Graph", names: Sequence[str]) -> None:
        """`names` are those that the steps of `graph` have here, in order."""
        new_names = dict(zip(graph.steps, names, strict=False))
        self.mappings = merged(self.mappings, [mapping.renamed(new_names) for mapping in graph.mappings])

    def output(self, *sources: Source, events: Port = input) -> None:
        """Choose what comes out. Each source fills as many output channels as the input has."""
        self.outputs = tuple(map(self._audio_ports, sources))
        (self.event_output,) = self._ports(events)

    def _ports(self, source: Source) -> tuple[Port, ...]:
        ports = (source,) if isinstance(source, Port) else tuple(source)
        if not ports or any(port.step and self.steps.get(port.step.name) is not port.step for port in ports):
            raise UsageError("a source is one or more ports of this graph")
        for port in ports:  # A plugin without audio outputs still has a port, for its events.
            if port.index not in range(max(len(port.step.plugin.audio_outputs) if port.step else 2, 1)):
                raise UsageError(f"{port.step.name if port.step else 'the input'} has no port {port.index}")
        return ports

    def _audio_ports(self, source: Source) -> tuple[Port, ...]:
        """The engine checks no index, so a port without a buffer must not reach it."""
        ports = self._ports(source)
        for port in ports:
            if port.step and not port.step.plugin.audio_outputs:
                raise UsageError(f"{port.step.name} has no audio output; pass its port as `events`")
        return ports

    @property
    def hears_side(self) -> bool:
        sources = [*self.outputs, *(ports for step in self.steps.values() for ports in step.inputs)]
        return any(self.side in ports for ports in sources)

    @property
    def files(self) -> list[Path]:
        """The files that its plugins read, which no output may replace."""
        return [path for step in self.steps.values() for path in step.plugin.files]

    def copy(self) -> "Graph":
        """Return a graph to which more can be added without changing this one."""
        graph = Graph()
        graph.steps, graph.outputs, graph.event_output = dict(self.steps), self.outputs, self.event_output
        graph.mappings = self.mappings
        return graph

    def mapped(self, *mappings: Mapping | str) -> Self:
        """Return a copy in which MIDI controllers move parameters: `chain.mapped("cc7=gain.db")`."""
        graph = copy.copy(self)
        graph.steps = dict(graph.steps)
        graph.mappings = merged(self.mappings, [checked(mapping, graph) for mapping in mappings])
        return graph

    def replaced(self, old: Plugin, new: Plugin) -> "Graph":
        """Return this graph with `new` wherever the object `old` is."""
        graph = Graph()

        def moved(ports: Sequence[Port]) -> tuple[Port, ...]:
            return tuple(Port(port.step and graph.steps[port.step.name], port.index) for port in ports)

        for name, step in self.steps.items():
            plugin, (events,) = new if step.plugin is old else step.plugin, moved([step.events])
            if len(plugin.audio_outputs) < len(step.plugin.audio_outputs):
                raise UsageError(f"{plugin.name} has fewer outputs than {name}, so it cannot take its place")
            graph.add(plugin, *map(moved, step.inputs), events=events, name=name, mix=step.mix, bypass=step.bypass)
        graph.output(*map(moved, self.outputs), events=moved([self.event_output])[0])
        graph.mappings = self.mappings
        return graph

    def open(self, rate_hz: float, channels: int = 1) -> "Stream":
        """Return a stream that processes block by block, from fresh state."""
        from sordino.rt.engine.stream import Stream

        return Stream(self, rate_hz, channels)

    def render(self, audio: ArrayLike, rate_hz: float, *, side: ArrayLike | None = None) -> NDArray[np.float32]:
        """Process a whole array of floats, shaped (frames,) or (frames, channels), and remove the delay."""
        from sordino.rt.engine.stream import render_array

        return render_array(self, np.asarray(audio), rate_hz, side)


def checked_blend(name: str, mix: object, bypass: object) -> tuple[float, bool]:
    share = Blend.parameters["mix"].encode(f"{name}.mix", mix)
    return share, bool(Blend.parameters["bypass"].encode(f"{name}.bypass", bypass))
