"""A MIDI file that grows note by note, and is whole after each."""

import struct
from collections.abc import Iterable

from mido.midifiles.meta import encode_variable_int

from sordino.rt.io.midi.outbox import Message
from sordino.rt.io.take_file import TakeFile
from sordino.rt.music.midi_interpreter import NOTE_OFF, NOTE_ON

DIVISION, TICK_HZ = 500, 1000  # At the default tempo, 120 beats a minute.
HEADER = b"MThd" + struct.pack(">IHHH", 6, 0, 1, DIVISION) + b"MTrk"
END_OF_TRACK = b"\0\xff\x2f\0"


class Journal:
    """What is left of a take if the process is killed. Only the new notes are written each time."""

    def __init__(self, take: TakeFile) -> None:
        self._take, self._events_bytes, self._tick = take, 0, 0

    def add(self, messages: Iterable[Message], endings: Iterable[Message]) -> None:
        """Append the notes among `messages`, and then `endings`, which the next call writes over."""
        events, self._tick = _encoded(messages, self._tick)
        tail = events + _encoded(endings, self._tick)[0] + END_OF_TRACK
        with self._take.step():
            self._take.put(len(HEADER) + 4 + self._events_bytes, tail)
            self._take.put(0, HEADER + struct.pack(">I", self._events_bytes + len(tail)))
        self._events_bytes += len(events)


def _encoded(messages: Iterable[Message], tick: int) -> tuple[bytes, int]:
    events = bytearray()
    for time_s, status, pitch, velocity in sorted(messages, key=lambda message: message.time_s):
        if status & 0xF0 in (NOTE_ON, NOTE_OFF):
            delta = max(round(time_s * TICK_HZ) - tick, 0)
            events.extend([*encode_variable_int(delta), status, pitch & 0x7F, velocity & 0x7F])
            tick += delta
    return bytes(events), tick
