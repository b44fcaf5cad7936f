"""The `deesser` plugin."""

from sordino.kernels.effects.deesser import Sibilance
from sordino.kernels.effects.filter import BANDPASS, GlidingFilter
from sordino.kernels.jit import Arena, Floats, f32
from sordino.kernels.vectors import fill
from sordino.rt.base.limits import BLOCK_FRAMES
from sordino.rt.contract.parameters import number
from sordino.rt.contract.plugin import Block, Plugin
from sordino.rt.plugins.effect_steps import filter_outputs, pass_through

BAND_Q = 0.8


class Deesser(Plugin):
    """Soften sharp "s" sounds, at any level, with a bell that dips only while they last."""

    frequency_hz: float = number(6500, 1000, 16_000, "Hz", "the centre of the sibilant band")
    threshold_db: float = number(-8, -40, 0, "dB", "the band's share of the whole sound at which the dip begins")
    reduce_db: float = number(6, 0, 24, "dB", "the deepest dip")

    band: GlidingFilter
    sibilance: Sibilance
    band_powers: Floats
    whole_powers: Floats

    def layout(self, arena: Arena) -> None:
        self.band.layout(arena, self.channels, self.rate_hz, BANDPASS)
        self.band_powers = arena.floats(BLOCK_FRAMES)
        self.whole_powers = arena.floats(BLOCK_FRAMES)

    def init(self) -> None:
        self.band.aim(self.frequency_hz, BAND_Q, 0.0)
        self.sibilance.init(self.threshold_db, self.reduce_db, self.rate_hz)

    def process(self, block: Block) -> None:
        self.band.aim(self.frequency_hz, BAND_Q, 0.0)
        self.sibilance.threshold_db.aim(self.threshold_db)
        self.sibilance.deepest_db.aim(self.reduce_db)
        pass_through(block, self.channels)
        filter_outputs(block, self.channels, self.band, 0, block.frames)
        values, whole_powers = self.band_powers[: block.frames], self.whole_powers[: block.frames]
        fill(values, f32(0))
        fill(whole_powers, f32(0))
        for channel in range(self.channels):
            whole, band = block.input(channel), block.output(channel)
            for frame in range(len(values)):
                values[frame] += band[frame] * band[frame]
                whole_powers[frame] += whole[frame] * whole[frame]
        self.sibilance.process(values, whole_powers)
        for channel in range(self.channels):
            whole, band = block.input(channel), block.output(channel)
            for frame in range(len(values)):
                band[frame] = whole[frame] - values[frame] * band[frame]
