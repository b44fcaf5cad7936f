"""What a live run prints where there is no terminal: a line for each change, and for trouble."""

import time
from collections.abc import Callable

from sordino.rt.live.live import Live

QUIET_S = 10.0  # Dropouts that follow one another are told together.


class Journal:
    def __init__(self, live: Live, state: Callable[[], str]) -> None:
        """`state` returns what the verb is doing, if it has anything to say."""
        self._live, self._state = live, state
        self._told: list[str] = []
        self._dropouts, self._quiet_until_s = 0, 0.0

    def news(self) -> list[str]:
        """Return the lines that are new since the last call."""
        now = self._state().splitlines()
        if device := self._live.virtual_mic:
            now.append(f"listening: {', '.join(device.listeners) or 'nobody'}")
        lines = [line for line in now if line not in self._told]
        self._told = now
        statistics, now_s = self._live.statistics, time.monotonic()
        if statistics.xruns > self._dropouts and now_s > self._quiet_until_s:
            lines.append(f"{statistics.xruns - self._dropouts} dropout(s), {statistics.xruns} in all")
            self._dropouts, self._quiet_until_s = statistics.xruns, now_s + QUIET_S
        return lines
