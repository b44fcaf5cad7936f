"""Maximum-likelihood estimates of the noise and the channel from one utterance.

A reconstruction: the updates are derived from the model, and may differ from those of Wang and Gales.
"""

import numpy as np

from sordino.kernels.adapt.gaussians import Array, Gaussians, Moments
from sordino.kernels.adapt.mismatch import Environment, Mismatch

QUIET_SHARE, LEAST_QUIET_FRAMES = 0.15, 5
LEAST_VARIANCE = 1e-3
DAMPING = 0.3  # Holds what is hidden in place: the noise at a high SNR, and the channel at a low one.
HALVINGS = 5


def first_environment(frames: Array, mismatch: Mismatch) -> Environment:
    """Start from no channel, and from the quietest frames as noise, wherever in the utterance they are."""
    if not len(frames):
        raise ValueError("there are no frames to estimate the noise from")
    loudness = np.convolve(np.pad(frames[:, 0], 3, "edge"), np.ones(7), "valid")  # A pause, not a dip in the noise.
    quiet = frames[np.argsort(loudness)[: max(round(QUIET_SHARE * len(frames)), LEAST_QUIET_FRAMES)]]
    variances = np.maximum(quiet.var(axis=0), LEAST_VARIANCE)
    return Environment(quiet[:, : mismatch.cepstra].mean(axis=0), variances, np.zeros(mismatch.cepstra))


def estimate_environment(
    clean: Gaussians,
    moments: Moments,
    start: Environment,
    mismatch: Mismatch,
    *,
    steps: int = 4,
    channel_precision: Array | float = 0.0,
) -> Environment:
    """Return an environment in which the frames are at least as likely as in `start`.

    Each step is Gauss-Newton for the two means and multiplicative for the variances, and is halved until the true
    likelihood rises. `channel_precision`, for each cepstrum, is that of a prior which draws the channel to zero.
    """
    seen = clean[moments.components]
    precision = np.broadcast_to(channel_precision, mismatch.cepstra)

    def judged(environment: Environment) -> tuple[float, Environment, Gaussians, Array]:
        noisy, jacobians = mismatch.linearise(seen, environment)
        return moments.log_likelihood(noisy) - 0.5 * precision @ environment.channel**2, environment, noisy, jacobians

    best = judged(start)
    for _ in range(steps):
        score, now, noisy, jacobians = best
        noise_step, channel_step = _mean_steps(moments, noisy, jacobians, now.channel, precision)
        factors = _variance_factors(moments, noisy, jacobians, mismatch)
        for size in 0.5 ** np.arange(HALVINGS):
            variances = np.maximum(now.noise_variances * factors**size, LEAST_VARIANCE)
            trial = judged(Environment(now.noise + size * noise_step, variances, now.channel + size * channel_step))
            if trial[0] > score:
                best = trial
                break
        else:
            break
    return best[1]


def _mean_steps(moments: Moments, noisy: Gaussians, jacobians: Array, channel: Array, precision: Array) -> list[Array]:
    size = len(channel)
    slopes = np.concatenate([np.eye(size) - jacobians, jacobians], axis=2).reshape(-1, 2 * size)
    variances = noisy.variances[:, :size]
    curvature = slopes.T @ (slopes * (moments.counts / variances).reshape(-1, 1))
    curvature += np.diag(DAMPING + np.concatenate([np.zeros(size), precision]))
    gradient = slopes.T @ (moments.errors(noisy.means)[:, :size] / variances).ravel()
    gradient[size:] -= precision * channel
    return np.split(np.linalg.solve(curvature, gradient), 2)


def _variance_factors(moments: Moments, noisy: Gaussians, jacobians: Array, mismatch: Mismatch) -> Array:
    """Return the ratio of the two signs of the gradient. It is the exact update where there is only noise."""
    shares = (np.eye(mismatch.cepstra) - jacobians) ** 2
    found = (mismatch.streams(moments.squared_errors(noisy.means) / noisy.variances**2) @ shares).sum(axis=0)
    expected = (mismatch.streams(moments.counts / noisy.variances) @ shares).sum(axis=0)
    return np.asarray(((found + DAMPING) / (expected + DAMPING)).ravel())
