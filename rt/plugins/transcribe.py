"""The `transcribe` plugin."""

from typing import ClassVar, Self

from sordino.kernels.jit import Arena, Floats, f32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.pitch.features import KEYS, LOWEST_KEY
from sordino.kernels.pitch.network_keys import NetworkKeys
from sordino.rt.events import AGE_UNIT_S
from sordino.rt.music.midi_interpreter import NOTE_OFF, NOTE_ON
from sordino.rt.music.note_network import PIANO, load_weights
from sordino.rt.plugin import Block, Plugin


class Transcribe(Plugin):
    """Send the notes of a piano as MIDI, on channel 1. The sound passes unchanged."""

    sends_events: ClassVar[bool] = True

    ear: NetworkKeys
    hop: Floats  # Gathered here, since a hop of the host's would delay the sound.
    filled_frames: int

    def layout(self, arena: Arena) -> None:
        self.ear.layout(arena, self.rate_hz)
        self.hop = arena.floats(self.ear.hop_frames)

    def load(self, state: Self) -> None:
        load_weights(state.ear.network, PIANO)

    def init(self) -> None:
        self.ear.init()

    def process(self, block: Block) -> None:
        for channel in range(self.channels):
            copy(block.input(channel), block.output(channel))
        done = 0
        while done < block.frames:
            count = min(len(self.hop) - self.filled_frames, block.frames - done)
            self.gather(block, done, count)
            done += count
            if self.filled_frames == len(self.hop):
                self.filled_frames = 0
                self.ear.hear(self.hop)
                self.send_notes(block, done - 1)

    def gather(self, block: Block, first: int, count: int) -> None:
        """Add the mean of the channels to the hop."""
        hop, share = self.hop[self.filled_frames :], f32(1 / self.channels)
        for channel in range(self.channels):
            samples = block.input(channel)[first:]
            for frame in range(count):
                hop[frame] = share * samples[frame] + (hop[frame] if channel else f32(0))
        self.filled_frames += count

    def send_notes(self, block: Block, frame: int) -> None:
        ear, hop_units = self.ear, len(self.hop) / self.rate_hz / AGE_UNIT_S
        for key in range(KEYS):
            age = round(ear.ages_hops[key] * hop_units) if ear.velocities[key] else 0
            if ear.released[key]:
                block.send_event(frame, NOTE_OFF, LOWEST_KEY + key, 0, age)
            if ear.velocities[key]:
                block.send_event(frame, NOTE_ON, LOWEST_KEY + key, ear.velocities[key], age)
