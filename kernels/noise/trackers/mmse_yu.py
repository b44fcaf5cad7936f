"""The MMSE tracker of Yu (ICASSP 2009): a reconstruction.

The estimate smooths the conditional mean of the noise power, as the paper's abstract describes. Yu's correction for a
mismatched prior SNR was not at hand: ours caps that mean, and makes up for what the cap takes from noise.
"""

import math

from sordino.kernels.jit import Floats, f32
from sordino.kernels.noise.trackers.mmse import Mmse
from sordino.kernels.noise.trackers.tracker import Framing

NOISE_S = 0.392
CAP = f32(4.6)  # Noise passes this multiple of its mean power once in a hundred spectra.
CAP_BIAS = f32(1 / (1 - math.exp(-CAP)))


class MmseYu(Mmse):
    name = "mmse-yu"

    def init(self, framing: Framing) -> None:
        self.tune(NOISE_S)

    def move(self, prior_snr: Floats, posterior_snr: Floats) -> None:
        noise, rate = self.noise, self.noise_rate
        for k in range(len(noise)):
            share = f32(1) / (f32(1) + prior_snr[k])
            expected = share * (share * posterior_snr[k] + prior_snr[k])  # Over the last estimate.
            noise[k] *= f32(1) + rate * (CAP_BIAS * min(expected, CAP) - f32(1))
