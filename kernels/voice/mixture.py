"""A Gaussian mixture of clean log-mel frames, moved into the noise of each frame by a vector Taylor series (VTS).

In log-mel bands the Jacobians are diagonal. With a component's mean s and the noise's mean n in one band:

    share = e^s / (e^s + e^n),  mean = ln(e^s + e^n),  variance = share^2 var_s + (1 - share)^2 var_n

Matrices have a row for each band, so that the loops run over the components.
"""

import math

from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32
from sordino.kernels.spectral.fastmath import fast_exp, fast_log
from sordino.kernels.vectors import add_scaled, dot, fill, largest, total
from sordino.kernels.voice.features import MEL_BANDS

COMPONENTS = 256
TEMPERATURE = f32(2)  # Neighbouring bands and frames are correlated, so their evidence counts for less.
VARIANCE_FLOOR = f32(0.05)  # The series is too sure of itself where speech and noise are equal.
TRACKER_VARIANCE = f32(0.3)  # The error of the tracked noise, beside the spread of a steady one.
NEGLIGIBLE, LEAST_PRIOR = f32(1e-3), f32(1e-6)


class NoisyMixture(Struct):
    """The owner fills `means`, `variances` and `transitions` before `init`."""

    means: Matrix
    variances: Matrix
    transitions: Matrix  # From a row's component to a column's, 10 ms later.

    posteriors: Floats
    powers: Matrix
    slopes: Matrix  # Of a component's log likelihood, by its clean mean ...
    curvatures: Matrix  # ... and the information about that mean.
    log_snrs: Matrix  # The estimate of the speech less that of the noise, if the component is the true one.
    scores: Floats
    scratch: Floats

    def layout(self, arena: Arena) -> None:
        self.means = arena.matrix(MEL_BANDS, COMPONENTS)
        self.variances = arena.matrix(MEL_BANDS, COMPONENTS)
        self.transitions = arena.matrix(COMPONENTS, COMPONENTS)
        self.posteriors = arena.floats(COMPONENTS)
        self.powers = arena.matrix(MEL_BANDS, COMPONENTS)
        self.slopes = arena.matrix(MEL_BANDS, COMPONENTS)
        self.curvatures = arena.matrix(MEL_BANDS, COMPONENTS)
        self.log_snrs = arena.matrix(MEL_BANDS, COMPONENTS)
        self.scores = arena.floats(COMPONENTS)
        self.scratch = arena.floats(COMPONENTS)

    def init(self) -> None:
        fill(self.posteriors, f32(1 / COMPONENTS))
        for band in range(MEL_BANDS):
            means, powers = self.means[band], self.powers[band]
            for m in range(len(means)):
                powers[m] = fast_exp(means[m])

    def score_band(self, band: int, observed: f32, noise_mean: f32, noise_variance: f32) -> None:
        """Add one band of a frame to the evidence. [audio-thread]"""
        means, powers, variances, scores = self.means[band], self.powers[band], self.variances[band], self.scores
        slopes, curvatures, log_snrs = self.slopes[band], self.curvatures[band], self.log_snrs[band]
        noise, errors = fast_exp(noise_mean), self.scratch
        for m in range(len(errors)):
            errors[m] = observed - fast_log(powers[m] + noise)
        for m in range(len(errors)):
            share = powers[m] / (powers[m] + noise)
            speech_part, noise_part = share * variances[m], (f32(1) - share) * noise_variance
            precision = f32(1) / (share * speech_part + (f32(1) - share) * noise_part + VARIANCE_FLOOR)
            pull = errors[m] * precision
            scores[m] += f32(0.5) * (fast_log(precision) - pull * errors[m])
            slopes[m], curvatures[m] = share * pull, share * share * precision
            log_snrs[m] = means[m] - noise_mean + (speech_part - noise_part) * pull

    def weigh(self, temperature: f32) -> float:
        """End a frame: update the posteriors. Return its tempered log likelihood, but for a constant. [audio-thread]"""
        priors, posteriors, scores = self.scratch, self.posteriors, self.scores
        fill(priors, LEAST_PRIOR)
        for m in range(COMPONENTS):
            if posteriors[m] > NEGLIGIBLE:
                add_scaled(priors, self.transitions[m], posteriors[m])
        best, sharpness = largest(scores, scores[0]), f32(1) / temperature
        for m in range(len(scores)):
            posteriors[m] = priors[m] * fast_exp(max((scores[m] - best) * sharpness, f32(-40)))
        evidence = total(posteriors)
        for m in range(len(scores)):
            posteriors[m] /= evidence
        fill(scores, f32(0))
        return best * sharpness + math.log(evidence / total(priors))

    def wiener_gain(self, band: int) -> f32:
        """[audio-thread]"""
        gains, log_snrs = self.scratch, self.log_snrs[band]
        for m in range(len(gains)):
            gains[m] = f32(1) / (f32(1) + fast_exp(min(-log_snrs[m], f32(20))))
        return dot(gains, self.posteriors)
