"""Smoothing of powers over time and over frequency, and what it does to white noise."""

import math

from sordino.kernels.jit import Arena, Floats, Struct, f32, kernel
from sordino.kernels.jit.primitives import copy
from sordino.kernels.noise.trackers.tracker import Framing
from sordino.kernels.units import pole_of
from sordino.kernels.vectors import add_scaled, blur, dot, fill

REACH_HZ = 31.25  # One bin of a 32 ms window, as in the papers.
NEIGHBOUR_CORRELATION = 4 / 9  # Of the powers in adjacent bins under a Hann window. Other windows differ little.


@kernel
def rate_of(time_constant_s: float, step_s: float) -> f32:
    """Return the share of a new value that a running mean takes in at each step."""
    return f32(1 - pole_of(time_constant_s, step_s))


@kernel
def smooth(level: Floats, values: Floats, rate: f32) -> None:
    for k in range(len(level)):
        level[k] = (f32(1) - rate) * level[k] + rate * values[k]


class Neighbourhood(Struct):
    """Averages a bin with those within REACH_HZ, and at least the next on each side: Hann weights, mirrored ends."""

    weights: Floats
    padded: Floats

    def layout(self, arena: Arena, framing: Framing) -> None:
        reach = max(1, min(round(REACH_HZ / framing.bin_hz), framing.bins - 1))
        self.weights, self.padded = arena.floats(2 * reach + 1), arena.floats(framing.bins + 2 * reach)

    def init(self) -> None:
        period = len(self.weights) + 1
        for tap in range(len(self.weights)):
            self.weights[tap] = (1 - math.cos(2 * math.pi * (tap + 1) / period)) / period

    def average(self, values: Floats, result: Floats) -> None:
        """[audio-thread]"""
        weights, padded, reach, last = self.weights, self.padded, len(self.weights) // 2, len(values) - 1
        if reach == 1:
            blur(values, result)
            return
        copy(values, padded[reach:])
        for away in range(1, reach + 1):
            padded[reach - away], padded[reach + last + away] = values[away], values[last - away]
        fill(result, f32(0))
        for tap in range(len(weights)):
            add_scaled(result, padded[tap : tap + len(values)], weights[tap])

    def white_deviation(self, framing: Framing, time_constant_s: float) -> float:
        """Return the relative standard deviation of white noise's power, once averaged here and smoothed over time."""
        weights, pole = self.weights, pole_of(time_constant_s, framing.step_s)
        across_bins = dot(weights, weights) + 2 * NEIGHBOUR_CORRELATION * dot(weights[1:], weights)
        overlap = 1.0
        for steps in range(1, len(framing.correlations)):
            overlap += 2 * math.pow(pole, steps) * framing.correlations[steps] * framing.correlations[steps]
        return math.sqrt(across_bins * overlap * (1 - pole) / (1 + pole))
