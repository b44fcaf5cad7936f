"""The plugins that the host itself adds to a graph."""

from typing import ClassVar

from sordino.kernels.effects.delay import DelayLine
from sordino.kernels.effects.ramp import Ramp
from sordino.kernels.jit import Arena, f32
from sordino.kernels.jit.primitives import copy
from sordino.rt.parameters import number, switch
from sordino.rt.plugin import Block, Plugin


class Delay(Plugin):
    """Hold a branch back until a slower one has caught up."""

    frames: float = number(1, 1, 1e8, "frames", live=False)

    line: DelayLine

    def layout(self, arena: Arena) -> None:
        self.latency_frames = int(self.frames)
        self.line.layout(arena, self.channels, self.latency_frames)

    def process(self, block: Block) -> None:
        for channel in range(self.channels):
            self.line.process(channel, block.input(channel), block.output(channel))


class Sum(Plugin):
    """Join two branches."""

    audio_inputs: ClassVar[tuple[str, ...]] = ("first", "second")

    def process(self, block: Block) -> None:
        for channel in range(self.channels):
            first, second, target = block.input(channel, 0), block.input(channel, 1), block.output(channel)
            for frame in range(block.frames):
                target[frame] = first[frame] + second[frame]


class Group(Plugin):
    """The end of some plugins that act as one. It passes their sound on, and its first input is its dry signal."""

    audio_inputs: ClassVar[tuple[str, ...]] = ("dry", "wet")

    def process(self, block: Block) -> None:
        for channel in range(self.channels):
            copy(block.input(channel, 1), block.output(channel))


class Blend(Plugin):
    """The wet/dry mix and the bypass that the host gives every plugin."""

    mix: float = number(1, 0, 1, about="the share of the processed sound")
    bypass: float = switch("pass the input on, as late as the processed sound")


class Bypass(Plugin):
    """Fade between the processed sound and the input, which the schedule has delayed to match."""

    audio_inputs: ClassVar[tuple[str, ...]] = ("wet", "dry")

    dry: float = number(0, 0, 1)

    dry_share: Ramp

    def init(self) -> None:
        self.dry_share.init(self.dry, self.rate_hz)

    def process(self, block: Block) -> None:
        self.dry_share.aim(self.dry)
        for frame in range(block.frames):
            share = f32(self.dry_share.advance())
            for channel in range(self.channels):
                wet, dry = block.input(channel, 0)[frame], block.input(channel, 1)[frame]
                block.output(channel)[frame] = (f32(1) - share) * wet + share * dry
