"""The eigenvalues of a tile of 7 by 7 covariance matrices, in a fixed number of steps and with no branch.

Householder reflections make each matrix tridiagonal, which gives its characteristic polynomial. Laguerre's iteration
climbs to the least root from below, and dividing out the roots from the least up is stable.
"""

import math

from sordino.kernels.jit import Arena, Doubles, Struct
from sordino.kernels.noise.trackers.tiles import LANES, ROW, add_conjugate_product, add_product, clear, get, put, row

ORDER = 7
ITERATIONS = 5
LOADING = 1e-13  # Of the trace. Added to each eigenvalue, it keeps rounding from making one negative.
TINY = 1e-100  # Spares a matrix of zeros a division by zero.


class Eigenvalues(Struct):
    matrix: Doubles  # The input, by `entry`: the owner fills the lower triangle, and `solve` uses it up.
    values: Doubles  # The output: a row for each, in rising order, in the real parts.

    reflector: Doubles
    image: Doubles
    sums: Doubles
    trace: Doubles
    polynomials: Doubles  # Of the last two leading minors: a row for each power, in the real and the imaginary parts.

    def layout(self, arena: Arena) -> None:
        self.matrix, self.values = arena.doubles(ORDER * ORDER * ROW), arena.doubles(ORDER * ROW)
        self.reflector, self.image = arena.doubles(ORDER * ROW), arena.doubles(ORDER * ROW)
        self.sums, self.trace = arena.doubles(ROW), arena.doubles(ROW)
        self.polynomials = arena.doubles((ORDER + 2) * ROW)

    def entry(self, i: int, j: int) -> Doubles:
        return row(self.matrix, i * ORDER + j)

    def solve(self) -> None:
        """[audio-thread]"""
        for column in range(ORDER - 2):
            self.choose_reflector(column)
            self.reflect(column + 1)
        self.expand_determinant()
        for index in range(ORDER):
            self.take_least_root(index)

    def choose_reflector(self, column: int) -> None:
        """Find v, such that I - v v* leaves one value under the diagonal in `column`, and put its size there."""
        sums, top, first = self.sums, self.entry(column + 1, column), row(self.reflector, column + 1)
        clear(sums)
        for i in range(column + 2, ORDER):
            add_conjugate_product(sums, self.entry(i, column), self.entry(i, column))
        for lane in range(LANES):
            real, imaginary = top[lane] + TINY, top[LANES + lane]
            square = real * real + imaginary * imaginary
            size, norm = math.sqrt(square), math.sqrt(square + sums[lane])
            scale = 1 / math.sqrt(norm * (norm + size))
            stretch = scale * (1 + norm / size)
            put(first, lane, complex(stretch * real, stretch * imaginary))
            put(top, lane, complex(norm, 0))
            put(sums, lane, complex(scale, 0))
        for i in range(column + 2, ORDER):
            clear(row(self.reflector, i))
            add_product(row(self.reflector, i), self.entry(i, column), sums)

    def reflect(self, first: int) -> None:
        """Apply the reflection to both sides of the block from row and column `first` on."""
        reflector, image, sums = self.reflector, self.image, self.sums
        clear(sums)
        for i in range(first, ORDER):
            clear(row(image, i))
            for j in range(first, i + 1):
                add_product(row(image, i), self.entry(i, j), row(reflector, j))
            for j in range(i + 1, ORDER):
                add_conjugate_product(row(image, i), row(reflector, j), self.entry(j, i))
            add_conjugate_product(sums, row(image, i), row(reflector, i))
        for lane in range(LANES):
            put(sums, lane, complex(-0.5 * sums[lane], 0))
        for i in range(first, ORDER):
            v_i, w_i = row(reflector, i), row(image, i)
            add_product(w_i, v_i, sums)
            for j in range(first, i + 1):
                entry, v_j, w_j = self.entry(i, j), row(reflector, j), row(image, j)
                for lane in range(LANES):
                    change = get(v_i, lane) * get(w_j, lane).conjugate() + get(w_i, lane) * get(v_j, lane).conjugate()
                    put(entry, lane, get(entry, lane) - change)

    def expand_determinant(self) -> None:
        """Work out det(T / trace - x) by the three-term recurrence. Row 0 stays zero, and row n + 1 is for x**n."""
        trace, polynomials, sums = self.trace, self.polynomials, self.sums
        clear(trace)
        for i in range(ORDER):
            diagonal = self.entry(i, i)
            for lane in range(LANES):
                trace[lane] += abs(diagonal[lane]) + TINY
        clear(polynomials)
        for lane in range(LANES):
            polynomials[ROW + lane], trace[LANES + lane] = 1.0, 1 / trace[lane]
        for i in range(ORDER):
            diagonal, beside = self.entry(i, i), self.entry(i, max(i - 1, 0))
            for lane in range(LANES):
                scale = trace[LANES + lane]
                sums[lane] = scale * diagonal[lane] + LOADING
                sums[LANES + lane] = (scale * beside[lane]) ** 2 + (scale * beside[LANES + lane]) ** 2
            for power in range(i + 1, -1, -1):
                terms, lower = row(polynomials, power + 1), row(polynomials, power)
                for lane in range(LANES):
                    last, before = terms[lane], terms[LANES + lane]
                    put(terms, lane, complex(sums[lane] * last - lower[lane] - sums[LANES + lane] * before, last))
        clear(sums)

    def take_least_root(self, index: int) -> None:
        """Climb from the last root, which `sums` holds, to the next, and divide it out."""
        polynomials, roots, degree = self.polynomials, self.sums, ORDER - index
        for _ in range(ITERATIONS if degree > 2 else 1):  # One step solves a quadratic.
            for lane in range(LANES):
                x, value, slope, bend = roots[lane], polynomials[(ORDER + 1) * ROW + lane], 0.0, 0.0
                for power in range(ORDER - 1, -1, -1):
                    bend, slope = bend * x + slope, slope * x + value
                    value = value * x + polynomials[(power + 1) * ROW + lane]
                spread = (degree - 1) * ((degree - 1) * slope * slope - 2 * degree * value * bend)
                x += degree * value / (abs(slope) + math.sqrt(abs(spread)) + TINY)
                roots[lane] = min(max(x, 0.0), 1.0)
        values, trace = row(self.values, index), self.trace
        for lane in range(LANES):
            values[lane], quotient = roots[lane] * trace[lane], 0.0
            for power in range(ORDER, -1, -1):
                term = polynomials[(power + 1) * ROW + lane]
                polynomials[(power + 1) * ROW + lane] = quotient
                quotient = quotient * roots[lane] - term
