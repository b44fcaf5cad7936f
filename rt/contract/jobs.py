"""Slow work that a plugin hands to another thread, and whose result takes effect at a fixed frame."""

import threading
from collections.abc import Callable

from sordino.kernels.jit import Struct, i32
from sordino.kernels.jit.audit import CALL_BY_ADDRESS, SLEEP_CALLS
from sordino.kernels.jit.primitives import (
    address_of,
    call,
    flush_subnormals,
    load_acquire,
    restore_float_mode,
    sleep_us,
    store_release,
)
from sordino.rt.compiled.native import load_functions

IDLE, REQUESTED, DONE = range(3)
POLL_US = 500  # The worker polls because waking it would cost the audio thread a system call.


class Job(Struct):
    """At most one piece of work in flight. `phase` says which thread owns the job's part of the plugin's state."""

    phase: int
    state: int
    work: int
    apply_work: int
    due_frame: int
    is_late: bool
    late_count: int
    has_worker: bool

    def request(self, due_frame: int) -> bool:
        """[audio-thread]"""
        if self.work == 0 or load_acquire(address_of(self, "phase")) != IDLE:
            return False
        self.due_frame, self.is_late = due_frame, False
        store_release(address_of(self, "phase"), REQUESTED)
        return True

    def request_at_leisure(self) -> None:
        """Ask for work that has no due frame, and so cannot be late. [audio-thread]"""
        if self.request(0):
            self.is_late = True  # As if counted already.

    def work_if_requested(self) -> None:
        """[worker thread, or the audio thread if there is no worker]"""
        if load_acquire(address_of(self, "phase")) == REQUESTED:
            call(self.work, self.state)
            store_release(address_of(self, "phase"), DONE)

    def apply_if_due(self, now_frame: int) -> None:
        """Never waits: a late result is counted, and applied when it has come. [audio-thread]"""
        if not self.has_worker:
            self.work_if_requested()
        phase = load_acquire(address_of(self, "phase"))
        if phase == IDLE or now_frame < self.due_frame:
            return
        if phase == DONE:
            call(self.apply_work, self.state)
            store_release(address_of(self, "phase"), IDLE)
        elif not self.is_late:
            self.is_late = True
            self.late_count += 1


class StopFlag(Struct):
    is_raised: int


def serve_job(job: Job, stop: StopFlag) -> None:
    mode = flush_subnormals()  # As on the audio thread, where the same work runs for files.
    while not load_acquire(address_of(stop, "is_raised")):
        job.work_if_requested()
        sleep_us(i32(POLL_US))
    restore_float_mode(mode)


class Worker:
    """A thread that runs `work` until its flag is raised. Compiled code can read that without the GIL."""

    def __init__(self, work: Callable[[StopFlag], object]) -> None:
        self._stop = StopFlag()
        self._thread = threading.Thread(target=work, args=[self._stop], daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stop.is_raised = 1
        self._thread.join()


def worker_for(job: Job) -> Worker:
    """Serve one plugin's jobs in compiled code, so that a held GIL cannot make them late."""
    serve = load_functions(serve_job, allowed=(CALL_BY_ADDRESS, *SLEEP_CALLS)).functions["serve_job"]
    job.has_worker = True
    return Worker(lambda stop: serve(job.address, stop.address))
