"""The `highpass` plugin."""

from sordino.kernels.effects.filter import BUTTERWORTH_Q, HIGHPASS, GlidingFilter
from sordino.kernels.jit import Arena
from sordino.rt.base.errors import UsageError
from sordino.rt.contract.parameters import number
from sordino.rt.contract.plugin import Block, Plugin
from sordino.rt.plugins.effect_steps import filter_outputs, pass_through


class Highpass(Plugin):
    """Remove rumble and DC, at 12 dB an octave."""

    cutoff_hz: float = number(80, 1, 20_000, "Hz", "where the response is 3 dB down")

    filter: GlidingFilter

    def check(self) -> None:
        if self.cutoff_hz >= self.rate_hz / 2:
            raise UsageError(f"highpass.cutoff_hz must be under half the rate, {self.rate_hz / 2:g} Hz")

    def layout(self, arena: Arena) -> None:
        self.filter.layout(arena, self.channels, self.rate_hz, HIGHPASS)

    def init(self) -> None:
        self.filter.aim(self.cutoff_hz, BUTTERWORTH_Q, 0.0)

    def process(self, block: Block) -> None:
        self.filter.aim(self.cutoff_hz, BUTTERWORTH_Q, 0.0)
        pass_through(block, self.channels)
        filter_outputs(block, self.channels, self.filter, 0, block.frames)
