"""Diagonal Gaussians, and the statistics of frames that every estimate is made from."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


@dataclass(frozen=True)
class Gaussians:
    """Means and variances, both (components, features). Weights are left out, since no adaptation changes them."""

    means: Array
    variances: Array

    def __post_init__(self) -> None:
        if self.means.ndim != 2 or self.means.shape != self.variances.shape:
            raise ValueError(
                f"means and variances must both be (components, features), not {self.means.shape} "
                f"and {self.variances.shape}"
            )
        if not (np.isfinite(self.means).all() and (self.variances > 0).all()):
            raise ValueError("means must be finite and variances positive")

    def __getitem__(self, components: Array | slice) -> "Gaussians":
        return Gaussians(self.means[components], self.variances[components])

    def log_densities(self, frames: Array) -> Array:
        """Return the log density of each frame under each component, (frames, components)."""
        precisions = 1 / self.variances
        constants = -0.5 * (np.log(2 * np.pi * self.variances) + self.means**2 * precisions).sum(axis=1)
        densities: Array = np.hstack([frames, frames**2]) @ np.hstack([self.means * precisions, -0.5 * precisions]).T
        densities += constants
        return densities


@dataclass(frozen=True)
class Moments:
    """Sums over the frames that each component accounts for. They are raw, so they stay valid when a model moves."""

    components: Array  # Only those that account for any.
    counts: Array  # A column, like the two below a row for each of `components`.
    sums: Array
    squares: Array

    @classmethod
    def of(cls, frames: Array, posteriors: Array) -> "Moments":
        """Collect (frames, features) with the share of each that goes to each component, (frames, components)."""
        counts = posteriors.sum(axis=0)
        seen = np.flatnonzero(counts > 1e-2)
        shares = posteriors[:, seen].T
        return cls(seen, counts[seen, None], shares @ frames, shares @ frames**2)

    def errors(self, means: Array) -> Array:
        return np.asarray(self.sums - self.counts * means)

    def squared_errors(self, means: Array) -> Array:
        return np.maximum(self.squares - (2 * self.sums - self.counts * means) * means, 0)  # type: ignore[no-any-return]

    def log_likelihood(self, seen: Gaussians) -> float:
        """Return EM's auxiliary function Q, given the Gaussians of `components`."""
        terms = self.counts * np.log(2 * np.pi * seen.variances) + self.squared_errors(seen.means) / seen.variances
        return -0.5 * float(terms.sum())


def log_sum(log_values: Array, axis: int = -1) -> Array:
    peak = log_values.max(axis, keepdims=True)
    return np.asarray(np.log(np.exp(log_values - peak).sum(axis)) + peak.squeeze(axis))


def posteriors_of(log_densities: Array) -> Array:
    """Return each component's share of each frame, from log densities with any log weights added."""
    shares = np.exp(log_densities - log_densities.max(axis=-1, keepdims=True))
    return np.asarray(shares / shares.sum(axis=-1, keepdims=True))
