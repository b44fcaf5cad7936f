"""How MIDI from another thread reaches the audio thread, which alone writes the engine's event log."""

from sordino.kernels.jit import Struct, kernel
from sordino.rt.compiled.native import Library, load_methods
from sordino.rt.engine.callback import Engine
from sordino.rt.engine.heap import HEAP
from sordino.rt.events import EVENTS_LOST, Event, EventLog, EventReader
from sordino.rt.music.midi_interpreter import NOTE_OFF, SYSTEM, SYSTEM_RESET

MARGIN_NS = 3_000_000  # Time for the posting thread to wake. A message that takes longer is that much later.
WINDOW_NS = 250_000_000
STALL_NS = 50_000_000
# A callback takes this many messages, and one more for every few frames: over ten times what a MIDI cable carries.
BURST_MESSAGES, FRAMES_PER_MESSAGE = 256, 4


class AudioClock(Struct):
    """When the engine's frames are due by the system's clock. [audio-thread]

    A callback can come late but never early, so the truth is the earliest start that recent callbacks imply. Taking
    only recent ones follows the drift between the clocks. An xrun or a stall loses time, so it starts afresh.
    """

    origin_ns: int  # Of frame 0.
    block_ns: int
    xruns: int
    window_end_ns: int
    window_origin_ns: int
    window_block_ns: int

    def tick(self, now_ns: int, elapsed_ns: int, block_ns: int, xruns: int) -> None:
        origin_ns = now_ns - elapsed_ns
        if self.block_ns == 0 or xruns != self.xruns or origin_ns > self.origin_ns + self.block_ns + STALL_NS:
            self.xruns = xruns
            self.origin_ns = self.window_origin_ns = origin_ns
        if now_ns >= self.window_end_ns:
            self.origin_ns, self.block_ns = self.window_origin_ns, self.window_block_ns
            self.window_origin_ns, self.window_block_ns, self.window_end_ns = origin_ns, 0, now_ns + WINDOW_NS
        self.origin_ns, self.window_origin_ns = min(self.origin_ns, origin_ns), min(self.window_origin_ns, origin_ns)
        self.block_ns, self.window_block_ns = max(self.block_ns, block_ns), max(self.window_block_ns, block_ns)


class Inbox(Struct):
    """Messages stamped in nanoseconds. Each is heard one block and MARGIN_NS later, wherever in a block that falls."""

    log: EventLog  # Written by the posting thread, like `dropped`.
    dropped: int
    reader: EventReader
    event: Event
    clock: AudioClock
    block_start_ns: int
    delivered_frames: int  # Of this block. A message that is posted meanwhile must not go before them.
    room: int  # How many more messages this block takes. Under zero, how many it has refused.
    shed: int  # Refused, or lost by a back end's own MIDI port. Written by the audio thread.

    def begin_block(self, engine: Engine, frames: int, now_ns: int) -> None:
        """Call this first in each callback. [audio-thread]"""
        frame_ns = 1e9 / engine.rate_hz
        elapsed_ns = round(engine.counters.frames * frame_ns)
        self.clock.tick(now_ns, elapsed_ns, round(frames * frame_ns), engine.counters.xruns)
        self.block_start_ns = self.clock.origin_ns + elapsed_ns - self.clock.block_ns - MARGIN_NS
        self.delivered_frames, self.room = 0, BURST_MESSAGES + frames // FRAMES_PER_MESSAGE

    def deliver(self, engine: Engine, end_frame: int) -> None:
        """Pass on what is due before this frame of the block. [audio-thread]"""
        event, frame_ns = self.event, 1e9 / engine.rate_hz
        while end_frame and self.reader.read(event, self.block_start_ns, int(end_frame * frame_ns)):
            frame = max(int(event.frame / frame_ns), self.delivered_frames)
            self.admit(engine, frame, event.status, event.data1, event.data2)
        self.delivered_frames = end_frame

    def admit(self, engine: Engine, frame: int, status: int, data1: int, data2: int) -> None:
        """Pass on a message at this frame of the block, if there is room: a flood must not cost the deadline."""
        self.room -= 1
        if self.room >= 0:
            engine.events.append(engine.counters.frames + frame, status, data1, data2, 0)

    def end_block(self, engine: Engine, frames: int, port_lost: int) -> None:
        """Deliver the rest, and end all notes if a release may be missing. [audio-thread]"""
        self.deliver(engine, frames)
        lost = port_lost + max(-self.room, 0)
        if lost:
            self.shed += lost
            engine.events.append(engine.counters.frames + frames - 1, EVENTS_LOST, 0, 0, 0)

    def post(self, time_ns: int, status: int, data1: int, data2: int) -> None:
        """Call this from one thread, in time order. A status of EVENTS_LOST counts as one loss."""
        self.dropped += status == EVENTS_LOST
        if status == EVENTS_LOST or is_played(status):
            self.log.append(time_ns, status, data1, data2, 0)

    @property
    def lost_events(self) -> int:
        return self.dropped + self.reader.lost + self.shed


@kernel
def is_played(status: int) -> bool:
    """Tell channel messages and the reset from clocks and the like, which would only crowd the log."""
    return NOTE_OFF <= status < SYSTEM or status == SYSTEM_RESET


@kernel
def midi_bytes(status: int) -> int:
    if 0xC0 <= status < 0xE0 or status == 0xF1 or status == 0xF3:
        return 2
    return 3 if status < 0xF0 or status == 0xF2 else 1


def new_inbox() -> Inbox:
    inbox = Inbox()
    inbox.log.layout(HEAP)
    inbox.reader.log = inbox.log
    return inbox


def load_inbox() -> Library:
    return load_methods(Inbox, ["begin_block", "deliver", "post"])
