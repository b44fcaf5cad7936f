"""The `denoise` plugin."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from sordino.kernels.effects.ramp import Ramp
from sordino.kernels.jit import Arena
from sordino.kernels.noise.enhancer import WINDOW_S, Enhancer
from sordino.kernels.noise.tracker import LEAST_POWER
from sordino.kernels.spectral.bands import Bands
from sordino.kernels.spectral.stft import Stft
from sordino.rt.errors import UsageError
from sordino.rt.parameters import choice, number
from sordino.rt.plugin import Block, Plugin

LONGEST_DELAY_MS = 16  # A longer hop scores no better.


class Denoise(Plugin):
    """Remove steady noise from speech. Channels share their gains, so the stereo image holds still."""

    MOST_REDUCTION_DB: ClassVar[float] = 40

    reduce_db: float = number(16, 0, MOST_REDUCTION_DB, "dB", "how far steady noise is turned down")
    latency_ms: float = number(10, 1, 1000, "ms", "the most delay that it may add", live=False)
    tracker: str = choice("spp", ["spp"], "the noise tracker")

    stft: Stft
    bands: Bands
    enhancer: Enhancer
    reduction_db: Ramp
    heard_frames: int  # Since the start, or the last hop of digital silence.

    def check(self) -> None:
        if self.latency_ms * self.rate_hz < 2000:
            raise UsageError(f"denoise.latency_ms must be at least two samples, {2000 / self.rate_hz:.2f} ms")

    def layout(self, arena: Arena) -> None:
        self.hop_frames = self.latency_frames = int(min(self.latency_ms, LONGEST_DELAY_MS) * self.rate_hz / 2000)
        self.stft.layout(arena, self.channels, WINDOW_S * self.rate_hz, self.hop_frames, self.channels, 1)
        self.bands.layout(arena, self.stft.fft.size, self.rate_hz)
        self.enhancer.layout(arena, self.bands)

    def init(self) -> None:
        self.stft.init()
        self.enhancer.init(self.bands, self.hop_frames / self.rate_hz)
        self.reduction_db.init(self.reduce_db, self.rate_hz / self.hop_frames)

    def process(self, block: Block) -> None:
        stft, enhancer, is_silent = self.stft, self.enhancer, True
        for channel in range(self.channels):
            stft.push(channel, block.input(channel))
            stft.transform(channel)
            is_silent = is_silent and not block.input(channel).any()
        self.heard_frames = 0 if is_silent else self.heard_frames + block.frames
        self.reduction_db.aim(self.reduce_db)
        reduce_db = self.reduction_db.advance()
        if not is_silent:  # Silence leaves the enhancer as it is, ready for when the sound returns.
            self.bands.measure(stft.spectra, stft.power_scale(self.heard_frames), LEAST_POWER, enhancer.power)
            enhancer.update(reduce_db, self.heard_frames / self.rate_hz)
        self.bands.apply(enhancer.gains, stft.spectra)
        for channel in range(self.channels):
            stft.synthesise(channel, stft.spectrum(channel), block.output(channel))

    def noise_floor(self) -> NDArray[np.float64]:
        """Return the tracked noise power in even steps up to half the rate. White noise reads about its variance."""
        first_bins = [self.bands.first_bin(band) for band in range(self.bands.count)]
        return np.interp(np.arange(len(self.bands.by_bin)), first_bins, self.enhancer.tracker.noise)
