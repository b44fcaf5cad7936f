"""The one interface to a graph that runs, whether Python or a device drives it."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from sordino.kernels.jit import Doubles
from sordino.kernels.jit.struct import unspecialised
from sordino.rt.base.errors import UsageError
from sordino.rt.contract.parameters import Parameter, Switch
from sordino.rt.contract.plugin import Judging, Plugin
from sordino.rt.engine.controller import Controller, Statistics
from sordino.rt.graphs.graph import Graph
from sordino.rt.graphs.mapping import Mapping, find_parameter, host_key_in
from sordino.rt.graphs.wiring import Blend

P = TypeVar("P", bound=Plugin)


class RunningGraph(ABC):
    """What `Stream` and `Live` share. A parameter is named like `gain.db`; each plugin also has `mix` and `bypass`."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.changing = threading.RLock()  # Held by a thread that makes the next graph from the present one.
        self.watchers: list[Callable[[dict[str, Any]], object]] = []  # Each is told what `change` has changed.

    @property
    @abstractmethod
    def controller(self) -> Controller:
        """Python's end of the engine, for the code that drives it."""

    @abstractmethod
    def _fade_to(self, graph: Graph) -> None: ...

    @property
    def parameters(self) -> dict[str, Parameter]:
        """All of them by name, in the graph's order. `set` takes those that are `live`."""
        found: dict[str, Parameter] = {}
        for name, step in self.graph.steps.items():
            hosts = {host_key_in(step.plugin, key): each for key, each in Blend.parameters.items()}
            found |= {f"{name}.{key}": each for key, each in (step.plugin.parameters | hosts).items()}
        return found

    def get(self, parameter: str) -> Any:
        """Return the value that was set last, by Python or by a MIDI controller."""
        return self.controller.get(parameter)

    def set(self, parameter: str, value: float) -> None:
        """Glide a parameter to `value`."""
        with self.changing:
            self.controller.set(parameter, value)

    def change(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Set all of these parameters or, if one is wrong, none. Return them, with the graph's spelling of each name.

        For a parameter that is not `live`, a new plugin takes the place of the running one. [thread-safe]
        """
        with self.changing:
            changed = self._checked(settings)
            graph = self._rebuilt_for(changed)
            if graph is not self.graph:
                self.replace(graph)
            for path, value in changed.items():
                if find_parameter(path, graph)[1].live:
                    self.set(path, value)
            for watcher in self.watchers:
                watcher(changed)
            return changed

    def _checked(self, settings: dict[str, Any]) -> dict[str, Any]:
        checked = {}
        for name, value in settings.items():
            path, parameter = find_parameter(name, self.graph)
            if path in checked:
                raise UsageError(f"{path} is set twice; keep one")
            self.get(path)  # A stream has no `mute`.
            encoded = self.controller.encode(path, value) if parameter.live else None
            checked[path] = bool(encoded) if parameter.live and isinstance(parameter, Switch) else value
        return checked

    def _rebuilt_for(self, settings: dict[str, Any]) -> Graph:
        graph, fixed = self.graph, dict[str, dict[str, Any]]()
        for path, value in settings.items():
            if not find_parameter(path, graph)[1].live and value != self.get(path):
                place, _, key = path.rpartition(".")
                fixed.setdefault(place, {})[key] = value
        for place, values in fixed.items():
            plugin = graph.steps[place].plugin
            graph = graph.replaced(plugin, unspecialised(type(plugin))(**self.settings_of(place) | values))
        return graph

    def settings_of(self, name: str) -> dict[str, Any]:
        """Return the settings that make a plugin like the running one of this name."""
        instance = self.controller.instance(name)
        live = {key: self.get(f"{name}.{key}") for key, each in instance.plugin.parameters.items() if each.live}
        return instance.plugin.settings_in(instance.state) | live

    def replace(self, graph: Graph) -> None:
        """Fade to `graph` over 20 ms, once its delay has filled. Plugin objects in both graphs keep their state."""
        with self.changing:
            self._fade_to(graph)
            self.graph = graph

    @property
    def mappings(self) -> tuple[Mapping, ...]:
        return self.controller.knobs.mappings

    def map(self, mapping: Mapping | str) -> None:
        """Let a MIDI controller move a parameter, also after a `replace`: `map("cc7=gain.db")`."""
        self.controller.knobs.map(mapping)

    def unmap(self, parameter: str) -> None:
        self.controller.knobs.unmap(parameter)

    def learn(self, parameter: str) -> Callable[[], Mapping | None]:
        """Return a function to poll. Once a MIDI controller has moved, it maps that to `parameter` and returns how."""
        return self.controller.knobs.learn(parameter)

    def state_of(self, kind: type[P], name: str | None = None) -> P:
        """Return the running state of a plugin, to read. While a device runs it, values may be of different blocks."""
        return self.controller.state_of(kind, name)

    def states_of(self, kind: type[P]) -> dict[str, P]:
        """Return the running states of all plugins of a kind, by name."""
        instances = self.controller.plan.instances
        return {name: each.state for name, each in instances.items() if isinstance(each.state, kind)}

    def verify(self, *, has_ended: bool = False) -> None:
        """Raise if a plugin has found that its result is wrong. At the end, let each make its remarks too."""
        for instance in self.controller.plan.instances.values():
            if isinstance(plugin := instance.plugin, Judging) and isinstance(state := instance.state, Judging):
                plugin.verify(state)
                if has_ended:
                    plugin.conclude(state, self.statistics.seconds)

    @property
    def latency_frames(self) -> int:
        """How much later than its input a sound comes out, not counting a device's buffers."""
        return self.controller.plan.latency_frames

    @property
    def statistics(self) -> Statistics:
        return self.controller.statistics

    @property
    def callback_times_s(self) -> Doubles:
        """The durations of the latest callbacks, in no particular order."""
        counters = self.controller.engine.counters
        return np.asarray(counters.recent_ns[: counters.callbacks] / 1e9, np.float64)
