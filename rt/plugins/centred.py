"""What `MonoHop` does about a DC offset, for the methods that listen outside the engine."""

from sordino.kernels.jit import Arena
from sordino.kernels.jit.primitives import copy
from sordino.kernels.offsets import Centring
from sordino.kernels.pitch.features import hop_frames_at
from sordino.rt.contract.plugin import Block, Plugin
from sordino.rt.plugins.mono_hop import STRETCH_HOPS


class Centred(Plugin):
    centring: Centring

    def layout(self, arena: Arena) -> None:
        self.hop_frames = hop_frames_at(self.rate_hz)
        self.centring.layout(arena, self.channels, STRETCH_HOPS * self.hop_frames, self.hop_frames)

    def process(self, block: Block) -> None:
        for channel in range(self.channels):
            copy(self.centring.centre(channel, block.input(channel)), block.output(channel))
