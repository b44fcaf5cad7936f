"""What `MonoHop` does about several channels, for the methods that listen outside the engine."""

from sordino.kernels.downmix import Downmix
from sordino.kernels.jit import Arena
from sordino.kernels.jit.primitives import copy
from sordino.kernels.pitch.features import hop_frames_at
from sordino.rt.contract.plugin import Block, Plugin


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
