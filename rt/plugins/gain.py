"""The `gain` plugin."""

from sordino.kernels.effects.ramp import Ramp
from sordino.kernels.jit import f32
from sordino.kernels.units import amplitude_of
from sordino.rt.contract.parameters import number
from sordino.rt.contract.plugin import Block, Plugin

SILENT_DB, LOUDEST_DB = -120.0, 60.0


class Gain(Plugin):
    """Change the level."""

    db: float = number(0, SILENT_DB, LOUDEST_DB, "dB", "the change of level; the lowest is silence")

    aimed_db: float
    factor: Ramp

    def wanted_factor(self) -> float:
        return amplitude_of(self.db) if self.db > SILENT_DB else 0.0

    def init(self) -> None:
        self.aimed_db = self.db
        self.factor.init(self.wanted_factor(), self.rate_hz)

    def process(self, block: Block) -> None:
        if self.db != self.aimed_db:  # The power would cost more than a small block does.
            self.aimed_db = self.db
            self.factor.aim(self.wanted_factor())
        gliding_frames = min(self.factor.steps_left, block.frames)
        for frame in range(gliding_frames):
            factor = f32(self.factor.advance())
            for channel in range(self.channels):
                block.output(channel)[frame] = factor * block.input(channel)[frame]
        factor = f32(self.factor.value)
        for channel in range(self.channels):
            source, target = block.input(channel)[gliding_frames:], block.output(channel)[gliding_frames:]
            for frame in range(len(source)):
                target[frame] = factor * source[frame]
