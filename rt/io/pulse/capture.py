"""The real microphone through libpulse, and the compiled loop that carries its audio through the engine to the pipe."""

import contextlib
import threading
import time
from collections.abc import Callable
from ctypes import c_uint32

from sordino.kernels.jit import Floats, Ints, Pointer, Struct
from sordino.kernels.jit.audit import CALL_BY_ADDRESS, CLOCK_CALLS
from sordino.kernels.jit.primitives import address_of, call, load_acquire, monotonic_ns
from sordino.rt.base.errors import SordinoError
from sordino.rt.base.limits import BLOCK_FRAMES
from sordino.rt.compiled.native import Library, load_functions
from sordino.rt.engine.callback import Engine
from sordino.rt.engine.node import SAMPLE_BYTES
from sordino.rt.io.audio_thread import AudioThread
from sordino.rt.io.jack.callbacks import LOW_HALF
from sordino.rt.io.midi.inbox import Inbox
from sordino.rt.io.pulse.libraries import give_addresses, libpulse
from sordino.rt.io.pulse.pactl import PATIENCE_S
from sordino.rt.io.pulse.pipe import Pipe

STREAM_READY = 2
SIGN_BIT = 1 << 31
FLOAT32_LE = 5
NO_AUTOSPAWN, CONTEXT_READY = 1, 4
DONT_MOVE, ADJUST_LATENCY = 0x200, 0x2000
SERVERS_CHOICE = 0xFFFF_FFFF
STREAM_NAME = b"From the real microphone"
END_WITH_THE_SOURCE = b"node.dont-fallback=true"  # Else WirePlumber 0.5 leaves the stream open, and unlinked for ever.


class Pump(Struct):
    is_stopping: int  # Written by Python.
    engine: Pointer[Engine]
    inbox: Pointer[Inbox]
    pipe: Pointer[Pipe]
    thread: AudioThread
    mainloop: int
    stream: int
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
            for first in range(0, frames, BLOCK_FRAMES):
                self.carry(fragment[0] + first * frame_bytes, min(frames - first, BLOCK_FRAMES))
            call(self.pa_stream_drop, self.stream)

    def carry(self, source: int, frames: int) -> None:
        engine = self.engine
        self.inbox.begin_block(engine, frames, monotonic_ns())
        self.inbox.end_block(engine, frames, 0)
        engine.run_interleaved(source, address_of(self.processed), frames)
        engine.counters.xruns += self.pipe.put(self.processed[: frames * len(engine.sources)], monotonic_ns())


def run_pump(pump: Pump) -> None:
    """Return when asked to, or when the stream has ended. [audio-thread]"""
    pump.thread.introduce()
    while not load_acquire(address_of(pump, "is_stopping")):
        if call(pump.pa_mainloop_iterate, pump.mainloop, 1, 0) & SIGN_BIT or not pump.is_on_its_source():
            return
        pump.drain()


def load_pump() -> Library:
    return load_functions(run_pump, allowed=[CALL_BY_ADDRESS, *CLOCK_CALLS])


class Capture:
    """From `open` to `close`, a thread of ours runs libpulse's loop in compiled code, and no other may touch it."""

    def __init__(self, pump: Pump, rate_hz: int, channels: int) -> None:
        self._pump, self._pa = pump, libpulse()
        self._sample_spec = (c_uint32 * 3)(FLOAT32_LE, rate_hz, channels)
        self._thread: threading.Thread | None = None
        self._opened = contextlib.ExitStack()
        give_addresses(pump, self._pa, "pa_")

    @property
    def is_running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def open(self, source: str) -> None:
        pa, pump, run = self._pa, self._pump, load_pump().functions["run_pump"]
        pump.mainloop = pa.pa_mainloop_new()
        self._opened.callback(pa.pa_mainloop_free, pump.mainloop)
        self._context = pa.pa_context_new(pa.pa_mainloop_get_api(pump.mainloop), b"Sordino")
        self._opened.callback(pa.pa_context_unref, self._context)
        self._opened.callback(pa.pa_context_disconnect, self._context)
        pa.pa_context_connect(self._context, None, NO_AUTOSPAWN, None)
        self._wait("the sound server", lambda: pa.pa_context_get_state(self._context), CONTEXT_READY)

        properties = pa.pa_proplist_from_string(END_WITH_THE_SOURCE)
        self._opened.callback(pa.pa_proplist_free, properties)
        stream = pa.pa_stream_new_with_proplist(self._context, STREAM_NAME, self._sample_spec, None, properties)
        if not stream:
            raise self._failure("a stream")
        self._opened.callback(pa.pa_stream_unref, stream)
        buffering = (c_uint32 * 5)(*[SERVERS_CHOICE] * 4, pump.pipe.block_bytes)
        pa.pa_stream_connect_record(stream, source.encode(), buffering, DONT_MOVE | ADJUST_LATENCY)
        self._wait(source, lambda: pa.pa_stream_get_state(stream), STREAM_READY)
        if pa.pa_stream_get_device_name(stream) != source.encode():
            raise SordinoError(f"the sound server gave us another device in place of {source}")

        pump.stream, pump.source_index = stream, pa.pa_stream_get_device_index(stream)
        pump.is_stopping = pump.thread.native_id = 0
        self._thread = threading.Thread(target=run, args=[pump.address], daemon=True)
        self._thread.start()

    def close(self) -> None:
        if self._thread:
            self._pump.is_stopping = 1
            self._pa.pa_mainloop_wakeup(self._pump.mainloop)
            self._thread.join()
            self._thread = None
        self._opened.close()

    def _wait(self, what: str, state: Callable[[], int], ready: int) -> None:
        """In libpulse's states, those that lead to ready come before it, and the failures after."""
        deadline_s = time.monotonic() + PATIENCE_S
        while state() < ready and time.monotonic() < deadline_s:
            if self._pa.pa_mainloop_iterate(self._pump.mainloop, 0, None) <= 0:
                time.sleep(0.001)
        if state() != ready:
            raise self._failure(what)

    def _failure(self, what: str) -> SordinoError:
        code = self._pa.pa_context_errno(self._context)
        return SordinoError(f"cannot open {what}: {self._pa.pa_strerror(code).decode() if code else 'no answer'}")
