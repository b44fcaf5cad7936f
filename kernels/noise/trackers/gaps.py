"""Our own noise tracker, which reads a quick change of the noise from the gaps that speech leaves.

The noise is a slow spectrum times a swell. The swell is smooth across frequency, so the bins without speech, between
harmonics and formants, tell it for those with speech, within one step. Speech presence is a logistic function of the
SNR at several widths and time scales: the contrast between them tells speech from a rise of the noise. The weights
were tuned together, for the mean log error at 8 kHz.
"""

from sordino.kernels.jit import Arena, Floats, Matrix, f32, kernel
from sordino.kernels.jit.primitives import copy
from sordino.kernels.noise.trackers.smoothing import rate_of, smooth
from sordino.kernels.noise.trackers.tracker import Framing, Tracker
from sordino.kernels.spectral.fastmath import fast_exp, fast_log
from sordino.kernels.units import pole_of
from sordino.kernels.vectors import blur, fill, total

SHORTEST_STEP_S = 0.0099  # Closer spectra hold nothing new, and are passed over.
NEAR_HZ, FAR_HZ = 62.5, 187.5  # A band is the mean of three bins this far apart, taken twice: about 500 Hz wide.
OVERALL_TOP_HZ = 4000.0
NOISE_S, SPECTRUM_S, SWELL_S, RECENT_SNR_S, USUAL_PRESENCE_S = 0.14, 0.79, 0.14, 0.48, 0.36
DIP, DIP_S = f32(0.154), 0.15  # The spectrum falls faster into a dip this deep, which throws out leaked speech.

LEAST_SNR, MOST_SNR, HALF_LOUD_SNR = f32(0.006), f32(49), f32(1.42)
# The log odds of speech. A pair is a weight, and how it changes with the band's log SNR or its share of loud bins.
BIAS = f32(-4.58)
OVERALL_SNR, OVERALL_LOUDNESS, OVERALL_PRESENCE = f32(0.675), f32(5.77), f32(-3.44)
BIN_SNR, BIN_SNR_BY_BAND, NEIGHBOURS_SNR = f32(0.7), f32(-0.563), f32(2.15)
BAND_SNR, LAST_BAND_SNR = f32(2.9), f32(-0.626)
RECENT_SNR, RECENT_SNR_BY_LOUDNESS = f32(2.75), f32(-1.2)
LAST_PRESENCE, LAST_BAND_PRESENCE, USUAL_PRESENCE = f32(1.38), f32(2.24), f32(-6.5)

# Where speech never ends, a little of it counts as noise, so that no rise is locked out.
STUCK, STUCK_ABSENCE = f32(0.997), f32(0.006)
OVERALL_WEIGHT, BAND_EXCESS = f32(77), f32(1.2)
PRIOR_WEIGHT, PRIOR_RISE = f32(1.4), f32(1.335)  # With no gap to be seen, the swell creeps up.
HIDDEN_SHARE = f32(0.665)  # Of the expected noise, under speech: some speech has leaked into that.


@kernel
def mean_of_three(values: Floats, stride: int, result: Floats) -> None:
    """Average each value with those `stride` places to either side, or with the one that there is."""
    count, middle, above, inner = len(values), values[stride:], values[2 * stride :], result[stride:]
    for k in range(count - 2 * stride):
        inner[k] = f32(1 / 3) * (values[k] + middle[k] + above[k])
    for k in range(stride):
        result[k] = f32(0.5) * (values[k] + middle[k])
        result[count - 1 - k] = f32(0.5) * (values[count - 1 - k] + values[count - 1 - k - stride])


