"""The framing of an evaluation, and speech mixed with noise in it."""

import math
from typing import NamedTuple

import numpy as np

from sordino.kernels.jit import Floats, Matrix
from sordino.kernels.units import amplitude_of
from sordino.rt.base.errors import UsageError
from sordino.rt.base.short_time import Spectra
from sordino.rt.tasks.noise.analysis import WINDOW_MS, Analysis
from sordino.rt.tasks.noise.tracker import check_count

RATES_HZ, FRAMES_MS = (4000, 192_000), (8, 100)  # The least and the most. With these, 3 s always hold a tile.
SKIPPED_S = 2.0


class Setup(Analysis):
    """Half-overlapping frames."""

    def __init__(self, rate_hz: int, frame_size: int | None = None) -> None:
        check_count("the rate in Hz", rate_hz, *RATES_HZ)
        size = 2 * round(WINDOW_MS * rate_hz / 2000) if frame_size is None else frame_size
        check_count(f"the frame size at {rate_hz} Hz", size, *(ms * rate_hz // 1000 for ms in FRAMES_MS))
        if size % 2:
            raise UsageError(f"the frame size must be even, for half overlap, not {size}")
        super().__init__(rate_hz, size)
        self.hop_s = self.hop_frames / rate_hz
        self.skipped_hops = math.ceil(SKIPPED_S / self.hop_s)

    def audio_of(self, spectra: Spectra) -> Floats:
        """Return the audio from the middle of the first frame to that of the last, where two frames overlap."""
        frames = np.fft.irfft(spectra) * (self.window * self.hop_frames)
        return np.ravel(frames[:-1, self.hop_frames :] + frames[1:, : self.hop_frames]).astype(np.float32)


class Signal(NamedTuple):
    audio: Floats
    spectra: Spectra  # Shaped (frames, bins).

    @classmethod
    def of(cls, audio: Floats, setup: Setup) -> "Signal":
        return cls(audio, setup.spectra(audio)[:, 0])


class Mixture:
    """Speech and noise of one level, with the speech scaled by the SNR: so one reference serves all SNRs."""

    def __init__(self, speech: Signal, noise: Signal, snr_db: float) -> None:
        self.speech, self._noise, self._gain = speech, noise, amplitude_of(snr_db)
        self.powers: Matrix = np.square(np.abs(self.spectra(slice(None))))

    def audio(self) -> Floats:
        return self._gain * self.speech.audio + self._noise.audio

    def spectra(self, hops: slice) -> Spectra:
        """The transform is linear, so a mixture needs none of its own."""
        return self._gain * self.speech.spectra[hops] + self._noise.spectra[hops]
