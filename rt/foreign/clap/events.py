"""CLAP's event lists. Events are packed into words, as a little-endian 64-bit machine lays them out."""

from sordino.kernels.jit import Doubles, Ints, Pointer, Struct, u32
from sordino.kernels.jit.primitives import address_of, doubles_at, ints_at
from sordino.rt.contract import midi
from sordino.rt.contract.plugin import Block
from sordino.rt.foreign.controls import raw_value

NOTE_ON, NOTE_OFF, NOTE_CHOKE, PARAMETER_VALUE, MIDI = 0, 1, 2, 5, 10
NOTE_BYTES, PARAMETER_VALUE_BYTES, MIDI_BYTES = 40, 56, 24
ANY, NO_NOTE_ID = -1, 0xFFFF_FFFF
CHANNELS, KEYS = 16, 128
EVENT_WORDS = 8
BLOCK_EVENTS = 1024  # Any more wait for the next block.


class InputEvents(Struct):
    context: int  # These three are `clap_input_events`.
    size: int
    get: int

    count: int
    words: Ints
    parameter_ids: Ints
    sent_values: Doubles  # As they are shown.
    knots: Doubles  # Those of each parameter in turn, from its place in `knot_starts` up to the next.
    knot_starts: Ints
    is_geometric: Ints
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
                knots, sent[index] = self.knots[self.knot_starts[index] : self.knot_starts[index + 1]], wanted[index]
                doubles_at(address_of(body), 5)[4] = raw_value(knots, self.is_geometric[index] != 0, wanted[index])

    def add_events_of(self, block: Block) -> None:
        event = block.event
        while self.count < len(self.sent_values) + BLOCK_EVENTS and block.next_event():
            self.add_message(event.frame, event.status, event.data1, event.data2)

    def add_message(self, frame: int, status: int, data1: int, data2: int) -> None:
        """Add one MIDI message in one form, never both."""
        kind, channel = status & 0xF0, status & 0x0F
        if self.takes_notes and kind in (midi.NOTE_ON, midi.NOTE_OFF):
            self.add_note(NOTE_ON if kind == midi.NOTE_ON else NOTE_OFF, frame, channel, data1, data2)
        elif self.takes_notes and kind == midi.CONTROL and data1 in (midi.ALL_NOTES_OFF, midi.ALL_SOUND_OFF):
            self.add_note(NOTE_OFF if data1 == midi.ALL_NOTES_OFF else NOTE_CHOKE, frame, channel, ANY, 0)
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
    held_notes: Ints  # By channel and key: the id of the note that sounds, plus 1, or 0.
    parameter_ids: Ints
    has_new_values: bool  # The plugin has set a parameter itself. The main thread lowers it.

    def send(self, frame: int, status: int, data1: int, data2: int) -> None:
        self.last_frame = min(max(frame, self.last_frame), self.block.frames - 1)
        self.block.send_event(self.last_frame, status, data1 & 0x7F, data2 & 0x7F)

    def end_notes(self, frame: int, note_id: int, channel: int, key: int, velocity: int) -> None:
        """MIDI has no wildcards, so each sounding note that matches gets its own note-off."""
        for place in range(CHANNELS * KEYS):
            held, own_channel, own_key = self.held_notes[place], place // KEYS, place % KEYS
            is_named = channel == own_channel and key == own_key
            matches = (channel < 0 or channel == own_channel) and (key < 0 or key == own_key)
            if is_named or (held and matches and (note_id == NO_NOTE_ID or note_id == held - 1)):
                self.held_notes[place] = 0
                self.send(frame, midi.NOTE_OFF | own_channel, own_key, velocity)


def count_events(events: InputEvents) -> int:
    return events.count


def get_event(events: InputEvents, index: u32) -> int:
    return address_of(events.words[index * EVENT_WORDS :]) if index < events.count else 0


def push_event(events: OutputEvents, address: int) -> int:
    """Pass notes and MIDI on, note a change of a parameter, and drop the rest. [audio-thread]"""
    words = ints_at(address, 4)
    frame, space, kind = words[0] >> 32, words[1] & 0xFFFF, words[1] >> 16 & 0xFFFF
    if space == 0 and kind == PARAMETER_VALUE:
        for parameter_id in events.parameter_ids:  # Meters, which change all the time, are not among them.
            events.has_new_values |= parameter_id == words[2] & 0xFFFF_FFFF
    elif space == 0 and events.is_heard:
        if kind == MIDI and words[2] >> 16 & 0x80:
            events.send(frame, words[2] >> 16 & 0xFF, words[2] >> 24, words[2] >> 32)
        elif kind in (NOTE_ON, NOTE_OFF, NOTE_CHOKE):
            note_id, channel, key = words[2] & 0xFFFF_FFFF, words[2] >> 48, words[3] << 48 >> 48
            velocity = min(max(int(127 * doubles_at(address, 5)[4] + 0.5), int(kind == NOTE_ON)), 127)
            if kind != NOTE_ON:
                events.end_notes(frame, note_id, channel, key, velocity)
            elif 0 <= channel < CHANNELS and 0 <= key < KEYS:
                events.held_notes[channel * KEYS + key] = note_id + 1
                events.send(frame, midi.NOTE_ON | channel, key, velocity)
    return 1


def list_changes(events: InputEvents, parameters: int) -> None:
    """[main-thread, before activation]"""
    events.start_with_changes(parameters)
