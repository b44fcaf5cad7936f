"""Improved minima-controlled recursive averaging (Cohen, IEEE TSAP, 2003), with the constants of its author's code.

A first minimum marks the bins that surely hold noise, and a second, over those alone, gives the prior probability that
speech is absent. The estimate averages the power as far as speech is absent, and is then raised by a fixed bias.
"""

import math

from sordino.kernels.jit import Arena, Floats, Matrix, f32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.noise.rules.decision_directed import DecisionDirected
from sordino.kernels.noise.rules.gains import lsa_gain, speech_presence
from sordino.kernels.noise.trackers.minimum import BLOCKS, SlidingMinimum
from sordino.kernels.noise.trackers.smoothing import Neighbourhood, rate_of, smooth
from sordino.kernels.noise.trackers.tracker import Framing, Tracker
from sordino.kernels.vectors import clamp, divide

LEVEL_S, NOISE_S, PRIOR_S, WINDOW_S = 0.0759, 0.0492, 0.156, 0.96
LEAST_PRIOR_SNR, NOISE_BIAS = 10**-1.8, f32(1.4685)
ROUGH_POWER_RATIO, POWER_RATIO, LEVEL_RATIO = f32(4.6), f32(3), f32(1.67)
# The minimum's bias under the paper's framing (Hamming, 32 ms, 8 ms apart), and the level's deviation there.
MINIMUM_BIAS, AT_DEVIATION = 1.66, 0.25


class Imcra(Tracker):
    name = "imcra"

    neighbourhood: Neighbourhood
    level: Floats  # The power, smoothed over frequency and time.
    minimum: SlidingMinimum
    quiet_level: Floats  # The same, over the bins that hold only noise.
    quiet_minimum: SlidingMinimum
    prior: DecisionDirected
    posterior_snr: Floats
    scratch: Matrix
    level_rate: f32
    noise_rate: f32
    minimum_bias: f32

    def layout(self, arena: Arena, framing: Framing) -> None:
        bins = framing.bins
        self.neighbourhood.layout(arena, framing)
        self.minimum.layout(arena, bins, BLOCKS)
        self.quiet_minimum.layout(arena, bins, BLOCKS)
        self.prior.layout(arena, bins)
        self.level, self.quiet_level = arena.floats(bins), arena.floats(bins)
        self.posterior_snr, self.scratch = arena.floats(bins), arena.matrix(3, bins)

    def init(self, framing: Framing) -> None:
        self.neighbourhood.init()
        self.minimum.init(self.step_s, WINDOW_S)
        self.quiet_minimum.init(self.step_s, WINDOW_S)
        self.prior.init(self.step_s, PRIOR_S, LEAST_PRIOR_SNR)
        self.level_rate, self.noise_rate = rate_of(LEVEL_S, self.step_s), rate_of(NOISE_S, self.step_s)
        # In decibels, a minimum over a fixed time lies a fixed number of deviations below the mean.
        self.minimum_bias = math.pow(MINIMUM_BIAS, self.neighbourhood.white_deviation(framing, LEVEL_S) / AT_DEVIATION)

    def start(self) -> None:
        self.neighbourhood.average(self.noise, self.level)
        copy(self.level, self.quiet_level)
        self.minimum.restart()
        self.quiet_minimum.restart()
        self.prior.start()

    def update(self, power: Floats, spectra: Matrix) -> None:
        self.neighbourhood.average(power, self.scratch[0])
        smooth(self.level, self.scratch[0], self.level_rate)
        self.smooth_quiet_bins(power, self.minimum.follow(self.level))
        absence = self.scratch[0]
        self.judge_absence(power, self.quiet_minimum.follow(self.quiet_level), absence)
        noise, posterior_snr, speech_snr, rate = self.noise, self.posterior_snr, self.prior.speech_snr, self.noise_rate
        divide(power, noise, posterior_snr)
        prior_snr = self.prior.estimate(posterior_snr)
        for k in range(len(noise)):
            gain = lsa_gain(prior_snr[k], posterior_snr[k])
            speech_snr[k] = gain * gain * posterior_snr[k]
        for k in range(len(noise)):
            presence = speech_presence(absence[k], prior_snr[k], posterior_snr[k])
            noise[k] += rate * (f32(1) - presence) * (NOISE_BIAS * power[k] - noise[k])

    def smooth_quiet_bins(self, power: Floats, least: Floats) -> None:
        level, quiet_level, bias, rate = self.level, self.quiet_level, self.minimum_bias, self.level_rate
        quiet, weights, sums = self.scratch[0], self.scratch[1], self.scratch[2]
        for k in range(len(level)):
            rough = bias * least[k]
            quiet[k] = f32((power[k] < ROUGH_POWER_RATIO * rough) & (level[k] < LEVEL_RATIO * rough))
        self.neighbourhood.average(quiet, weights)
        for k in range(len(level)):
            quiet[k] *= power[k]
        self.neighbourhood.average(quiet, sums)
        for k in range(len(level)):
            before, mean = quiet_level[k], sums[k] / weights[k]
            quiet_level[k] = before + rate * ((mean if weights[k] > f32(0) else before) - before)

    def judge_absence(self, power: Floats, least: Floats, absence: Floats) -> None:
        level, bias = self.level, self.minimum_bias
        for k in range(len(level)):
            rough = bias * least[k]
            by_power = clamp((POWER_RATIO - power[k] / rough) / (POWER_RATIO - f32(1)), f32(0), f32(1))
            absence[k] = by_power * f32(level[k] < LEVEL_RATIO * rough)
