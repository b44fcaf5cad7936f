"""Event ports: MIDI messages stamped with the engine's frame clock."""

from sordino.kernels.jit import Arena, Ints, Pointer, Struct, i32
from sordino.kernels.jit.primitives import address_of, load_acquire, store_release

LOG_EVENTS = 4096  # A MIDI cable needs over two seconds to carry as many.

# Note events say what sounds, with pedals and channels resolved. Their statuses lie under MIDI's, which start at 0x80.
# `data1` is the pitch. `data2` is the velocity, or for a bend the sounding note's offset in cents.
NOTE_START, NOTE_END, NOTE_BEND, DRUM_HIT = range(1, 5)

# The host's own events. After a loss, whoever keeps track of notes ends them all, since their ends may be gone.
# While the transport rolls, `data2` is its position in frames, unsigned. It is sent again after every jump.
EVENTS_LOST, TRANSPORT_ROLLS, TRANSPORT_STOPS = range(5, 8)
FRAMES_MISSED = 8  # The device ran for `data2` frames without the engine.

# A MIDI message has no part. A plugin that hears notes says there how long ago one was played, for files, in this unit.
AGE_UNIT_S = 1e-4


class Event(Struct):
    """A MIDI message of up to three bytes, or a part's note event, at a frame counted from the start of the block."""

    frame: int
    status: int
    data1: int
    data2: int  # Signed, and up to 32 bits wide.
    part: int


class EventLog(Struct):
    """The latest events of one output, in time order. Its writer never waits; each reader keeps its own place."""

    written: int
    frames: Ints
    messages: Ints

    def layout(self, arena: Arena) -> None:
        self.frames, self.messages = arena.ints(LOG_EVENTS), arena.ints(LOG_EVENTS)

    def append(self, frame: int, status: int, data1: int, data2: int, part: int) -> None:
        index = self.written % LOG_EVENTS
        self.frames[index] = frame
        self.messages[index] = status & 0xFF | (data1 & 0xFF) << 8 | (data2 & 0xFFFF_FFFF) << 16 | part << 48
        store_release(address_of(self, "written"), self.written + 1)

    def unpack(self, position: int, event: Event) -> None:
        """Fill in all of `event` but its frame."""
        message = self.messages[position % LOG_EVENTS]
        event.status, event.data1 = message & 0xFF, message >> 8 & 0xFF
        event.data2, event.part = i32(message >> 16), message >> 48


class EventReader(Struct):
    """An event input: a place in some log, and the delay that lines its events up with the audio."""

    log: Pointer[EventLog]
    delay_frames: int
    position: int
    lost: int
    has_moved: bool  # To another log. The first one's notes will never be ended.

    def connect(self, log: EventLog, delay_frames: int, now_frame: int) -> None:
        """Read `log` from `now_frame` on. [audio-thread]"""
        self.delay_frames = delay_frames
        if address_of(log) != address_of(self.log):
            self.has_moved = address_of(self.log) != 0
            self.log = log
            position = load_acquire(address_of(log, "written"))
            oldest = max(position - LOG_EVENTS, 0)
            while position > oldest and log.frames[(position - 1) % LOG_EVENTS] >= now_frame:
                position -= 1
            self.position = position

    def read(self, event: Event, start_frame: int, frames: int) -> bool:
        """Fill in the next event if it is due before the block ends. [audio-thread]"""
        written = load_acquire(address_of(self.log, "written"))
        overwritten = max(written - LOG_EVENTS - self.position, 0)
        if overwritten or self.has_moved:
            self.has_moved = False
            self.lost += overwritten
            self.position += overwritten
            event.frame, event.status, event.data1, event.data2, event.part = 0, EVENTS_LOST, 0, 0, 0
            return True
        index = self.position % LOG_EVENTS
        frame = self.log.frames[index] + self.delay_frames - start_frame
        if self.position == written or frame >= frames:
            return False
        event.frame = max(frame, 0)
        self.log.unpack(self.position, event)
        self.position += 1
        return True
