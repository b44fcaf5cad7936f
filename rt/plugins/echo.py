"""The `echo` plugin."""

from sordino.kernels.echo.canceller import Canceller
from sordino.kernels.jit import Arena
from sordino.kernels.noise.enhancer import WINDOW_S
from sordino.kernels.spectral.stft import Stft
from sordino.rt.base.errors import UsageError
from sordino.rt.contract.parameters import number
from sordino.rt.contract.plugin import Block, Plugin

HOP_S = 0.005
SUPPRESSION_DB = 60
MOST_CHANNELS = 2  # The cost grows with their square.


def check_echo(plugin: Plugin) -> None:
    if plugin.channels > MOST_CHANNELS:
        raise UsageError(f"echo is removed from 1 or 2 channels, not {plugin.channels}")


class Echo(Plugin):
    """Remove from a microphone what it hears of the loudspeakers. The side input is what those play."""

    audio_inputs = ("in", "side")

    reduce_db: float = number(SUPPRESSION_DB, 0, 80, "dB", "how far the echo left after subtraction is turned down")

    stft: Stft
    canceller: Canceller

    def check(self) -> None:
        check_echo(self)

    def layout(self, arena: Arena) -> None:
        self.hop_frames = self.latency_frames = int(HOP_S * self.rate_hz)
        self.stft.layout(arena, self.channels, WINDOW_S * self.rate_hz, self.hop_frames, self.channels, 1)
        self.canceller.layout(arena, self.stft, self.rate_hz)

    def init(self) -> None:
        self.stft.init()
        self.canceller.init()

    def process(self, block: Block) -> None:
        stft, canceller = self.stft, self.canceller
        for channel in range(self.channels):
            canceller.hear(channel, block.input(channel), block.input(channel, 1), stft)
        canceller.subtract(stft)
        for channel in range(self.channels):
            stft.transform(channel)
        canceller.follow(stft, self.reduce_db)
        canceller.suppress(stft)
        for channel in range(self.channels):
            stft.synthesise(channel, stft.spectrum(channel), block.output(channel))
