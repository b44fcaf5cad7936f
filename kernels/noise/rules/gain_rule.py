"""From the SNR of each band to its gain: what every rule does, and our own rule."""

import math
from abc import abstractmethod

from sordino.kernels.jit import Arena, Floats, Struct, f32, kernel
from sordino.kernels.noise.rules.cepstral import EXCESS_UNIT, MEAN_WEIGHT, CepstralSmoother
from sordino.kernels.noise.rules.reduction import Reduction
from sordino.kernels.spectral.bands import Bands
from sordino.kernels.spectral.fastmath import fast_exp, fast_log
from sordino.kernels.units import pole_of

FLAT_HZ = 200.0
CEPSTRAL_WEIGHT, CEPSTRAL_TILT = 0.15, -0.7  # At 1 kHz, and its power of frequency: harmonics tell most low down.
INSTANT_WEIGHT, INSTANT_FLOOR = f32(0.3), f32(0.01)
OFFSET, OFFSET_TILT = -0.48, -0.34
VOICED_BONUS = f32(0.69)  # Gentler on voiced frames, which costs a little quiet and buys intelligibility.
KNEE = f32(0.3)  # The log prior SNR that stays put when the curve is made steeper.
RELEASE_S = 0.011  # A share rises at once, and falls this fast.

MARGIN, MARGIN_TILT = 1.05, 0.39  # At 1 kHz, and its power of frequency: speech leaks into the low bins most.
GROUP_MARGIN = 2.0
RUMBLE_HZ = 120.0  # Little below this is speech.
SURE_SNR = f32(5)  # Over a held noise with its margin. Noise alone passes it in one frame of 2000.


@kernel
def log_frequency(hz: float) -> float:
    """Return what all tilts are measured on: 0 at 1 kHz, and flat where no voice has harmonics."""
    return math.log(max(hz, FLAT_HZ) / 1000)


class GainRule(Struct):
    @abstractmethod
    def layout(self, arena: Arena, bands: Bands) -> None: ...

    @abstractmethod
    def init(self, bands: Bands, hop_s: float, update_s: float) -> None: ...

    @abstractmethod
    def margin(self, hz: float, is_fine: bool) -> float:
        """Return what an unbiased estimate of the noise is multiplied by before use."""

    def rumble_margin(self, hz: float) -> float:
        """Return what is added to that, as a multiple of it, where speech is not expected."""
        return 0.0

    def update_steady_part(self, posterior_snr: Floats) -> None:
        """Do what is needed only when the noise is updated. [audio-thread]"""

    @abstractmethod
    def update_gains(self, posterior_snr: Floats, inverse_noise: Floats, reduction: Reduction, gains: Floats) -> None:
        """Use up `posterior_snr`. [audio-thread]"""

    def spare_strong_bands(self, posterior_snr: Floats, gains: Floats) -> None:
        """Raise the gains that are too wary for a noise that is known. [audio-thread]"""


class SoftKnee(GainRule):
    """A gain is a floor plus the band's share of speech, which is the square of the Wiener gain.

    The log prior SNR is a weighted sum of the cepstrally smoothed SNR, which is steady, and this hop's posterior SNR,
    which keeps word beginnings. The weights add up to less than 1, which makes a soft knee instead of a gate.
    """

    shares: Floats
    cepstrum: CepstralSmoother
    cepstral_weights: Floats
    offsets: Floats
    steady_part: Floats  # Of the log prior SNR.
    release_pole: f32

    def layout(self, arena: Arena, bands: Bands) -> None:
        self.shares = arena.floats(bands.count)
        self.cepstrum.layout(arena)
        self.cepstral_weights = arena.floats(bands.fine_count)
        self.offsets = arena.floats(bands.fine_count)
        self.steady_part = arena.floats(bands.fine_count)

    def init(self, bands: Bands, hop_s: float, update_s: float) -> None:
        self.cepstrum.init(update_s, bands.bin_hz)
        self.release_pole = pole_of(RELEASE_S, hop_s)
        for k in range(bands.fine_count):
            tilt = log_frequency(k * bands.bin_hz)
            weight = self.cepstral_weights[k] = CEPSTRAL_WEIGHT * math.exp(CEPSTRAL_TILT * tilt)
            self.offsets[k] = OFFSET + OFFSET_TILT * tilt + weight * MEAN_WEIGHT * math.log(EXCESS_UNIT)

    def margin(self, hz: float, is_fine: bool) -> float:
        return MARGIN * math.exp(MARGIN_TILT * log_frequency(hz)) if is_fine else GROUP_MARGIN

    def rumble_margin(self, hz: float) -> float:
        return (RUMBLE_HZ / hz) ** 4

    def update_steady_part(self, posterior_snr: Floats) -> None:
        steady_part, offsets, weights = self.steady_part, self.offsets, self.cepstral_weights
        smoothed = self.cepstrum.update(posterior_snr[: len(steady_part)])
        bonus = VOICED_BONUS * self.cepstrum.voicing
        for k in range(len(steady_part)):
            steady_part[k] = offsets[k] + weights[k] * smoothed[k] + bonus

    def update_gains(self, posterior_snr: Floats, inverse_noise: Floats, reduction: Reduction, gains: Floats) -> None:
        steepness = reduction.steepness  # Over 1, it leaves less of the noise.
        shares, steady_part, release_pole = self.shares, self.steady_part, self.release_pole
        values, grouped = posterior_snr, posterior_snr[len(steady_part) :]
        # Short loops, since a long chain of dependent operations would leave the processor waiting.
        for k in range(len(steady_part)):
            values[k] = steady_part[k] + INSTANT_WEIGHT * fast_log(values[k] + INSTANT_FLOOR)
        for k in range(len(steady_part)):
            wiener = f32(1) / (f32(1) + fast_exp(steepness * (KNEE - values[k]) - KNEE))
            values[k] = wiener * wiener
        for k in range(len(grouped)):  # A group's power is steady enough for plain subtraction.
            grouped[k] = max(f32(1) - f32(1) / grouped[k], f32(0))
        for k in range(len(shares)):
            shares[k] = values[k] + release_pole * max(shares[k] - values[k], f32(0))
        reduction.apply(shares, gains)

    def spare_strong_bands(self, posterior_snr: Floats, gains: Floats) -> None:
        for band in range(len(gains)):
            gains[band] = max(gains[band], f32(1) - SURE_SNR / posterior_snr[band])
