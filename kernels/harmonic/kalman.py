"""A Kalman filter and fixed-lag smoother for the complex amplitudes of sinusoids, observed through their sum.

Each amplitude is held in a frame that turns with its sinusoid, so it is constant over a step of a few samples and
drifts between steps. The drift has three parts: each sinusoid's own, and a swell and a wobble of phase that all of a
group share. The shared parts are what splits partials that collide: a note's clear partials tell how its hidden ones
move. Vectors hold all real parts, then all imaginary parts. Every channel has a filter of its own.
"""

import math

from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32, kernel
from sordino.kernels.jit.lanes import load, scale, store
from sordino.kernels.jit.primitives import address_of, copy, floats_at, matrix_at
from sordino.kernels.matrices import flat, multiply_add
from sordino.kernels.vectors import add_scaled, dot, fill

SINUSOIDS = 48  # The cost grows with the square of this, and more hardly score better.
STATES = 2 * SINUSOIDS
MISFIT_S = 0.02  # The observation noise is the filter's own recent error, over this long ...
LEAST_MISFIT = f32(1e-3)  # ... plus this share of the signal's power ...
CONDITIONING = f32(1e-5)  # ... plus this share of the largest variance, which keeps float32 positive definite.
SILENCE = f32(1e-24)


@kernel
def vector(matrix: Matrix, row: int) -> Floats:
    """Return a row with a length that the compiler knows, and can unroll for."""
    return floats_at(address_of(matrix) + 4 * STATES * row, STATES)


@kernel
def subtract_rows(target: Floats, rows: Matrix, column: int) -> None:
    """Subtract each of `rows` times its own entry in `column`. The sums stay in registers."""
    sums = matrix_at(address_of(target), 2, SINUSOIDS)
    a, b, c, d, e, f = load(sums, 0), load(sums, 8), load(sums, 16), load(sums, 24), load(sums, 32), load(sums, 40)
    for index in range(len(rows)):
        row, w = matrix_at(address_of(vector(rows, index)), 2, SINUSOIDS), -rows[index, column]
        a, b, c = a + scale(load(row, 0), w, w), b + scale(load(row, 8), w, w), c + scale(load(row, 16), w, w)
        d, e, f = d + scale(load(row, 24), w, w), e + scale(load(row, 32), w, w), f + scale(load(row, 40), w, w)
    for index, lanes in enumerate((a, b, c, d, e, f)):
        store(sums, 8 * index, lanes)


