"""How a graph's MIDI leaves it, through a plugin that can end the notes that are down, and is gathered into a score."""

from collections import defaultdict
from collections.abc import Iterable
from typing import ClassVar, NamedTuple

import numpy as np

from sordino.kernels.jit import Arena, Ints
from sordino.kernels.units import PITCHES
from sordino.rt.contract.events import AGE_UNIT_S, EVENTS_LOST, LOG_EVENTS
from sordino.rt.contract.midi import (
    AFTER_LOSS,
    CENTRE,
    CONTROL,
    CONTROL_VALUES,
    DRUM_CHANNEL,
    NOTE_OFF,
    NOTE_ON,
    PITCH_WHEEL,
    PORT_CHANNELS,
    SUSTAIN,
)
from sordino.rt.contract.parameters import switch
from sordino.rt.contract.plugin import Block, Plugin
from sordino.rt.engine.callback import acquired
from sordino.rt.engine.controller import Controller
from sordino.rt.engine.stream import Stream
from sordino.rt.graphs.graph import Graph
from sordino.rt.io.audiofile.formats import Audio
from sordino.rt.music.performance import PEDAL, WHEEL, Performance
from sordino.rt.music.score import NOTE

OUTBOX = "_outbox"  # Its name in a graph.

SHORTEST_S = 0.001
HALF_WAY = CONTROL_VALUES // 2  # From here on a pedal is down.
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
    pedalled_channels: int  # A bit for each.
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
                if kind == CONTROL and event.data1 == SUSTAIN:
                    bit = 1 << (event.status & 0x0F)
                    self.pedalled_channels = self.pedalled_channels & ~bit | bit * (event.data2 >= HALF_WAY)
                block.send_event(event.frame, event.status, event.data1, event.data2, event.part)

    def end_notes(self, block: Block, frame: int) -> None:
        for key in range(len(self.velocities) if self.sounding else 0):
            if self.velocities[key]:
                self.velocities[key] = 0
                block.send_event(frame, NOTE_OFF | key // PITCHES, key % PITCHES, 0, 0)
        for channel in range(PORT_CHANNELS if self.pedalled_channels else 0):
            if self.pedalled_channels >> channel & 1:
                block.send_event(frame, CONTROL | channel, SUSTAIN, 0, 0)
        self.sounding = self.pedalled_channels = 0


class Message(NamedTuple):
    time_s: float  # When it happened in the input, which may be well before it was sent.
    status: int
    data1: int
    data2: int

    @property
    def is_recorded(self) -> bool:
        """Whether it is a note, the wheel or the sustain pedal."""
        kind = self.status & 0xF0
        return kind in (NOTE_ON, NOTE_OFF, PITCH_WHEEL) or (kind, self.data1) == (CONTROL, SUSTAIN)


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
    """Keeps the notes, as their keys went down and up, and beside them the sustain pedal and the wheel."""

    def __init__(self) -> None:
        self._down: dict[tuple[int, int], Message] = {}
        self._rows: list[Row] = []
        self._pressed_s: dict[int, float] = {}  # By channel.
        self._pedals: list[tuple[float, float, int]] = []
        self._wheels: defaultdict[int, list[tuple[float, int]]] = defaultdict(list)
        self.has_lost_notes = False

    def take(self, message: Message) -> None:
        kind, channel = message.status & 0xF0, message.status & 0x0F
        key = channel, message.data1
        if message.status == EVENTS_LOST:
            self.has_lost_notes = True
            self.end_all(message.time_s)
        elif kind in (NOTE_ON, NOTE_OFF):
            if start := self._down.pop(key, None):
                self._rows.append((start.time_s, max(message.time_s, start.time_s + SHORTEST_S), *key, start.data2))
            if kind == NOTE_ON and message.data2:
                self._down[key] = message
        elif kind == PITCH_WHEEL:
            turns = self._wheels[channel]
            while turns and turns[-1][0] >= message.time_s:  # They bent a note that had in truth ended.
                turns.pop()
            turns.append((message.time_s, ((message.data2 & 0x7F) << 7 | message.data1 & 0x7F) - CENTRE))
        elif message.is_recorded and message.data2 >= HALF_WAY:
            self._pressed_s.setdefault(channel, message.time_s)
        elif message.is_recorded and channel in self._pressed_s:
            start_s = self._pressed_s.pop(channel)
            self._pedals.append((start_s, max(message.time_s, start_s), channel))

    def endings(self, time_s: float) -> list[Message]:
        """Return the messages that would end the sounding notes."""
        releases = [Message(time_s, NOTE_OFF | channel, pitch, 0) for channel, pitch in self._down]
        return releases + [Message(time_s, CONTROL | channel, SUSTAIN, 0) for channel in self._pressed_s]

    def end_all(self, time_s: float) -> None:
        for message in self.endings(time_s):
            self.take(message)

    def score(self) -> Performance:
        wheels = [(time_s, channel, value) for channel, turns in self._wheels.items() for time_s, value in turns]
        return score_of(self._rows, self._pedals, wheels)


def score_of(
    rows: Iterable[Row], pedals: Iterable[tuple[float, float, int]] = (), wheels: Iterable[tuple[float, int, int]] = ()
) -> Performance:
    """Return a part for each channel that has notes, or one empty part. Pedals and wheels name channels too."""
    rows = sorted(rows, key=lambda row: (row[0], row[3]))
    channels = sorted({row[2] for row in rows}) or [0]
    notes = [
        (start_s, end_s, channels.index(channel), pitch, velocity, channel == DRUM_CHANNEL)
        for start_s, end_s, channel, pitch, velocity in rows
    ]
    names = [f"channel {channel + 1}" for channel in channels] if len(channels) > 1 else ["notes"]
    pedals = sorted((start_s, end_s, channels.index(lane)) for start_s, end_s, lane in pedals if lane in channels)
    wheels = sorted((time_s, channels.index(lane), value) for time_s, lane, value in wheels if lane in channels)
    return Performance(
        tuple(names), np.array(notes, NOTE), pedals=np.array(pedals, PEDAL), wheels=np.array(wheels, WHEEL)
    )


class NoteRun:
    """A graph that is run for the notes that it sends."""

    def __init__(self, graph: Graph, rate_hz: float, channels: int) -> None:
        graph = graph.copy()
        graph.add(Outbox(), events=graph.event_output, name=OUTBOX)
        self.stream: Stream = graph.open(rate_hz, channels)
        self.book, self._reader = NoteBook(), OutboxReader(self.stream.controller)

    def score(self, blocks: Iterable[Audio]) -> Performance:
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
