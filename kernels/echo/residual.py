"""The echo that the linear filter leaves, and the gains that suppress it.

Its power in each bin is a weighted sum of causes. The predicted echo stands for a filter that is slightly wrong, the
reference's decaying power for reverberation, and the echo's slow mean for reverberation that outlasts the filter.
Three broadband powers stand for distortion: the reference's, the echo's, and that of the reference's peaks. The
weights follow the error's power by clipped multiplicative steps, and rise only slowly while the near talker is heard.
The filter's own variances add what it has yet to learn.
"""

import math

from sordino.kernels.echo.path import multiply
from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.units import pole_of
from sordino.kernels.vectors import add_scaled, blur, clamp, fill, total

CAUSES = 6
LOWEST_HZ, HIGHEST_HZ = 150, 3900  # Where the near talker is looked for.
PEAK_S = 10.0
TINY = f32(1e-12)

FIRST_LINEAR_WEIGHT = 0.3
FIRST_TAIL_WEIGHT = 2.0
FIRST_BROAD_WEIGHT = 0.05
FIRST_DISTORTION_WEIGHT = 0.03
FIRST_PEAK_RATIO = 0.5
FIRST_LATE_WEIGHT = 0.002
NOISE_RISE_S = 1.5
LINEAR_DECAY_S = 0.01
TAIL_DECAY_S = 0.05
BROAD_DECAY_S = 0.04
LATE_DECAY_S = 0.15
HABIT_GAIN = 48.0
CAUTION = 3.0
TALKER_RATIO = 8.0  # A bin this far above echo and noise is evidence of the talker.
NOISE_BIAS = 6.0  # A floor lies under the mean.
EXCESS_RATIO = 0.075
EVIDENCE_S = 0.01
LEAST_EVIDENCE = 0.018
BURST_S = 0.16
PRESENCE_S = 0.9
HABIT_S = 1.5
LARGEST_RISE = 1.0
LARGEST_RISE_IN_DOUBLE_TALK = 0.7
LEARNING_PER_S = 8.0
LEARNING_IN_DOUBLE_TALK_PER_S = 2.0
TALKER_MEMORY_S = 0.12
PRESENCE_GAIN = 6.0
NOISE_KEPT = 2.6
MISSED_WEIGHT = 0.6
ECHO_WEIGHT = 0.08  # Low, since the talker masks much of the echo.
TREBLE_ECHO_WEIGHT = 0.02
LONE_ECHO_WEIGHT = 1600.0


