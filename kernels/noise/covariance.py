"""The covariance of successive values of each bin, whitened so that the frames' overlap leaves no trace in noise."""

import math

from sordino.kernels.jit import Arena, Doubles, Floats, Matrix, Struct, kernel
from sordino.kernels.jit.primitives import copy
from sordino.kernels.noise.eigenvalues import ORDER
from sordino.kernels.noise.tiles import LANES, ROW, clear, get, put, row, rows_from
from sordino.kernels.noise.tracker import Framing

SNAPSHOTS = 13  # Vectors of ORDER values in the mean, each one step after the last.
SPAN = SNAPSHOTS + ORDER - 1
LEAST_INNOVATION = 1e-6  # The window's correlations are float32, so they cannot tell of less.


@kernel
def multiply_in_place(triangle: Doubles, rows: Doubles, stride: int) -> None:
    """Multiply ORDER rows, `stride` apart, by a real lower triangle. The inner loops unroll, and sum in registers."""
    for part in range(ROW):
        for i in range(ORDER - 1, -1, -1):
            total = 0.0
            for n in range(ORDER):
                total += triangle[i * ORDER + n] * rows[n * stride + part] if n <= i else 0.0
            rows[i * stride + part] = total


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
            later = rows_from(series, lag)
            for lane in range(LANES):
                total = 0j
                for age in range(SNAPSHOTS - 1):
                    total += get(later, age * ROW + lane) * get(series, age * ROW + lane).conjugate()
                put(sums, lane, total)
            for j in range(ORDER - lag):
                entry = row(matrix, (j + lag) * ORDER + j)
                later, earlier = rows_from(series, j + lag), rows_from(series, j)
                for lane in range(LANES):
                    newest = (SNAPSHOTS - 1) * ROW + lane
                    total = get(sums, lane) + get(later, newest) * get(earlier, newest).conjugate()
                    put(entry, lane, get(entry, lane) + total)
                    put(sums, lane, total - get(later, lane) * get(earlier, lane).conjugate())

    def whiten(self, matrix: Doubles) -> None:
        """Turn the lower triangle of C into W C W'."""
        for i in range(ORDER):
            for j in range(i):
                lower, upper = row(matrix, i * ORDER + j), row(matrix, j * ORDER + i)
                for lane in range(LANES):
                    put(upper, lane, get(lower, lane).conjugate())
        whitener = self.whitener
        for j in range(ORDER):
            multiply_in_place(whitener, rows_from(matrix, j), ORDER * ROW)
        for i in range(ORDER):
            multiply_in_place(whitener, rows_from(matrix, i * ORDER), ROW)
