"""What MIDI messages mean: the one place where keys, pedals and wheels become note events, for files and ports."""

from sordino.kernels.jit import Arena, Doubles, Ints, Struct
from sordino.rt.base.limits import MAX_SOUNDING_NOTES
from sordino.rt.contract import midi
from sordino.rt.contract.events import DRUM_HIT, NOTE_BEND, NOTE_END, NOTE_START
from sordino.rt.contract.midi import CENTRE, DRUM_CHANNEL, PORT_CHANNELS

# What only System Exclusive messages say. Their values are in cents, or 1 for drums; `data1` is the pitch class.
SET_DRUMS, SET_MASTER_FINE, SET_MASTER_COARSE, SET_SCALE_TUNING, RESET = range(0x100, 0x105)

DRUM_BANK, MELODY_BANK = 120, 121  # General MIDI 2.
BEND_RANGE, FINE_TUNING, COARSE_TUNING, KNOWN_RPNS = range(4)
NO_RPN = 0x3FFF
NO_PART = -1

KEY_DOWN, CAUGHT = 1, 2  # What holds a note, apart from the sustain pedal. The sostenuto pedal catches notes.
OVERLAP_S = 0.05  # Sequencers often release a repeated note just after they have struck it again.
MOST_RESULTS = MAX_SOUNDING_NOTES  # No message causes more than one event for each sounding note, or three in all.


