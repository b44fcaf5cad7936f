"""A separation's part of the live view: a mixing desk with a level for each stem, and the place in the score."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sordino.rt.live.live import Live
from sordino.rt.live.meters import peak_db
from sordino.rt.live.tap import Tap
from sordino.rt.plugins.gain import LOUDEST_DB, SILENT_DB
from sordino.rt.plugins.remix import Mixing
from sordino.rt.plugins.separate import Separate
from sordino.rt.tasks.music.separation import Separation
from sordino.rt.ui.messages import level_text
from sordino.rt.ui.terminal.view import Panel

if TYPE_CHECKING:
    from sordino.rt.ui.terminal.screen import Line

GAIN_STEPS_DB = dict.fromkeys("+=→", 3) | dict.fromkeys("-←", -3)
SELECTION_STEPS = {"↑": -1, "↓": 1, "\t": 1}
SWITCHES = {"m": "mute", "s": "solo"}
WAITS_FOR = {"sound": "the first sound", "key": "Enter", "transport": "JACK's transport"}
MOST_NAME_CELLS = 20


class PartsPanel(Panel):
    """The `Panel` of a running `Separation`."""

    def __init__(self, live: Live, separation: Separation) -> None:
        self._live, self._separation, self._stems = live, separation, separation.stems
        self._selected = 0

    @property
    def _taps(self) -> dict[str, Tap]:
        return dict(zip(self._stems, self._live.output_taps[1:], strict=True))

    def _path(self, index: int, setting: str) -> str:
        return f"{self._separation.remix_name}.{self._separation.remix.keys[self._stems[index]]}_{setting}"

    def obey(self, key: str) -> None:
        live, count = self._live, len(self._stems)
        if key in SELECTION_STEPS:
            self._selected = (self._selected + SELECTION_STEPS[key]) % count
        elif key in "123456789" and int(key) <= count:
            self._selected = int(key) - 1
        elif key in GAIN_STEPS_DB:
            path = self._path(self._selected, "db")
            live.set(path, min(max(live.get(path) + GAIN_STEPS_DB[key], SILENT_DB), LOUDEST_DB))
        elif key in SWITCHES:
            path = self._path(self._selected, SWITCHES[key])
            live.set(path, not live.get(path))
        elif key in "\r\n":
            live.set(f"{Separate.name}.go", True)

    def rows(self, width: int, height: int) -> Sequence["Line"]:
        from rich.text import Text

        stems, room = self._stems, max(height - 2, 1)
        first = min(max(self._selected - room // 2, 0), max(len(stems) - room, 0))
        strips = [self._strip(index, width) for index in range(len(stems))[first : first + room]]
        return [Text(), *strips, Text("".join(self._position()), "bold")]

    def key_hints(self) -> dict[str, str]:
        return {"↑ ↓": "part", "+ -": "gain", "m": "mute", "s": "solo"}

    def details(self) -> list[str]:
        levels = (f"{stem} {level_text(peak_db(tap))}" for stem, tap in self._taps.items())
        return [*levels, *self._position()]

    def state(self) -> str:
        return "".join(self._position(while_playing="the score is playing"))

    def _strip(self, index: int, width: int) -> str:
        """Draw a stem's settings, and its level before them."""
        from rich.cells import cell_len, set_cell_size
        from rich.text import Text

        from sordino.rt.ui.terminal.meters import level_bar
        from sordino.rt.ui.terminal.screen import painted

        stem, faders = self._stems[index], self._live.state_of(Mixing, self._separation.remix_name).faders
        gain_db, is_muted, is_soloed = (self._live.get(self._path(index, key)) for key in ("db", "mute", "solo"))
        name = set_cell_size(stem, min(max(map(cell_len, self._stems)), MOST_NAME_CELLS))
        label = Text.assemble(
            (f"{'>' if index == self._selected else ' '}{index + 1:2} {name} ", "bold" * (index == self._selected)),
            ("M", "reverse red") if is_muted else " ",
            ("S", "reverse yellow") if is_soloed else " ",
            f"{gain_db:+4.0f} dB ",
        )
        is_dim = not faders.factor(index)
        label.style = "dim" * is_dim
        return painted(label, width) + level_bar(peak_db(self._taps[stem]), width - label.cell_len, is_dim=is_dim)

    def _position(self, while_playing: str = "") -> list[str]:
        if (score := self._separation.score) is None:
            return []
        player = self._live.state_of(Separate).sender()
        minutes, seconds = divmod(int(player.position_s), 60)
        place = f"bar {score.bar_at(player.position_s)} at {minutes}:{seconds:02}"
        if player.position_s >= score.notes["end_s"].max():
            return ["the score has ended"]
        if player.is_playing:
            return [while_playing or place]
        return [f"{place}, waiting for {WAITS_FOR.get(str(player.settings.get('start')), 'the players')}"]
