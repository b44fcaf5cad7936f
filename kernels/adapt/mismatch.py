"""What additive noise and a channel do to cepstra, and to Gaussians over them: first-order VTS compensation."""

from dataclasses import dataclass

import numpy as np

from sordino.kernels.adapt.features import cosine_transform
from sordino.kernels.adapt.gaussians import Array, Gaussians


@dataclass(frozen=True)
class Environment:
    """Noise whose deltas average zero, and a fixed channel."""

    noise: Array  # (cepstra,), the mean.
    noise_variances: Array  # (features,)
    channel: Array  # (cepstra,)


class Mismatch:
    """y = x + h + C log(1 + exp(k C⁺ (n - x - h))) / k, for speech x, channel h and noise n as cepstra.

    `dct` is C, (cepstra, bands), from natural logs of band powers, with any liftering folded in; by default that of
    `cepstra`. With an `exponent` k of 1 powers add, and with 0.5 magnitudes. Features are the cepstra and then any
    number of streams of deltas.
    """

    def __init__(self, dct: Array | None = None, exponent: float = 1.0) -> None:
        if not exponent > 0:
            raise ValueError(f"the exponent must be positive, not {exponent}")
        self.dct = cosine_transform() if dct is None else np.asarray(dct, float)
        self.inverse = np.linalg.pinv(self.dct)
        self.exponent = exponent
        self.cepstra = len(self.dct)
        self._band_jacobians = np.einsum("ib,bj->bij", self.dct, self.inverse).reshape(len(self.inverse), -1)

    def __call__(self, speech: Array, channel: Array, noise: Array) -> tuple[Array, Array]:
        """Return noisy cepstra y and the Jacobians J = dy/dx = dy/dh, for any leading axes. dy/dn is I - J."""
        heard = speech + channel
        excess = self.exponent * (noise - heard) @ self.inverse.T
        lift = np.maximum(excess, 0) + np.log1p(np.exp(-np.abs(excess)))
        jacobians = np.exp(-lift) @ self._band_jacobians  # Each band counts by the share of it that is speech.
        return heard + lift @ self.dct.T / self.exponent, jacobians.reshape(
            *lift.shape[:-1], self.cepstra, self.cepstra
        )

    def compensate(self, clean: Gaussians, environment: Environment) -> Gaussians:
        """Return the Gaussians as they would be in `environment`."""
        return self.linearise(clean, environment)[0]

    def linearise(self, clean: Gaussians, environment: Environment) -> tuple[Gaussians, Array]:
        """Return the compensated Gaussians, and the Jacobian at the mean of each."""
        clean_means = self.streams(clean.means)
        static, jacobians = self(clean_means[:, 0], environment.channel, environment.noise)
        transposed = np.ascontiguousarray(jacobians.mT)  # NumPy multiplies stacks of strided matrices slowly.
        means = clean_means @ transposed
        means[:, 0] = static
        # Squared entry by entry, I - J differs from J only on the diagonal, so one product serves speech and noise.
        noise_variances = self.streams(environment.noise_variances)
        variances = (self.streams(clean.variances) + noise_variances) @ np.square(transposed, out=transposed)
        variances += noise_variances * (1 - 2 * jacobians.diagonal(axis1=1, axis2=2)[:, None])
        return Gaussians(means.reshape(clean.means.shape), variances.reshape(clean.means.shape)), jacobians

    def streams(self, features: Array) -> Array:
        """Split the last axis into (streams, cepstra)."""
        streams, extra = divmod(features.shape[-1], self.cepstra)
        if extra:
            raise ValueError(f"{features.shape[-1]} features are not whole streams of {self.cepstra} cepstra")
        return features.reshape(*features.shape[:-1], streams, self.cepstra)
