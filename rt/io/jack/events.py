"""JACK's MIDI ports, clock and transport, as events in the engine's logs."""

from sordino.kernels.jit import Ints, Pointer, Struct, i32
from sordino.kernels.jit.primitives import address_of, call
from sordino.rt.contract.events import EVENTS_LOST, FRAMES_MISSED, TRANSPORT_ROLLS, TRANSPORT_STOPS, Event, EventReader
from sordino.rt.contract.midi import NOTE_OFF
from sordino.rt.engine.callback import Engine
from sordino.rt.io.midi.inbox import Inbox, is_played, midi_bytes

LOW_HALF = 0xFFFF_FFFF
ROLLING = 1
POSITION_WORDS, FRAME_WORD = 17, 2  # jack_position_t. Its frame is the high half of that word.


class JackMidiEvent(Struct):
    """jack_midi_event_t"""

    frame: int  # In the low half.
    size: int
    data: int


class Bytes(Struct):
    word: int


class MidiPort(Struct):
    handle: int
    get_event_count: int  # These four are the addresses of C functions.
    get_event: int
    get_lost_event_count: int
    memmove: int
    inbox: Pointer[Inbox]
    event: JackMidiEvent
    message: Bytes
    disconnections: int  # Written by the server's notification thread.
    seen_disconnections: int

    def read(self, engine: Engine, buffer: int, frames: int) -> None:
        """Append the cycle's messages, merged in time order with the inbox's. [audio-thread]"""
        event, inbox, start_frame = self.event, self.inbox, engine.counters.frames
        if self.disconnections != self.seen_disconnections:  # A sender that has gone will release no key.
            self.seen_disconnections = self.disconnections
            engine.events.append(start_frame, EVENTS_LOST, 0, 0, 0)
        for index in range(call(self.get_event_count, buffer) & LOW_HALF):
            if call(self.get_event, address_of(event), buffer, index) & LOW_HALF or not 1 <= event.size <= 3:
                continue
            self.message.word = 0
            call(self.memmove, address_of(self.message), event.data, event.size)
            frame, word = min(event.frame & LOW_HALF, frames - 1), self.message.word
            if is_played(word & 0xFF):
                inbox.deliver(engine, frame)
                inbox.admit(engine, frame, word & 0xFF, word >> 8 & 0xFF, word >> 16)
        inbox.end_block(engine, frames, call(self.get_lost_event_count, buffer) & LOW_HALF)


class MidiOutPort(Struct):
    handle: int
    clear_buffer: int  # These two are the addresses of libjack's functions.
    write_event: int
    reader: EventReader  # Of the graph's outbox, if it has one.
    event: Event
    message: Bytes

    def write(self, buffer: int, start_frame: int, frames: int) -> None:
        """Send this cycle's messages, each at its frame. What finds no room waits for the next. [audio-thread]"""
        event, reader = self.event, self.reader
        while address_of(reader.log) and reader.read(event, start_frame, frames):
            if event.status >= NOTE_OFF:
                self.message.word = event.status | event.data1 << 8 | (event.data2 & 0xFF) << 16
                size = midi_bytes(event.status)
                if call(self.write_event, buffer, event.frame, address_of(self.message), size) & LOW_HALF:
                    reader.position -= 1
                    break


class Clock(Struct):
    last_frame_time: int  # The address of `jack_last_frame_time`.
    expected_frame: int  # Or -1 on a new server.

    def read(self, engine: Engine, client: int, frames: int) -> None:
        """Append an event if the server's time has gone on without us. [audio-thread]"""
        frame = call(self.last_frame_time, client) & LOW_HALF
        missed_frames = i32(frame - self.expected_frame)  # The count wraps around.
        if self.expected_frame >= 0 and missed_frames > 0:
            engine.events.append(engine.counters.frames, FRAMES_MISSED, 0, missed_frames, 0)
        self.expected_frame = frame + frames


class Transport(Struct):
    query: int  # The address of `jack_transport_query`.
    position: Ints
    was_rolling: bool
    expected_frame: int
    told_schedule: int

    def read(self, engine: Engine, client: int, frames: int) -> None:
        """Append an event if the transport has started, stopped or jumped, or the graph is new. [audio-thread]"""
        is_rolling = call(self.query, client, address_of(self.position)) & LOW_HALF == ROLLING
        frame, schedule = self.position[FRAME_WORD] >> 32 & LOW_HALF, address_of(engine.schedule)
        is_news = is_rolling and schedule != self.told_schedule
        if is_news or is_rolling != self.was_rolling or frame != self.expected_frame:
            status = TRANSPORT_ROLLS if is_rolling else TRANSPORT_STOPS
            engine.events.append(engine.counters.frames, status, 0, frame, 0)
        self.was_rolling, self.expected_frame, self.told_schedule = is_rolling, frame + frames * is_rolling, schedule
