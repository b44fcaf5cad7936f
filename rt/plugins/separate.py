"""The `separate` plugin."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from sordino.kernels.harmonic.separator import Separator
from sordino.kernels.jit import Arena, f32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.vectors import add_scaled
from sordino.rt.base.errors import UsageError
from sordino.rt.base.limits import MAX_PARTS
from sordino.rt.contract.events import DRUM_HIT, EVENTS_LOST, NOTE_BEND, NOTE_END, NOTE_START, Event
from sordino.rt.contract.parameters import number
from sordino.rt.contract.plugin import Block, Plugin

RESIDUAL = "residual"
LOWEST_RATE_HZ = 8000
LONGEST_DELAY_MS = 30  # The masks need the rest of their window for the past.


class Separate(Plugin):
    """Split a performance into parts, by the note events of a `ScorePlayer`, `Follower` or `MidiNotes`.

    It has an output for each part, and one named "residual". Together they sum to the input.
    """

    latency_ms: float = number(12, 3, 1000, "ms", "the most delay that it may add", live=False)

    part_count: int
    separator: Separator

    def __init__(self, parts: Sequence[str], **settings: float | str) -> None:
        super().__init__(**settings)
        self.audio_outputs = (*parts, RESIDUAL)
        if isinstance(parts, str) or not 1 <= len(parts) <= MAX_PARTS:
            raise UsageError(f"separate takes a list of 1 to {MAX_PARTS} parts")
        if len({name.lower() for name in self.audio_outputs}) != len(self.audio_outputs):
            raise UsageError(f"parts need distinct names, other than {RESIDUAL!r}")
        self.part_count = len(parts)

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), self.audio_outputs[:-1], **self.settings), ()

    @property
    def dropped_notes(self) -> int:
        """How many notes were cut short, because too many were sounding."""
        return self.separator.notes.dropped

    @property
    def heard_s(self) -> float:
        """For how long there have been both notes and sound."""
        return self.separator.judge.heard_s

    def misfits(self) -> bool:
        """Say whether the notes have plainly not been the ones played."""
        return self.separator.judge.misfits() or self.separator.judge.are_all_octave_high()

    def parts_an_octave_high(self) -> list[int]:
        """Return the numbers of the parts that have sounded an octave below their notes."""
        return [part for part in range(self.part_count) if self.separator.judge.is_octave_high(part)]

    def check(self) -> None:
        if self.rate_hz < LOWEST_RATE_HZ:
            raise UsageError(f"separation needs a rate of {LOWEST_RATE_HZ} Hz or more, not {self.rate_hz:g} Hz")

    def layout(self, arena: Arena) -> None:
        most_delay_frames = math.floor(min(self.latency_ms, LONGEST_DELAY_MS) * self.rate_hz / 1000)
        self.separator.layout(arena, self.rate_hz, self.channels, self.part_count, most_delay_frames)
        self.hop_frames, self.latency_frames = self.separator.hop_frames, self.separator.latency_frames

    def init(self) -> None:
        self.separator.init(self.rate_hz)

    def process(self, block: Block) -> None:
        separator = self.separator
        while block.next_raw_event():
            if block.event.status == EVENTS_LOST:  # Their ends may be among those.
                separator.notes.release_all()
            elif 0 <= block.event.part < self.part_count:
                self.obey(block.event)
        for channel in range(self.channels):
            separator.hear(channel, block.input(channel))
        separator.update()
        for channel in range(self.channels):
            residual = block.output(channel, self.part_count)
            copy(separator.due_input(channel), residual)
            for part in range(self.part_count):
                separator.write_part(part, channel, block.output(channel, part))
                add_scaled(residual, block.output(channel, part), f32(-1))

    def obey(self, event: Event) -> None:
        separator = self.separator
        if event.status == NOTE_START:
            separator.notes.start(event.part, event.data1)
        elif event.status == NOTE_END:
            separator.notes.release(event.part, event.data1)
        elif event.status == NOTE_BEND:
            separator.notes.bend(event.part, event.data1, event.data2)
        elif event.status == DRUM_HIT:
            separator.masks.hit_drum(event.part)
            separator.judge.heard_s += separator.hop_s
        separator.has_news |= event.status in (NOTE_START, DRUM_HIT)