class SinusoidFilter(Struct):
    """For each step: `advance`, fill in its rows, `filter` each channel, then `smooth` each.

    Arrays of steps are rings as long as the lag. Those of a channel's steps are indexed by `entry`.
    """

    step: int
    ring_steps: int
    step_samples: int
    misfit_rate: f32

    # What the owner fills in for each step.
    bases: Matrix  # A row a sample: cosines, then negated sines.
    keeps: Matrix  # How much of each amplitude carries over. 0 starts a new sinusoid.
    groups: Matrix
    variances: Matrix  # Of each amplitude's own drift; by channel, like the next two.
    swells: Matrix  # The standard deviation of a group's drift, as a direction in the states.
    wobbles: Matrix

    amplitudes: Matrix
    covariances: Matrix
    misfits: Floats
    # What the smoother needs of past steps. Gains and errors are whitened by `scales`.
    gains: Matrix
    errors: Matrix
    scales: Matrix
    filtered: Matrix
    zeros: Floats
    adjoint: Floats
    swell_sums: Floats
    wobble_sums: Floats  # By group. After `look_back`, the wobble of that step in standard deviations.

    def layout(self, arena: Arena, channels: int, step_samples: int, ring_steps: int, groups: int) -> None:
        """A step has at least `ROWS_AT_ONCE` samples."""
        self.ring_steps, self.step_samples, entries = ring_steps, step_samples, channels * ring_steps
        self.bases = arena.matrix(ring_steps * step_samples, STATES)
        self.keeps = arena.matrix(ring_steps, STATES)
        self.groups = arena.matrix(ring_steps, STATES)
        self.variances = arena.matrix(entries, STATES)
        self.swells = arena.matrix(entries, STATES)
        self.wobbles = arena.matrix(entries, STATES)
        self.amplitudes = arena.matrix(channels, STATES)
        self.covariances = arena.matrix(channels * STATES, STATES)
        self.misfits = arena.floats(channels)
        self.gains = arena.matrix(entries * step_samples, STATES)
        self.errors = arena.matrix(entries, step_samples)
        self.scales = arena.matrix(entries, step_samples)
        self.filtered = arena.matrix(entries, STATES)
        self.zeros = arena.floats(step_samples * STATES)
        self.adjoint = arena.floats(STATES)
        self.swell_sums = arena.floats(groups)
        self.wobble_sums = arena.floats(groups)

    def init(self, rate_hz: float) -> None:
        self.misfit_rate = 1 / (rate_hz * MISFIT_S)

    def advance(self) -> None:
        self.step = (self.step + 1) % self.ring_steps

    def entry(self, channel: int, step: int) -> int:
        return channel * self.ring_steps + step

    def by_sample(self, rows: Matrix, index: int) -> Matrix:
        return rows[index * self.step_samples : (index + 1) * self.step_samples]

    def covariance(self, channel: int) -> Matrix:
        return self.covariances[channel * STATES : (channel + 1) * STATES]

    def filter(self, channel: int, samples: Floats, signal_power: f32) -> None:
        """Take in one step's samples. [audio-thread]"""
        entry, covariance = self.entry(channel, self.step), self.covariance(channel)
        amplitudes, bases = vector(self.amplitudes, channel), self.by_sample(self.bases, self.step)
        gains = self.by_sample(self.gains, entry)
        floor = LEAST_MISFIT * signal_power + CONDITIONING * self.predict(channel) + SILENCE
        multiply_add(bases, 0, flat(covariance), self.zeros, flat(gains), STATES)
        # Sample by sample, but with the covariance left for one update at the end: a Cholesky factorisation in place.
        for n in range(len(samples)):
            basis, gain = vector(bases, n), vector(gains, n)
            error = samples[n] - dot(basis, amplitudes)
            whitener = f32(1) / f32(math.sqrt(max(dot(basis, gain), f32(0)) + self.misfits[channel] + floor))
            self.misfits[channel] += self.misfit_rate * (error * error - self.misfits[channel])
            self.errors[entry, n], self.scales[entry, n] = error * whitener, whitener
            for state in range(STATES):
                gain[state] *= whitener
            add_scaled(amplitudes, gain, error * whitener)
            for later in range(n + 1, len(samples)):
                add_scaled(vector(gains, later), gain, -dot(vector(bases, later), gain))
        for state in range(STATES):
            subtract_rows(vector(covariance, state), gains, state)
        copy(amplitudes, vector(self.filtered, entry))

    def predict(self, channel: int) -> f32:
        """Let the amplitudes drift for a step, and return the largest variance."""
        entry, covariance, largest = self.entry(channel, self.step), self.covariance(channel), f32(0)
        keeps, groups = vector(self.keeps, self.step), vector(self.groups, self.step)
        swells, wobbles = vector(self.swells, entry), vector(self.wobbles, entry)
        for state in range(STATES):
            row, keep, group = vector(covariance, state), keeps[state], groups[state]
            swell, wobble = swells[state], wobbles[state]
            for other in range(STATES):
                shared = swell * swells[other] + wobble * wobbles[other]
                row[other] = row[other] * (keep * keeps[other]) + (shared if groups[other] == group else f32(0))
            row[state] += self.variances[entry, state]
            largest = max(largest, row[state])
            self.amplitudes[channel, state] *= keep
        return largest

    def start_smoothing(self, channel: int, smoothed: Floats) -> None:
        copy(self.amplitudes[channel], smoothed)
        fill(self.adjoint, f32(0))

    def look_back(self, channel: int, step: int, smoothed: Floats) -> None:
        """Turn the smoothed amplitudes of `step` into those of the step before: Bryson and Frazier's recursion."""
        entry, adjoint = self.entry(channel, step), floats_at(address_of(self.adjoint), STATES)
        bases, gains = self.by_sample(self.bases, step), self.by_sample(self.gains, entry)
        for n in range(self.step_samples - 1, -1, -1):
            surprise = self.errors[entry, n] - dot(vector(gains, n), adjoint)
            add_scaled(adjoint, vector(bases, n), surprise * self.scales[entry, n])
        keeps, groups, variances = vector(self.keeps, step), vector(self.groups, step), vector(self.variances, entry)
        swells, wobbles = vector(self.swells, entry), vector(self.wobbles, entry)
        swell_sums, wobble_sums = self.swell_sums, self.wobble_sums
        fill(swell_sums, f32(0))
        fill(wobble_sums, f32(0))
        for real in range(SINUSOIDS):
            group, imaginary = int(groups[real]), real + SINUSOIDS
            swell_sums[group] += swells[real] * adjoint[real] + swells[imaginary] * adjoint[imaginary]
            wobble_sums[group] += wobbles[real] * adjoint[real] + wobbles[imaginary] * adjoint[imaginary]
        filtered = vector(self.filtered, self.entry(channel, (step - 1) % self.ring_steps))
        for state in range(STATES):
            group = int(groups[state])
            drift = variances[state] * adjoint[state] + swells[state] * swell_sums[group]
            drift += wobbles[state] * wobble_sums[group]
            smoothed[state] = (smoothed[state] - drift) / keeps[state] if keeps[state] > 0 else filtered[state]
            adjoint[state] *= keeps[state]
