"""The source as a PipeWire node of our own.

PipeWire has PulseAudio's pipe source too, but since August 2023 that holds 8,192 frames: 171 ms of delay, and old
speech for the next listener.
"""

import contextlib
import ctypes
import re
import struct

from sordino.kernels.jit import Pointer, Struct
from sordino.kernels.jit.audit import CALL_BY_ADDRESS, CLOCK_CALLS
from sordino.kernels.jit.primitives import call, floats_at, ints_at, monotonic_ns
from sordino.rt.base.errors import SordinoError
from sordino.rt.compiled.native import load_functions
from sordino.rt.engine.node import SAMPLE_BYTES
from sordino.rt.io.audio_thread import AudioThread, request_realtime
from sordino.rt.io.jack.callbacks import LOW_HALF
from sordino.rt.io.pulse.libraries import give_addresses, libpipewire
from sordino.rt.io.pulse.pipe import Pipe

OLDEST_VERSION = [0, 3, 49]  # The first that says how many frames it wants.
OUTPUT, ANY_TARGET, MAP_BUFFERS, RT_PROCESS = 1, 0xFFFF_FFFF, 1 << 2, 1 << 4
UNCONNECTED = 0
PROCESS_WORD = 8  # In pw_stream_events, of version 0, which ends a word later.
BUFFER_WORD, REQUESTED_WORD = 0, 3  # In pw_buffer.
DATAS_WORD = 2  # In spa_buffer.
MAXSIZE_WORD, DATA_WORD, CHUNK_WORD = 2, 3, 4  # In spa_data. The size is the high half of its word.
POD_ID, POD_INT, POD_ARRAY, POD_OBJECT = 3, 4, 13, 15
FORMAT_OBJECT, ENUM_FORMAT = 0x40003, 3
MEDIA_TYPE, MEDIA_SUBTYPE, SAMPLE_FORMAT, RATE, CHANNELS, POSITIONS = 1, 2, 0x10001, 0x10003, 0x10004, 0x10005
AUDIO, RAW, FLOAT32_LE, MONO, LEFT, RIGHT = 1, 1, 0x11B, 2, 3, 4


class Outlet(Struct):
    pipe: Pointer[Pipe]
    thread: AudioThread
    stream: int
    channels: int
    pw_stream_dequeue_buffer: int
    pw_stream_queue_buffer: int


def on_process(outlet: Outlet) -> None:
    """[PipeWire's thread]"""
    outlet.thread.introduce()
    address = call(outlet.pw_stream_dequeue_buffer, outlet.stream)
    if address == 0:
        return
    buffer, frame_bytes = ints_at(address, REQUESTED_WORD + 1), SAMPLE_BYTES * outlet.channels
    data = ints_at(ints_at(buffer[BUFFER_WORD], DATAS_WORD + 1)[DATAS_WORD], CHUNK_WORD + 1)
    frames = min(buffer[REQUESTED_WORD], (data[MAXSIZE_WORD] >> 32 & LOW_HALF) // frame_bytes)
    outlet.pipe.take(floats_at(data[DATA_WORD], frames * outlet.channels), monotonic_ns())
    chunk = ints_at(data[CHUNK_WORD], 2)  # Offset and size; stride and flags.
    chunk[0], chunk[1] = frames * frame_bytes << 32, frame_bytes
    call(outlet.pw_stream_queue_buffer, outlet.stream, address)


class PipeWireNode(contextlib.ExitStack):
    """Serves what is in `pipe` until it is closed. It has no input that anything could be linked to."""

    def __init__(self, pipe: Pipe, properties: str, rate_hz: int, channels: int) -> None:
        super().__init__()
        pw = self._pw = libpipewire()
        version = pw.pw_get_library_version().decode()
        if [int(number) for number in re.findall(r"\d+", version)] < OLDEST_VERSION:
            raise SordinoError(f"the virtual microphone needs PipeWire 0.3.49 or later, not {version}")
        outlet = self._outlet = Outlet(pipe=pipe, channels=channels)
        outlet.thread.prepare()
        give_addresses(outlet, pw, "pw_")
        self._events = (ctypes.c_void_p * (PROCESS_WORD + 2))()
        library = load_functions(on_process, allowed=[CALL_BY_ADDRESS, *CLOCK_CALLS])
        self._events[PROCESS_WORD] = library.addresses["on_process"]
        with contextlib.ExitStack() as stack:
            thread = _made(pw.pw_thread_loop_new(b"sordino", None))
            stack.callback(pw.pw_thread_loop_destroy, thread)
            parsed = pw.pw_properties_new_string(f"media.class=Audio/Source {properties}".encode())
            loop = pw.pw_thread_loop_get_loop(thread)
            outlet.stream = _made(pw.pw_stream_new_simple(loop, b"Sordino", parsed, self._events, outlet.address))
            stack.callback(pw.pw_stream_destroy, outlet.stream)
            formats = ctypes.byref(ctypes.c_char_p(_format(rate_hz, channels)))
            _made(pw.pw_stream_connect(outlet.stream, OUTPUT, ANY_TARGET, MAP_BUFFERS | RT_PROCESS, formats, 1) >= 0)
            _made(pw.pw_thread_loop_start(thread) >= 0)
            stack.callback(pw.pw_thread_loop_stop, thread)
            self.push(stack.pop_all())

    def tend(self) -> bool:
        """Return whether the node is still there. Its thread shows itself only once somebody listens."""
        if self._outlet.thread.native_id:
            request_realtime(self._outlet.thread)
        return bool(self._pw.pw_stream_get_state(self._outlet.stream, None) > UNCONNECTED)


def _made(result: int | None) -> int:
    if not result:
        raise SordinoError("PipeWire answers pactl, but not its own protocol; run sordino outside any sandbox")
    return result


def _format(rate_hz: int, channels: int) -> bytes:
    """Return the SPA object that offers interleaved floats. Its builders are C macros, which no library exports."""
    values = {
        MEDIA_TYPE: _pod(POD_ID, _words(AUDIO)),
        MEDIA_SUBTYPE: _pod(POD_ID, _words(RAW)),
        SAMPLE_FORMAT: _pod(POD_ID, _words(FLOAT32_LE)),
        RATE: _pod(POD_INT, _words(rate_hz)),
        CHANNELS: _pod(POD_INT, _words(channels)),
        POSITIONS: _pod(POD_ARRAY, _words(4, POD_ID, *([MONO] if channels == 1 else [LEFT, RIGHT]))),
    }
    body = b"".join(_words(key, 0) + value for key, value in values.items())
    return _pod(POD_OBJECT, _words(FORMAT_OBJECT, ENUM_FORMAT) + body)


def _pod(kind: int, body: bytes) -> bytes:
    return _words(len(body), kind) + body + bytes(-len(body) % 8)


def _words(*values: int) -> bytes:
    return struct.pack(f"{len(values)}I", *values)
