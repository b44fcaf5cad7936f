"""The MMSE tracker of Hendriks, Heusdens and Jensen (ICASSP 2010), with the equations that its authors' code confirms.

With the maximum-likelihood prior SNR, the expected noise power is the lesser of the power and the last estimate. A
decision-directed prior SNR gives its bias. That rule is fed here by the Wiener gain, not by a super-Gaussian estimator.
"""

from sordino.kernels.jit import Floats, f32, kernel
from sordino.kernels.noise.trackers.mmse import Mmse
from sordino.kernels.noise.trackers.tracker import Framing

NOISE_S = 0.0717


@kernel
def bias_of(prior_snr: f32) -> f32:
    """Return u / (1 - exp(-u)) for u = 1 / (1 + prior_snr), within 1e-6. Its series is free of cancellation."""
    u = f32(1) / (f32(1) + prior_snr)
    return f32(1) + u * (f32(1 / 2) + u * (f32(1 / 12) + u * u * (f32(-1 / 720) + u * u * f32(1 / 30240))))


class MmseHendriks(Mmse):
    name = "mmse-hendriks"

    def init(self, framing: Framing) -> None:
        self.tune(NOISE_S)

    def move(self, prior_snr: Floats, posterior_snr: Floats) -> None:
        noise, rate = self.noise, self.noise_rate
        for k in range(len(noise)):
            noise[k] *= f32(1) + rate * (bias_of(prior_snr[k]) * min(posterior_snr[k], f32(1)) - f32(1))
