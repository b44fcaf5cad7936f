"""The covariance of successive values of each bin, whitened so that the frames' overlap leaves no trace in noise."""

import math

from sordino.kernels.jit import Arena, Doubles, Floats, Matrix, Struct
from sordino.kernels.jit.primitives import copy
from sordino.kernels.noise.trackers.eigenvalues import ORDER
from sordino.kernels.noise.trackers.tiles import LANES, ROW, add_conjugate_product, add_multiple, clear, get, put, row
from sordino.kernels.noise.trackers.tracker import Framing

SNAPSHOTS = 13  # Vectors of ORDER values in the mean, each one step after the last.
SPAN = SNAPSHOTS + ORDER - 1
LEAST_INNOVATION = 1e-6  # The window's correlations are float32, so they cannot tell of less.


class Covariance(Struct):
    history: Matrix  # A ring of SPAN spectra, with the columns padded to whole tiles.
    turns: Doubles  # A row a tile: what undoes each bin's advance in phase over one step.
    whitener: Doubles  # The inverse Cholesky factor of the window's correlations, row by row.
    phasors: Doubles
    series: Doubles
    sums: Doubles
    channels: int
    tiles: int
    pushed: int

    def layout(self, arena: Arena, framing: Framing) -> None:
        self.channels, self.tiles = framing.channels, (framing.bins + LANES - 1) // LANES
        self.history = arena.matrix(SPAN * 2 * self.channels, self.tiles * LANES)
        self.turns, self.whitener = arena.doubles(self.tiles * ROW), arena.doubles(ORDER * ORDER)
        self.phasors, self.series, self.sums = arena.doubles(ROW), arena.doubles(SPAN * ROW), arena.doubles(ROW)

    def init(self, framing: Framing, stride: int) -> None:
        """Prepare to be given one spectrum in every `stride`."""
        for k in range(framing.bins):
            angle = -2 * math.pi * framing.frequencies_hz[k] * framing.step_s * stride
            put(row(self.turns, k // LANES), k % LANES, complex(math.cos(angle), math.sin(angle)))
        self.find_whitener(framing.correlations, stride)

    def find_whitener(self, correlations: Floats, stride: int) -> None:
        """Row n is the error of predicting a value from the n before it, at unit power: Levinson's recursion."""
        rows, error = self.whitener, 1.0
        rows[0] = 1.0
        for n in range(1, ORDER):
            last, this, miss = (n - 1) * ORDER, n * ORDER, 0.0
            for j in range(n):
                miss += rows[last + j] * correlations[(j + 1) * stride]
            reflection = miss / math.sqrt(error)
            kept = max(1 - reflection * reflection, LEAST_INNOVATION / error)
            error *= kept
            for j in range(n):
                rows[this + j + 1] += rows[last + j] / math.sqrt(kept)
                rows[this + j] -= reflection * rows[last + n - 1 - j] / math.sqrt(kept)

    def push(self, spectra: Matrix) -> None:
        """[audio-thread]"""
        first = self.pushed % SPAN * 2 * self.channels
        for part in range(2 * self.channels):
            copy(spectra[part], self.history[first + part])
        self.pushed += 1

    def measure(self, tile: int, matrix: Doubles) -> None:
        """Write the lower triangle of the mean over snapshots and channels. [audio-thread]"""
        clear(matrix)
        for channel in range(self.channels):
            self.gather(tile, channel)
            self.add_products(matrix)
        self.whiten(matrix)

    def gather(self, tile: int, channel: int) -> None:
        """Fill `series`, oldest first, with the advance in phase removed."""
        phasors, turns, scale = self.phasors, row(self.turns, tile), 1 / math.sqrt(SNAPSHOTS * self.channels)
        for lane in range(LANES):
            put(phasors, lane, complex(scale, 0))
        for age in range(SPAN):
            part, values = 2 * ((self.pushed + age) % SPAN * self.channels + channel), row(self.series, age)
            reals, imaginaries = self.history[part][tile * LANES :], self.history[part + 1][tile * LANES :]
            for lane in range(LANES):
                phasor = get(phasors, lane)
                put(values, lane, phasor * complex(reals[lane], imaginaries[lane]))
                put(phasors, lane, phasor * get(turns, lane))

    def add_products(self, matrix: Doubles) -> None:
        """Down a diagonal, each sum is the last with one product dropped and one added."""
        series, sums = self.series, self.sums
        for lag in range(ORDER):
            clear(sums)
            for age in range(SNAPSHOTS - 1):
                add_conjugate_product(sums, row(series, age + lag), row(series, age))
            for j in range(ORDER - lag):
                entry, newest = row(matrix, (j + lag) * ORDER + j), j + SNAPSHOTS - 1
                add_conjugate_product(sums, row(series, newest + lag), row(series, newest))
                later, earlier = row(series, j + lag), row(series, j)
                for lane in range(LANES):
                    total = get(sums, lane)
                    put(entry, lane, get(entry, lane) + total)
                    put(sums, lane, total - get(later, lane) * get(earlier, lane).conjugate())

    def whiten(self, matrix: Doubles) -> None:
        """Turn C into W C W' in place. From the last row up, no entry is needed once it is replaced."""
        whitener, halfway = self.whitener, self.series
        for i in range(ORDER - 1, -1, -1):
            for j in range(i + 1):
                clear(row(halfway, j))
                for n in range(i + 1):
                    weight, entry = whitener[i * ORDER + n], row(matrix, max(n, j) * ORDER + min(n, j))
                    add_multiple(row(halfway, j), entry, weight, weight if n >= j else -weight)
            for j in range(i + 1):
                entry = row(matrix, i * ORDER + j)
                clear(entry)
                for n in range(j + 1):
                    add_multiple(entry, row(halfway, n), whitener[j * ORDER + n], whitener[j * ORDER + n])
