"""A separation's part of the live view: a mixing desk with a level for each stem, and the place in the score."""

from typing import TYPE_CHECKING

from sordino.rt.live.live import Live
from sordino.rt.live.tap import Tap
from sordino.rt.music.score import Score
from sordino.rt.plugins.follower import Follower
from sordino.rt.plugins.gain import LOUDEST_DB, SILENT_DB
from sordino.rt.plugins.score_player import ScorePlayer
from sordino.rt.tasks.music.findings import check_fit
from sordino.rt.tasks.music.mix import Mix
from sordino.rt.ui.spectra import level_text
from sordino.rt.ui.terminal.view import LINE_EVERY_S, peak_db

if TYPE_CHECKING:
    from rich.text import Text

GAIN_STEPS_DB = dict.fromkeys("+=→", 3) | dict.fromkeys("-←", -3)
SELECTION_STEPS = {"↑": -1, "↓": 1, "\t": 1}
WAITS_FOR = {"sound": "the first sound", "key": "Enter", "transport": "JACK's transport"}
MOST_NAME_CELLS = 20


class PartsPanel:
    """The `Panel` of a running `separation_graph`. `score` is None if the notes come from a port."""

    is_typing = False

    def __init__(self, live: Live, mix: Mix, score: Score | None) -> None:
        self._live, self._mix, self._score = live, mix, score
        self._selected = 0

    @property
    def _taps(self) -> dict[str, Tap]:
        return dict(zip(self._mix.stems, self._live.output_taps[1:], strict=True))

    @property
    def _player(self) -> Follower | ScorePlayer | None:
        return next(iter((self._live.states_of(Follower) | self._live.states_of(ScorePlayer)).values()), None)

    def check(self) -> None:
        check_fit(self._live)

    def obey(self, key: str) -> None:
        mix, stem = self._mix, self._mix.stems[self._selected]
        if key in SELECTION_STEPS:
            self._selected = (self._selected + SELECTION_STEPS[key]) % len(mix.stems)
        elif key in "123456789" and int(key) <= len(mix.stems):
            self._selected = int(key) - 1
        elif key in GAIN_STEPS_DB:
            mix.gains_db[stem] = min(max(mix.gains_db[stem] + GAIN_STEPS_DB[key], SILENT_DB), LOUDEST_DB)
        elif key == "m":
            mix.muted ^= {stem}
        elif key == "s":
            mix.soloed ^= {stem}
        elif key in "\r\n" and isinstance(self._player, ScorePlayer):
            self._live.set(f"{ScorePlayer.name}.go", 1)
        for fader, level_db in mix.faders_db().items():
            self._live.set(f"{fader}.db", level_db)

    def rows(self, width: int, height: int) -> list["Text"]:
        from rich.text import Text

        stems, room = self._mix.stems, max(height - 2, 1)
        first = min(max(self._selected - room // 2, 0), max(len(stems) - room, 0))
        strips = [self._strip(index, width) for index in range(len(stems))[first : first + room]]
        return [Text(), *strips, Text("".join(self._position()), "bold")]

    def key_hints(self) -> dict[str, str]:
        return {"↑ ↓": "part", "+ -": "gain", "m": "mute", "s": "solo"}

    def plain_fields(self) -> list[str]:
        levels = (f"{stem} {level_text(peak_db(tap, LINE_EVERY_S))}" for stem, tap in self._taps.items())
        return [*levels, *self._position()]

    def _strip(self, index: int, width: int) -> "Text":
        """Draw a stem's settings, and its level before them."""
        from rich.cells import cell_len, set_cell_size
        from rich.text import Text

        from sordino.rt.ui.terminal.meters import level_bar

        mix, stem = self._mix, self._mix.stems[index]
        name = set_cell_size(stem, min(max(map(cell_len, mix.stems)), MOST_NAME_CELLS))
        label = Text.assemble(
            (f"{'>' if index == self._selected else ' '}{index + 1:2} {name} ", "bold" * (index == self._selected)),
            ("M", "reverse red") if stem in mix.muted else " ",
            ("S", "reverse yellow") if stem in mix.soloed else " ",
            f"{mix.gains_db[stem]:+4.0f} dB ",
        )
        strip = level_bar(label, peak_db(self._taps[stem]), width)
        strip.style = "" if mix.is_heard(stem) else "dim"
        return strip

    def _position(self) -> list[str]:
        player, score = self._player, self._score
        if player is None or score is None:
            return []
        minutes, seconds = divmod(int(player.position_s), 60)
        place = f"bar {score.bar_at(player.position_s)} at {minutes}:{seconds:02}"
        if player.position_s >= score.notes["end_s"].max():
            return ["the score has ended"]
        if player.is_playing:
            return [place]
        return [f"{place}, waiting for {WAITS_FOR.get(str(player.settings.get('start')), 'the players')}"]
