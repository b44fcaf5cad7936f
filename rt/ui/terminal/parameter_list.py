"""A running chain as a list of controls, each of which can be read, changed and given to a MIDI controller."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sordino.kernels.jit.struct import unspecialised
from sordino.rt.base.errors import UsageError
from sordino.rt.contract.parameters import Choice, Number, Parameter, PythonOnly
from sordino.rt.engine.stream import Stream
from sordino.rt.graphs.graph import Graph
from sordino.rt.graphs.mapping import Mapping
from sordino.rt.graphs.wiring import HOST_PREFIX
from sordino.rt.live.live import Live
from sordino.rt.presets.chain_text import parse_setting


@dataclass(frozen=True)
class ListedParameter:
    place: str
    name: str
    parameter: Parameter

    @property
    def path(self) -> str:
        return f"{self.place}.{self.name}"


class ParameterList:
    """It holds no values, so it shows what MIDI or a `replace` has changed. [main-thread]"""

    def __init__(self, running: Live | Stream) -> None:
        self._running = running
        self._listed: tuple[Graph | None, list[ListedParameter]] = None, []

    @property
    def controls(self) -> list[ListedParameter]:
        graph = self._running.graph
        if self._listed[0] is not graph:
            controls = []
            for path, parameter in self._running.parameters.items():
                place, _, name = path.rpartition(".")
                controls.append(ListedParameter(place, name, parameter))
            self._listed = graph, controls
        return self._listed[1]

    @property
    def bypasses(self) -> dict[str, bool]:
        return {place: self._running.get(f"{place}.{HOST_PREFIX}bypass") for place in self._running.graph.steps}

    def value_of(self, control: ListedParameter) -> Any:
        return self._running.get(control.path)

    def text_of(self, control: ListedParameter) -> str:
        value, parameter = self.value_of(control), control.parameter
        if isinstance(value, bool):
            return "on" if value else "off"
        if isinstance(parameter, Number) and isinstance(value, float):
            return f"{value:.{4 if abs(value) < 1e4 else 6}g} {parameter.unit}".strip()
        text = "".join(filter(str.isprintable, str(value)[-21:]))
        return f"…{text[-19:]}" if len(text) > 20 else text or "none"

    def source_of(self, control: ListedParameter) -> str:
        """Return the controller that moves it, or ""."""
        return next((m.source for m in self._running.mappings if m.parameter == control.path), "")

    def set(self, control: ListedParameter, value: Any) -> None:
        """Change a parameter. For one that sizes the state, a new plugin takes the place of the running one."""
        running = self._running
        if control.parameter.live:
            running.set(control.path, value)
        elif value != self.value_of(control):
            with running.changing:
                plugin = running.graph.steps[control.place].plugin
                settings = running.settings_of(control.place) | {control.name: value}
                running.replace(running.graph.replaced(plugin, unspecialised(type(plugin))(**settings)))

    def enter(self, control: ListedParameter, text: str) -> None:
        self.set(control, parse_setting(control.parameter, text))

    def step(self, control: ListedParameter, direction: int) -> None:
        parameter, value = control.parameter, self.value_of(control)
        if isinstance(parameter, PythonOnly):
            raise UsageError(f"press enter and type a value: {parameter.range_text}")
        if isinstance(parameter, Choice):
            options = parameter.options
            self.set(control, options[(options.index(value) + direction) % len(options)])
            return
        scale = parameter.scale_at(self._running.rate_hz)
        value = scale.stepped(scale.default if isinstance(value, str) else value, direction)
        self.set(control, value if isinstance(parameter, Number) else bool(value))

    def learn(self, control: ListedParameter) -> Callable[[], Mapping | None]:
        if isinstance(self._running, Live) and self._running.request.midi_in is None:
            raise UsageError("no MIDI port is open; start with --midi-in PORT")
        return self._running.learn(control.path)

    def unmap(self, control: ListedParameter) -> None:
        self._running.unmap(control.path)
