"""The signals that measurements put in, and the plugins that play them."""

from typing import Self

import numpy as np

from sordino.kernels.jit import Arena, Floats
from sordino.rt.contract.midi import NOTE_ON, PORT_CHANNELS
from sordino.rt.contract.parameters import number
from sordino.rt.contract.plugin import Block, Plugin

NOISE_PEAK = 0.05  # -26 dBFS: safe for ears and tweeters, and under a limiter's usual ceiling.
CHORD = [bytes([NOTE_ON + channel, 48 + 2 * channel, 100]) for channel in range(PORT_CHANNELS)]  # One for every part.


def noise(frames: int) -> Floats:
    """Return a fixed sequence of random signs: white, with the most power that its peak allows."""
    return np.random.default_rng(0).choice(np.array([-NOISE_PEAK, NOISE_PEAK], np.float32), frames)


class Player(Plugin):
    """Play mono `audio` from when `passes` is raised, that many times over."""

    audio_inputs = ()

    passes: float = number(0, 0, 1e9)

    length_frames: int
    played_frames: int
    first_frame: int  # On the engine's clock.
    samples: Floats

    def __init__(self, audio: Floats, **settings: float) -> None:
        super().__init__(**settings)
        self.audio, self.length_frames = audio, len(audio)

    def layout(self, arena: Arena) -> None:
        self.samples = arena.floats(self.length_frames)

    def load(self, state: Self) -> None:
        state.samples[:] = self.audio

    def process(self, block: Block) -> None:
        if self.played_frames == 0:
            self.first_frame = block.start_frame
        output = block.output(0)
        count = min(block.frames, int(self.passes) * self.length_frames - self.played_frames)
        for frame in range(block.frames):
            output[frame] = self.samples[(self.played_frames + frame) % self.length_frames] if frame < count else 0
        self.played_frames += count


class Click(Plugin):
    """Sound one sample for each note on the first MIDI channel, as high as its velocity is of 128."""

    audio_inputs = ()

    def process(self, block: Block) -> None:
        output = block.output(0)
        for frame in range(block.frames):
            output[frame] = 0
        while block.next_event():
            if block.event.status == NOTE_ON:
                output[block.event.frame] = block.event.data2 / 128
