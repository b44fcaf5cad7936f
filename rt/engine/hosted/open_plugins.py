"""The hosted plugins that are open in this process, the thread that polls them, and what is done about their delay."""

import atexit
import functools
import gc
import os
import queue
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, TypeVar

from sordino.kernels.jit import Floats
from sordino.rt.base.atomic import is_stream
from sordino.rt.base.remarks import log
from sordino.rt.contract.plugin import Plugin
from sordino.rt.engine.hosted.status import Status
from sordino.rt.engine.running_graph import RunningGraph
from sordino.rt.engine.schedule import Plan

POLL_S = 0.02  # Plugins ask for the main thread by a flag, since waking it would cost the audio thread a system call.
EAGER_POLL_S = 0.0002  # After a poll that found work, since a file's run may wait for the main thread at every block.

CLOSING_S = 5
_telling = threading.RLock()
T = TypeVar("T")
Check = Callable[[RunningGraph], AbstractContextManager[object]]


class MainThread:
    """It is CLAP's main thread, which must stay one while streams open on any."""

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
        all_rest = {plugin.is_resting for plugin in OPEN_PLUGINS.copy()} == {True}
        try:
            task, future = self._tasks.get(timeout=pause_s if self.polls and not all_rest else None)
        except queue.Empty:
            return
        try:
            future.set_result(task())
        except Exception as error:
            future.set_exception(error)


main_thread = functools.cache(MainThread)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=main_thread.cache_clear)


class OpenPlugin:
    def __init__(self, reference: str, rate_hz: float, status: Status) -> None:
        self.reference, self.rate_hz, self.status = reference, rate_hz, status
        self.is_told = self.is_resting = self._is_watched = self._is_failure_told = False

    @contextmanager
    def listed(self) -> Iterator[None]:
        """It may be left in a finaliser, on any thread."""
        OPEN_PLUGINS.add(self)
        try:
            yield
        finally:
            if self._is_watched:
                main_thread().submit(self._leave)
            else:
                OPEN_PLUGINS.remove(self)

    def watch(self, learned_latencies: dict[float, int], controls: Floats) -> None:
        """A latency that comes while `controls` are as they are now goes into `learned_latencies`."""
        self._learned, self._controls, self._first_controls = learned_latencies, controls, controls.tobytes()
        self._is_watched = True
        main_thread().submit(functools.partial(main_thread().polls.add, self.look))

    @property
    def needs_restart(self) -> bool:
        return (self.status.is_out_of_step or self.status.wants_restart) and not self.is_told

    def tell(self) -> None:
        status = self.status
        with _telling:
            if not self.needs_restart:
                return
            self.is_told = True
            if status.wants_restart:
                log.warning("%s asks for a restart, as for a new latency; start it with these settings", self.reference)
            else:
                since_s = status.unmet_since_frame / self.rate_hz
                change = f"its latency went from {status.declared_frames} to {status.unmet_frames} frames"
                log.warning("%s is out of step from %.2f s on: %s", self.reference, since_s, change)

    def learn(self) -> bool:
        """Return whether the plugin's next stream will have a longer latency than this one."""
        status = self.status
        with _telling:
            if status.unmet_frames <= status.declared_frames or self._controls.tobytes() != self._first_controls:
                return False
            self._learned[self.rate_hz] = max(self._learned.get(self.rate_hz, 0), status.unmet_frames)
            return True

    def look(self) -> None:
        self.learn()
        with _telling:
            if self.status.failed_frames and not self._is_failure_told:
                self._is_failure_told = True
                log.warning("%s has failed to process some audio, and gives silence in its place", self.reference)
        if self.needs_restart and not any(self in tended() for tended in _tenders.copy()):
            self.tell()

    def _leave(self) -> None:
        self.look()
        main_thread().polls.discard(self.look)
        OPEN_PLUGINS.remove(self)


OPEN_PLUGINS: set[OpenPlugin] = set()
LIBRARIES = ExitStack()  # What each plugin library wants called once all its plugins are gone.
_tenders: set[Callable[[], Collection[OpenPlugin]]] = set()


def open_plugins(running: RunningGraph) -> dict[str, OpenPlugin]:
    """Return the foreign plugins that an engine runs, by their names in its graph."""
    entries = {name: state.keep_alive.get(OpenPlugin) for name, state in running.states_of(Plugin).items()}
    return {name: entry for name, entry in entries.items() if entry}


def set_resting(plan: Plan, *, is_resting: bool) -> None:
    """The main thread stops polling while every open plugin rests."""
    for instance in plan.instances.values():
        if plugin := instance.state.keep_alive.get(OpenPlugin):
            plugin.is_resting = is_resting
            main_thread().submit(bool)  # It may be waiting for a task.


def allow_waiting(running: RunningGraph) -> None:
    """Let the plugins of an engine that no device drives wait for the main thread."""
    for plugin in open_plugins(running).values():
        plugin.status.may_wait = True


@contextmanager
def tending(plugins: Callable[[], Collection[OpenPlugin]]) -> Iterator[None]:
    """Meanwhile the caller answers for these plugins: it starts them anew, and calls `tell` where that is no help."""
    _tenders.add(plugins)
    try:
        yield
    finally:
        _tenders.remove(plugins)


@atexit.register
def look_at_all() -> None:
    """A stream may be done before the next poll."""
    for plugin in OPEN_PLUGINS.copy():
        plugin.look()


@atexit.register
def close_libraries() -> None:
    """They stay open if a plugin might still be running."""

    def close() -> None:
        if not OPEN_PLUGINS:
            LIBRARIES.close()

    if OPEN_PLUGINS:
        gc.collect()
    if main_thread.cache_info().currsize:  # Plugins may be waiting there to be destroyed.
        with suppress(TimeoutError):
            main_thread().submit(close).result(CLOSING_S)
    else:
        close()


class _ReportedLate(Exception):
    """Abandons the output of a first run."""


def rerun_if_late(run: Callable[[Check], T], *files: Path) -> T:
    """Call `run`, and again if a plugin reports on the way a longer latency than it began with.

    `run` processes within `check(running)`, before its output is put in place. `files` are its source and target.
    """
    if not any(map(is_stream, files)):
        try:
            return run(_abandoning_if_late)
        except _ReportedLate as late:
            log.info("%srunning again, since %s", f"{files[0]}: " if files else "", late)
    return run(nullcontext)


@contextmanager
def _abandoning_if_late(running: RunningGraph) -> Iterator[None]:
    plugins = open_plugins(running).values()
    with tending(lambda: plugins):
        yield
        if late := [plugin for plugin in plugins if plugin.learn()]:
            for plugin in plugins:
                plugin.is_told = True
            raise _ReportedLate(f"the latency of {late[0].reference} rose to {late[0].status.unmet_frames} frames")
    for plugin in plugins:
        plugin.tell()
