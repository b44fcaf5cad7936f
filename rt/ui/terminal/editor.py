"""The list of a running chain's parameters in the live view, and the keys that change them."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.contract.parameters import Choice, Number, Parameter, PythonOnly
from sordino.rt.engine.stream import Stream
from sordino.rt.graphs.graph import Graph
from sordino.rt.graphs.mapping import Mapping
from sordino.rt.graphs.wiring import HOST_PREFIX
from sordino.rt.live.live import Live
from sordino.rt.presets.chain_text import parse_setting
from sordino.rt.ui.terminal.keys import BACK_TAB, BACKSPACES, ENTERS, ESCAPE, PAGE_DOWN, PAGE_UP, TAB

if TYPE_CHECKING:
    from rich.text import Text

PAGE_ROWS = 10
MOVES = {"↑": -1, "↓": 1, PAGE_UP: -PAGE_ROWS, PAGE_DOWN: PAGE_ROWS}
STEPS = {"←": -1, "→": 1}
MOST_TYPED = 1024


@dataclass(frozen=True)
class ListedParameter:
    path: str
    place: str  # The two halves of the path.
    name: str
    parameter: Parameter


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
                controls.append(ListedParameter(path, place, name, parameter))
            self._listed = graph, controls
        return self._listed[1]

    @property
    def bypasses(self) -> dict[str, bool]:
        return {place: self._running.get(f"{place}.{HOST_PREFIX}bypass") for place in self._running.graph.steps}

    def text_of(self, control: ListedParameter) -> str:
        value, parameter = self._running.get(control.path), control.parameter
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
        self._running.change({control.path: value})

    def enter(self, control: ListedParameter, text: str) -> None:
        self.set(control, parse_setting(control.parameter, text))

    def step(self, control: ListedParameter, direction: int) -> None:
        parameter, value = control.parameter, self._running.get(control.path)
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


class Editor:
    """Closed, it takes only `e` and `s`. `save` writes the preset, to `preset` or else to a name that is asked for."""

    def __init__(self, parameters: ParameterList, save: Callable[[Path], None], preset: Path | None) -> None:
        self._parameters, self._save, self._preset = parameters, save, preset
        self.is_open = False
        self._index, self._message = 0, ""
        self._question, self._typed = "", ""
        self._take_answer: Callable[[str], None] | None = None
        self._learning: tuple[str, Callable[[], Mapping | None]] | None = None

    @property
    def is_typing(self) -> bool:
        return self._take_answer is not None

    def check(self) -> None:
        if self._learning:
            try:
                if mapping := self._learning[1]():
                    self._learning, self._message = None, f"{mapping.source} moves {mapping.parameter}"
            except SordinoError as error:
                self._learning, self._message = None, str(error)

    def obey(self, key: str) -> bool:
        """Return whether the key was the editor's. A mistake is shown, and never stops the audio."""
        self._message = ""
        try:
            if self._take_answer:
                self._type(key, self._take_answer)
            elif self._learning and key in ("l", ESCAPE):
                self._learning = None
            elif key == "e" or (key == ESCAPE and self.is_open):
                self.is_open, self._learning = not self.is_open and bool(self._parameters.controls), None
            elif key == "s" and self._preset:
                self._write(self._preset)
            elif key == "s":
                self._ask("save as", self._write_new)
            else:
                return self.is_open and self._edit(key)
        except SordinoError as error:
            self._message = str(error)
        return True

    def _edit(self, key: str) -> bool:
        parameters, controls = self._parameters, self._parameters.controls
        self._index = min(self._index, len(controls) - 1)
        control = controls[self._index]
        if key in MOVES:
            self._index = min(max(self._index + MOVES[key], 0), len(controls) - 1)
        elif key in (TAB, BACK_TAB):
            places = [each.place for each in controls]
            order = list(dict.fromkeys(places))
            self._index = places.index(order[(order.index(control.place) + (1 if key == TAB else -1)) % len(order)])
        elif key in STEPS:
            parameters.step(control, STEPS[key])
        elif key in ENTERS:
            self._ask(f"{control.path} ({control.parameter.range_text})", lambda text: parameters.enter(control, text))
        elif key == "d":
            parameters.set(control, control.parameter.default)
        elif key == "l":
            self._learning = control.path, parameters.learn(control)
        elif key == "u":
            parameters.unmap(control)
        else:
            return False
        return True

    def _ask(self, question: str, take_answer: Callable[[str], None]) -> None:
        self._question, self._typed, self._take_answer = question, "", take_answer

    def _type(self, key: str, take_answer: Callable[[str], None]) -> None:
        if key in ENTERS or key == ESCAPE:
            self._take_answer = None
            if key != ESCAPE and self._typed.strip():
                take_answer(self._typed.strip())
        elif key in BACKSPACES:
            self._typed = self._typed[:-1]
        elif key.isprintable() and key not in (*MOVES, *STEPS, BACK_TAB):
            self._typed = (self._typed + key)[:MOST_TYPED]

    def _write_new(self, name: str) -> None:
        path = Path(name if name.lower().endswith(".toml") else f"{name}.toml")
        if os.path.lexists(path := Path(os.path.expanduser(path))):  # noqa: PTH111 - Path's would raise.
            raise SordinoError(f"{path} exists already; choose another name")
        self._write(path)

    def _write(self, path: Path) -> None:
        self._save(path)
        self._preset, self._message = path, f"saved {path}"

    def rows(self, width: int, height: int) -> list["Text"]:
        """Draw the plugins in one line, or if it is open their parameters, and then what is asked or told."""
        from rich.text import Text

        controls = self._parameters.controls
        if self.is_open and controls:
            self._index, room = min(self._index, len(controls) - 1), max(height - 1, 1)
            first = min(max(self._index - room // 2, 0), max(len(controls) - room, 0))
            column = min(max(len(each.path) for each in controls), max(width // 2 - 2, 8))
            lines = [self._line(each, each is controls[self._index], column) for each in controls[first : first + room]]
            parameter = controls[self._index].parameter
            footer = Text(f"{self._index + 1}/{len(controls)}  {parameter.about or parameter.range_text}", "dim")
        else:
            names = (Text(name, "dim strike" if is_off else "") for name, is_off in self._parameters.bypasses.items())
            lines, footer = [], Text("  ").join([Text("plugins:", "dim"), *names])
        if self.is_typing:
            typed = f"{self._question}: {self._typed}"
            footer = Text.assemble(typed[-max(width - 1, 1) :], (" ", "reverse"))
        elif self._learning:
            footer = Text(f"move a controller for {self._learning[0]}", "bold yellow")
        for line in (*lines, footer):
            line.truncate(width, overflow="ellipsis")
        return [*lines, Text(self._message, "bold yellow") if self._message else footer]

    def _line(self, control: ListedParameter, is_selected: bool, column: int) -> "Text":
        from rich.text import Text

        path = control.path if len(control.path) <= column else "…" + control.path[1 - column :]
        return Text.assemble(
            (f"{'>' if is_selected else ' '} {path:<{column}} ", "reverse" if is_selected else ""),
            (f" {self._parameters.text_of(control):>10} ", "bold"),
            (f" {self._parameters.source_of(control):<8} ", "cyan"),
            (control.parameter.range_text + ("" if control.parameter.live else "; restarts the plugin"), "dim"),
        )

    def key_hints(self) -> dict[str, str]:
        if self.is_typing:
            return {"enter": "accept", "esc": "cancel"}
        if not self.is_open:
            return {"e": "edit", "s": "save"}
        moving = {"↑↓ tab": "select", "←→": "step", "enter": "type", "d": "default"}
        return moving | {"l": "learn", "u": "unmap", "s": "save", "e": "close"}
