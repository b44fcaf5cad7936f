"""What a live run shows: a moving picture on a terminal, a line for each change anywhere else."""

import re
import sys
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from sordino.rt.graphs.mapping import WHOLE_BYPASS, WHOLE_MUTE
from sordino.rt.live.live import Live
from sordino.rt.live.meters import CpuMeter, peak_db
from sordino.rt.ui.messages import one_line, settings_text
from sordino.rt.ui.terminal.journal import Journal

if TYPE_CHECKING:
    from sordino.rt.ui.terminal.screen import Line

REFRESH_S = 0.1
JOURNAL_S = 0.25
STATUS_S = 1.0
OWN_LINES = 3  # Two meters, and one to spare so that the terminal never scrolls.
SMALL_LINES = 16  # Under this, the status and the keys get one line each.


class Panel:
    """What a verb adds to the view. Only `rows` may import rich, which a run without a terminal never loads."""

    @property
    def is_typing(self) -> bool:
        """Whether every key is text for it."""
        return False

    def check(self) -> None:
        """Raise what should stop the run."""

    def obey(self, key: str) -> None:
        """Take a key that the view has no use for."""

    def rows(self, width: int, height: int) -> Sequence["Line"]:
        """Draw in about `height` lines."""
        return []

    def key_hints(self) -> dict[str, str]:
        """Return what each key does."""
        return {}

    def details(self) -> list[str]:
        """Return what stands for the rows in `sordino status`. [thread-safe]"""
        return []

    def state(self) -> str:
        """Return lines that change seldom. Where there is no terminal, each is printed whenever it has."""
        return ""


def _can_draw() -> bool:
    if not sys.stderr.isatty():
        return False
    from sordino.rt.ui.terminal.screen import console

    return not (console().is_dumb_terminal or console().legacy_windows)


def _wrapped(fields: str, width: int) -> list[str]:
    """Break lines only after a comma."""
    return re.findall(rf"\S.{{0,{max(width - 2, 0)}}}(?:,|$)|\S[^,]*,?", fields)


class LiveView:
    """Shows a running `Live` on stderr until its time is up, `should_stop()`, or the user presses q."""

    def __init__(self, live: Live, panel: Panel, should_stop: Callable[[], bool], *, is_recorded: bool = False) -> None:
        """`is_recorded` says that the verb itself keeps what the run gives."""
        self._is_recorded = is_recorded
        self._live, self._panel, self._should_stop = live, panel, should_stop
        self._wants_to_quit = False
        self._cpu, self._status_lines, self._status_due_s = CpuMeter(), list[str](), 0.0

    def run(self) -> None:
        self._say(self._live.device.description)
        request = self._live.request
        if self._live.midi_destination:
            self._say(f"MIDI goes to {self._live.midi_destination}")
        is_used = request.plays or request.virtual_mic or request.midi_out or self._live.midi_path
        is_bare = not self._live.graph.steps  # With no plugin, the run is there to be listened to.
        if request.connect and not (is_used or is_bare or self._live.is_recording or self._is_recorded):
            self._say("nothing is played or recorded: add --monitor (wear headphones), --output-device NAME or -o FILE")
        whole_run = CpuMeter()
        if _can_draw():
            self._draw_until_done()
        else:
            self._print_until_done()
        self._say(", ".join(filter(None, [self._status(whole_run), *self._panel.details()])))

    def _goes_on(self, wait_s: float) -> bool:
        is_over = self._wants_to_quit or self._should_stop() or self._live.wait(wait_s)
        self._panel.check()
        return not is_over

    def _print_until_done(self) -> None:
        journal = Journal(self._live, self._panel.state)
        self._live.watchers.append(lambda changed: self._say(f"set {settings_text(changed)}"))
        self._say(f"running{', muted' * self._live.mute}, {self._delay()}")
        while self._goes_on(JOURNAL_S):
            is_asleep = not self._live.gate.is_open  # First, so that the news of it is told before the wait.
            for line in journal.news():
                self._say(line)
            if is_asleep:
                self._live.gate.wait(self._should_stop)

    def _draw_until_done(self) -> None:
        from sordino.rt.ui.terminal.keys import key_presses
        from sordino.rt.ui.terminal.screen import open_screen

        with key_presses() as pressed, open_screen() as screen:
            self._cpu = CpuMeter()
            while self._goes_on(REFRESH_S):
                for key in pressed():
                    self._obey(key)
                screen.show(self._picture())

    def _obey(self, key: str) -> None:
        if self._panel.is_typing:
            self._panel.obey(key)
        elif (key := key.lower()) == "q":
            self._wants_to_quit = True
        elif key in "b ":
            self._live.change({WHOLE_BYPASS: not self._live.bypass})
        elif key == "x":
            self._live.change({WHOLE_MUTE: not self._live.mute})
        else:
            self._panel.obey(key)

    def _picture(self) -> list[str]:
        from sordino.rt.ui.terminal.meters import MARGIN, hint_lines, level_bar
        from sordino.rt.ui.terminal.screen import PLAIN, console, painted, style_code

        live, hints, (width, height) = self._live, self._panel.key_hints(), console().size
        if not self._panel.is_typing:
            bypass, mute = ("ON" if is_on else "off" for is_on in (live.bypass, live.mute))
            hints = {"b": f"bypass: {bypass}", "x": f"mute: {mute}", **hints, "q": "quit"}
        if (now_s := time.monotonic()) > self._status_due_s:
            self._status_lines, self._status_due_s = _wrapped(self._status(self._cpu), width), now_s + STATUS_S
        is_asleep = bool(live.virtual_mic and live.virtual_mic.is_asleep)
        pause = "waiting for the audio to come back" if live.is_waiting else "asleep: nobody listens" * is_asleep
        status = [style_code("reverse") + pause + PLAIN] if pause else self._status_lines
        most_lines = 1 if height < SMALL_LINES else 3
        footer = [*status[:most_lines], *hint_lines(tuple(hints.items()), width)[:most_lines]]
        levels = {"in": live.input_tap, "out": live.output_tap}
        lines = [
            *(
                name.ljust(MARGIN) + level_bar(peak_db(tap), width - MARGIN)
                for name, tap in levels.items()
                if not pause
            ),
            *(() if is_asleep else self._panel.rows(width, height - OWN_LINES - len(footer))),
            *footer,
        ]
        return [painted(line, width) for line in lines[: height - 1]]

    def _delay(self) -> str:
        live = self._live
        device_ms = 1000 * live.device.reported_latency_s
        return f"delay {1000 * live.latency_frames / live.rate_hz:.1f} ms + {device_ms:.1f} ms reported by the device"

    def _status(self, cpu: CpuMeter) -> str:
        statistics = self._live.statistics
        return (
            f"{statistics.seconds:.1f} s{' recorded' * self._live.is_recording}, {self._delay()}, "
            f"CPU {cpu.read_percent():.1f}%, late callbacks {statistics.late_callbacks}, xruns {statistics.xruns}"
        )

    @staticmethod
    def _say(line: str) -> None:
        print(one_line(line) + "\n", end="", file=sys.stderr, flush=True)  # In one piece: two threads print.
