"""The spectral peaks of one frame: all that Duan and Zhang's method knows of the sound."""

import math

from sordino.kernels.jit import Arena, Doubles, Floats, Ints, Matrix, Struct, f32, kernel
from sordino.kernels.spectral.fastmath import fast_log
from sordino.kernels.spectral.fft import RealFft

WINDOW_SAMPLES = 1280  # 80 ms at 16 kHz.
FFT_SAMPLES = 4096
MOST_PEAKS = 100
LOWEST_HZ = 60
RANGE_DB = 50  # The global test: a peak lies this near to the strongest bin.
RISE_DB = 4  # The local test: it stands this far above the mean ...
AVERAGED_HZ = 400  # ... of a band this wide.
LEAST_POWER = 1e-30
DB_PER_NEPER = f32(10 / math.log(10))


@kernel
def pitch_of(hz: float) -> float:
    return 69 + 12 * math.log2(hz / 440)


class Peaks(Struct):
    """The first `count` entries of `hz`, `pitches`, `levels_db` and `ranks` hold the peaks, from low to high."""

    count: int
    hz: Floats
    pitches: Floats
    levels_db: Floats  # A sine that is alone reads 0, whatever its size.
    ranks: Ints  # The strongest has 0.
    power: float  # The frame's mean square.
    prominence_db: float  # How far the peaks stand above both their sides, weighted by power. Noise has about 7.
    top_hz: float
    bin_hz: float
    fft: RealFft
    window: Floats
    padded: Floats
    spectrum: Matrix
    bins_db: Floats
    sums_db: Doubles  # Of the bins below each one.

    def layout(self, arena: Arena, rate_hz: float, top_hz: float) -> None:
        self.top_hz, self.bin_hz = top_hz, rate_hz / FFT_SAMPLES
        bins = int(top_hz / self.bin_hz)
        self.hz, self.pitches, self.levels_db = arena.floats(bins), arena.floats(bins), arena.floats(bins)
        self.ranks, self.bins_db, self.sums_db = arena.ints(bins), arena.floats(bins), arena.doubles(bins + 1)
        self.fft.layout(arena, FFT_SAMPLES)
        self.window, self.padded = arena.floats(WINDOW_SAMPLES), arena.floats(FFT_SAMPLES)
        self.spectrum = self.fft.new_spectra(arena, 1)

    def init(self) -> None:
        self.fft.init()
        for n in range(WINDOW_SAMPLES):
            self.window[n] = 0.54 - 0.46 * math.cos(2 * math.pi * (n + 0.5) / WINDOW_SAMPLES)

    def find(self, frame: Floats) -> None:
        """Take `WINDOW_SAMPLES` samples. [audio-thread]"""
        self.count, self.prominence_db = 0, 0.0
        if self.transform(frame):
            self.pick()
            self.keep_strongest()

    def transform(self, frame: Floats) -> bool:
        """Fill `bins_db`, unless the frame is empty or not finite."""
        window, padded, offset, energy = self.window, self.padded, 0.0, 0.0
        for n in range(WINDOW_SAMPLES):
            offset += frame[n] / WINDOW_SAMPLES
        for n in range(WINDOW_SAMPLES):
            energy += ((frame[n] - offset) * window[n]) ** 2
        self.power = energy / (WINDOW_SAMPLES * (0.54**2 + 0.46**2 / 2))
        if not LEAST_POWER < self.power < math.inf:
            self.power = 0.0
            return False
        gain = math.sqrt(2 / self.power) / (0.54 * WINDOW_SAMPLES)
        for n in range(WINDOW_SAMPLES):
            padded[n] = (frame[n] - offset) * window[n] * gain
        self.fft.forward(padded, self.spectrum)
        real, imaginary, bins_db = self.spectrum[0], self.spectrum[1], self.bins_db
        for k in range(len(bins_db)):
            bins_db[k] = DB_PER_NEPER * fast_log(real[k] * real[k] + imaginary[k] * imaginary[k] + f32(1e-12))
        return True

    def mean_db(self, start: int, stop: int) -> float:
        start, stop = max(start, 0), min(stop, len(self.bins_db))
        return float(self.sums_db[stop] - self.sums_db[start]) / (stop - start)

    def pick(self) -> None:
        bins_db, sums_db, reach = self.bins_db, self.sums_db, int(AVERAGED_HZ / 2 / self.bin_hz)
        floor_db, weighted_db, weights = -math.inf, 0.0, 1e-9
        for k in range(len(bins_db)):
            sums_db[k + 1] = sums_db[k] + bins_db[k]
            floor_db = max(floor_db, bins_db[k] - RANGE_DB)
        for k in range(int(LOWEST_HZ / self.bin_hz), len(bins_db) - 1):
            below, level, above = bins_db[k - 1], bins_db[k], bins_db[k + 1]
            if below < level >= above and level > max(floor_db, self.mean_db(k - reach, k + reach + 1) + RISE_DB):
                shift = 0.5 * (below - above) / ((below - level) + (above - level))  # The top of a parabola.
                self.hz[self.count] = (k + shift) * self.bin_hz
                self.levels_db[self.count] = level - 0.25 * (below - above) * shift
                self.count += 1
                weight = math.exp(level / DB_PER_NEPER)
                sides_db = max(self.mean_db(k - reach, k), self.mean_db(k + 1, k + reach + 1))
                weighted_db, weights = weighted_db + weight * (level - sides_db), weights + weight
        self.prominence_db = weighted_db / weights

    def keep_strongest(self) -> None:
        levels_db, ranks, kept = self.levels_db[: self.count], self.ranks, 0
        for peak in range(len(levels_db)):
            rank = 0
            for other in range(len(levels_db)):
                rank += levels_db[other] > levels_db[peak]
            ranks[peak] = rank
        for peak in range(len(levels_db)):
            if ranks[peak] < MOST_PEAKS and kept < MOST_PEAKS:  # Equal levels share a rank.
                self.hz[kept], levels_db[kept], ranks[kept] = self.hz[peak], levels_db[peak], ranks[peak]
                self.pitches[kept] = pitch_of(self.hz[kept])
                kept += 1
        self.count = kept
