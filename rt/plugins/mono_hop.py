"""Gathers hops for a plugin that only listens. A hop of the host's would delay its sound."""

from sordino.kernels.jit import Arena, Floats, Struct, f32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.offsets import Centring
from sordino.kernels.vectors import add_scaled, fill
from sordino.rt.plugin import Block

STRETCH_HOPS = 4  # Over which an offset is looked for.


class MonoHop(Struct):
    samples: Floats  # The mean of the channels; once full, without its DC offset.
    filled_frames: int
    centring: Centring

    def layout(self, arena: Arena, hop_frames: int) -> None:
        self.samples = arena.floats(hop_frames)
        self.centring.layout(arena, 1, STRETCH_HOPS * hop_frames, hop_frames)

    def is_full(self) -> bool:
        return self.filled_frames == len(self.samples)

    def gather(self, block: Block, channels: int, first: int) -> int:
        """Take frames from `first` until the hop is full or the block ends, and return where that is. [audio-thread]"""
        if self.is_full():
            fill(self.samples, f32(0))
            self.filled_frames = 0
        end = min(first + len(self.samples) - self.filled_frames, block.frames)
        for channel in range(channels):
            add_scaled(self.samples[self.filled_frames :], block.input(channel)[first:end], f32(1 / channels))
        self.filled_frames += end - first
        if self.is_full():
            copy(self.centring.centre(0, self.samples), self.samples)
        return end
