"""How MIDI from another thread reaches the audio thread, which alone writes the engine's event log."""

from sordino.kernels.jit import Ints, Struct, kernel
from sordino.rt.compiled.native import HEAP, Library, load_methods
from sordino.rt.contract.events import EVENTS_LOST, Event, EventLog, EventReader
from sordino.rt.contract.midi import (
    CONTROL,
    DATA_HIGH,
    DATA_INCREMENT,
    DATA_LOW,
    NOTE_OFF,
    PITCH_WHEEL,
    PORT_CHANNELS,
    PROGRAM,
    RPN_HIGH,
    SYSTEM,
    SYSTEM_RESET,
)
from sordino.rt.engine.callback import Engine

MARGIN_NS = 3_000_000  # Time for the posting thread to wake. A message that takes longer is that much later.
WINDOW_NS = 250_000_000
STALL_NS = 50_000_000
# A callback takes this many messages, and one more for every few frames: over ten times what a MIDI cable carries.
BURST_MESSAGES, FRAMES_PER_MESSAGE = 256, 4
# Of a channel: its controllers below the mode messages, and then its program, its pressure and its bend.
CONTROLLERS, SETTINGS = 120, 123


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
    last_refused: Ints  # For each setting of each channel: the message that this block refused last, or 0.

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
        elif setting_of(status, data1) >= 0:
            place = (status & 0x0F) * SETTINGS + setting_of(status, data1)
            self.last_refused[place] = status | (data1 & 0xFF) << 8 | (data2 & 0xFF) << 16

    def end_block(self, engine: Engine, frames: int, port_lost: int) -> None:
        """Deliver the rest. After a loss, end all notes and leave each setting at its last value. [audio-thread]"""
        self.deliver(engine, frames)
        lost = port_lost + max(-self.room, 0)
        if lost:
            self.shed += lost
            last_frame = engine.counters.frames + frames - 1
            engine.events.append(last_frame, EVENTS_LOST, 0, 0, 0)
            for index, message in enumerate(self.last_refused):
                if message:
                    engine.events.append(last_frame, message & 0xFF, message >> 8 & 0xFF, message >> 16, 0)
                    self.last_refused[index] = 0
                    self.shed -= 1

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
def setting_of(status: int, data1: int) -> int:
    """Number a message that overrides its like, or return -1. Data entry does not: its meaning hangs on its order."""
    if status & 0xF0 == CONTROL:
        is_data_entry = data1 in (DATA_HIGH, DATA_LOW) or DATA_INCREMENT <= data1 <= RPN_HIGH
        return -1 if is_data_entry or data1 >= CONTROLLERS else data1
    return CONTROLLERS + ((status - PROGRAM) >> 4) if PROGRAM <= status < SYSTEM else -1


@kernel
def midi_bytes(status: int) -> int:
    if PROGRAM <= status < PITCH_WHEEL or status == 0xF1 or status == 0xF3:
        return 2
    return 3 if status < SYSTEM or status == 0xF2 else 1


def new_inbox() -> Inbox:
    inbox = Inbox()
    inbox.log.layout(HEAP)
    inbox.last_refused = HEAP.ints(PORT_CHANNELS * SETTINGS)
    inbox.reader.log = inbox.log
    return inbox


def load_inbox() -> Library:
    return load_methods(Inbox, ["begin_block", "deliver", "post"])
