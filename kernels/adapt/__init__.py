"""Speaker and noise adaptation of diagonal Gaussians, public as `sordino.adapt`. [main-thread]"""

from sordino.kernels.adapt.environment import estimate_environment, first_environment
from sordino.kernels.adapt.features import cepstra, cosine_transform
from sordino.kernels.adapt.gaussians import Gaussians, Moments, posteriors_of
from sordino.kernels.adapt.mismatch import Environment, Mismatch
from sordino.kernels.adapt.speaker import (
    estimate_joint,
    estimate_mllr,
    estimate_vts_mllr,
    identity_transform,
    transformed,
)

__all__ = [
    "Environment",
    "Gaussians",
    "Mismatch",
    "Moments",
    "cepstra",
    "cosine_transform",
    "estimate_environment",
    "estimate_joint",
    "estimate_mllr",
    "estimate_vts_mllr",
    "first_environment",
    "identity_transform",
    "posteriors_of",
    "transformed",
]
