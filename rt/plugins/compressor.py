"""The `compressor` plugin."""

from sordino.kernels.effects.compressor import CompressorGain
from sordino.kernels.jit import Arena, Floats, f32
from sordino.kernels.units import pole_of
from sordino.kernels.vectors import fill, raise_to_magnitudes
from sordino.rt.base.limits import BLOCK_FRAMES
from sordino.rt.contract.parameters import number
from sordino.rt.contract.plugin import Block, Plugin
from sordino.rt.plugins.effect_steps import pass_through, scale_outputs


class Compressor(Plugin):
    """Turn loud passages down. Channels share the gain."""

    threshold_db: float = number(-24, -80, 0, "dB", "the peak level where compression sets in")
    ratio: float = number(3, 1, 100, "", "how many dB over the threshold go in for each that comes out")
    knee_db: float = number(6, 0, 24, "dB", "the width of the bend around the threshold")
    attack_ms: float = number(5, 0.05, 500, "ms", "how fast the level goes down")
    release_ms: float = number(120, 1, 5000, "ms", "how fast it comes back")
    makeup_db: float = number(0, -24, 40, "dB", "the gain afterwards")

    gain: CompressorGain
    gains: Floats

    def layout(self, arena: Arena) -> None:
        self.gains = arena.floats(BLOCK_FRAMES)

    def init(self) -> None:
        self.gain.init(self.threshold_db, self.ratio, self.knee_db, self.makeup_db, self.rate_hz)

    def process(self, block: Block) -> None:
        self.gain.aim(self.threshold_db, self.ratio, self.knee_db, self.makeup_db)
        self.gain.attack_pole = pole_of(self.attack_ms / 1000, 1 / self.rate_hz)
        self.gain.release_pole = pole_of(self.release_ms / 1000, 1 / self.rate_hz)
        gains = self.gains[: block.frames]
        fill(gains, f32(0))
        for channel in range(self.channels):
            raise_to_magnitudes(gains, block.input(channel))
        self.gain.process(gains)
        pass_through(block, self.channels)
        scale_outputs(block, self.channels, 0, gains)