class Gaps(Tracker):
    name = "gaps"

    spectrum: Floats
    swell: Floats
    presence: Floats
    usual_presence: Floats
    recent_log_snr: Floats
    band_log_snr: Floats
    snr: Floats
    absence: Floats
    scratch: Matrix

    steps_per_update: int
    near_bins: int
    far_bins: int
    overall_bins: int
    noise_rate: f32
    spectrum_rate: f32
    dip_rate: f32
    swell_pole: f32
    recent_rate: f32
    usual_rate: f32

    def layout(self, arena: Arena, framing: Framing) -> None:
        bins = framing.bins
        self.spectrum, self.swell = arena.floats(bins), arena.floats(bins)
        self.presence, self.usual_presence = arena.floats(bins), arena.floats(bins)
        self.recent_log_snr, self.band_log_snr = arena.floats(bins), arena.floats(bins)
        self.snr, self.absence = arena.floats(bins), arena.floats(bins)
        self.scratch = arena.matrix(5, bins)

    def init(self, framing: Framing) -> None:
        self.steps_per_update = int(SHORTEST_STEP_S / framing.step_s) + 1
        update_s = self.steps_per_update * framing.step_s
        self.near_bins = min(max(round(NEAR_HZ / framing.bin_hz), 1), framing.bins // 2)
        self.far_bins = min(max(round(FAR_HZ / framing.bin_hz), 1), framing.bins // 2)
        self.overall_bins = min(int(OVERALL_TOP_HZ / framing.bin_hz) + 1, framing.bins)
        self.noise_rate, self.spectrum_rate = rate_of(NOISE_S, update_s), rate_of(SPECTRUM_S, update_s)
        self.recent_rate, self.usual_rate = rate_of(RECENT_SNR_S, update_s), rate_of(USUAL_PRESENCE_S, update_s)
        self.dip_rate, self.swell_pole = rate_of(DIP_S, update_s), pole_of(SWELL_S, update_s)

    def start(self) -> None:
        copy(self.noise, self.spectrum)
        fill(self.swell, f32(1))
        for values in (self.presence, self.usual_presence, self.recent_log_snr, self.band_log_snr):
            fill(values, f32(0))

    def update(self, power: Floats, spectra: Matrix) -> None:
        if self.steps % self.steps_per_update:
            return
        snr, spectrum, swell = self.snr, self.spectrum, self.swell
        for k in range(len(snr)):
            snr[k] = min(power[k] / (spectrum[k] * swell[k]), MOST_SNR)
        self.judge_presence()
        self.measure_swell()
        noise, presence, absence, expected = self.noise, self.presence, self.absence, self.snr
        spectrum_rate, dip_rate, swell_pole = self.spectrum_rate, self.dip_rate, self.swell_pole
        for k in range(len(noise)):
            expected[k] = absence[k] * power[k] + presence[k] * HIDDEN_SHARE * spectrum[k] * swell[k]
        smooth(noise, expected, self.noise_rate)
        for k in range(len(noise)):
            rate = dip_rate if expected[k] < DIP * spectrum[k] else spectrum_rate
            spectrum[k] += rate * (expected[k] - spectrum[k])
        for k in range(len(noise)):
            swell[k] = f32(1) + swell_pole * (swell[k] - f32(1))

    def judge_presence(self) -> None:
        snr, presence, usual, recent = self.snr, self.presence, self.usual_presence, self.recent_log_snr
        band = self.band_log_snr
        log_snr, odds, first, second = self.rows()
        for k in range(len(snr)):
            log_snr[k] = fast_log(snr[k] + LEAST_SNR)
        for k in range(len(snr)):
            first[k] = snr[k] / (snr[k] + HALF_LOUD_SNR)
        bias = BIAS + OVERALL_SNR * self.overall(log_snr) + OVERALL_LOUDNESS * self.overall(first)
        bias += OVERALL_PRESENCE * self.overall(presence)
        self.over_band(first, first)
        self.over_band(presence, second)
        for k in range(len(snr)):
            odds[k] = bias + (RECENT_SNR + RECENT_SNR_BY_LOUDNESS * first[k]) * recent[k] + LAST_BAND_SNR * band[k]
        for k in range(len(snr)):
            odds[k] += LAST_PRESENCE * presence[k] + LAST_BAND_PRESENCE * second[k] + USUAL_PRESENCE * usual[k]
        blur(log_snr, first)
        self.over_band(log_snr, band)
        for k in range(len(snr)):
            odds[k] += (
                (BIN_SNR + BIN_SNR_BY_BAND * band[k]) * log_snr[k] + NEIGHBOURS_SNR * first[k] + BAND_SNR * band[k]
            )
        absence = self.absence
        for k in range(len(snr)):
            presence[k] = f32(1) / (f32(1) + fast_exp(-odds[k]))
        smooth(recent, first, self.recent_rate)
        smooth(usual, presence, self.usual_rate)
        for k in range(len(snr)):
            absence[k] = max(f32(1) - presence[k], STUCK_ABSENCE if usual[k] > STUCK else f32(0))

    def measure_swell(self) -> None:
        """Scale the swell by the mean SNR of the gaps: mostly of them all, and a little of those near by."""
        snr, absence, swell = self.snr, self.absence, self.swell
        sums, weights, _, _ = self.rows()
        for k in range(len(snr)):
            sums[k] = absence[k] * snr[k]
        shared_sum = OVERALL_WEIGHT * self.overall(sums) + PRIOR_WEIGHT * PRIOR_RISE
        shared_weight = OVERALL_WEIGHT * self.overall(absence) + PRIOR_WEIGHT
        self.over_band(sums, sums)
        self.over_band(absence, weights)
        for k in range(len(snr)):
            swell[k] *= (BAND_EXCESS * sums[k] + shared_sum) / (weights[k] + shared_weight)

    def rows(self) -> tuple[Floats, Floats, Floats, Floats]:
        return self.scratch[0], self.scratch[1], self.scratch[2], self.scratch[3]

    def over_band(self, values: Floats, result: Floats) -> None:
        mean_of_three(values, self.near_bins, self.scratch[4])
        mean_of_three(self.scratch[4], self.far_bins, result)

    def overall(self, values: Floats) -> f32:
        return total(values[: self.overall_bins]) / f32(self.overall_bins)
