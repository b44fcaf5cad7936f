"""What the network is told about each cell. All of it is ratios, so the input's level does not matter.

The weights were trained on exactly these numbers: any change here, or in the tracker, calls for new training.
"""

import math

from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32, kernel
from sordino.kernels.jit.primitives import copy
from sordino.kernels.network.cells import BINS, CELLS, to_cells
from sordino.kernels.noise.rules.cepstral import SHORTEST_PERIOD_S, SIZE, CepstralSmoother, EvenTransform
from sordino.kernels.noise.trackers.gaps import mean_of_three
from sordino.kernels.noise.trackers.smoothing import smooth
from sordino.kernels.noise.trackers.tracker import LEAST_POWER
from sordino.kernels.spectral.bands import FINE_BINS, Bands
from sordino.kernels.spectral.fastmath import fast_log
from sordino.kernels.vectors import dot, fill, total

# The rows. The first four are new at every hop, and the others at every update.
NEWS, WIDE_NEWS = 0, 1  # The change of the SNR since the last update: in the cell, and around it.
SNR, LATEST_SNR = 2, 3  # Over the whole window, and over its last quarter.
COMB, STEADY_SNR = 4, 5  # Where the strongest pitches have their partials; the SNR as smoothed in the cepstrum.
LOUDNESS, SURPRISE, RISE = 6, 7, 8  # The power against the running level, its own running mean, and its last value.
FEATURES = 9

LEVEL_S, MEAN_S = 1.5, 1.0
LEVEL_BINS = 3, 128  # About 100 Hz to 4 kHz.
MOST_LEAP = 30  # Of the level's fourth root, so 60 dB. A glitch may be far louder still.
DEPTH = f32(1e-6)  # Power this far under the running level is as good as none.
LEAST_SNR = f32(0.1)
LOG_SCALE = f32(0.3)  # Brings the logarithms to a spread of about 1.
HALF_VOICED = 0.004  # The energy of the squared cepstral peaks at which the comb has half of its power.


@kernel
def log_snr(power: Floats, inverse_noise: Floats, result: Floats) -> None:
    for k in range(CELLS):
        result[k] = LOG_SCALE * fast_log(power[k] * inverse_noise[k] + LEAST_SNR)


