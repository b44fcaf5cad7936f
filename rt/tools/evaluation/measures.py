"""The paper's measures, on arrays shaped (frames, bins)."""

import numpy as np

from sordino.kernels.jit import Matrix
from sordino.kernels.noise.trackers.log_error import LogError, Reference
from sordino.rt.compiled.native import load_methods
from sordino.rt.tools.evaluation.report import Scores


def reference_of(noise_periodogram: Matrix) -> Matrix:
    reference = Reference(powers=np.array(noise_periodogram, np.float32))
    load_methods(Reference, ("smooth",)).functions["smooth"](reference.address)
    return reference.powers


def errors_of(estimates: Matrix, reference: Matrix) -> Scores:
    """Score finite estimates of the reference's shape, which holds at least one tile. [thread-safe]"""
    frames, scored_bins = len(reference), reference.shape[1] - 2
    rows = {name: np.zeros(scored_bins) for name in ("errors_db", "sizes_db", "sums_db", "squares_db2")}
    sums = LogError(reference=reference, estimates=estimates, **rows)
    load_methods(LogError, ("add_all",)).functions["add_all"](sums.address)
    mean_db, bias_db = sums.size_sum_db / (frames * scored_bins), sums.signed_sum_db / (frames * scored_bins)
    return Scores(mean_db, (mean_db - bias_db) / 2, (mean_db + bias_db) / 2, sums.variance_sum_db2 / sums.tiles)
