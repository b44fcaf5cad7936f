"""MIDI that a graph sends, gathered into a score."""

from collections.abc import Iterable

import numpy as np

from sordino.rt.contract.events import EVENTS_LOST
from sordino.rt.contract.midi import DRUM_CHANNEL, NOTE_OFF, NOTE_ON
from sordino.rt.engine.stream import Stream
from sordino.rt.graphs.graph import Graph
from sordino.rt.io.audiofile.formats import Audio
from sordino.rt.io.midi.outbox import OUTBOX, Message, Outbox, OutboxReader
from sordino.rt.music.score import NOTE, Score

SHORTEST_S = 0.001
SLICE_S = 0.2  # All 88 keys, struck and released every 10 ms for so long, still fit in the log.
Row = tuple[float, float, int, int, int]  # Start, end, channel, pitch and velocity.


class NoteBook:
    """Keeps notes only, as their keys went down and up: no pedal holds them."""

    def __init__(self) -> None:
        self._down: dict[tuple[int, int], Message] = {}
        self._rows: list[Row] = []
        self.has_lost_notes = False

    def take(self, message: Message) -> None:
        kind, key = message.status & 0xF0, (message.status & 0x0F, message.data1)
        if message.status == EVENTS_LOST:
            self.has_lost_notes = True
            self.end_all(message.time_s)
        elif kind in (NOTE_ON, NOTE_OFF):
            if start := self._down.pop(key, None):
                self._rows.append((start.time_s, max(message.time_s, start.time_s + SHORTEST_S), *key, start.data2))
            if kind == NOTE_ON and message.data2:
                self._down[key] = message

    def endings(self, time_s: float) -> list[Message]:
        """Return the messages that would end the sounding notes."""
        return [Message(time_s, NOTE_OFF | channel, pitch, 0) for channel, pitch in self._down]

    def end_all(self, time_s: float) -> None:
        for message in self.endings(time_s):
            self.take(message)

    def score(self) -> Score:
        return score_of(self._rows)


def score_of(rows: Iterable[Row]) -> Score:
    """Return a part for each channel that has notes, or one empty part."""
    rows = sorted(rows, key=lambda row: (row[0], row[3]))
    channels = sorted({row[2] for row in rows}) or [0]
    notes = [
        (start_s, end_s, channels.index(channel), pitch, velocity, channel == DRUM_CHANNEL)
        for start_s, end_s, channel, pitch, velocity in rows
    ]
    names = [f"channel {channel + 1}" for channel in channels] if len(channels) > 1 else ["notes"]
    return Score(tuple(names), np.array(notes, NOTE))


class NoteRun:
    """A graph that is run for the notes that it sends."""

    def __init__(self, graph: Graph, rate_hz: float, channels: int) -> None:
        graph = graph.copy()
        graph.add(Outbox(), events=graph.event_output, name=OUTBOX)
        self.stream: Stream = graph.open(rate_hz, channels)
        self.book, self._reader = NoteBook(), OutboxReader(self.stream.controller)

    def score(self, blocks: Iterable[Audio]) -> Score:
        """Process `blocks` to their end, where the notes that still sound are ended."""
        size = round(SLICE_S * self.stream.rate_hz)
        slices = (block[start : start + size] for block in blocks for start in range(0, len(block), size))
        frames = 0
        for output in self.stream.aligned(slices):
            frames += len(output)
            for message in self._reader.read():
                self.book.take(message)
        self.book.end_all(frames / self.stream.rate_hz)
        return self.book.score()
