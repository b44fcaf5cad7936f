"""The recording of a live graph's outputs, each to its file, all of the same frames."""

import contextlib
import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from sordino.rt.base.errors import UsageError
from sordino.rt.live.recorder import Recorder
from sordino.rt.live.stretch import Stretch, TappedOutput

FileName: TypeAlias = str | os.PathLike[str]


class Take:
    """Ends after `seconds`, if that is given. Its files keep the rate at which it began. [thread-safe]"""

    def __init__(self, outputs: Sequence[TappedOutput], seconds: float | None, *, raw_subtype: str | None) -> None:
        self._stretches = [Stretch(outputs, seconds)]
        self.rate_hz = self._stretches[0].rate_hz
        self._changing = threading.RLock()
        self.recorders: list[Recorder] = []
        with contextlib.ExitStack() as stack:
            stack.callback(self.discard)
            for index, output in enumerate(outputs):
                if output.path is not None:
                    self.recorders.append(Recorder(self._stretches, index, output.path, raw_subtype=raw_subtype))
            stack.pop_all()

    @property
    def is_complete(self) -> bool:
        with self._changing:
            return self._stretches[-1].remaining_s == 0

    def forfeit(self, seconds: float) -> None:
        """End this much sooner, for time that passed with no audio."""
        with self._changing:
            self._stretches[-1].shorten(seconds)

    def go_on_with(self, outputs: Sequence[TappedOutput]) -> None:
        """Change to the taps of an engine for another rate."""
        with self._changing:
            last = self._stretches[-1]
            if not last.has_ended.is_set():
                self._stretches.append(Stretch(outputs, last.remaining_s))  # First, or a recorder would finish.
                last.end()

    def check(self) -> None:
        """Raise what should end the run, such as a pipe whose reader has left."""
        for recorder in self.recorders:
            recorder.check()

    def tell_of_delays(self) -> None:
        for recorder in self.recorders:
            recorder.tell_of_delay()

    def finish(self) -> list[str]:
        """End the take here, finish every file even if one fails, and return remarks for the user."""
        with self._changing:
            self._stretches[-1].end()
        notes: list[str] = []
        with contextlib.ExitStack() as stack:
            for recorder in reversed(self.recorders):
                stack.callback(lambda each: notes.extend(each.finish()), recorder)
        return notes

    def discard(self) -> None:
        for recorder in self.recorders:
            recorder.discard()


def record_paths(record: FileName | Sequence[FileName | None] | None, outputs: int) -> list[Path | None]:
    names = [record, *[None] * (outputs - 1)] if record is None or isinstance(record, str | os.PathLike) else record
    if len(names) != outputs:
        raise UsageError(f"the graph has {outputs} output(s), so record needs as many files or None, not {len(names)}")
    files = [os.path.realpath(name) for name in names if name is not None]
    if len(set(files)) < len(files):
        raise UsageError("two outputs cannot be recorded to one file; give each its own")
    return [None if name is None else Path(name) for name in names]
