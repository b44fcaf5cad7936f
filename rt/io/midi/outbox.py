"""How a graph's MIDI leaves it: through a plugin that knows which notes are down, and so can end them."""

from typing import ClassVar, NamedTuple

import numpy as np

from sordino.kernels.jit import Arena, Ints
from sordino.kernels.units import PITCHES
from sordino.rt.contract.events import AGE_UNIT_S, EVENTS_LOST, LOG_EVENTS
from sordino.rt.contract.midi import AFTER_LOSS, NOTE_OFF, NOTE_ON, PORT_CHANNELS
from sordino.rt.contract.parameters import switch
from sordino.rt.contract.plugin import Block, Plugin
from sordino.rt.engine.callback import acquired
from sordino.rt.engine.controller import Controller

OUTBOX = "_outbox"  # Its name in a graph.


class Outbox(Plugin):
    """Pass MIDI on. It has no audio input, so the host never holds its events back to line them up with any."""

    audio_inputs: ClassVar[tuple[str, ...]] = ()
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
        frames, words = (
            self._log.frames[indices] - controller.plan.event_output.latency_frames,
            self._log.messages[indices],
        )
        if acquired(self._log, "written") - first > LOG_EVENTS:
            return [Message(self.now_s, EVENTS_LOST, 0, 0)]
        times_s = np.maximum(self._start_s + frames / controller.engine.rate_hz - AGE_UNIT_S * (words >> 48), 0)
        return list(map(Message, times_s.tolist(), *((words >> shift & 0xFF).tolist() for shift in (0, 8, 16))))
