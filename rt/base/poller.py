"""A thread that works beside the audio until it is told to stop."""

import threading
from collections.abc import Callable
from typing import Self


class Gate:
    """While it is closed, the threads that wait at it take no CPU time at all. [thread-safe]"""

    def __init__(self) -> None:
        self.is_open = True
        self._changed = threading.Condition()

    def set(self, *, is_open: bool) -> None:
        if is_open != self.is_open:
            self.is_open = is_open
            self.nudge()

    def wait(self, should_leave: Callable[[], bool] = bool, timeout_s: float | None = None) -> None:
        """Return once it is open, or `should_leave`, which is asked after each `nudge`."""
        with self._changed:
            self._changed.wait_for(lambda: self.is_open or should_leave(), timeout_s)

    def nudge(self) -> None:
        with self._changed:
            self._changed.notify_all()


class Poller:
    """Runs `work`, which calls `pause` between its rounds, from `start` to `stop` or for a `with` block."""

    def __init__(self, work: Callable[[], object], gate: Gate | None = None) -> None:
        self._stopping, self._gate = threading.Event(), gate or Gate()
        # A daemon, or Python would wait for it before running the exit handler that stops it.
        self._thread = threading.Thread(target=work, daemon=True)

    def pause(self, seconds: float) -> bool:
        """Return False, at once, if it is time to stop. A closed gate makes the pause longer."""
        self._gate.wait(self._stopping.is_set)
        return not self._stopping.wait(seconds)

    def start(self) -> None:
        self._thread.start()

    def stop(self, interrupt: Callable[[], object] = bool) -> None:
        """`interrupt` ends any other wait that `work` may be in."""
        self._stopping.set()
        self._gate.nudge()
        interrupt()
        self._thread.join()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
