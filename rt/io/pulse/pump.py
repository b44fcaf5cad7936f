"""The compiled loop that carries audio from a capture stream, through the engine, into the pipe."""

from sordino.kernels.jit import Floats, Ints, Pointer, Struct
from sordino.kernels.jit.audit import CALL_BY_ADDRESS, CLOCK_CALLS
from sordino.kernels.jit.primitives import address_of, call, load_acquire, monotonic_ns
from sordino.rt.base.limits import BLOCK_FRAMES
from sordino.rt.compiled.native import Library, load_functions
from sordino.rt.engine.callback import Engine
from sordino.rt.engine.node import SAMPLE_BYTES
from sordino.rt.io.audio_thread import AudioThread
from sordino.rt.io.jack.events import LOW_HALF
from sordino.rt.io.midi.inbox import Inbox
from sordino.rt.io.pulse.pipe import Pipe

STREAM_READY = 2
SIGN_BIT = 1 << 31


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
