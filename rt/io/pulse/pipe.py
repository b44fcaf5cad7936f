"""The named pipe that holds our sound until the source serves it, and the rules that keep old sound out of it.

Nobody reads while no program listens, and a stopped process finds a backlog when it goes on. Neither may be heard.
"""

import contextlib
import ctypes
import os
import sys
import time
from pathlib import Path

import numpy as np

from sordino.kernels.jit import Floats, Ints, Struct
from sordino.kernels.jit.primitives import address_of, call
from sordino.rt.base.poller import Poller
from sordino.rt.base.system import c_library
from sordino.rt.engine.node import SAMPLE_BYTES

MOST_BLOCKS, LEAST_S = 5, 0.05  # A full queue is this many blocks, but no shorter than this.
STALL_QUEUES = 3  # A pause is a stall if it lasts this many full queues.
UNHEARD_OVERFLOWS = 2  # After so many with no read, nobody listens, and only silence is queued until somebody does.
CYCLES_OF_ROOM = 3  # However long PipeWire's cycles are, this many fit.
CAPACITY_BYTES = 1 << 20  # The most that Linux grants by default, and more than the largest blocks need.
SILENCE_S = 0.02
FIONREAD = 0x541B
WRITER, READER = range(2)


class Pipe(Struct):
    """Both ends are one descriptor, which never blocks."""

    descriptor: int
    block_bytes: int
    most_bytes: int
    silence_bytes: int
    stall_ns: int
    read: int  # These three are the addresses of libc's functions.
    write: int
    ioctl: int
    answers: Ints  # Where `ioctl` answers each of the two threads.
    waste: Floats
    arrived_ns: int  # These seven are written by `put`.
    written_ns: int
    hushed_until_ns: int
    hushed_bytes: int
    left_bytes: int
    unread_overflows: int
    seen_shortfalls: int
    taken_ns: int  # These four are written by `take`. PulseAudio reads for itself.
    cycle_bytes: int
    is_flowing: bool
    shortfalls: int

    def put(self, samples: Floats, now_ns: int) -> int:
        """Queue a block, and return the number of dropouts since the last. [audio-thread]"""
        size_bytes, dropouts = SAMPLE_BYTES * len(samples), self.shortfalls - self.seen_shortfalls
        self.seen_shortfalls += dropouts
        has_stalled, is_first = now_ns - self.arrived_ns > self.stall_ns, self.arrived_ns == 0
        self.arrived_ns = now_ns
        # A backlog is over once the sound has come at under twice its own pace for a while.
        if has_stalled or self.hushed_bytes > 2 * STALL_QUEUES * self.most_bytes:
            self.hushed_until_ns, self.hushed_bytes, self.left_bytes = now_ns + self.stall_ns, 0, 0
        if now_ns < self.hushed_until_ns:
            self.hushed_bytes += size_bytes
            return int(has_stalled and not is_first)
        waiting_bytes = self.waiting_bytes(WRITER)
        if waiting_bytes < self.left_bytes:  # Somebody has read.
            dropouts += 0 < self.unread_overflows < UNHEARD_OVERFLOWS
            self.unread_overflows = 0
        if waiting_bytes > max(self.most_bytes, CYCLES_OF_ROOM * self.cycle_bytes):
            self.empty()
            waiting_bytes = 0
            self.unread_overflows += 1
        if self.unread_overflows >= UNHEARD_OVERFLOWS:
            samples.fill(0)
        self.left_bytes = waiting_bytes + max(call(self.write, self.descriptor, address_of(samples), size_bytes), 0)
        self.written_ns = now_ns
        return dropouts

    def take(self, samples: Floats, now_ns: int) -> None:
        """Fill `samples`. After running dry, give silence until there is a block to spare. [PipeWire's thread]"""
        if now_ns - self.taken_ns > self.stall_ns:  # The first listener has come.
            self.empty()
            self.is_flowing = False
        self.taken_ns, self.cycle_bytes = now_ns, SAMPLE_BYTES * len(samples)
        samples.fill(0)
        if self.is_flowing or self.waiting_bytes(READER) >= self.cycle_bytes + self.block_bytes:
            read_bytes = call(self.read, self.descriptor, address_of(samples), self.cycle_bytes)
            self.is_flowing = read_bytes == self.cycle_bytes
            self.shortfalls += not self.is_flowing

    def waiting_bytes(self, thread: int) -> int:
        call(self.ioctl, self.descriptor, FIONREAD, address_of(self.answers[thread:]))
        return int(self.answers[thread])

    def empty(self) -> None:
        while call(self.read, self.descriptor, address_of(self.waste), SAMPLE_BYTES * len(self.waste)) > 0:
            pass


def new_pipe(rate_hz: int, channels: int, block_frames: int) -> Pipe:
    """Return one that is not open yet."""
    most_frames, frame_bytes = max(MOST_BLOCKS * block_frames, round(LEAST_S * rate_hz)), channels * SAMPLE_BYTES
    return Pipe(
        block_bytes=block_frames * frame_bytes,
        most_bytes=most_frames * frame_bytes,
        silence_bytes=round(SILENCE_S * rate_hz) * frame_bytes,
        stall_ns=round(1e9 * STALL_QUEUES * most_frames / rate_hz),
        unread_overflows=UNHEARD_OVERFLOWS,
        answers=np.zeros(2),
        waste=np.zeros(most_frames * channels),
        **{name: ctypes.cast(c_library()[name], ctypes.c_void_p).value for name in ("read", "write", "ioctl")},
    )


def open_pipe(pipe: Pipe, path: Path) -> None:
    """The caller closes `pipe.descriptor`."""
    if sys.platform == "linux":
        import fcntl

        pipe.descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        with contextlib.suppress(PermissionError):  # The usual size serves the usual blocks.
            fcntl.fcntl(pipe.descriptor, fcntl.F_SETPIPE_SZ, CAPACITY_BYTES)


def silence_in_stalls(pipe: Pipe) -> Poller:
    """While the pump stalls, put silence in place of what it left: a listener that gets nothing at all may hang."""

    def fill() -> None:
        due_s = time.monotonic()
        while poller.pause(due_s - time.monotonic()):
            if time.perf_counter_ns() - pipe.written_ns > pipe.stall_ns:
                with contextlib.suppress(BlockingIOError):
                    os.read(pipe.descriptor, CAPACITY_BYTES)
                os.write(pipe.descriptor, bytes(pipe.silence_bytes))
            due_s = max(due_s + SILENCE_S, time.monotonic())

    poller = Poller(fill)
    return poller
