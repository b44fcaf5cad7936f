"""The greedy search for one frame's pitches, and the two rules that say how many there are."""

import math

import numpy as np

from sordino.kernels.jit import Arena, Doubles, Floats, Matrix, Struct, f32, kernel
from sordino.kernels.jit.language import reduction
from sordino.kernels.pitch.duan_zhang.likelihood import HIGHEST_PITCH, LOWEST_PITCH, REACH, Likelihood
from sordino.kernels.pitch.peaks import MOST_PEAKS, Peaks
from sordino.kernels.spectral.fastmath import fast_log

MOST_NOTES = 6
OFFSETS = np.array([0, -0.05, 0.05, -0.1, 0.1, -0.2, 0.2, -0.3, 0.3, -0.45, 0.45])  # From a peak, in semitones.
MOST_CANDIDATES = 40 * len(OFFSETS)
FEWEST_SEEDS = 4  # A third of a few pure tones would leave some of them out.
BIC_WEIGHT = 8.0
GAIN_SHARE = 0.88
LEAST_GAIN = 8.0  # In nats. Without it, the share alone would give a solo note company.


@reduction
def gain_over(best: Floats, offered: Floats) -> f32:
    result = f32(0)
    for peak in range(len(best)):
        excess = offered[peak] - best[peak]
        result += excess if excess > f32(0) else f32(0)
    return result


@kernel
def count_by_bic(gains: Doubles, peaks: int, weight: float) -> int:
    """2007: add notes until the weighted Bayesian information criterion falls."""
    for count in range(1, len(gains)):
        if gains[count] <= 0.5 * weight * math.log(peaks):
            return count
    return len(gains)


@kernel
def count_by_share(gains: Doubles, share: float, least_gain: float) -> int:
    """2010: take the fewest notes that bring `share` of all that can be gained after the first."""
    wanted = 0.0
    for count in range(1, len(gains)):
        wanted += share * gains[count]
    for count in range(1, len(gains)):
        if wanted <= 0 or gains[count] < least_gain:
            return count
        wanted -= gains[count]
    return len(gains)


class Search(Struct):
    likelihood: Likelihood
    found: int
    pitches: Floats  # In the order of finding: the predominant one is first.
    gains: Doubles  # What each added to the log likelihood.
    candidates: Floats
    seeds: Floats  # The peak that each candidate came from.
    of_gaps: Doubles  # Minus infinity once a candidate is out.
    of_peaks: Matrix
    best: Floats  # Each peak's best explanation so far.

    def layout(self, arena: Arena) -> None:
        self.likelihood.layout(arena)
        self.pitches, self.gains = arena.floats(MOST_NOTES), arena.doubles(MOST_NOTES)
        self.candidates, self.seeds = arena.floats(MOST_CANDIDATES), arena.floats(MOST_CANDIDATES)
        self.of_gaps, self.of_peaks = arena.doubles(MOST_CANDIDATES), arena.matrix(MOST_CANDIDATES, MOST_PEAKS)
        self.best = arena.floats(MOST_PEAKS)

    def estimate(self, peaks: Peaks, is_2007: bool) -> int:
        """Return how many of `pitches` sound. [audio-thread]"""
        candidates, best = self.propose(peaks), self.best[: peaks.count]
        self.likelihood.observe(peaks)
        for index in range(len(candidates)):
            self.likelihood.of_peaks(peaks, candidates[index], self.of_peaks[index][: peaks.count])
            self.of_gaps[index] = 0.0 if is_2007 else self.likelihood.of_gaps(candidates[index])
        for peak in range(peaks.count):
            best[peak] = fast_log(self.likelihood.peak_false_density[peak])
        self.found = 0
        while self.found < MOST_NOTES and self.add_best(candidates, best):
            self.found += 1
        gains = self.gains[: self.found]
        return (
            count_by_bic(gains, peaks.count, BIC_WEIGHT) if is_2007 else count_by_share(gains, GAIN_SHARE, LEAST_GAIN)
        )

    def propose(self, peaks: Peaks) -> Floats:
        """Return pitches around the lowest third of the peaks and the strongest third."""
        count, third = 0, max(peaks.count // 3, FEWEST_SEEDS)
        for peak in range(peaks.count):
            if peak < third or peaks.ranks[peak] < third:
                for offset in OFFSETS:
                    pitch = f32(peaks.pitches[peak] + offset)
                    if LOWEST_PITCH - REACH < pitch < HIGHEST_PITCH + REACH and count < MOST_CANDIDATES:
                        self.candidates[count], self.seeds[count] = pitch, peaks.pitches[peak]
                        count += 1
        return self.candidates[:count]

    def add_best(self, candidates: Floats, best: Floats) -> bool:
        """Take the candidate that raises the likelihood most. After the first, it must raise it."""
        winner, most = -1, 0.0 if self.found else -math.inf
        for index in range(len(candidates)):
            gain = self.of_gaps[index] + gain_over(best, self.of_peaks[index])
            if gain > most:
                winner, most = index, gain
        if winner < 0:
            return False
        self.pitches[self.found], self.gains[self.found] = candidates[winner], most
        for peak in range(len(best)):
            best[peak] = max(best[peak], self.of_peaks[winner, peak])
        for index in range(len(candidates)):
            if min(abs(candidates[index] - candidates[winner]), abs(candidates[index] - self.seeds[winner])) < REACH:
                self.of_gaps[index] = -math.inf
        return True
