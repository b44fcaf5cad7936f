"""The textbook gain rules, on either prior SNR. A gain lies between the reduction's floor and 1."""

from sordino.kernels.jit import Arena, Floats, f32
from sordino.kernels.noise.rules.absence import SpeechAbsence
from sordino.kernels.noise.rules.cepstral_prior import CepstralPrior
from sordino.kernels.noise.rules.decision_directed import DecisionDirected
from sordino.kernels.noise.rules.gain_rule import GainRule
from sordino.kernels.noise.rules.gains import lsa_gain, speech_presence, stsa_gain, wiener_gain
from sordino.kernels.noise.rules.reduction import Reduction
from sordino.kernels.spectral.bands import Bands
from sordino.kernels.spectral.fastmath import fast_exp, fast_log
from sordino.kernels.vectors import clamp

CLASSIC_RULES = ("wiener", "stsa", "lsa", "om-lsa")
WIENER, STSA, LSA, OM_LSA = range(len(CLASSIC_RULES))

MARGIN = 1.0
PRIOR_S, LEAST_PRIOR_SNR = 0.396, f32(10 ** (-25 / 10))
LEAST_POSTERIOR_SNR, MOST_SNR = f32(1e-3), f32(1e9)
# The first three rules take little more than 16 dB off noise. For more, their gains in dB are stretched in proportion.
NATURAL_FLOOR = f32(10 ** (-16 / 20))


class ClassicRule(GainRule):
    kind: int  # The owner sets these two. The four rules are so short that they share one compiled body.
    is_cepstral: bool  # In the single bins only: groups of bins have no cepstrum.

    directed: DecisionDirected
    cepstral: CepstralPrior
    absence: SpeechAbsence

    def layout(self, arena: Arena, bands: Bands) -> None:
        self.directed.layout(arena, bands.count)
        self.cepstral.layout(arena, bands.fine_count, bands.bin_hz)
        self.absence.layout(arena, bands)

    def init(self, bands: Bands, hop_s: float, update_s: float) -> None:
        self.directed.init(hop_s, PRIOR_S, LEAST_PRIOR_SNR)
        self.cepstral.init(hop_s)
        self.absence.init(hop_s)

    def margin(self, hz: float, is_fine: bool) -> float:
        return MARGIN

    def update_gains(self, posterior_snr: Floats, inverse_noise: Floats, reduction: Reduction, gains: Floats) -> None:
        for k in range(len(gains)):
            posterior_snr[k] = clamp(posterior_snr[k], LEAST_POSTERIOR_SNR, MOST_SNR)
        prior_snr, floor = self.directed.estimate(posterior_snr), reduction.least_gain
        if self.is_cepstral:
            self.cepstral.estimate(posterior_snr, inverse_noise, prior_snr)
            for k in range(len(gains)):
                prior_snr[k] = clamp(prior_snr[k], LEAST_PRIOR_SNR, MOST_SNR)
        self.write_gains(prior_snr, posterior_snr, gains)
        self.directed.remember(gains, posterior_snr)
        if self.kind == OM_LSA:
            absence = self.absence.update(prior_snr)
            for k in range(len(gains)):
                presence = speech_presence(absence[k], prior_snr[k], posterior_snr[k])
                gains[k] = floor * fast_exp(presence * fast_log(gains[k] / floor))
        elif floor < NATURAL_FLOOR:
            exponent = fast_log(floor) / fast_log(NATURAL_FLOOR)
            for k in range(len(gains)):
                gains[k] = fast_exp(exponent * fast_log(gains[k]))
        for k in range(len(gains)):
            gains[k] = clamp(gains[k], floor, f32(1))

    def write_gains(self, prior_snr: Floats, posterior_snr: Floats, gains: Floats) -> None:
        if self.kind == WIENER:
            for k in range(len(gains)):
                gains[k] = wiener_gain(prior_snr[k])
        elif self.kind == STSA:
            for k in range(len(gains)):
                gains[k] = stsa_gain(prior_snr[k], posterior_snr[k])
        else:
            for k in range(len(gains)):
                gains[k] = lsa_gain(prior_snr[k], posterior_snr[k])
