"""The sound's way on PulseAudio: a compiled loop carries it from a libpulse stream through the engine to a pipe."""

import contextlib
import threading
from ctypes import c_uint32
from pathlib import Path

import numpy as np

from sordino.kernels.jit import Floats, Ints, Pointer, Struct
from sordino.kernels.jit.audit import CALL_BY_ADDRESS, CLOCK_CALLS
from sordino.kernels.jit.primitives import address_of, call, load_acquire, monotonic_ns
from sordino.rt.base.errors import SordinoError
from sordino.rt.base.limits import BLOCK_FRAMES
from sordino.rt.compiled.native import load_functions
from sordino.rt.engine.callback import Engine
from sordino.rt.engine.node import SAMPLE_BYTES
from sordino.rt.io.audio_thread import AudioThread
from sordino.rt.io.jack.callbacks import LOW_HALF
from sordino.rt.io.midi.inbox import Inbox
from sordino.rt.io.pulse.connection import Connection, SampleSpec
from sordino.rt.io.pulse.libraries import give_addresses, libpulse
from sordino.rt.io.pulse.pipe import Pipe, new_pipe, opened
from sordino.rt.io.pulse.reference import Reference

STREAM_READY = 2
SIGN_BIT = 1 << 31
FLOAT32_LE = 5
DONT_MOVE, ADJUST_LATENCY = 0x200, 0x2000
SERVERS_CHOICE = 0xFFFF_FFFF
STREAM_NAME = b"From the real microphone"
SIDE_STREAM_NAME = b"What the loudspeakers play"


class Pump(Struct):
    is_stopping: int  # Written by Python.
    engine: Pointer[Engine]
    inbox: Pointer[Inbox]
    pipe: Pointer[Pipe]
    thread: AudioThread
    mainloop: int
    stream: int
    side_stream: int
    reference: Pointer[Reference]
    block_frames: int
    source_index: int  # The device that the stream was opened on.
    fragment: Ints  # Where libpulse reports an address and a size.
    processed: Floats
    pa_mainloop_iterate: int  # The rest are the addresses of libpulse's functions.
    pa_stream_drop: int
    pa_stream_get_device_index: int
    pa_stream_get_state: int
    pa_stream_peek: int

    def is_on_its_source(self) -> bool:
        """Servers are told not to move our stream. If one does anyway, not a sample more may pass."""
        is_ready = call(self.pa_stream_get_state, self.stream) & LOW_HALF == STREAM_READY
        return is_ready and call(self.pa_stream_get_device_index, self.stream) & LOW_HALF == self.source_index

    def drain(self) -> None:
        fragment, frame_bytes = self.fragment, SAMPLE_BYTES * len(self.engine.sources)
        while call(self.pa_stream_peek, self.stream, address_of(fragment), address_of(fragment[1:])) & LOW_HALF == 0:
            if fragment[1] == 0:
                return
            frames = fragment[1] // frame_bytes if fragment[0] else 0  # No address means a hole.
            self.engine.counters.xruns += frames == 0
            for first in range(0, frames, BLOCK_FRAMES):
                self.carry(fragment[0] + first * frame_bytes, min(frames - first, BLOCK_FRAMES))
            call(self.pa_stream_drop, self.stream)

    def drain_side(self) -> None:
        fragment, stream = self.fragment, self.side_stream
        while call(self.pa_stream_peek, stream, address_of(fragment), address_of(fragment[1:])) & LOW_HALF == 0:
            if fragment[1] == 0:
                return
            if fragment[0]:
                self.reference.put(fragment[0], fragment[1] // SAMPLE_BYTES)
            call(self.pa_stream_drop, stream)

    def carry(self, source: int, frames: int) -> None:
        engine = self.engine
        self.inbox.begin_block(engine, frames, monotonic_ns())
        self.inbox.end_block(engine, frames, 0)
        self.reference.run(engine, source, address_of(self.processed), frames, 2 * self.block_frames)
        engine.counters.xruns += self.pipe.put(self.processed[: frames * len(engine.sources)], monotonic_ns())


def run_pump(pump: Pump) -> None:
    """Return when asked to, or when the stream has ended. [audio-thread]"""
    pump.thread.introduce()
    while not load_acquire(address_of(pump, "is_stopping")):
        if call(pump.pa_mainloop_iterate, pump.mainloop, 1, 0) & SIGN_BIT or not pump.is_on_its_source():
            return
        if pump.side_stream:
            pump.drain_side()
        pump.drain()


class PulseStream:
    """From `open` to `close`, a thread of ours runs libpulse's loop in compiled code, and no other may touch it."""

    def __init__(self, pipe_path: Path, rate_hz: int, channels: int, block_frames: int, reference: Reference) -> None:
        self._pipe_path, self._sample_spec = pipe_path, SampleSpec(FLOAT32_LE, rate_hz, channels)
        pipe = new_pipe(rate_hz, channels, block_frames)
        self.context = Pump(pipe=pipe, fragment=np.zeros(2), processed=np.zeros(BLOCK_FRAMES * channels))
        self.context.reference, self.context.block_frames = reference, block_frames
        self.context.thread.prepare()
        give_addresses(self.context, libpulse(), "pa_")
        self._library = load_functions(run_pump, allowed=[CALL_BY_ADDRESS, *CLOCK_CALLS])
        self._thread = threading.Thread()
        self._opened = contextlib.ExitStack()

    @property
    def is_flowing(self) -> bool:
        return self._thread.is_alive()

    def open(self, source: str, monitor: str | None) -> None:
        pa, pump = libpulse(), self.context
        server = self._opened.enter_context(Connection())
        pump.reference.restart()
        pump.side_stream = self._record(server, monitor, SIDE_STREAM_NAME) if monitor else 0
        stream = self._record(server, source, STREAM_NAME)
        self._opened.enter_context(opened(pump.pipe, self._pipe_path))
        pump.mainloop, pump.stream, pump.source_index = server.mainloop, stream, pa.pa_stream_get_device_index(stream)
        pump.is_stopping = pump.thread.native_id = 0
        self._thread = threading.Thread(target=self._library.functions["run_pump"], args=[pump.address], daemon=True)
        self._thread.start()
        self._opened.callback(self._thread.join)
        self._opened.callback(server.interrupt)

    def close(self) -> None:
        self.context.is_stopping = 1
        self._opened.close()

    def _record(self, server: Connection, source: str, name: bytes) -> int:
        pa = libpulse()
        stream = pa.pa_stream_new(server.context, name, self._sample_spec, None)
        if not stream:
            raise server.failure("cannot open a stream")
        self._opened.callback(pa.pa_stream_unref, stream)
        buffering = (c_uint32 * 5)(*[SERVERS_CHOICE] * 4, self.context.pipe.block_bytes)
        pa.pa_stream_connect_record(stream, source.encode(), buffering, DONT_MOVE | ADJUST_LATENCY)
        if not server.reaches(STREAM_READY, lambda: pa.pa_stream_get_state(stream)):
            raise server.failure(f"cannot open {source}")
        if pa.pa_stream_get_device_name(stream) != source.encode():
            raise SordinoError(f"the sound server gave us another device in place of {source}")
        return int(stream)
