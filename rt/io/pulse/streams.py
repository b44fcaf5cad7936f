"""A connection through libpulse, with one stream each way."""

import ctypes
import functools
import threading
import time
from collections.abc import Callable
from ctypes import c_char_p, c_int, c_uint32, c_void_p

from sordino.rt.engine.node import SAMPLE_BYTES
from sordino.rt.errors import SordinoError
from sordino.rt.io.pulse.pactl import PATIENCE_S
from sordino.rt.io.pulse.pump import FUNCTIONS, STREAM_READY, Pump, load_pump

FLOAT32_LE = 5
NO_AUTOSPAWN, CONTEXT_READY = 1, 4
DONT_MOVE, ADJUST_LATENCY, EARLY_REQUESTS = 0x200, 0x2000, 0x4000
SERVERS_CHOICE = 0xFFFF_FFFF
START_BLOCKS, MOST_BLOCKS = 2, 5  # In the playback queue: before it starts to play, and before audio is dropped.

SIGNATURES = {  # The result, then the arguments.
    "mainloop_new": (c_void_p,),
    "mainloop_get_api": (c_void_p, c_void_p),
    "mainloop_iterate": (c_int, c_void_p, c_int, c_void_p),
    "mainloop_wakeup": (None, c_void_p),
    "mainloop_free": (None, c_void_p),
    "context_new": (c_void_p, c_void_p, c_char_p),
    "context_connect": (c_int, c_void_p, c_char_p, c_int, c_void_p),
    "context_get_state": (c_int, c_void_p),
    "context_errno": (c_int, c_void_p),
    "context_disconnect": (None, c_void_p),
    "context_unref": (None, c_void_p),
    "strerror": (c_char_p, c_int),
    "stream_new": (c_void_p, c_void_p, c_char_p, c_void_p, c_void_p),
    "stream_connect_record": (c_int, c_void_p, c_char_p, c_void_p, c_int),
    "stream_connect_playback": (c_int, c_void_p, c_char_p, c_void_p, c_int, c_void_p, c_void_p),
    "stream_get_state": (c_int, c_void_p),
    "stream_get_index": (c_uint32, c_void_p),
    "stream_get_device_index": (c_uint32, c_void_p),
    "stream_get_device_name": (c_char_p, c_void_p),
    "stream_set_underflow_callback": (None, c_void_p, c_void_p, c_void_p),
    "stream_unref": (None, c_void_p),
}


@functools.cache
def _libpulse() -> ctypes.CDLL:
    """It is there wherever pactl is."""
    library = ctypes.CDLL("libpulse.so.0")
    for name, (result, *arguments) in SIGNATURES.items():
        function = getattr(library, f"pa_{name}")
        function.restype, function.argtypes = result, arguments
    return library


class Streams:
    """From `open` to `close`, a thread of ours runs libpulse's loop in compiled code, and no other may touch it."""

    def __init__(self, pump: Pump, rate_hz: int, channels: int, block_frames: int) -> None:
        self._pump, self._pa = pump, _libpulse()
        self._sample_spec = (c_uint32 * 3)(FLOAT32_LE, rate_hz, channels)
        block = block_frames * channels * SAMPLE_BYTES
        self._buffering = (c_uint32 * 5)(SERVERS_CHOICE, MOST_BLOCKS * block, START_BLOCKS * block, block, block)
        self._thread: threading.Thread | None = None
        self._streams: list[int] = []
        self._context = self.playback_index = 0
        for name in FUNCTIONS:
            setattr(pump, name, ctypes.cast(getattr(self._pa, f"pa_{name}"), c_void_p).value)

    @property
    def is_running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def open(self, source: str, sink: str) -> None:
        pa, pump, library = self._pa, self._pump, load_pump()
        pump.mainloop = pa.pa_mainloop_new()
        self._context = pa.pa_context_new(pa.pa_mainloop_get_api(pump.mainloop), b"Sordino")
        pa.pa_context_connect(self._context, None, NO_AUTOSPAWN, None)
        self._wait("the sound server", lambda: pa.pa_context_get_state(self._context), CONTEXT_READY)

        pump.playback = self._new_stream(b"To the Sordino microphone")
        pa.pa_stream_set_underflow_callback(pump.playback, library.addresses["on_underflow"], pump.address)
        flags = DONT_MOVE | EARLY_REQUESTS
        pa.pa_stream_connect_playback(pump.playback, sink.encode(), self._buffering, flags, None, None)
        pump.sink_index = self._device_index(pump.playback, sink)
        self.playback_index = pa.pa_stream_get_index(pump.playback)

        pump.capture = self._new_stream(b"From the real microphone")
        pa.pa_stream_connect_record(pump.capture, source.encode(), self._buffering, DONT_MOVE | ADJUST_LATENCY)
        pump.source_index = self._device_index(pump.capture, source)

        pump.is_stopping = pump.thread.native_id = 0
        self._thread = threading.Thread(target=library.functions["run_pump"], args=[pump.address], daemon=True)
        self._thread.start()

    def close(self) -> None:
        if self._thread:
            self._pump.is_stopping = 1
            self._pa.pa_mainloop_wakeup(self._pump.mainloop)
            self._thread.join()
        if self._context:
            self._pa.pa_context_disconnect(self._context)
            for stream in self._streams:
                self._pa.pa_stream_unref(stream)
            self._pa.pa_context_unref(self._context)
            self._pa.pa_mainloop_free(self._pump.mainloop)
        self._thread, self._streams, self._context = None, [], 0

    def _new_stream(self, title: bytes) -> int:
        stream: int = self._pa.pa_stream_new(self._context, title, self._sample_spec, None)
        if not stream:
            raise self._failure("a stream")
        self._streams.append(stream)
        return stream

    def _device_index(self, stream: int, device: str) -> int:
        self._wait(device, lambda: self._pa.pa_stream_get_state(stream), STREAM_READY)
        if self._pa.pa_stream_get_device_name(stream) != device.encode():
            raise SordinoError(f"the sound server gave us another device in place of {device}")
        return int(self._pa.pa_stream_get_device_index(stream))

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
