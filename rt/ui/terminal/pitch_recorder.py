"""The live view of `sordino pitch` while it writes a table."""

import math

from sordino.rt.base.remarks import remark
from sordino.rt.live.live import Live
from sordino.rt.plugins.pitch import Pitch
from sordino.rt.tasks.music.pitches import ROWS_PER_S, Grid, History, PitchTable
from sordino.rt.ui.terminal.keyboard_panel import KeyboardPanel


class PitchRecorder(KeyboardPanel):
    """Writes the new rows whenever the view turns. The plugin's history lets that stall for ten seconds."""

    def __init__(self, live: Live, table: PitchTable, seconds: float | None) -> None:
        super().__init__(live)
        self._table, self._left_s, self._has_lost_rows = table, seconds or math.inf, False
        self._follow(live.state_of(Pitch))

    def check(self) -> None:
        self._table.write(self._grid.take(self._history.new_rows(), self._left_s))
        self._has_lost_rows |= self._history.lost_rows > 0
        if (state := self._live.state_of(Pitch)) is not self._history.state:  # The rate has changed.
            self._left_s -= self._grid.rows / ROWS_PER_S
            self._follow(state)

    def finish(self) -> None:
        """Write the last rows."""
        self.check()
        if self._has_lost_rows:
            remark("the pitches could not be written in time, so some rows are empty")

    def _follow(self, state: Pitch) -> None:
        self._history = History(state)
        self._grid = Grid(self._history.hop_s)
