"""Gathers hops for a plugin that only listens. A hop of the host's would delay its sound."""

from sordino.kernels.downmix import Downmix
from sordino.kernels.jit import Arena, Floats, Struct
from sordino.kernels.jit.primitives import copy
from sordino.kernels.offsets import Centring
from sordino.rt.contract.plugin import Block

STRETCH_HOPS = 4  # Over which an offset is looked for.


class MonoHop(Struct):
    samples: Floats  # Once full: the channels as one, without a DC offset.
    filled_frames: int
    downmix: Downmix
    centring: Centring

    def layout(self, arena: Arena, channels: int, hop_frames: int, rate_hz: float) -> None:
        self.downmix.layout(arena, channels, hop_frames, rate_hz)
        self.samples = arena.floats(hop_frames)
        self.centring.layout(arena, 1, STRETCH_HOPS * hop_frames, hop_frames)

    def is_full(self) -> bool:
        return self.filled_frames == len(self.samples)

    def gather(self, block: Block, first: int) -> int:
        """Take frames from `first` until the hop is full or the block ends, and return where that is. [audio-thread]"""
        if self.is_full():
            self.filled_frames = 0
        end = min(first + len(self.samples) - self.filled_frames, block.frames)
        for channel in range(len(self.downmix.hops)):
            copy(block.input(channel)[first:end], self.downmix.hops[channel][self.filled_frames :])
        self.filled_frames += end - first
        if self.is_full():
            self.downmix.mix(self.samples)
            copy(self.centring.centre(0, self.samples), self.samples)
        return end
