"""The compiled loop that carries audio from a capture stream, through the engine, to a playback stream."""

from sordino.kernels.jit import Floats, Ints, Pointer, Struct
from sordino.kernels.jit.audit import CALL_BY_ADDRESS, CLOCK_CALLS
from sordino.kernels.jit.primitives import address_of, call, load_acquire, monotonic_ns
from sordino.rt.compiled.native import Library, load_functions
from sordino.rt.engine.callback import Engine
from sordino.rt.engine.node import SAMPLE_BYTES
from sordino.rt.io.audio_thread import AudioThread
from sordino.rt.io.jack_events import LOW_HALF
from sordino.rt.io.midi.inbox import Inbox
from sordino.rt.limits import BLOCK_FRAMES

STREAM_READY = 2
SIGN_BIT = 1 << 31
FUNCTIONS = (
    "mainloop_iterate",
    "stream_drop",
    "stream_get_device_index",
    "stream_get_state",
    "stream_peek",
    "stream_writable_size",
    "stream_write",
)


class Pump(Struct):
    is_stopping: int  # Written by Python. It comes first, so that its address is the struct's.
    engine: Pointer[Engine]
    inbox: Pointer[Inbox]
    thread: AudioThread
    mainloop: int
    capture: int
    playback: int
    source_index: int  # The devices that the streams were opened on.
    sink_index: int
    fragment: Ints  # Where libpulse reports an address and a size.
    processed: Floats
    mainloop_iterate: int  # The rest are the addresses of libpulse's `FUNCTIONS`.
    stream_drop: int
    stream_get_device_index: int
    stream_get_state: int
    stream_peek: int
    stream_writable_size: int
    stream_write: int

    def is_on(self, stream: int, device_index: int) -> bool:
        """Servers are told not to move our streams. If one does anyway, not a sample more may pass."""
        is_ready = call(self.stream_get_state, stream) & LOW_HALF == STREAM_READY
        return is_ready and call(self.stream_get_device_index, stream) & LOW_HALF == device_index

    def drain(self) -> None:
        fragment, frame_bytes = self.fragment, SAMPLE_BYTES * len(self.engine.sources)
        while call(self.stream_peek, self.capture, address_of(fragment), address_of(fragment[1:])) & LOW_HALF == 0:
            if fragment[1] == 0:
                return
            frames = fragment[1] // frame_bytes if fragment[0] else 0  # No address means a hole.
            for first in range(0, frames, BLOCK_FRAMES):
                self.carry(fragment[0] + first * frame_bytes, min(frames - first, BLOCK_FRAMES), frame_bytes)
            call(self.stream_drop, self.capture)

    def carry(self, source: int, frames: int, frame_bytes: int) -> None:
        """What the server has no room for is dropped, so neither a stall nor a fast microphone adds to the delay."""
        engine = self.engine
        self.inbox.begin_block(engine, frames, monotonic_ns())
        self.inbox.end_block(engine, frames, 0)
        engine.run_interleaved(source, address_of(self.processed), frames)
        if call(self.stream_writable_size, self.playback) > 0:
            call(self.stream_write, self.playback, address_of(self.processed), frames * frame_bytes, 0, 0, 0)
        else:
            engine.counters.xruns += 1


def run_pump(pump: Pump) -> None:
    """Return when asked to, or when a stream has ended. [audio-thread]"""
    pump.thread.introduce()
    while not load_acquire(address_of(pump)) and not call(pump.mainloop_iterate, pump.mainloop, 1, 0) & SIGN_BIT:
        if not (pump.is_on(pump.capture, pump.source_index) and pump.is_on(pump.playback, pump.sink_index)):
            return
        pump.drain()


def on_underflow(stream: int, pump: Pump) -> None:
    pump.engine.counters.xruns += 1


def load_pump() -> Library:
    return load_functions(run_pump, on_underflow, allowed=[CALL_BY_ADDRESS, *CLOCK_CALLS])
