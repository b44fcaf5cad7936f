"""The sound's way on PipeWire: from the microphone through the engine to the source, within one of the server's cycles.

All of it runs on the microphone's clock and in PipeWire's real-time thread, with no queue that could run dry.
"""

import contextlib
import ctypes
import json
import re
import struct
import time
from collections.abc import Callable, Iterator

from sordino.kernels.jit import Ints, Pointer, Struct, i32, kernel
from sordino.kernels.jit.audit import CALL_BY_ADDRESS, CLOCK_CALLS
from sordino.kernels.jit.primitives import call, ints_at, monotonic_ns
from sordino.rt.base.errors import SordinoError
from sordino.rt.compiled.native import load_functions
from sordino.rt.engine.callback import Engine
from sordino.rt.engine.node import SAMPLE_BYTES
from sordino.rt.io.audio_thread import AudioThread
from sordino.rt.io.jack.callbacks import LOW_HALF
from sordino.rt.io.midi.inbox import Inbox
from sordino.rt.io.pulse.connection import PATIENCE_S
from sordino.rt.io.pulse.libraries import give_addresses, libpipewire
from sordino.rt.io.pulse.reference import Reference
from sordino.rt.io.pulse.sources import MONITOR, SOURCE, pw_link

OLDEST_VERSION = [0, 3, 49]
INLET, OUTLET, SIDE_INLET = "sordino_input", "sordino_output", "sordino_reference"  # The nodes' names.
INPUT, OUTPUT, ANY_TARGET = 0, 1, 0xFFFF_FFFF
INACTIVE, MAP_BUFFERS, RT_PROCESS, TRIGGER = 1 << 1, 1 << 2, 1 << 4, 1 << 9
CONNECTING, STREAMING = 1, 3
STATE_CHANGED_WORD, IO_CHANGED_WORD, PROCESS_WORD = 2, 4, 8  # In pw_stream_events, whose version 0 ends a word later.
HOOK_WORDS = 6  # In spa_hook.
IO_POSITION = 7
ID_WORD, NSEC_WORD, RATE_WORD, POSITION_WORD, DURATION_WORD = 0, 9, 10, 11, 12  # In spa_io_clock.
DATAS_WORD = 2  # In spa_buffer.
MAXSIZE_WORD, DATA_WORD, CHUNK_WORD = 2, 3, 4  # In spa_data. The size is the high half of its word.
POD_ID, POD_INT, POD_ARRAY, POD_OBJECT = 3, 4, 13, 15
FORMAT_OBJECT, ENUM_FORMAT = 0x40003, 3
MEDIA_TYPE, MEDIA_SUBTYPE, SAMPLE_FORMAT, RATE, CHANNELS, POSITIONS = 1, 2, 0x10001, 0x10003, 0x10004, 0x10005
AUDIO, RAW, FLOAT32_LE, MONO, LEFT, RIGHT = 1, 1, 0x11B, 2, 3, 4


class Bridge(Struct):
    engine: Pointer[Engine]
    inbox: Pointer[Inbox]
    thread: AudioThread
    inlet: int
    outlet: int
    side_inlet: int
    reference: Pointer[Reference]
    outlet_state: int  # These two are written by PipeWire's main thread.
    clock: int  # Where the server describes its present cycle.
    clock_id: int  # These three are of the last cycle, and written by the audio thread.
    next_position: int
    was_late: bool
    pw_stream_dequeue_buffer: int  # The rest are the addresses of PipeWire's functions.
    pw_stream_queue_buffer: int
    pw_stream_trigger_process: int

    def newest_input(self) -> int:
        """An older buffer would add its length to the delay for good."""
        newest = int(call(self.pw_stream_dequeue_buffer, self.inlet))
        while newest:
            newer = call(self.pw_stream_dequeue_buffer, self.inlet)
            if newer == 0:
                break
            call(self.pw_stream_queue_buffer, self.inlet, newest)
            newest = newer
        return newest

    def carry(self, source: Ints, sink: Ints) -> None:
        engine, frame_bytes = self.engine, SAMPLE_BYTES * len(self.engine.sources)
        extent = ints_at(source[CHUNK_WORD], 1)[0]  # Offset and size.
        frames = min(extent >> 32 & LOW_HALF, sink[MAXSIZE_WORD] >> 32 & LOW_HALF) // frame_bytes
        self.inbox.begin_block(engine, frames, monotonic_ns())
        self.inbox.end_block(engine, frames, 0)
        self.reference.run(engine, source[DATA_WORD] + (extent & LOW_HALF), sink[DATA_WORD], frames, 2 * frames)
        chunk = ints_at(sink[CHUNK_WORD], 2)  # Offset and size; stride and flags.
        chunk[0], chunk[1] = frames * frame_bytes << 32, frame_bytes

    def count_dropout(self, clock: Ints) -> None:
        """PipeWire tells a stream of none. They show as a cycle that we end too late, or that went by without us."""
        clock_id, ticks_per_s = clock[ID_WORD] >> 32, clock[RATE_WORD] >> 32 & LOW_HALF
        has_skipped = clock_id == self.clock_id and clock[POSITION_WORD] > self.next_position
        is_late = (monotonic_ns() - clock[NSEC_WORD]) * 1e-9 * ticks_per_s > clock[DURATION_WORD]
        self.engine.counters.xruns += self.next_position != 0 and (is_late or has_skipped) and not self.was_late
        self.clock_id, self.next_position = clock_id, clock[POSITION_WORD] + clock[DURATION_WORD]
        self.was_late = is_late


