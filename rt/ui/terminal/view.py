"""What a live run shows: a moving picture on a terminal, plain lines anywhere else."""

import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from sordino.rt.live.live import Live
from sordino.rt.live.tap import Tap
from sordino.rt.ui.spectra import decibels, level_text

if TYPE_CHECKING:
    from rich.console import Console, RenderableType
    from rich.text import Text

REFRESH_S = 1 / 15
LINE_EVERY_S = 1.0
METER_S = 0.15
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

    def rows(self, width: int, height: int) -> list["Text"]:
        """Draw in about `height` lines."""
        return []

    def key_hints(self) -> dict[str, str]:
        """Return what each key does."""
        return {}

    def plain_fields(self) -> list[str]:
        """Return what stands for the rows where there is no terminal."""
        return []


class LiveView:
    """Shows a running `Live` on stderr until its time is up, `should_stop()`, or the user presses q."""

    def __init__(self, live: Live, panel: Panel, should_stop: Callable[[], bool], *, is_recorded: bool = False) -> None:
        """`is_recorded` says that the verb itself keeps what the run gives."""
        self._is_recorded = is_recorded
        self._live, self._panel, self._should_stop = live, panel, should_stop
        self._wants_to_quit = False

    def run(self) -> None:
        self._say(self._live.device.description)
        request = self._live.request
        if self._live.midi_destination:
            self._say(f"MIDI goes to {self._live.midi_destination}")
        is_used = request.plays or request.virtual_mic or request.midi_out or self._live.midi_path
        is_bare = not self._live.graph.steps  # With no plugin, the run is there to be listened to.
        if request.connect and not (is_used or is_bare or self._live.is_recording or self._is_recorded):
            self._say("nothing is played or recorded: add --monitor (wear headphones), --output-device NAME or -o FILE")
        if sys.stderr.isatty():
            self._draw_until_done()
        else:
            self._print_until_done()
        self._say(self._status())

    def _goes_on(self) -> bool:
        self._panel.check()
        return not (self._wants_to_quit or self._should_stop() or self._live.wait(REFRESH_S))

    def _print_until_done(self) -> None:
        due_s = time.monotonic() + LINE_EVERY_S
        while self._goes_on():
            self._live.gate.wait(self._should_stop)
            if time.monotonic() > due_s and not self._live.is_waiting:
                due_s = time.monotonic() + LINE_EVERY_S
                source, output = (level_text(peak_db(tap, LINE_EVERY_S)) for tap in self._taps)
                self._say(", ".join([self._status(), f"in {source}", f"out {output}", *self._panel.plain_fields()]))

    def _draw_until_done(self) -> None:
        from rich.console import Console
        from rich.live import Live as Screen

        from sordino.rt.ui.terminal.keys import key_presses

        console = Console(stderr=True)
        with (
            key_presses() as pressed,
            Screen(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as screen,
        ):
            while self._goes_on():
                for key in pressed():
                    self._obey(key)
                screen.update(self._picture(console), refresh=True)

    def _obey(self, key: str) -> None:
        if self._panel.is_typing:
            self._panel.obey(key)
        elif (key := key.lower()) == "q":
            self._wants_to_quit = True
        elif key in "b ":
            self._live.bypass = not self._live.bypass
        else:
            self._panel.obey(key)

    def _picture(self, console: "Console") -> "RenderableType":
        from rich.console import Group
        from rich.text import Text

        from sordino.rt.ui.terminal.meters import MARGIN, hint_lines, level_bar

        hints = {"b": f"bypass: {'ON' if self._live.bypass else 'off'}", **self._panel.key_hints(), "q": "quit"}
        hints = self._panel.key_hints() if self._panel.is_typing else hints
        status = (
            Text("waiting for the audio to come back", "reverse") if self._live.is_waiting else Text(self._status())
        )
        (width, height), (source, output) = console.size, self._taps
        most_lines = 1 if height < SMALL_LINES else 3
        footer = [*status.wrap(console, width)[:most_lines], *hint_lines(hints, width)[:most_lines]]
        return Group(
            level_bar(Text("in".ljust(MARGIN)), peak_db(source), width),
            level_bar(Text("out".ljust(MARGIN)), peak_db(output), width),
            *self._panel.rows(width, height - OWN_LINES - len(footer)),
            *footer,
        )

    @property
    def _taps(self) -> tuple[Tap, Tap]:
        return self._live.input_tap, self._live.output_tap

    def _status(self) -> str:
        live, statistics = self._live, self._live.statistics
        return (
            f"{statistics.seconds:.1f} s{' recorded' if live.is_recording else ''}, "
            f"delay {1000 * live.latency_frames / live.rate_hz:.1f} ms"
            f" + {1000 * live.device.reported_latency_s:.1f} ms reported by the device, "
            f"DSP load {100 * statistics.load:.2f}%, "
            f"late callbacks {statistics.late_callbacks}, xruns {statistics.xruns}"
        )

    @staticmethod
    def _say(line: str) -> None:
        print(line, file=sys.stderr, flush=True)


def peak_db(tap: Tap, seconds: float = METER_S) -> float:
    return float(decibels(abs(tap.latest(int(seconds * tap.rate_hz))).max().astype(float) ** 2))
