"""The thread that polls running plugins. It is CLAP's main thread, which must stay one while streams open on any."""

import functools
import os
import queue
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")
POLL_S = 0.02  # Plugins ask for the main thread by a flag, since waking it would cost the audio thread a system call.
EAGER_POLL_S = 0.0002  # After a poll that found work, since a file's run may wait for the main thread at every block.


class MainThread:
    def __init__(self) -> None:
        self.polls: set[Callable[[], bool | None]] = set()  # Only this thread changes them. True means work was done.
        self._tasks: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()
        threading.Thread(target=self._serve, name="clap-main", daemon=True).start()

    def submit(self, task: Callable[[], T]) -> "Future[T]":
        """[thread-safe, also in a finaliser]"""
        future: Future[T] = Future()
        self._tasks.put((task, future))
        return future

    def _serve(self) -> None:
        pause_s = POLL_S
        while True:
            self._do_next_task(pause_s)
            outcomes = [poll() for poll in self.polls]
            pause_s = EAGER_POLL_S if any(outcomes) else min(1.5 * pause_s, POLL_S)

    def _do_next_task(self, pause_s: float) -> None:
        try:
            task, future = self._tasks.get(timeout=pause_s if self.polls else None)
        except queue.Empty:
            return
        try:
            future.set_result(task())
        except Exception as error:
            future.set_exception(error)


main_thread = functools.cache(MainThread)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=main_thread.cache_clear)
