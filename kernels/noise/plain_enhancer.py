"""The textbook enhancer that trackers are judged through: the decision-directed prior SNR, and the LSA gain."""

from sordino.kernels.jit import Floats, Matrix, Struct, f32
from sordino.kernels.noise.rules.decision_directed import DecisionDirected
from sordino.kernels.noise.rules.gains import lsa_gain
from sordino.kernels.noise.trackers.tracker import LEAST_POWER
from sordino.kernels.vectors import clamp

PRIOR_S, LEAST_PRIOR_SNR = 0.792, 10**-2.5  # The usual 0.98 at a hop of 16 ms, and -25 dB.
LEAST_GAIN = f32(0.1)


class PlainEnhancer(Struct):
    powers: Matrix
    estimates: Matrix
    gains: Matrix
    posterior_snr: Floats
    prior: DecisionDirected

    def fill_gains(self, step_s: float) -> None:
        self.prior.init(step_s, PRIOR_S, LEAST_PRIOR_SNR)
        posterior_snr = self.posterior_snr
        for frame in range(len(self.gains)):
            power, noise, gains = self.powers[frame], self.estimates[frame], self.gains[frame]
            for k in range(len(gains)):
                posterior_snr[k] = power[k] / (noise[k] + LEAST_POWER)
            prior_snr = self.prior.estimate(posterior_snr)
            for k in range(len(gains)):
                gains[k] = clamp(lsa_gain(prior_snr[k], posterior_snr[k]), LEAST_GAIN, f32(1))
            self.prior.remember(gains, posterior_snr)
