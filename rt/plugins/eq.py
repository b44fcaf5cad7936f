"""The `eq` plugin."""

from sordino.kernels.effects.filter import BELL, BUTTERWORTH_Q, HIGH_SHELF, LOW_SHELF, GlidingFilter
from sordino.kernels.jit import Arena
from sordino.rt.contract.parameters import number
from sordino.rt.contract.plugin import Block, Plugin
from sordino.rt.plugins.effect_steps import filter_outputs, filter_outputs_twice, pass_through


class Eq(Plugin):
    """Shape the tone with two shelves and three bells. A band at 0 dB changes no bit."""

    # Each band's gain comes last, which makes it the meaning of the short name: `low` is `low_db`.
    low_hz: float = number(120, 20, 20_000, "Hz", "the middle of the low shelf's slope")
    low_db: float = number(0, -24, 24, "dB", "the gain below it")
    bell1_hz: float = number(300, 20, 20_000, "Hz", "the first bell's centre")
    bell1_q: float = number(1, 0.1, 20, "", "its sharpness")
    bell1_db: float = number(0, -24, 24, "dB", "its gain")
    bell2_hz: float = number(1000, 20, 20_000, "Hz", "the second bell's centre")
    bell2_q: float = number(1, 0.1, 20, "", "its sharpness")
    bell2_db: float = number(0, -24, 24, "dB", "its gain")
    bell3_hz: float = number(3000, 20, 20_000, "Hz", "the third bell's centre")
    bell3_q: float = number(1, 0.1, 20, "", "its sharpness")
    bell3_db: float = number(0, -24, 24, "dB", "its gain")
    high_hz: float = number(8000, 20, 20_000, "Hz", "the middle of the high shelf's slope")
    high_db: float = number(0, -24, 24, "dB", "the gain above it")

    low_shelf: GlidingFilter
    first_bell: GlidingFilter
    second_bell: GlidingFilter
    third_bell: GlidingFilter
    high_shelf: GlidingFilter

    def layout(self, arena: Arena) -> None:
        self.low_shelf.layout(arena, self.channels, self.rate_hz, LOW_SHELF)
        for bell in (self.first_bell, self.second_bell, self.third_bell):
            bell.layout(arena, self.channels, self.rate_hz, BELL)
        self.high_shelf.layout(arena, self.channels, self.rate_hz, HIGH_SHELF)

    def init(self) -> None:
        self.aim()

    def aim(self) -> None:
        self.low_shelf.aim(self.low_hz, BUTTERWORTH_Q, self.low_db)
        self.first_bell.aim(self.bell1_hz, self.bell1_q, self.bell1_db)
        self.second_bell.aim(self.bell2_hz, self.bell2_q, self.bell2_db)
        self.third_bell.aim(self.bell3_hz, self.bell3_q, self.bell3_db)
        self.high_shelf.aim(self.high_hz, BUTTERWORTH_Q, self.high_db)

    def process(self, block: Block) -> None:
        self.aim()
        pass_through(block, self.channels)
        filter_outputs_twice(block, self.channels, self.low_shelf, self.first_bell)
        filter_outputs_twice(block, self.channels, self.second_bell, self.third_bell)
        filter_outputs(block, self.channels, self.high_shelf, 0, block.frames)