@kernel
def data_of(buffer: int) -> Ints:
    """Return the first spa_data of a pw_buffer."""
    return ints_at(ints_at(ints_at(buffer, 1)[0], DATAS_WORD + 1)[DATAS_WORD], CHUNK_WORD + 1)


def on_state_changed(bridge: Bridge, old: i32, state: i32) -> None:
    bridge.outlet_state = state


def on_io_changed(bridge: Bridge, kind: i32, area: int) -> None:
    if kind == IO_POSITION:
        bridge.clock = area


def on_input(bridge: Bridge) -> None:
    """[audio-thread]"""
    bridge.thread.introduce()
    if bridge.outlet_state == STREAMING:
        call(bridge.pw_stream_trigger_process, bridge.outlet)
        return
    unheard = bridge.newest_input()  # Buffers that were filled before the outlet starts would jam it.
    if unheard:
        call(bridge.pw_stream_queue_buffer, bridge.inlet, unheard)


def on_side_input(bridge: Bridge) -> None:
    """[audio-thread]"""
    buffer = call(bridge.pw_stream_dequeue_buffer, bridge.side_inlet)
    while buffer:
        data = data_of(buffer)
        extent = ints_at(data[CHUNK_WORD], 1)[0]
        bridge.reference.put(data[DATA_WORD] + (extent & LOW_HALF), (extent >> 32 & LOW_HALF) // SAMPLE_BYTES)
        call(bridge.pw_stream_queue_buffer, bridge.side_inlet, buffer)
        buffer = call(bridge.pw_stream_dequeue_buffer, bridge.side_inlet)


def on_output(bridge: Bridge) -> None:
    """[audio-thread]"""
    source, clock = bridge.newest_input(), bridge.clock
    if source == 0:
        return
    sink = call(bridge.pw_stream_dequeue_buffer, bridge.outlet)
    if sink:
        bridge.carry(data_of(source), data_of(sink))
        call(bridge.pw_stream_queue_buffer, bridge.outlet, sink)
        if clock:
            bridge.count_dropout(ints_at(clock, DURATION_WORD + 1))
    call(bridge.pw_stream_queue_buffer, bridge.inlet, source)


class PipeWireStreams:
    """From `open` to `close`, one stream records the microphone, and another is linked to the source's inputs."""

    def __init__(self, rate_hz: int, channels: int, block_frames: int, reference: Reference) -> None:
        pw = self._pw = libpipewire()
        version = pw.pw_get_library_version().decode()
        if [int(number) for number in re.findall(r"\d+", version)] < OLDEST_VERSION:
            raise SordinoError(f"the virtual microphone needs PipeWire 0.3.49 or later, not {version}")
        self.context = Bridge(reference=reference)
        self.context.thread.prepare()
        give_addresses(self.context, pw, "pw_")
        callbacks = on_state_changed, on_io_changed, on_input, on_side_input, on_output
        self._library = load_functions(*callbacks, allowed=[CALL_BY_ADDRESS, *CLOCK_CALLS])
        self._format = _format(rate_hz, channels)
        self._positions = ["MONO"] if channels == 1 else ["FL", "FR"]
        self._properties = {
            "application.name": "Sordino",
            "node.group": SOURCE,  # One clock drives both.
            "node.latency": f"{block_frames}/{rate_hz}",
            "state.restore-props": "false",
            "state.restore-target": "false",
        }
        self._opened = contextlib.ExitStack()

    @property
    def is_flowing(self) -> bool:
        return self._state(self.context.inlet) == self._state(self.context.outlet) == STREAMING

    def open(self, source: str, monitor: str | None) -> None:
        pw, bridge, opened = self._pw, self.context, self._opened
        bridge.thread.native_id = bridge.next_position = bridge.clock = bridge.outlet_state = 0
        bridge.reference.restart()
        self._loop = _made(pw.pw_thread_loop_new(b"sordino", None))
        opened.callback(pw.pw_thread_loop_destroy, self._loop)
        context = _made(pw.pw_context_new(pw.pw_thread_loop_get_loop(self._loop), None, 0))
        opened.callback(pw.pw_context_destroy, context)
        core = _made(pw.pw_context_connect(context, None, 0))
        bridge.outlet = self._stream(core, OUTLET, OUTPUT, INACTIVE | TRIGGER, {"node.autoconnect": "false"})
        bridge.inlet = self._stream(core, INLET, INPUT, 0, _only_from(source))
        if monitor:
            bridge.side_inlet = self._stream(core, SIDE_INLET, INPUT, 0, _only_from(monitor))
        opened.callback(pw.pw_stream_set_active, bridge.outlet, False)  # Each one's callback uses the other.
        _made(pw.pw_thread_loop_start(self._loop) >= 0)
        opened.callback(pw.pw_thread_loop_stop, self._loop)

        self._wait_for(source, lambda: self._state(bridge.inlet) == STREAMING)
        for position in self._positions:  # The session manager routes nothing to a source, so we do.
            ports = f"{OUTLET}:output_{position}", f"{SOURCE}:input_{position}"
            self._wait_for("the input of Sordino", lambda: pw_link(*ports).returncode == 0)  # noqa: B023
        with self._locked():  # Only now, since the cycle waits for an active outlet, and that for the inlet.
            pw.pw_stream_set_active(bridge.outlet, True)
        self._wait_for("the input of Sordino", lambda: self.is_flowing)

    def close(self) -> None:
        self._opened.close()
        self.context.inlet = self.context.outlet = self.context.side_inlet = 0

    def _stream(self, core: int, name: str, direction: int, flags: int, more: dict[str, str]) -> int:
        pw, addresses = self._pw, self._library.addresses
        kind = "Stream/Output/Audio" if direction == OUTPUT else "Stream/Input/Audio"
        properties = json.dumps(self._properties | more | {"node.name": name, "media.class": kind}, ensure_ascii=False)
        stream = _made(pw.pw_stream_new(core, b"Sordino", pw.pw_properties_new_string(properties.encode())))
        hook, events = (ctypes.c_void_p * HOOK_WORDS)(), (ctypes.c_void_p * (PROCESS_WORD + 2))()
        if direction == OUTPUT:
            events[STATE_CHANGED_WORD] = addresses["on_state_changed"]
            events[IO_CHANGED_WORD] = addresses["on_io_changed"]
        events[PROCESS_WORD] = addresses[{INLET: "on_input", SIDE_INLET: "on_side_input", OUTLET: "on_output"}[name]]
        self._opened.callback(lambda *kept_alive: pw.pw_stream_destroy(stream), hook, events)
        pw.pw_stream_add_listener(stream, hook, events, self.context.address)
        formats = ctypes.byref(ctypes.c_char_p(self._format))
        _made(pw.pw_stream_connect(stream, direction, ANY_TARGET, flags | MAP_BUFFERS | RT_PROCESS, formats, 1) >= 0)
        return stream

    def _state(self, stream: int) -> int:
        return int(stream and self._pw.pw_stream_get_state(stream, None))

    def _wait_for(self, what: str, is_ready: Callable[[], bool]) -> None:
        deadline_s = time.monotonic() + PATIENCE_S
        while not is_ready():
            if self._state(self.context.inlet) < CONNECTING or time.monotonic() > deadline_s:
                raise SordinoError(f"PipeWire does not connect us to {what}")
            time.sleep(0.001)

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        self._pw.pw_thread_loop_lock(self._loop)
        try:
            yield
        finally:
            self._pw.pw_thread_loop_unlock(self._loop)


def _only_from(source: str) -> dict[str, str]:
    node = source.removesuffix(MONITOR)
    return {
        **dict.fromkeys(["target.object", "node.target"], node),
        **dict.fromkeys(["node.autoconnect", "node.dont-reconnect", "node.dont-fallback", "node.dont-move"], "true"),
        "stream.capture.sink": json.dumps(node != source),
    }


def _made(result: int | None) -> int:
    if not result:
        raise SordinoError("PipeWire answers PulseAudio's protocol, but not its own; run sordino outside any sandbox")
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