class Channels(Struct):
    """The controls of each channel."""

    is_drums: Ints
    sustain: Ints
    sostenuto: Ints
    wheel: Ints
    selected_rpn: Ints
    rpn_values: Ints  # 14 bits each, KNOWN_RPNS to a channel.
    master_fine_cents: Ints
    master_coarse_cents: Ints
    scale_cents: Ints  # 12 to a channel.

    def layout(self, arena: Arena, count: int) -> None:
        self.is_drums = arena.ints(count)
        self.sustain = arena.ints(count)
        self.sostenuto = arena.ints(count)
        self.wheel = arena.ints(count)
        self.selected_rpn = arena.ints(count)
        self.rpn_values = arena.ints(KNOWN_RPNS * count)
        self.master_fine_cents = arena.ints(count)
        self.master_coarse_cents = arena.ints(count)
        self.scale_cents = arena.ints(12 * count)

    def reset(self, channel: int) -> None:
        self.reset_controllers(channel)
        self.is_drums[channel] = channel % PORT_CHANNELS == DRUM_CHANNEL
        rpn_values = self.rpn_values[KNOWN_RPNS * channel :]
        rpn_values[BEND_RANGE], rpn_values[FINE_TUNING], rpn_values[COARSE_TUNING] = 2 << 7, CENTRE, CENTRE
        self.master_fine_cents[channel] = self.master_coarse_cents[channel] = 0
        self.scale_cents[12 * channel : 12 * (channel + 1)] = 0

    def reset_controllers(self, channel: int) -> None:
        self.sustain[channel] = self.sostenuto[channel] = self.wheel[channel] = 0
        self.selected_rpn[channel] = NO_RPN

    def edit_parameter(self, channel: int, controller: int, value: int) -> None:
        rpn = self.selected_rpn[channel]
        index = KNOWN_RPNS * channel + rpn
        if controller == midi.RPN_HIGH:
            self.selected_rpn[channel] = value << 7 | rpn & 0x7F
        elif controller == midi.RPN_LOW:
            self.selected_rpn[channel] = rpn & ~0x7F | value
        elif midi.NRPN_LOW <= controller <= midi.NRPN_HIGH:
            self.selected_rpn[channel] = NO_RPN
        elif controller == midi.DATA_HIGH and rpn < KNOWN_RPNS:
            self.rpn_values[index] = value << 7
        elif controller == midi.DATA_LOW and rpn < KNOWN_RPNS:
            self.rpn_values[index] = self.rpn_values[index] & ~0x7F | value

    def transposition(self, channel: int) -> int:
        semitones = (self.rpn_values[KNOWN_RPNS * channel + COARSE_TUNING] - CENTRE) >> 7
        return int(semitones + self.master_coarse_cents[channel] // 100)

    def offset_cents(self, channel: int, key: int) -> int:
        """Return how far the wheel and the fine tunings take `key` from its transposed pitch."""
        rpn_values = self.rpn_values[KNOWN_RPNS * channel :]
        range_cents = 100 * (rpn_values[BEND_RANGE] >> 7) + (rpn_values[BEND_RANGE] & 0x7F)
        cents = (self.wheel[channel] * range_cents + 100 * (rpn_values[FINE_TUNING] - CENTRE)) / CENTRE
        return int(round(cents) + self.master_fine_cents[channel] + self.scale_cents[12 * channel + key % 12])


class Voices(Struct):
    """The sounding notes, in no order. A part sounds each pitch at most once."""

    count: int
    parts: Ints
    channels: Ints
    keys: Ints
    pitches: Ints
    cents: Ints
    holds: Ints
    starts_s: Doubles
    overlap_ends_s: Doubles  # Until then, one release is taken for that of the note which this one cut short.

    def layout(self, arena: Arena) -> None:
        self.parts = arena.ints(MAX_SOUNDING_NOTES)
        self.channels = arena.ints(MAX_SOUNDING_NOTES)
        self.keys = arena.ints(MAX_SOUNDING_NOTES)
        self.pitches = arena.ints(MAX_SOUNDING_NOTES)
        self.cents = arena.ints(MAX_SOUNDING_NOTES)
        self.holds = arena.ints(MAX_SOUNDING_NOTES)
        self.starts_s = arena.doubles(MAX_SOUNDING_NOTES)
        self.overlap_ends_s = arena.doubles(MAX_SOUNDING_NOTES)

    def remove(self, voice: int) -> None:
        """Put the last voice in this one's place. A loop that removes voices therefore runs backwards."""
        self.count -= 1
        for column in (self.parts, self.channels, self.keys, self.pitches, self.cents, self.holds):
            column[voice] = column[self.count]
        for times_s in (self.starts_s, self.overlap_ends_s):
            times_s[voice] = times_s[self.count]

    def oldest(self) -> int:
        found = 0
        for voice in range(self.count):
            if self.starts_s[voice] < self.starts_s[found]:
                found = voice
        return found


class Results(Struct):
    """The note events that one message caused."""

    count: int
    statuses: Ints
    parts: Ints
    pitches: Ints
    values: Ints

    def layout(self, arena: Arena) -> None:
        self.statuses = arena.ints(MOST_RESULTS)
        self.parts = arena.ints(MOST_RESULTS)
        self.pitches = arena.ints(MOST_RESULTS)
        self.values = arena.ints(MOST_RESULTS)

    def add(self, status: int, part: int, pitch: int, value: int) -> None:
        index = self.count
        self.statuses[index], self.parts[index], self.pitches[index], self.values[index] = status, part, pitch, value
        self.count += 1


class Interpreter(Struct):
    """Plays MIDI as a General MIDI synthesiser would, and reports what sounds in `results`. [audio-thread]

    Parts that share a channel share its pedals and wheel, but not its keys, so a unison stays two notes.
    """

    channels: Channels
    voices: Voices
    results: Results

    def layout(self, arena: Arena, channel_count: int) -> None:
        self.channels.layout(arena, channel_count)
        self.voices.layout(arena)
        self.results.layout(arena)

    def init(self) -> None:
        for channel in range(len(self.channels.wheel)):
            self.channels.reset(channel)

    def take(self, time_s: float, kind: int, channel: int, data1: int, data2: int, part: int) -> None:
        """Act on one message. `kind` is its status without the channel; a note that it starts belongs to `part`."""
        self.results.count = 0
        if kind == midi.NOTE_ON and data2 > 0:
            self.strike(time_s, channel, data1, data2, part)
        elif kind in (midi.NOTE_ON, midi.NOTE_OFF):
            self.release(time_s, channel, data1, part)
        else:
            self.adjust(kind, channel, data1, data2)
            self.settle(channel)

    def end_all(self) -> None:
        """End every note and lift every pedal: the music is over, or some of its messages are lost."""
        self.results.count = 0
        self.channels.sustain[:] = 0
        self.channels.sostenuto[:] = 0
        while self.voices.count:
            self.end(self.voices.count - 1)

    def strike(self, time_s: float, channel: int, key: int, velocity: int, part: int) -> None:
        if self.channels.is_drums[channel]:
            self.results.add(DRUM_HIT, part, key, velocity)
            return
        voices, pitch = self.voices, key + self.channels.transposition(channel)
        if not 0 <= pitch <= 0x7F:
            return
        holds, overlap_end_s = KEY_DOWN, -1.0
        for voice in range(voices.count):
            if voices.pitches[voice] == pitch and voices.parts[voice] == part:
                if voices.channels[voice] == channel:
                    holds |= voices.holds[voice]
                    overlap_end_s = time_s + OVERLAP_S if voices.holds[voice] & KEY_DOWN else -1.0
                self.end(voice)
                break
        if voices.count == MAX_SOUNDING_NOTES:
            self.end(voices.oldest())
        new = voices.count
        voices.count += 1
        voices.parts[new], voices.channels[new], voices.keys[new], voices.pitches[new] = part, channel, key, pitch
        voices.cents[new], voices.holds[new] = 0, holds
        voices.starts_s[new], voices.overlap_ends_s[new] = time_s, overlap_end_s
        self.results.add(NOTE_START, part, pitch, velocity)
        self.retune(new)

    def release(self, time_s: float, channel: int, key: int, part: int) -> None:
        voices = self.voices
        for voice in range(voices.count - 1, -1, -1):
            if voices.keys[voice] == key and voices.channels[voice] == channel:
                if part != NO_PART and part != voices.parts[voice]:
                    continue
                if time_s > voices.overlap_ends_s[voice]:
                    voices.holds[voice] &= ~KEY_DOWN
                voices.overlap_ends_s[voice] = -1.0
                if not self.is_held(voice):
                    self.end(voice)

    def adjust(self, kind: int, channel: int, data1: int, data2: int) -> None:
        channels = self.channels
        if kind == midi.CONTROL:
            self.control(channel, data1, data2)
        elif kind == midi.PITCH_WHEEL:
            channels.wheel[channel] = (data2 << 7 | data1) - CENTRE
        elif kind == SET_DRUMS:
            channels.is_drums[channel] = data2
        elif kind == SET_MASTER_FINE:
            channels.master_fine_cents[channel] = data2
        elif kind == SET_MASTER_COARSE:
            channels.master_coarse_cents[channel] = data2
        elif kind == SET_SCALE_TUNING:
            channels.scale_cents[12 * channel + data1] = data2
        elif kind == RESET:
            channels.reset(channel)

    def control(self, channel: int, controller: int, value: int) -> None:
        channels, is_down = self.channels, value >= 64
        if controller == midi.SUSTAIN:
            channels.sustain[channel] = is_down
        elif controller == midi.SOSTENUTO and is_down != channels.sostenuto[channel]:
            channels.sostenuto[channel] = is_down
            self.keep_holds(channel, KEY_DOWN, CAUGHT if is_down else 0)
        elif controller == midi.BANK and value in (DRUM_BANK, MELODY_BANK):
            channels.is_drums[channel] = value == DRUM_BANK
        elif controller == midi.RESET_CONTROLLERS:
            channels.reset_controllers(channel)
            self.keep_holds(channel, KEY_DOWN, 0)
        elif controller >= midi.ALL_NOTES_OFF:  # The four mode messages after it release the keys too.
            self.keep_holds(channel, CAUGHT, 0)
        elif controller == midi.ALL_SOUND_OFF:
            for voice in range(self.voices.count - 1, -1, -1):
                if self.voices.channels[voice] == channel:
                    self.end(voice)
        else:
            channels.edit_parameter(channel, controller, value)

    def keep_holds(self, channel: int, kept: int, added: int) -> None:
        voices = self.voices
        for voice in range(voices.count):
            if voices.channels[voice] == channel:
                voices.holds[voice] = voices.holds[voice] & kept | added

    def settle(self, channel: int) -> None:
        """Bring the notes of `channel` into line with its controls."""
        for voice in range(self.voices.count - 1, -1, -1):
            if self.voices.channels[voice] == channel:
                if self.is_held(voice):
                    self.retune(voice)
                else:
                    self.end(voice)

    def is_held(self, voice: int) -> bool:
        return bool(self.voices.holds[voice] or self.channels.sustain[self.voices.channels[voice]])

    def retune(self, voice: int) -> None:
        voices = self.voices
        cents = self.channels.offset_cents(voices.channels[voice], voices.keys[voice])
        if cents != voices.cents[voice]:
            voices.cents[voice] = cents
            self.results.add(NOTE_BEND, voices.parts[voice], voices.pitches[voice], cents)

    def end(self, voice: int) -> None:
        self.results.add(NOTE_END, self.voices.parts[voice], self.voices.pitches[voice], 0)
        self.voices.remove(voice)
