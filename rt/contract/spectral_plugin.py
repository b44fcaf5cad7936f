"""The base of plugins that work on short-time spectra."""

from abc import abstractmethod

from sordino.kernels.jit import Arena, Floats, f32
from sordino.kernels.spectral.stft import Stft
from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.contract.parameters import number
from sordino.rt.contract.plugin import Block, Plugin

LEAST_HOPS_PER_WINDOW = 3


class SpectralPlugin(Plugin):
    """A plugin whose `process_frame` changes each channel's spectrum in place. Its delay, two hops, is declared.

    A subclass may have `layout` and `init` like any plugin. They run after the transform's own, so they know `bins`.
    """

    window_ms: float = number(32, 3, 500, "ms", "the analysis window, which sets the resolution", live=False)
    hop_ms: float = number(5, 1, 100, "ms", "the time between frames; the delay is twice this", live=False)

    bins: int  # From 0 Hz to half the rate.
    bin_hz: float
    stft: Stft

    def __init_subclass__(cls) -> None:
        for name in vars(cls).keys() & {"layout", "init"}:  # Compiled code has no super().
            setattr(cls, f"_own_{name}", vars(cls)[name])
            delattr(cls, name)
        super().__init_subclass__()

    @abstractmethod
    def process_frame(self, block: Block) -> None:
        """Change the spectra. `block` has the hop's events and input; its output is written afterwards."""

    def real(self, channel: int) -> Floats:
        """Return the real parts of the channel's bins, to read and write."""
        parts: Floats = self.stft.spectrum(channel)[0][: self.bins]
        return parts

    def imag(self, channel: int) -> Floats:
        """Return the imaginary parts."""
        parts: Floats = self.stft.spectrum(channel)[1][: self.bins]
        return parts

    def power(self, channel: int, index: int) -> f32:
        """Return a bin's power, scaled so that white noise reads its variance."""
        real, imag = self.real(channel)[index], self.imag(channel)[index]
        return f32((real * real + imag * imag) * self.stft.power_scale(self.stft.fft.size))

    def scale(self, channel: int, index: int, gain: f32) -> None:
        """Multiply a bin by `gain`."""
        self.real(channel)[index] *= f32(gain)
        self.imag(channel)[index] *= f32(gain)

    def check(self) -> None:
        if type(self).process_frame is SpectralPlugin.process_frame:
            raise SordinoError(f"plugin {self.name} is refused: it needs process_frame()")
        if self.window_ms < LEAST_HOPS_PER_WINDOW * self.hop_ms:
            raise UsageError(f"{self.name}.window_ms must be at least {LEAST_HOPS_PER_WINDOW} times hop_ms")

    def layout(self, arena: Arena) -> None:
        hop_frames = max(int(self.hop_ms * self.rate_hz / 1000), 1)
        window_frames = max(self.window_ms * self.rate_hz / 1000, LEAST_HOPS_PER_WINDOW * hop_frames)
        self.hop_frames = self.latency_frames = hop_frames
        self.stft.layout(arena, self.channels, window_frames, hop_frames, self.channels, 1)
        self.bins, self.bin_hz = self.stft.fft.size // 2 + 1, self.rate_hz / self.stft.fft.size
        self._own_layout(arena)

    def init(self) -> None:
        self.stft.init()
        self._own_init()

    def process(self, block: Block) -> None:
        for channel in range(self.channels):
            self.stft.push(channel, block.input(channel))
            self.stft.transform(channel)
        self.process_frame(block)
        for channel in range(self.channels):
            self.stft.synthesise(channel, self.stft.spectrum(channel), block.output(channel))

    def _own_layout(self, arena: Arena) -> None:
        pass

    def _own_init(self) -> None:
        pass
