"""Which plugins feed which: a description that holds no running state."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sordino.rt.errors import UsageError
from sordino.rt.limits import MAX_PLUGINS
from sordino.rt.parameters import look_up
from sordino.rt.plugin import Plugin

if TYPE_CHECKING:
    from sordino.rt.stream import Stream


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


class Graph:
    """Plugins joined by audio and event ports. A plugin can only read those added before it, so there is no loop.

    >>> graph = Graph()
    >>> wet = graph.add(Denoise(), graph.input)
    >>> dry = graph.add(Gain(db=-20), graph.input)
    >>> graph.output([wet, dry])
    """

    input = Port()

    def __init__(self) -> None:
        self.steps: dict[str, Step] = {}
        self.outputs: tuple[tuple[Port, ...], ...] = ((self.input,),)
        self.event_output = self.input

    def add(self, plugin: Plugin, *inputs: Source, events: Port = input, name: str | None = None) -> Port:
        """Add `plugin` with a source for each audio input, and return its first output.

        It hears the events of the plugin behind `events`. `name`, for `set`, defaults to `gain`, `gain2` and so on.
        """
        if not isinstance(plugin, Plugin):
            raise UsageError(f"expected a plugin such as Gain(db=3), not {plugin!r}")
        if len(inputs) != len(plugin.audio_inputs):
            raise UsageError(f"{plugin.name} takes {len(plugin.audio_inputs)} audio source(s), not {len(inputs)}")
        if len(self.steps) >= MAX_PLUGINS:
            raise UsageError(f"a graph holds at most {MAX_PLUGINS} plugins")
        if name in self.steps:
            raise UsageError(f"the graph already has a plugin named {name}")
        usual = (plugin.name + (str(count) if count > 1 else "") for count in range(1, MAX_PLUGINS + 1))
        name = name or next(free for free in usual if free not in self.steps)
        self.steps[name] = step = Step(name, plugin, tuple(map(self._ports, inputs)), *self._ports(events))
        return Port(step)

    def output(self, *sources: Source, events: Port = input) -> None:
        """Choose what comes out. Each source fills as many output channels as the input has."""
        self.outputs = tuple(map(self._ports, sources))
        (self.event_output,) = self._ports(events)

    def _ports(self, source: Source) -> tuple[Port, ...]:
        ports = (source,) if isinstance(source, Port) else tuple(source)
        if not ports or any(port.step and self.steps.get(port.step.name) is not port.step for port in ports):
            raise UsageError("a source is one or more ports of this graph")
        return ports

    @property
    def files(self) -> list[Path]:
        """The files that its plugins read, which no output may replace."""
        return [path for step in self.steps.values() for path in step.plugin.files]

    def copy(self) -> "Graph":
        """Return a graph to which more can be added without changing this one."""
        graph = Graph()
        graph.steps, graph.outputs, graph.event_output = dict(self.steps), self.outputs, self.event_output
        return graph

    def open(self, rate_hz: float, channels: int = 1) -> "Stream":
        """Return a stream that processes block by block, from fresh state."""
        from sordino.rt.stream import Stream

        return Stream(self, rate_hz, channels)

    def render(self, audio: ArrayLike, rate_hz: float) -> NDArray[np.float32]:
        """Process a whole array of floats, shaped (frames,) or (frames, channels), and remove the delay."""
        samples = np.asarray(audio)
        return self.open(rate_hz, samples.shape[1] if samples.ndim > 1 else 1).render(samples)


class Chain(Graph):
    """Plugins in a row. Each hears the events of the last one before it that sends any, or else the input's."""

    def __init__(self, *plugins: Plugin) -> None:
        super().__init__()
        audio = events = self.input
        for plugin in plugins:
            audio = self.add(plugin, audio, events=events)
            events = audio if plugin.sends_events else events
        self.output(audio, events=events)

    def __iter__(self) -> Iterator[Plugin]:
        return (step.plugin for step in self.steps.values())

    def __len__(self) -> int:
        return len(self.steps)

    def __repr__(self) -> str:
        return f"Chain({', '.join(map(repr, self))})"

    def __reduce__(self) -> tuple[type["Chain"], tuple[Plugin, ...]]:
        return Chain, tuple(self)
