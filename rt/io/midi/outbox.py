"""How a graph's MIDI leaves it, through a plugin that can end the notes that are down, and is gathered into a score."""

from collections.abc import Iterable
from typing import ClassVar, NamedTuple

import numpy as np

from sordino.kernels.jit import Arena, Ints
from sordino.kernels.units import PITCHES
from sordino.rt.contract.events import AGE_UNIT_S, EVENTS_LOST, LOG_EVENTS
from sordino.rt.contract.midi import AFTER_LOSS, DRUM_CHANNEL, NOTE_OFF, NOTE_ON, PORT_CHANNELS
from sordino.rt.contract.parameters import switch
from sordino.rt.contract.plugin import Block, Plugin
from sordino.rt.engine.callback import acquired
from sordino.rt.engine.controller import Controller
from sordino.rt.engine.stream import Stream
from sordino.rt.graphs.graph import Graph
from sordino.rt.io.audiofile.formats import Audio
from sordino.rt.music.score import NOTE, Score

OUTBOX = "_outbox"  # Its name in a graph.

SHORTEST_S = 0.001
SLICE_S = 0.2  # All 88 keys, struck and released every 10 ms for so long, still fit in the log.
Row = tuple[float, float, int, int, int]  # Start, end, channel, pitch and velocity.


class Outbox(Plugin):
    """Pass MIDI on. It has no audio input, so the host never holds its events back to line them up with any."""

    audio_inputs = ()
    audio_outputs = ()
    sends_events: ClassVar[bool] = True

    closed: bool = switch("end the sounding notes, and start no more")

    velocities: Ints  # By channel and then by pitch; 0 for a key that is up.
    sounding: int
    is_finished: bool  # Closed for good. Python writes it directly, since a stalled device empties no command ring.

    def layout(self, arena: Arena) -> None:
        self.velocities = arena.ints(PORT_CHANNELS * PITCHES)

    def process(self, block: Block) -> None:
        event, is_closed = block.event, self.closed or self.is_finished
        if is_closed:
            self.end_notes(block, 0)
        while block.next_event():
            kind = event.status & 0xF0
            if event.part == AFTER_LOSS:  # Only our own notes end: others may play the receiver too.
                self.end_notes(block, event.frame)
            elif kind in (NOTE_ON, NOTE_OFF):
                key = (event.status & 0x0F) * PITCHES + (event.data1 & 0x7F)
                velocity = event.data2 & 0x7F if kind == NOTE_ON and not is_closed else 0
                if velocity or self.velocities[key]:
                    self.sounding += int(velocity > 0) - int(self.velocities[key] > 0)
                    self.velocities[key] = velocity
                    block.send_event(event.frame, event.status, event.data1, event.data2, event.part)
            else:
                block.send_event(event.frame, event.status, event.data1, event.data2, event.part)

    def end_notes(self, block: Block, frame: int) -> None:
        for key in range(len(self.velocities) if self.sounding else 0):
            if self.velocities[key]:
                self.velocities[key] = 0
                block.send_event(frame, NOTE_OFF | key // PITCHES, key % PITCHES, 0, 0)
        self.sounding = 0


class Message(NamedTuple):
    time_s: float  # When it happened in the input, which may be well before it was sent.
    status: int
    data1: int
    data2: int


class OutboxReader:
    """Python's end of an engine's outbox. One that falls behind gets a message of status EVENTS_LOST."""

    def __init__(self, controller: Controller, start_s: float = 0.0) -> None:
        self.controller, self._start_s = controller, start_s
        self._log, self._position = controller.instance(OUTBOX).node.block._events_out, 0

    @property
    def now_s(self) -> float:
        engine = self.controller.engine
        return self._start_s + engine.counters.frames / engine.rate_hz

    def read(self) -> list[Message]:
        """Return what has been sent since the last call."""
        controller, first = self.controller, self._position
        self._position = acquired(self._log, "written")
        if self._position == first:
            return []
        indices = np.arange(max(first, self._position - LOG_EVENTS), self._position) % LOG_EVENTS
        frames = self._log.frames[indices] - controller.plan.event_output.latency_frames
        words = self._log.messages[indices]
        if acquired(self._log, "written") - first > LOG_EVENTS:
            return [Message(self.now_s, EVENTS_LOST, 0, 0)]
        times_s = np.maximum(self._start_s + frames / controller.engine.rate_hz - AGE_UNIT_S * (words >> 48), 0)
        return list(map(Message, times_s.tolist(), *((words >> shift & 0xFF).tolist() for shift in (0, 8, 16))))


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
