"""How well one pitch explains a frame's peaks, and the regions without any."""

import math

import numpy as np

from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32, i32, kernel
from sordino.kernels.jit.primitives import copy
from sordino.kernels.pitch.peaks import MOST_PEAKS, Peaks, pitch_of
from sordino.kernels.spectral.fastmath import fast_log
from sordino.kernels.vectors import fill

VERSION = 1  # Of the tables. It changes with their axes and with the way that peaks are found.
LOWEST_PITCH, HIGHEST_PITCH = 36, 95
HARMONICS = 50
INTERVALS = (12 * np.log2(np.arange(1, 129))).astype(np.float32)  # Of each harmonic that a peak can be, in semitones.
REACH = 0.5  # In semitones: a peak further from a harmonic is not that harmonic.
DEVIATIONS, DEVIATION_STEPS = 1000, 500  # The entries of that table, and how many make a semitone.
PLACES, LEVELS = 44, 32  # A peak's cell is 2 semitones by 2 dB.
COVER_STEPS = 50  # To a semitone.


@kernel
def cell_of(pitch: float, level_db: float) -> int:
    """Return a peak's row in the tables."""
    place = min(max(int((pitch - LOWEST_PITCH + 2) / 2), 0), PLACES - 1)
    return place * LEVELS + min(max(int(LEVELS - 1 + level_db / 2), 0), LEVELS - 1)


class Likelihood(Struct):
    """Python fills in the first four tables between `layout` and use."""

    deviation_density: Floats  # Of a true peak's distance from its harmonic, times the share of true peaks.
    level_density: Matrix  # Of its level, given its place and harmonic: by cell and harmonic.
    false_density: Floats  # Of a false peak's place and level, times the share of false peaks: by cell.
    log_missing: Matrix  # The chance that a harmonic has no peak: by key and harmonic.
    peak_level_density: Matrix  # The entries of this frame's peaks.
    peak_false_density: Floats
    uncovered: Floats  # By pitch: 1 where no peak is within reach, up to the top of the band.

    def layout(self, arena: Arena) -> None:
        self.deviation_density = arena.floats(DEVIATIONS)
        self.level_density, self.false_density = arena.matrix(PLACES * LEVELS, HARMONICS), arena.floats(PLACES * LEVELS)
        self.log_missing = arena.matrix(HIGHEST_PITCH - LOWEST_PITCH + 1, HARMONICS)
        self.peak_level_density, self.peak_false_density = arena.matrix(MOST_PEAKS, HARMONICS), arena.floats(MOST_PEAKS)
        self.uncovered = arena.floats(int(HIGHEST_PITCH + 1 + INTERVALS[HARMONICS]) * COVER_STEPS)

    def observe(self, peaks: Peaks) -> None:
        """Look up all that depends on the frame alone. [audio-thread]"""
        fill(self.uncovered[: int(pitch_of(peaks.top_hz) * COVER_STEPS)], f32(1))
        for peak in range(peaks.count):
            pitch = peaks.pitches[peak]
            cell = cell_of(pitch, peaks.levels_db[peak])
            copy(self.level_density[cell], self.peak_level_density[peak])
            self.peak_false_density[peak] = self.false_density[cell]
            fill(self.uncovered[int((pitch - REACH) * COVER_STEPS) : int((pitch + REACH) * COVER_STEPS)], f32(0))

    def of_peaks(self, peaks: Peaks, pitch: float, result: Floats) -> None:
        """Write each peak's log likelihood: it is the nearest harmonic of `pitch`, or false. [audio-thread]"""
        hz, pitches, false = peaks.hz, peaks.pitches, self.peak_false_density
        deviation_density, level_density = self.deviation_density, self.peak_level_density
        period_s = f32(math.exp((69 - pitch) * math.log(2) / 12) / 440)
        for peak in range(len(result)):
            overtone = min(max(i32(hz[peak] * period_s - f32(0.5)), 0), len(INTERVALS) - 1)
            step = i32(abs(pitches[peak] - f32(pitch) - INTERVALS[overtone]) * f32(DEVIATION_STEPS))
            level = level_density[peak, min(overtone, HARMONICS - 1)]
            result[peak] = deviation_density[min(step, DEVIATIONS - 1)] * level
        for peak in range(len(result)):
            result[peak] = fast_log(result[peak] + false[peak])

    def of_gaps(self, pitch: float) -> float:
        """Return the log likelihood of the harmonics of `pitch` that have no peak. [audio-thread]"""
        log_missing, uncovered, result = self.log_missing[int(pitch + 0.5) - LOWEST_PITCH], self.uncovered, 0.0
        for overtone in range(HARMONICS):
            result += log_missing[overtone] * uncovered[int((pitch + INTERVALS[overtone]) * COVER_STEPS)]
        return result
