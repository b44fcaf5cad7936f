"""The thread on which a driver calls us, and its priority."""

import contextlib
import ctypes
import os
import sys
import time

from sordino.kernels.jit import Struct
from sordino.kernels.jit.primitives import call
from sordino.rt.engine.controller import PATIENCE_S

PRIORITY = 5  # What jackd gives its clients by default: under its own, and under the sound card's interrupts.


class AudioThread(Struct):
    native_id: int  # Written by the audio thread.
    get_native_id: int

    def prepare(self) -> None:
        """Plain Python. The function is a bare wrapper of each system's gettid, and needs no GIL. [main-thread]"""
        self.get_native_id = ctypes.cast(ctypes.pythonapi.PyThread_get_thread_native_id, ctypes.c_void_p).value or 0

    def introduce(self) -> None:
        """Costs one system call, in the first callback. [audio-thread]"""
        if self.native_id == 0:
            self.native_id = call(self.get_native_id)


def request_realtime(thread: AudioThread) -> None:
    """Wait for the first callback, and raise its thread's priority unless the driver has. A refusal is no error."""
    deadline_s = time.monotonic() + PATIENCE_S
    while not thread.native_id and time.monotonic() < deadline_s:
        time.sleep(0.001)
    if sys.platform == "linux" and thread.native_id and not is_realtime(thread):
        import resource

        limit, _ = resource.getrlimit(resource.RLIMIT_RTPRIO)
        priority = limit if 0 < limit < PRIORITY else PRIORITY  # Root needs no limit.
        with contextlib.suppress(OSError):
            os.sched_setscheduler(thread.native_id, os.SCHED_FIFO, os.sched_param(priority))


def is_realtime(thread: AudioThread) -> bool:
    """Ask the kernel. Only Linux tells."""
    if sys.platform == "linux" and thread.native_id:
        with contextlib.suppress(ProcessLookupError):
            return os.sched_getscheduler(thread.native_id) & ~os.SCHED_RESET_ON_FORK in (os.SCHED_FIFO, os.SCHED_RR)
    return False