class Residual(Struct):
    hop_s: float
    first_bin: int
    end_bin: int
    causes: Matrix
    weights: Matrix
    power: Floats
    smoothed: Floats  # The error's power.
    noise: Floats
    kept: Floats  # The near talker's power in the last hop.
    gains: Floats
    scratch: Floats
    presence: float  # Of the near talker, from 0 to 1.
    evidence: float
    habit: float  # How much the near talker has been heard of late.
    peak: float
    age_s: float

    def layout(self, arena: Arena, bins: int, hop_s: float, bin_hz: float) -> None:
        self.hop_s, self.first_bin, self.end_bin = hop_s, int(LOWEST_HZ / bin_hz), int(HIGHEST_HZ / bin_hz)
        self.causes, self.weights = arena.matrix(CAUSES, bins), arena.matrix(CAUSES, bins)
        self.power, self.smoothed, self.noise = arena.floats(bins), arena.floats(bins), arena.floats(bins)
        self.kept, self.gains, self.scratch = arena.floats(bins), arena.floats(bins), arena.floats(bins)

    def mean(self, power: Floats) -> float:
        return float(total(power[self.first_bin : self.end_bin]) / (self.end_bin - self.first_bin))

    def expect(self, power_gains: Floats) -> None:
        """Start again, from an echo of these gains of which nothing is cancelled."""
        fill(self.weights[0], f32(FIRST_LINEAR_WEIGHT))
        for k in range(len(power_gains)):
            self.weights[1, k], self.weights[2, k] = (
                FIRST_TAIL_WEIGHT * power_gains[k],
                FIRST_BROAD_WEIGHT * min(power_gains[k], 1.0),
            )
        fill(self.weights[3], f32(FIRST_DISTORTION_WEIGHT))
        copy(self.weights[2], self.weights[4])
        multiply(self.weights[4], f32(FIRST_PEAK_RATIO))
        fill(self.weights[5], f32(FIRST_LATE_WEIGHT))
        self.presence = self.habit = 0.0

    def follow_noise(self, error: Floats) -> None:
        """Track the floor of the smoothed power, which takes a few hops to fill."""
        smoothed, noise, rate = self.smoothed, self.noise, f32(1 - pole_of(0.04, self.hop_s))
        self.age_s += self.hop_s
        rise = f32(1 / pole_of(NOISE_RISE_S, self.hop_s))
        for k in range(len(noise)):
            smoothed[k] += rate * (error[k] - smoothed[k])
            noise[k] = min(rise * noise[k], smoothed[k]) + TINY
        if self.age_s < 0.1:
            copy(smoothed, noise)

    def estimate(self, echo: Floats, played: Floats) -> None:
        """Update `power` from the powers of the predicted echo and of the reference at the echo's delay."""
        linear, tail, broad = self.causes[0], self.causes[1], self.causes[2]
        short, long = f32(pole_of(LINEAR_DECAY_S, self.hop_s)), f32(pole_of(TAIL_DECAY_S, self.hop_s))
        for k in range(len(linear)):
            linear[k] = max(echo[k], short * linear[k])
        for k in range(len(tail)):
            tail[k] = max(played[k], long * tail[k])
        fill(broad, max(f32(self.mean(played)), f32(pole_of(BROAD_DECAY_S, self.hop_s)) * broad[0]))
        power, first, second = self.power, self.weights[0], self.weights[1]
        for k in range(len(power)):
            power[k] = first[k] * linear[k] + second[k] * tail[k]
        fill(self.causes[3], (total(power) + total(linear)) / f32(len(power)))
        level = float(total(tail)) / len(tail)
        self.peak = max(level, self.peak * pole_of(PEAK_S, self.hop_s))
        fill(self.causes[4], f32(level * (level / (self.peak + TINY)) ** 2))
        late = f32(pole_of(LATE_DECAY_S, self.hop_s))
        multiply(self.causes[5], late)
        add_scaled(self.causes[5], linear, f32(1) - late)
        for index in range(2, CAUSES):
            weight, cause = self.weights[index], self.causes[index]
            for k in range(len(power)):
                power[k] += weight[k] * cause[k]

    def allow_for(self, mismatch: float, unlearned: float, power_gains: Floats, missed: Floats) -> None:
        """For a changing path, add shares of the predicted echo, the largest possible one and the filter's doubt."""
        power, linear, tail = self.power, self.causes[0], self.causes[1]
        for k in range(len(power)):
            power[k] += f32(mismatch) * linear[k] + f32(unlearned) * power_gains[k] * tail[k]
        add_scaled(power, missed, f32(MISSED_WEIGHT))

    def listen(self, error: Floats) -> None:
        """The near talker is present if enough bins are far above the echo and the noise."""
        power, noise, scratch = self.power, self.noise, self.scratch
        trust = min(HABIT_GAIN * self.habit, 1.0)  # A short burst after a long silence is more likely echo.
        caution = f32(math.pow(CAUTION, 1 - trust))
        for k in range(self.end_bin):
            expected = f32(TALKER_RATIO) * (caution * power[k] + f32(NOISE_BIAS) * noise[k]) + TINY
            scratch[k] = max(error[k] - expected, f32(0)) / (error[k] + expected)
        excess = total(error) / (total(error) + f32(EXCESS_RATIO) * total(power) + TINY)
        self.evidence += (1 - pole_of(EVIDENCE_S, self.hop_s)) * (excess * self.mean(scratch) - self.evidence)
        heard = min(max((self.evidence - LEAST_EVIDENCE) / LEAST_EVIDENCE, 0.0), 1.0)
        self.presence = max(heard, self.presence * pole_of(BURST_S + PRESENCE_S * trust, self.hop_s))
        self.habit += (1 - pole_of(HABIT_S, self.hop_s)) * (heard - self.habit)

    def learn(self, error: Floats) -> None:
        steps, power, noise = self.scratch, self.power, self.noise
        most = f32(LARGEST_RISE * (1 - self.presence) + LARGEST_RISE_IN_DOUBLE_TALK)
        rate = f32(self.hop_s * (LEARNING_PER_S * (1 - self.presence) + LEARNING_IN_DOUBLE_TALK_PER_S * self.presence))
        for k in range(len(steps)):
            inverse = f32(1) / (power[k] + f32(NOISE_BIAS) * noise[k] + TINY)
            steps[k] = rate * inverse * min(error[k] * inverse - f32(1), most)
        for index in range(CAUSES):
            weight, cause = self.weights[index], self.causes[index]
            for k in range(len(steps)):
                weight[k] = clamp(weight[k] * (f32(1) + steps[k] * weight[k] * cause[k]), f32(1e-7), f32(1e3))

    def smooth_weights(self, index: int) -> None:
        blur(self.weights[index], self.scratch)
        copy(self.scratch, self.weights[index])

    def update_gains(self, error: Floats, least_gain: f32) -> None:
        """A decision-directed Wiener gain while the near talker is present. Otherwise all that has echo goes."""
        gains, power, kept, noise = self.gains, self.power, self.kept, self.noise
        pole, present = f32(pole_of(TALKER_MEMORY_S, self.hop_s)), f32(min(PRESENCE_GAIN * self.presence, 1.0) ** 2)
        for k in range(len(gains)):
            near = (
                pole * kept[k] + (f32(1) - pole) * max(error[k] - power[k], f32(0)) + f32(NOISE_KEPT) * noise[k] + TINY
            )
            gains[k] = near / (near + f32(ECHO_WEIGHT if k < self.end_bin else TREBLE_ECHO_WEIGHT) * power[k])
        for k in range(len(gains)):
            kept[k] = gains[k] * gains[k] * error[k]
        blur(gains, self.scratch)  # Sharp steps between bins would ring for longer than the synthesis window.
        blur(self.scratch, gains)
        for k in range(len(gains)):
            absent = (noise[k] + TINY) / (noise[k] + TINY + f32(LONE_ECHO_WEIGHT) * power[k])
            gains[k] = max(absent + present * (gains[k] - absent), least_gain)
