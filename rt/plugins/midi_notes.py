"""The plugin that turns a port's MIDI into note events."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

from sordino.kernels.jit import Arena, Ints
from sordino.rt.base.errors import UsageError
from sordino.rt.contract.events import EVENTS_LOST
from sordino.rt.contract.midi import NOTE_OFF, PORT_CHANNELS, SYSTEM, SYSTEM_RESET
from sordino.rt.contract.plugin import Block, Plugin
from sordino.rt.music.midi_interpreter import NO_PART, Interpreter
from sordino.rt.music.part_names import safe_part_names

PARTS_EXAMPLE = "violin=1,cello=2"


def parse_parts(text: str) -> dict[str, int]:
    """Return each part's channel, from 0. A bare name takes the channel after the last one.

    >>> parse_parts("violin,cello=3,4")
    {'violin': 0, 'cello': 2, 'channel_4': 3}
    """
    names, channels = list[str](), list[int]()
    for item in text.split(","):
        name, equals, number = (field.strip() for field in item.rpartition("="))
        if number and not (equals or number.isdecimal()):
            name, number = number, str(channels[-1] + 1 if channels else 1)
        if not (number.isdecimal() and 1 <= float(number) <= PORT_CHANNELS):
            raise UsageError(f"{item!r} has no MIDI channel from 1 to {PORT_CHANNELS}; write it like {PARTS_EXAMPLE}")
        channels.append(int(float(number)))
        names.append(name or f"channel_{channels[-1]}")
    return {name: channel - 1 for name, channel in zip(safe_part_names(names), channels, strict=True)}


class MidiNotes(Plugin):
    """Send what sounds on some MIDI channels as note events. `channels` has the channel of each part, from 0."""

    audio_outputs = ()
    sends_events: ClassVar[bool] = True

    channel_parts: Ints
    interpreter: Interpreter

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        self.midi_channels = tuple(channels)
        if not self.midi_channels or any(channel not in range(PORT_CHANNELS) for channel in self.midi_channels):
            raise UsageError(f"give each part a MIDI channel from 0 to 15, not {list(self.midi_channels)}")
        if len(set(self.midi_channels)) < len(self.midi_channels):
            raise UsageError("two parts cannot share a MIDI channel; give each its own")

    def __repr__(self) -> str:
        return f"MidiNotes({list(self.midi_channels)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.midi_channels,)

    def layout(self, arena: Arena) -> None:
        self.channel_parts = arena.ints(PORT_CHANNELS)
        self.interpreter.layout(arena, PORT_CHANNELS)

    def load(self, state: Self) -> None:
        state.channel_parts[:] = NO_PART
        state.channel_parts[list(map(int, self.midi_channels))] = range(len(self.midi_channels))

    def init(self) -> None:
        self.interpreter.init()

    def process(self, block: Block) -> None:
        event, interpreter, results = block.event, self.interpreter, self.interpreter.results
        while block.next_raw_event():
            kind, channel = event.status & 0xF0, event.status & 0x0F
            part = self.channel_parts[channel]
            if event.status in (EVENTS_LOST, SYSTEM_RESET):
                interpreter.end_all()
                if event.status == SYSTEM_RESET:
                    interpreter.init()
            elif NOTE_OFF <= kind < SYSTEM and part != NO_PART:
                time_s = (block.start_frame + event.frame) / self.rate_hz
                interpreter.take(time_s, kind, channel, min(event.data1, 0x7F), min(event.data2, 0x7F), part)
            else:
                continue
            for i in range(results.count):
                block.send_event(
                    event.frame, results.statuses[i], results.pitches[i], results.values[i], results.parts[i]
                )
