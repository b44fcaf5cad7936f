"""What the piano model hears: magnitudes in bands that lie at the same frequencies at any rate."""

import math

from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32, kernel
from sordino.kernels.pitch.hop_resampler import PASSED_SHARE, HopResampler
from sordino.kernels.spectral.fft import RealFft
from sordino.kernels.vectors import push

HOP_S = 0.02
INNER_RATE_HZ, INNER_HOP, WINDOW = 16_000, 320, 1536
BIN_HZ = INNER_RATE_HZ / WINDOW
BANDS = 256


@kernel
def first_bin(band: int) -> int:
    """Bands are one bin wide up to 1,333 Hz, two in the next octave and four in the last."""
    return band + max(band - 128, 0) + 2 * max(band - 192, 0)


class PianoSpectrum(Struct):
    hop_frames: int
    bands: int  # Those that the rate can carry.
    resampler: HopResampler
    fft: RealFft
    hop: Floats
    history: Floats
    window: Floats
    frame: Floats
    spectrum: Matrix

    def layout(self, arena: Arena, rate_hz: float) -> None:
        self.hop_frames, self.bands = round(rate_hz * HOP_S), BANDS
        while first_bin(self.bands) * BIN_HZ > PASSED_SHARE * rate_hz / 2:
            self.bands -= 1
        self.resampler.layout(arena, self.hop_frames, INNER_HOP)
        self.fft.layout(arena, WINDOW)
        self.hop, self.history = arena.floats(INNER_HOP), arena.floats(WINDOW)
        self.window, self.frame = arena.floats(WINDOW), arena.floats(WINDOW)
        self.spectrum = self.fft.new_spectra(arena, 1)

    def init(self) -> None:
        self.resampler.init()
        self.fft.init()
        for n in range(WINDOW):
            self.window[n] = math.sin(math.pi * (n + 0.5) / WINDOW) * math.pi / WINDOW  # A sine reads its amplitude.

    def hear(self, samples: Floats, magnitudes: Floats) -> None:
        """Take one hop, and write `bands` magnitudes. [audio-thread]"""
        history, frame, window = self.history, self.frame, self.window
        self.resampler.resample(samples, self.hop)
        push(history, self.hop)
        for n in range(WINDOW):
            frame[n] = history[n] * window[n]
        self.fft.forward(frame, self.spectrum)
        real, imaginary = self.spectrum[0], self.spectrum[1]
        for band in range(self.bands):
            power = f32(0)
            for k in range(first_bin(band), first_bin(band + 1)):
                power += real[k] * real[k] + imaginary[k] * imaginary[k]
            magnitudes[band] = math.sqrt(power)
