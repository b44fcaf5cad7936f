"""A thread that works beside the audio until it is told to stop."""

import threading
from collections.abc import Callable
from typing import Self


class Poller:
    """Runs `work`, which calls `pause` between its rounds, from `start` to `stop` or for a `with` block."""

    def __init__(self, work: Callable[[], object]) -> None:
        self._stopping = threading.Event()
        # A daemon, or Python would wait for it before running the exit handler that stops it.
        self._thread = threading.Thread(target=work, daemon=True)

    def pause(self, seconds: float) -> bool:
        """Return False, at once, if it is time to stop."""
        return not self._stopping.wait(seconds)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
