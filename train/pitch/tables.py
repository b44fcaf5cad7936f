"""The four distributions, each from the peaks that it describes."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.stats import multivariate_normal, norm

from sordino.kernels.jit import Doubles, Matrix
from sordino.kernels.pitch.duan_zhang import likelihood as axes
from sordino.kernels.pitch.duan_zhang.estimator import BAND_SHARE
from sordino.kernels.pitch.duan_zhang.likelihood import HARMONICS, LEVELS, LOWEST_PITCH, PLACES, REACH
from sordino.kernels.pitch.peaks import pitch_of
from sordino.train.notes.bank import RATE_HZ

LEAST_DENSITY = 1e-5
LEAST_MISSING = 1e-4


def deviation_density(deviations: Doubles) -> Doubles:
    """Fit four Gaussians about zero, by expectation and maximisation."""
    sizes, edges = np.histogram(abs(deviations), axes.DEVIATIONS, (0, axes.DEVIATIONS / axes.DEVIATION_STEPS))
    centres = (edges[:-1, None] + edges[1:, None]) / 2
    weights, widths = np.full(4, 0.25), np.array([0.01, 0.03, 0.08, 0.2])
    for _ in range(200):
        parts = weights * norm.pdf(centres, 0, widths)
        shares = sizes[:, None] * parts / parts.sum(axis=1, keepdims=True)
        weights, widths = shares.sum(0) / sizes.sum(), np.sqrt((shares * centres**2).sum(0) / shares.sum(0))
    return np.asarray(norm.pdf(centres, 0, widths) @ weights)


def level_density(pitches: Doubles, levels_db: Doubles, harmonics: Doubles) -> Doubles:
    """Smooth a histogram of true peaks. Where a harmonic was never seen, all those of its place stand in."""
    counts = np.zeros((PLACES * LEVELS, HARMONICS))
    cells = [axes.cell_of(*peak) for peak in zip(pitches.tolist(), levels_db.tolist(), strict=True)]
    np.add.at(counts, (cells, np.minimum(harmonics, HARMONICS).astype(int) - 1), 1)
    smooth = gaussian_filter(counts.reshape(PLACES, LEVELS, HARMONICS), (1.5, 1.5, 0.5))
    by_place = smooth.sum(axis=2, keepdims=True) + 1e-9
    smooth += by_place / by_place.sum(axis=1, keepdims=True)
    per_db = smooth / smooth.sum(axis=1, keepdims=True) / 2
    return np.asarray(np.maximum(per_db, LEAST_DENSITY).reshape(counts.shape))


def false_density(pitches: Doubles, levels_db: Doubles) -> Doubles:
    """Fit one Gaussian, and read it at the middle of each cell."""
    peaks = np.stack([pitches, levels_db])
    places, levels = np.divmod(np.arange(PLACES * LEVELS), LEVELS)
    middles = np.stack([LOWEST_PITCH - 1 + 2 * places, 2 * (levels - LEVELS) + 3], axis=1)
    return np.asarray(np.maximum(multivariate_normal(peaks.mean(axis=1), np.cov(peaks)).pdf(middles), LEAST_DENSITY))


def log_missing(peak_pitches: Matrix, pitches: Doubles) -> Doubles:
    """Count the harmonics of single notes that have no peak, and smooth the counts along the keys."""
    expected, missed = np.zeros((2, axes.HIGHEST_PITCH - LOWEST_PITCH + 1, HARMONICS))
    for peaks, pitch in zip(peak_pitches, pitches, strict=True):
        harmonics, key = pitch + axes.INTERVALS[:HARMONICS], np.clip(round(pitch) - LOWEST_PITCH, 0, len(missed) - 1)
        is_in_band = harmonics < pitch_of(BAND_SHARE * RATE_HZ)
        expected[key] += is_in_band
        missed[key] += is_in_band & ~(abs(harmonics[:, None] - peaks) < REACH).any(axis=1)
    missed, expected = (gaussian_filter(counts, (3, 0)) + 1e-9 for counts in (missed, expected))
    return np.asarray(np.log(np.maximum(missed / expected, LEAST_MISSING)))
