"""The syntax of Standard MIDI Files, read as tolerantly as players read it."""

import contextlib
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from sordino.rt.base.errors import Malformed
from sordino.rt.base.limits import MAX_MIDI_MESSAGES
from sordino.rt.contract.midi import (
    CENTRE,
    CHANNEL_PRESSURE,
    CONTROL,
    DRUM_CHANNEL,
    NOTE_OFF,
    NOTE_ON,
    PITCH_WHEEL,
    PORT_CHANNELS,
    PROGRAM,
)
from sordino.rt.music.midi_interpreter import RESET, SET_DRUMS, SET_MASTER_COARSE, SET_MASTER_FINE, SET_SCALE_TUNING

SYSEX, ESCAPE, META = 0xF0, 0xF7, 0xFF
TRACK_NAME, INSTRUMENT_NAME, PORT, END_OF_TRACK, TEMPO, TIME_SIGNATURE = 0x03, 0x04, 0x21, 0x2F, 0x51, 0x58
SYSTEM_DATA_BYTES = {0xF1: 1, 0xF2: 2, 0xF3: 1}  # These belong on a cable, but recordings of one contain them.
PORTS = 16
FINEST_BEAT = 6  # A 64th note, as a power of two.
Setting = tuple[int, int, int, int]  # The kind, the channel and two values, as the interpreter takes them.
GS_BLOCK_CHANNELS = (DRUM_CHANNEL, *range(DRUM_CHANNEL), *range(DRUM_CHANNEL + 1, PORT_CHANNELS))


class Message(NamedTuple):
    tick: int
    kind: int
    channel: int  # Counted on across ports.
    data1: int
    data2: int


@dataclass
class Track:
    name: str = ""
    messages: list[Message] = field(default_factory=list)
    tempos_us: list[tuple[int, int]] = field(default_factory=list)  # From a tick on, the length of a quarter note.
    bar_quarters: list[tuple[int, float]] = field(default_factory=list)  # From a tick on, the length of a bar.
    note_channels: set[int] = field(default_factory=set)
    programs: dict[int, int] = field(default_factory=dict)  # The one in which each channel first plays.
    end_tick: int = 0


class MidiFile(NamedTuple):
    tracks: list[Track]
    division: int  # Ticks per quarter note. If negative: minus the frames per second, then ticks per frame.


def parse(data: bytes) -> MidiFile:
    """Return the tracks on one time line: the patterns of a format 2 file follow each other."""
    if data[:4] == b"RIFF" and data[8:12] == b"RMID":
        data = next((body for name, body in _chunks(data[12:], is_riff=True) if name == b"data"), b"")
    chunks = _chunks(data, is_riff=False)
    name, header = next(chunks, (b"", b""))
    if name != b"MThd":
        raise Malformed("is not a MIDI file or a MusicXML score" if data else "is empty")
    if len(header) < 6:
        raise Malformed("ends within its header")
    file_format, _, division = struct.unpack_from(">HHh", header)
    if file_format > 2:
        raise Malformed(f"has the unknown MIDI format {file_format}")
    if division == 0 or (division < 0 and division & 0xFF == 0):
        raise Malformed("has a time division of 0")
    tracks: list[Track] = []
    room = MAX_MIDI_MESSAGES
    for name, body in chunks:
        if name == b"MTrk":
            start_tick = tracks[-1].end_tick if tracks and file_format == 2 else 0
            try:
                tracks.append(_TrackReader(body, start_tick).read(room))
            except Malformed as cause:
                raise Malformed(f"is damaged: track {len(tracks) + 1} {cause}") from None
            room -= len(tracks[-1].messages)
            if room < 0:
                raise Malformed(f"has more than {MAX_MIDI_MESSAGES} messages")
    return MidiFile(tracks, division)


def _chunks(data: bytes, *, is_riff: bool) -> Iterator[tuple[bytes, bytes]]:
    position = 0
    while position + 8 <= len(data):
        name, size = struct.unpack_from("<4sI" if is_riff else ">4sI", data, position)
        yield name, data[position + 8 : position + 8 + size]
        position += 8 + size + (size % 2 if is_riff else 0)