class Features(Struct):
    rows: Matrix  # The output.

    update_s: float
    smoother: CepstralSmoother
    transform: EvenTransform
    first_pitch: int
    fine_count: int
    by_bin: Floats  # Zero past `fine_count`, at rates under 16 kHz.
    snr_by_bin: Floats
    power: Floats  # From here on, by cell.
    latest_power: Floats
    inverse_noise: Floats
    last_snr: Floats
    log_power: Floats
    mean_log_power: Floats
    scratch: Floats
    root_level: float  # The fourth root of a power, in which a bang is soon forgotten.
    updates: int

    def layout(self, arena: Arena, bands: Bands) -> None:
        self.fine_count = min(bands.fine_count, BINS)
        self.smoother.layout(arena)
        self.transform.layout(arena, FINE_BINS)
        self.rows = arena.matrix(FEATURES, CELLS)
        self.by_bin, self.snr_by_bin = arena.floats(BINS), arena.floats(self.fine_count)
        self.power, self.latest_power = arena.floats(CELLS), arena.floats(CELLS)
        self.inverse_noise, self.last_snr = arena.floats(CELLS), arena.floats(CELLS)
        self.log_power, self.mean_log_power = arena.floats(CELLS), arena.floats(CELLS)
        self.scratch = arena.floats(CELLS)

    def init(self, bands: Bands, update_s: float) -> None:
        self.update_s = update_s
        self.smoother.init(update_s, bands.bin_hz)
        self.transform.fft.init()
        self.first_pitch = math.ceil(SHORTEST_PERIOD_S * SIZE * bands.bin_hz)

    def measure(self, power: Floats, noise: Floats, spectra: Matrix, power_scale: f32, is_update: bool) -> None:
        """Take a hop's power and noise by band, and its spectra. The first hop is an update. [audio-thread]"""
        rows, last_snr = self.rows, self.last_snr
        self.gather(power, self.power)
        self.measure_latest(spectra, power_scale)
        if is_update:
            self.update_levels(power, noise)
            self.update_harmonics(power, noise)
        snr, news = rows[SNR], rows[NEWS]
        log_snr(self.power, self.inverse_noise, snr)
        log_snr(self.latest_power, self.inverse_noise, rows[LATEST_SNR])
        if is_update:
            copy(snr, last_snr)
        for k in range(CELLS):
            news[k] = f32(2) * (snr[k] - last_snr[k])
        mean_of_three(news, 2, self.scratch)
        mean_of_three(self.scratch, 6, rows[WIDE_NEWS])

    def gather(self, by_band: Floats, by_cell: Floats) -> None:
        copy(by_band[: self.fine_count], self.by_bin)
        to_cells(self.by_bin, by_cell)

    def measure_latest(self, spectra: Matrix, power_scale: f32) -> None:
        """Summing neighbours applies a Hann window that is centred on the frame's end, the part about to be heard."""
        inner, scale = self.by_bin[1 : self.fine_count - 1], power_scale * f32(2) / f32(len(spectra))
        fill(self.by_bin, f32(0))
        for row in range(len(spectra)):
            below, middle, above = spectra[row], spectra[row][1:], spectra[row][2:]
            for k in range(len(inner)):
                part = middle[k] + f32(0.5) * (below[k] + above[k])
                inner[k] += scale * part * part
        to_cells(self.by_bin, self.latest_power)

    def update_levels(self, power_by_band: Floats, noise: Floats) -> None:
        self.updates += 1
        now = total(power_by_band[LEVEL_BINS[0] : LEVEL_BINS[1]]) / (LEVEL_BINS[1] - LEVEL_BINS[0])
        root = now**0.25 if self.updates == 1 else min(now**0.25, MOST_LEAP * self.root_level)
        self.root_level += max(self.update_s / LEVEL_S, 1 / self.updates) * (root - self.root_level)
        level = f32(self.root_level**4)
        least, log_level = DEPTH * level + LEAST_POWER, fast_log(level)
        power, inverse_noise, log_power, mean = self.power, self.inverse_noise, self.log_power, self.mean_log_power
        loudness, surprise, rise = self.rows[LOUDNESS], self.rows[SURPRISE], self.rows[RISE]
        self.gather(noise, inverse_noise)
        for k in range(CELLS):
            inverse_noise[k] = f32(1) / (inverse_noise[k] + least)
        copy(log_power, rise)
        for k in range(CELLS):
            log_power[k] = LOG_SCALE * fast_log(power[k] + least)
        if self.updates == 1:
            copy(log_power, rise)
        smooth(mean, log_power, f32(max(self.update_s / MEAN_S, 1 / self.updates)))
        for k in range(CELLS):
            loudness[k] = log_power[k] - LOG_SCALE * log_level + f32(1)
        for k in range(CELLS):
            surprise[k], rise[k] = log_power[k] - mean[k], log_power[k] - rise[k]

    def update_harmonics(self, power: Floats, noise: Floats) -> None:
        """Squaring the cepstrum keeps its peaks, and their transform is a comb that reaches the hidden partials too."""
        snr, even = self.snr_by_bin, self.transform.even
        for k in range(len(snr)):
            snr[k] = power[k] / noise[k]
        steady, comb = self.rows[STEADY_SNR], self.rows[COMB]
        to_cells(self.smoother.update(snr), steady)
        fill(even[:FINE_BINS], f32(0))
        for k in range(min(LEVEL_BINS[1], len(snr))):  # Fading out, as partials blur higher up.
            even[k] = fast_log(snr[k] + f32(1)) * f32(LEVEL_BINS[1] - k) * f32(4 / SIZE / LEVEL_BINS[1])
        cepstrum = self.transform.run()
        for q in range(FINE_BINS):
            peak = max(cepstrum[q], f32(0))
            even[q] = peak * peak
        fill(even[: self.first_pitch], f32(0))
        scale = f32(0.3 / math.sqrt(dot(even[:FINE_BINS], even) + HALF_VOICED))
        to_cells(self.transform.run(), comb)
        for k in range(CELLS):
            steady[k], comb[k] = LOG_SCALE * steady[k], scale * comb[k]
