"""The named pipe that holds our sound until PulseAudio reads it, and the rules that keep old sound out of it.

Nobody reads while no program listens, and a stopped process finds a backlog when it goes on. Neither may be heard.
"""

import contextlib
import ctypes
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sordino.kernels.jit import Floats, Ints, Struct
from sordino.kernels.jit.primitives import address_of, call
from sordino.rt.base.errors import SordinoError
from sordino.rt.base.system import c_library
from sordino.rt.engine.node import SAMPLE_BYTES
from sordino.rt.io.pulse.sources import CAPACITY_BYTES, discard_waiting, opened_pipe

MOST_BLOCKS, LEAST_S = 5, 0.05  # A full queue is this many blocks, but no shorter than this.
STALL_QUEUES = 3  # A pause is a stall if it lasts this many full queues.
UNHEARD_OVERFLOWS = 2  # After so many with no read, nobody listens, and only silence is queued until somebody does.
FIONREAD = 0x541B


class Pipe(Struct):
    """Both ends are one descriptor, which never blocks."""

    descriptor: int
    block_bytes: int
    most_bytes: int
    stall_ns: int
    read: int  # These three are the addresses of libc's functions.
    write: int
    ioctl: int
    answer: Ints  # Where `ioctl` answers.
    waste: Floats
    arrived_ns: int  # These five are written by `put`.
    hushed_until_ns: int
    hushed_bytes: int
    left_bytes: int
    unread_overflows: int

    def put(self, samples: Floats, now_ns: int) -> int:
        """Queue a block, and return the number of dropouts since the last. [audio-thread]"""
        size_bytes, dropouts = SAMPLE_BYTES * len(samples), 0
        has_stalled = self.arrived_ns != 0 and now_ns - self.arrived_ns > self.stall_ns
        self.arrived_ns = now_ns
        # A backlog is over once the sound has come at under twice its own pace for a while.
        if has_stalled or self.hushed_bytes > 2 * STALL_QUEUES * self.most_bytes:
            self.hushed_until_ns, self.hushed_bytes, self.left_bytes = now_ns + self.stall_ns, 0, 0
        if now_ns < self.hushed_until_ns:
            self.hushed_bytes += size_bytes
            return int(has_stalled)
        call(self.ioctl, self.descriptor, FIONREAD, address_of(self.answer))
        waiting_bytes = self.answer[0]
        if waiting_bytes < self.left_bytes:  # Somebody has read.
            dropouts += 0 < self.unread_overflows < UNHEARD_OVERFLOWS
            self.unread_overflows = 0
        if waiting_bytes > self.most_bytes:
            self.empty()
            waiting_bytes = 0
            self.unread_overflows += 1
        if self.unread_overflows >= UNHEARD_OVERFLOWS:
            samples.fill(0)
        self.left_bytes = waiting_bytes + max(call(self.write, self.descriptor, address_of(samples), size_bytes), 0)
        return dropouts

    def empty(self) -> None:
        while call(self.read, self.descriptor, address_of(self.waste), SAMPLE_BYTES * len(self.waste)) > 0:
            pass


def new_pipe(rate_hz: int, channels: int, block_frames: int) -> Pipe:
    """Return one that is not open yet."""
    most_frames, frame_bytes = max(MOST_BLOCKS * block_frames, round(LEAST_S * rate_hz)), channels * SAMPLE_BYTES
    return Pipe(
        block_bytes=block_frames * frame_bytes,
        most_bytes=most_frames * frame_bytes,
        stall_ns=round(1e9 * STALL_QUEUES * most_frames / rate_hz),
        answer=np.zeros(1),
        waste=np.zeros(most_frames * channels),
        **{name: ctypes.cast(c_library()[name], ctypes.c_void_p).value for name in ("read", "write", "ioctl")},
    )


@contextlib.contextmanager
def opened(pipe: Pipe, path: Path) -> Iterator[None]:
    """It is empty before and after, so that no listener hears what was meant for an earlier one."""
    if not path.is_fifo():
        raise SordinoError(f"the sound server must run on this machine, and share {path.parent}")
    with opened_pipe(path) as pipe.descriptor:
        if sys.platform == "linux":
            import fcntl

            with contextlib.suppress(PermissionError):  # The usual size serves the usual blocks.
                fcntl.fcntl(pipe.descriptor, fcntl.F_SETPIPE_SZ, CAPACITY_BYTES)
        pipe.arrived_ns = pipe.hushed_until_ns = pipe.hushed_bytes = pipe.left_bytes = 0
        pipe.unread_overflows = UNHEARD_OVERFLOWS
        discard_waiting(pipe.descriptor)
        try:
            yield
        finally:
            discard_waiting(pipe.descriptor)
