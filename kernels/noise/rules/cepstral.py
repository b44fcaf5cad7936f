"""Smoothing of the SNR over time in the cepstrum, which removes musical noise and keeps speech sharp.

Speech lies in few coefficients: the envelope in the lowest, and the harmonics in one peak. Those follow at once, and
the rest, where random peaks live, slowly. After Breithaupt, Gerkmann and Martin (ICASSP 2008), but on the SNR instead
of the speech power, with a soft pitch decision, and with constants of our own.
"""

from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32, u32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.spectral.bands import FINE_BINS
from sordino.kernels.spectral.fastmath import fast_log
from sordino.kernels.spectral.fft import RealFft
from sordino.kernels.units import pole_of
from sordino.kernels.vectors import blur, clamp, fill, largest

SIZE = 2 * (FINE_BINS - 1)
EXCESS = f32(2.8)  # Only power above this many times the noise enters ...
EXCESS_UNIT = f32(0.05)  # ... counted in this unit, which is also the least that a bin counts for.
ENVELOPE_S = 0.0014  # Quefrencies under this are the envelope.
DETAIL_S = 0.085  # The time constant for those above.
SHORTEST_PERIOD_S = 0.002
PITCH_FROM, PITCH_SPAN = (
    f32(0.13),
    f32(0.19),
)  # A peak starts to pass at this height, and passes whole this much higher.
VOICED_PEAK = f32(0.059)  # Voicing goes from 0 at this height to 1 at twice it.
MEAN_WEIGHT = f32(0.66)  # A rise of the whole spectrum is weaker evidence of speech than a shape is.


class EvenTransform(Struct):
    """Between a log spectrum and its cepstrum. Both are real and even, so it is the same in either direction."""

    fft: RealFft
    even: Floats  # The owner fills the first half and the middle.
    transformed: Matrix

    def layout(self, arena: Arena, bins: int) -> None:
        self.fft.layout(arena, 2 * (bins - 1))
        self.even = arena.floats(self.fft.size)
        self.transformed = self.fft.new_spectra(arena, 1)

    def run(self) -> Floats:
        """Return the transform, unscaled, and valid until the next call. [audio-thread]"""
        even, middle = self.even, self.fft.points
        upper = even[middle:]
        for k in range(1, middle):
            upper[k] = even[u32(middle - k)]
        self.fft.forward(even, self.transformed)
        result: Floats = self.transformed[0][: middle + 1]
        return result


class CepstralSmoother(Struct):
    voicing: f32  # From 0 to 1, as of the last update.
    first_pitch: int
    transform: EvenTransform
    poles: Floats
    smoothed: Floats
    peaks: Floats

    def layout(self, arena: Arena) -> None:
        self.transform.layout(arena, FINE_BINS)
        self.poles = arena.floats(FINE_BINS)
        self.smoothed = arena.floats(FINE_BINS)
        self.peaks = arena.floats(FINE_BINS)

    def init(self, step_s: float, bin_hz: float) -> None:
        self.transform.fft.init()
        for q in range(1, FINE_BINS):
            quefrency_s = q / (SIZE * bin_hz)
            detail = quefrency_s**2 / (quefrency_s**2 + ENVELOPE_S**2)
            self.poles[q] = pole_of(DETAIL_S * detail**2, step_s)
            if quefrency_s < SHORTEST_PERIOD_S:
                self.first_pitch = q + 1

    def update(self, posterior_snr: Floats) -> Floats:
        """Return the smoothed log excess of each bin, valid until the next call. [audio-thread]"""
        even, smoothed, peaks, poles = self.transform.even, self.smoothed, self.peaks, self.poles
        for k in range(len(posterior_snr)):
            even[k] = fast_log(max((posterior_snr[k] - EXCESS) * (f32(1) / EXCESS_UNIT), f32(1))) * f32(1 / SIZE)
        fill(even[len(posterior_snr) : FINE_BINS], f32(0))  # Bins that a low rate lacks count as noise.
        cepstrum = self.transform.run()
        blur(cepstrum, peaks)
        fill(peaks[: self.first_pitch], f32(0))
        self.voicing = clamp(largest(peaks, f32(0)) / VOICED_PEAK - f32(1), f32(0), f32(1))
        for q in range(FINE_BINS):
            pole = poles[q] * clamp(f32(1) - (peaks[q] - PITCH_FROM) * (f32(1) / PITCH_SPAN), f32(0), f32(1))
            smoothed[q] = cepstrum[q] + pole * (smoothed[q] - cepstrum[q])
        copy(smoothed, even)
        even[0] *= MEAN_WEIGHT
        return self.transform.run()
