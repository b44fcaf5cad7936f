"""A speaker as a linear transform of the means: MLLR, and its two combinations with VTS.

A transform is (streams, cepstra, 1 + cepstra): for each stream a bias column and then a matrix. `moved` marks the
components that it applies to, so that silence can stay as it is. `prior_frames` is the weight of a prior on the
identity, which keeps a transform from little speech near it. The update of Joint is a reconstruction.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from sordino.kernels.adapt.environment import HALVINGS
from sordino.kernels.adapt.gaussians import Array, Gaussians, Moments
from sordino.kernels.adapt.mismatch import Environment, Mismatch

Utterances: TypeAlias = Sequence[tuple[Moments, Environment]]
PRIOR_FRAMES = 100.0
BIAS_PRIOR = 1e-3  # As a share of the prior on the matrix: a bias needs little speech.


def identity_transform(streams: int, cepstra: int) -> Array:
    return np.tile(np.eye(cepstra, cepstra + 1, 1), (streams, 1, 1))


def transformed(gaussians: Gaussians, transform: Array, moved: Array | bool = True) -> Gaussians:
    """Return the Gaussians with their means transformed."""
    means = (_extended(gaussians.means, len(transform)) @ transform.mT).swapaxes(0, 1).reshape(gaussians.means.shape)
    return Gaussians(np.where(np.reshape(moved, (-1, 1)), means, gaussians.means), gaussians.variances)


def estimate_mllr(
    utterances: Sequence[tuple[Moments, Gaussians]],
    streams: int,
    *,
    moved: Array | bool = True,
    prior_frames: float = PRIOR_FRAMES,
) -> Array:
    """Return the likeliest transform, row by row in closed form. Each utterance may have Gaussians of its own."""
    if not utterances:
        raise ValueError("there are no utterances to estimate a transform from")
    prior = np.mean([_prior(gaussians, streams, prior_frames) for _, gaussians in utterances], axis=0)
    size = prior.shape[1]
    curvatures, targets = prior[..., None] * np.eye(size + 1), prior * identity_transform(streams, size)
    for moments, gaussians in utterances:
        seen = gaussians[moments.components]
        precisions = np.broadcast_to(moved, len(gaussians.means))[moments.components, None] / seen.variances
        extended = _extended(seen.means, streams)
        curvatures += (_by_stream(moments.counts * precisions, streams).mT @ _outer(extended)).reshape(curvatures.shape)
        targets += _by_stream(moments.sums * precisions, streams).mT @ extended
    return np.asarray(np.linalg.solve(curvatures, targets[..., None])[..., 0])


def estimate_vts_mllr(
    clean: Gaussians,
    utterances: Utterances,
    mismatch: Mismatch,
    *,
    moved: Array | bool = True,
    prior_frames: float = PRIOR_FRAMES,
) -> Array:
    """Return the transform to apply after compensation. It is tied to the noise of these utterances."""
    noisy = [(moments, mismatch.compensate(clean, environment)) for moments, environment in utterances]
    return estimate_mllr(noisy, mismatch.streams(clean.means).shape[1], moved=moved, prior_frames=prior_frames)


def estimate_joint(
    clean: Gaussians,
    utterances: Utterances,
    mismatch: Mismatch,
    *,
    start: Array | None = None,
    moved: Array | bool = True,
    prior_frames: float = PRIOR_FRAMES,
    steps: int = 3,
) -> Array:
    """Return the transform to apply before compensation, by Gauss-Newton steps that never lower the likelihood.

    A band that the noise masks has no slope and says nothing, so the transform describes the speaker alone.
    """
    components, streams, size = mismatch.streams(clean.means).shape
    identity, prior = identity_transform(streams, size), _prior(clean, streams, prior_frames)
    extended = _extended(clean.means, streams) * np.reshape(moved, (-1, 1))

    def judged(transform: Array) -> tuple[float, Array, Array, Array]:
        """Return the objective, and its slope and curvature in each component's clean mean."""
        speaker = transformed(clean, transform, moved)
        score = -0.5 * float((prior * (transform - identity) ** 2).sum())
        slopes, curvatures = np.zeros((components, streams, size)), np.zeros((components, streams, size, size))
        for moments, environment in utterances:
            noisy, jacobians = mismatch.linearise(speaker[moments.components], environment)
            score += moments.log_likelihood(noisy)
            slopes[moments.components] += mismatch.streams(moments.errors(noisy.means) / noisy.variances) @ jacobians
            weights = mismatch.streams(moments.counts / noisy.variances)[..., None]
            curvatures[moments.components] += jacobians.mT[:, None] @ (weights * jacobians[:, None])
        return score, transform, slopes, curvatures

    best = judged(identity if start is None else start)
    for _ in range(steps):
        score, transform, slopes, curvatures = best
        gradient = slopes.transpose(1, 2, 0) @ extended - prior * (transform - identity)
        step = _solve_coupled(curvatures, extended, prior, gradient)
        trials = (judged(transform + 0.5**halving * step) for halving in range(HALVINGS))
        better = next((trial for trial in trials if trial[0] > score), None)
        if better is None:
            break
        best = better
    return best[1]


def _solve_coupled(curvatures: Array, extended: Array, prior: Array, gradient: Array) -> Array:
    """Solve for all of a stream's rows at once, since the Jacobians couple them: a sum of Kronecker products."""
    streams, size, width = gradient.shape
    products = curvatures.reshape(-1, streams, size * size).transpose(1, 2, 0) @ _outer(extended)
    system = products.reshape(streams, size, size, width, width).swapaxes(2, 3).reshape(streams, size * width, -1)
    system = system + prior.reshape(streams, -1, 1) * np.eye(size * width)
    return np.asarray(np.linalg.solve(system, gradient.reshape(streams, -1, 1)).reshape(gradient.shape))


def _prior(gaussians: Gaussians, streams: int, frames: float) -> Array:
    """Return a precision for each entry, as that many typical frames would give: the features' units cancel."""
    if not frames > 0:
        raise ValueError(f"prior_frames must be positive, not {frames}")
    within = gaussians.variances.mean(axis=0).reshape(streams, -1)
    spread = within + gaussians.means.var(axis=0).reshape(streams, -1)
    return np.asarray(frames * np.insert(spread, 0, BIAS_PRIOR, axis=1)[:, None, :] / within[:, :, None])


def _by_stream(features: Array, streams: int) -> Array:
    return features.reshape(len(features), streams, features.shape[1] // streams).swapaxes(0, 1)


def _extended(means: Array, streams: int) -> Array:
    """Return (streams, components, 1 + cepstra): each mean behind a 1."""
    return np.concatenate([np.ones((streams, len(means), 1)), _by_stream(means, streams)], axis=2)


def _outer(extended: Array) -> Array:
    streams, components, width = extended.shape
    return np.asarray((extended[..., :, None] * extended[..., None, :]).reshape(streams, components, width * width))
