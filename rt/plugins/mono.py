"""One channel without a DC offset, for what only listens: inside a plugin, or as plugins for use outside the engine."""

from sordino.kernels.downmix import Downmix
from sordino.kernels.jit import Arena, Floats, Struct
from sordino.kernels.jit.primitives import copy
from sordino.kernels.offsets import Centring
from sordino.kernels.pitch.features import hop_frames_at
from sordino.rt.contract.plugin import Block, Plugin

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


class Mono(Plugin):
    """Every channel of the output is the downmix."""

    downmix: Downmix

    def layout(self, arena: Arena) -> None:
        self.hop_frames = hop_frames_at(self.rate_hz)
        self.downmix.layout(arena, self.channels, self.hop_frames, self.rate_hz)

    def process(self, block: Block) -> None:
        for channel in range(self.channels):
            copy(block.input(channel), self.downmix.hops[channel])
        self.downmix.mix(block.output(0))
        for channel in range(1, self.channels):
            copy(block.output(0), block.output(channel))


class Centred(Plugin):
    centring: Centring

    def layout(self, arena: Arena) -> None:
        self.hop_frames = hop_frames_at(self.rate_hz)
        self.centring.layout(arena, self.channels, STRETCH_HOPS * self.hop_frames, self.hop_frames)

    def process(self, block: Block) -> None:
        for channel in range(self.channels):
            copy(self.centring.centre(channel, block.input(channel)), block.output(channel))