class _TrackReader:
    def __init__(self, body: bytes, start_tick: int) -> None:
        self._body, self._position = body, 0
        self._tick, self._first_channel = start_tick, 0
        self._running_status = 0  # It outlives meta and SysEx events, as real files assume.
        self._names: dict[int, bytes] = {}
        self._track = Track()

    def read(self, most_messages: int) -> Track:
        """Stop early once there are more than `most_messages`."""
        with contextlib.suppress(IndexError):  # A track that breaks off plays up to there.
            while len(self._track.messages) <= most_messages and self._read_event():
                pass
        name = self._names.get(TRACK_NAME) or self._names.get(INSTRUMENT_NAME, b"")
        self._track.name, self._track.end_tick = name.decode(errors="replace"), self._tick
        return self._track

    def _read_event(self) -> bool:
        self._tick += self._number()
        status = self._byte() if self._body[self._position] & 0x80 else self._running_status
        if status == META:
            kind = self._byte()
            self._take_meta(kind, self._counted_bytes())
            return kind != END_OF_TRACK
        if status in (SYSEX, ESCAPE):
            for kind, channel, data1, data2 in settings_in(self._counted_bytes()):
                self._track.messages.append(Message(self._tick, kind, self._first_channel + channel, data1, data2))
        elif status > SYSEX:
            self._position += SYSTEM_DATA_BYTES.get(status, 0)
        elif status:
            self._running_status = status
            self._read_message(status & 0xF0, self._first_channel + (status & 0x0F))
        else:
            raise Malformed("has data where a message should start")
        return True

    def _read_message(self, kind: int, channel: int) -> None:
        data1 = min(self._byte(), 0x7F)
        data2 = 0 if kind in (PROGRAM, CHANNEL_PRESSURE) else min(self._byte(), 0x7F)
        if kind in (NOTE_ON, NOTE_OFF, CONTROL, PITCH_WHEEL):
            self._track.messages.append(Message(self._tick, kind, channel, data1, data2))
        if kind == PROGRAM and not (channel in self._track.programs and channel in self._track.note_channels):
            self._track.programs[channel] = data1
        if kind == NOTE_ON and data2:
            self._track.note_channels.add(channel)

    def _take_meta(self, kind: int, data: bytes) -> None:
        if kind in (TRACK_NAME, INSTRUMENT_NAME):
            self._names.setdefault(kind, data)
        elif kind == PORT and data:
            self._first_channel = PORT_CHANNELS * (data[0] % PORTS)
        elif kind == TEMPO and len(data) >= 3 and any(data[:3]):
            self._track.tempos_us.append((self._tick, int.from_bytes(data[:3])))
        elif kind == TIME_SIGNATURE and len(data) >= 2 and data[0] and data[1] <= FINEST_BEAT:
            self._track.bar_quarters.append((self._tick, 4 * data[0] / 2 ** data[1]))

    def _byte(self) -> int:
        self._position += 1
        return self._body[self._position - 1]

    def _number(self) -> int:
        value = 0
        for _ in range(4):
            byte = self._byte()
            value = value << 7 | byte & 0x7F
            if byte < 0x80:
                return value
        raise Malformed("has a number of more than four bytes")

    def _counted_bytes(self) -> bytes:
        size = self._number()
        self._position += size
        return self._body[self._position - size : self._position]


def settings_in(message: bytes) -> Iterator[Setting]:
    """Yield what a message sets, if anything. It comes without its first byte, 0xF0."""
    match list(message.removesuffix(b"\xf7")):
        case [0x7E, _, 0x09, 0x01 | 0x03] | [0x41, _, 0x42, 0x12, 0x40, 0x00, 0x7F, *_]:
            yield from _on_all_channels(RESET, 0)
        case [0x7F, _, 0x04, 0x03, low, high]:
            yield from _on_all_channels(SET_MASTER_FINE, _fine_cents(high, low))
        case [0x7F, _, 0x04, 0x04, _, high]:
            yield from _on_all_channels(SET_MASTER_COARSE, 100 * (high - 64))
        case [0x7E | 0x7F, _, 0x08, 0x08, high, middle, low, *data] if len(data) == 12:
            yield from _scale(high << 14 | middle << 7 | low, 0, [value - 64 for value in data])
        case [0x7E | 0x7F, _, 0x08, 0x09, high, middle, low, *data] if len(data) == 24:
            yield from _scale(high << 14 | middle << 7 | low, 0, list(map(_fine_cents, data[::2], data[1::2])))
        case [0x41, _, 0x42, 0x12, 0x40, block, 0x15, drum_map, _] if block >> 4 == 1:
            yield SET_DRUMS, GS_BLOCK_CHANNELS[block & 0x0F], 0, drum_map > 0
        case [0x41, _, 0x42, 0x12, 0x40, block, address, *data, _] if block >> 4 == 1 and address >= 0x40:
            yield from _scale(1 << GS_BLOCK_CHANNELS[block & 0x0F], address - 0x40, [value - 64 for value in data])


def _on_all_channels(kind: int, value: int) -> Iterator[Setting]:
    return ((kind, channel, 0, value) for channel in range(PORT_CHANNELS))


def _scale(channel_mask: int, first_pitch_class: int, offsets_cents: list[int]) -> Iterator[Setting]:
    for channel in range(PORT_CHANNELS):
        if channel_mask >> channel & 1:
            for pitch_class, cents in zip(range(first_pitch_class, 12), offsets_cents, strict=False):
                yield SET_SCALE_TUNING, channel, pitch_class, cents


def _fine_cents(high: int, low: int) -> int:
    return round(100 * ((high << 7 | low) - CENTRE) / CENTRE)
