"""CLAP's event lists. Events are packed into words, as a little-endian 64-bit machine lays them out."""

from sordino.kernels.jit import Doubles, Ints, Pointer, Struct, u32
from sordino.kernels.jit.primitives import address_of, doubles_at, ints_at
from sordino.rt.events import EVENTS_LOST, NOTE_END, NOTE_START
from sordino.rt.plugin import Block

NOTE_ON, NOTE_OFF, PARAMETER_VALUE, MIDI = 0, 1, 5, 10
NOTE_BYTES, PARAMETER_VALUE_BYTES, MIDI_BYTES = 40, 56, 24
MIDI_OFF, MIDI_ON, MIDI_CONTROL, ALL_NOTES_OFF = 0x80, 0x90, 0xB0, 123
ANY, NO_NOTE_ID = -1, 0xFFFF_FFFF
EVENT_WORDS = 8
BLOCK_EVENTS = 1024  # Any more wait for the next block.


class InputEvents(Struct):
    context: int  # These three are `clap_input_events`.
    size: int
    get: int

    count: int
    words: Ints
    parameter_ids: Ints
    sent_values: Doubles
    takes_notes: bool  # In CLAP's own form.
    takes_midi: bool

    def add(self, kind: int, size_bytes: int, frame: int) -> Ints:
        """Return the words after a new event's header."""
        event = self.words[self.count * EVENT_WORDS :]
        event[0], event[1] = size_bytes | frame << 32, kind << 16
        self.count += 1
        return event[2:]

    def start_with_changes(self, parameters: int) -> None:
        """Empty the list, and add each value at that address which the plugin has not been told of."""
        self.count, sent = 0, self.sent_values
        wanted, has_changes = doubles_at(parameters, len(sent)), False
        for index in range(len(sent)):  # Alone, this loop vectorises.
            has_changes |= wanted[index] != sent[index]
        for index in range(len(sent) if has_changes else 0):
            if wanted[index] != sent[index]:
                body = self.add(PARAMETER_VALUE, PARAMETER_VALUE_BYTES, 0)
                body[0], body[1], body[2], body[3] = self.parameter_ids[index], 0, ANY, ANY
                doubles_at(address_of(body), 5)[4] = sent[index] = wanted[index]

    def add_events_of(self, block: Block) -> None:
        event = block.event
        while self.count < len(self.sent_values) + BLOCK_EVENTS and block.next_event():
            if event.status >= MIDI_OFF:
                self.add_message(event.frame, event.status, event.data1, event.data2)
            elif event.status in (NOTE_START, NOTE_END):
                self.add_message(event.frame, MIDI_ON, event.data1, event.data2 if event.status == NOTE_START else 0)
            elif event.status == EVENTS_LOST:
                for channel in range(16):
                    self.add_message(event.frame, MIDI_CONTROL | channel, ALL_NOTES_OFF, 0)

    def add_message(self, frame: int, status: int, data1: int, data2: int) -> None:
        """Add one MIDI message in one form, never both."""
        kind, channel = status & 0xF0, status & 0x0F
        if self.takes_notes and kind in (MIDI_ON, MIDI_OFF):  # To CLAP a note-on of velocity 0 is a note-on.
            self.add_note(NOTE_ON if kind == MIDI_ON and data2 else NOTE_OFF, frame, channel, data1, data2)
        elif self.takes_notes and kind == MIDI_CONTROL and data1 == ALL_NOTES_OFF:
            self.add_note(NOTE_OFF, frame, channel, ANY, 0)
        elif self.takes_midi:
            self.add(MIDI, MIDI_BYTES, frame)[0] = status << 16 | data1 << 24 | (data2 & 0x7F) << 32

    def add_note(self, kind: int, frame: int, channel: int, key: int, velocity: int) -> None:
        body = self.add(kind, NOTE_BYTES, frame)
        body[0], body[1] = NO_NOTE_ID | channel << 48, key
        doubles_at(address_of(body), 3)[2] = velocity / 127


class OutputEvents(Struct):
    context: int  # These two are `clap_output_events`.
    try_push: int

    block: Pointer[Block]
    is_heard: bool  # Several instances would each send the same.
    last_frame: int

    def send(self, frame: int, status: int, data1: int, data2: int) -> None:
        self.last_frame = min(max(frame, self.last_frame), self.block.frames - 1)
        self.block.send_event(self.last_frame, status, data1 & 0x7F, data2 & 0x7F)


def count_events(events: InputEvents) -> int:
    return events.count


def get_event(events: InputEvents, index: u32) -> int:
    return address_of(events.words[index * EVENT_WORDS :]) if index < events.count else 0


def push_event(events: OutputEvents, address: int) -> int:
    """Pass notes and MIDI on, and drop the rest. [audio-thread]"""
    words = ints_at(address, 4)
    frame, space, kind = words[0] >> 32, words[1] & 0xFFFF, words[1] >> 16 & 0xFFFF
    if events.is_heard and space == 0:
        if kind == MIDI and words[2] >> 16 & 0x80:
            events.send(frame, words[2] >> 16 & 0xFF, words[2] >> 24, words[2] >> 32)
        elif kind in (NOTE_ON, NOTE_OFF) and words[3] & 0xFFFF < 128:
            velocity = min(max(int(127 * doubles_at(address, 5)[4] + 0.5), int(kind == NOTE_ON)), 127)
            events.send(frame, (MIDI_ON if kind == NOTE_ON else MIDI_OFF) | words[2] >> 48 & 0x0F, words[3], velocity)
    return 1


def list_changes(events: InputEvents, parameters: int) -> None:
    """[main-thread, before activation]"""
    events.start_with_changes(parameters)
