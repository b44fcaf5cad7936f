"""A progress bar for work that turns out to be long."""

import sys
import time
from contextlib import ExitStack
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

QUIET_S = 0.5


class ProgressBar(ExitStack):
    """Appears on a terminal once the work has gone on for half a second, so quick jobs never even import it."""

    def __init__(self, label: str, *, is_shown: bool = True) -> None:
        super().__init__()
        self._label, self._is_shown = label, is_shown
        self._due_s: float | None = None
        self._bar: Progress | None = None

    def advance_to(self, done: int, total: int | None) -> None:
        self._due_s = self._due_s or time.monotonic() + QUIET_S
        if self._is_shown and self._bar is None and time.monotonic() > self._due_s and sys.stderr.isatty():
            from rich.console import Console
            from rich.markup import escape
            from rich.progress import Progress

            self._bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._task = self._bar.add_task(escape(self._label), total=total)
            self.enter_context(self._bar)
        if self._bar:
            self._bar.update(self._task, completed=done)
