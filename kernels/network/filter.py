"""A complex filter for the lowest bins. It cuts between a voice's harmonics, which gains alone cannot at this delay."""

from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.matrices import flat
from sordino.kernels.network.cells import SINGLES
from sordino.kernels.network.features import FEATURES
from sordino.kernels.network.layers import Perceptron
from sordino.kernels.network.network import Network
from sordino.kernels.network.phases import PHASES, TAPS, Phases
from sordino.kernels.network.shape import FILTER_INPUTS, HINTS, REACH, SLOPES
from sordino.kernels.vectors import fill


class Filter(Struct):
    phases: Phases
    layers: Perceptron
    change: Matrix  # What the taps add to the spectrum.

    def layout_weights(self, arena: Arena) -> None:
        self.layers.layout_weights(arena, FILTER_INPUTS, 2 * TAPS, SINGLES)

    def layout(self, arena: Arena, lag_hops: int) -> None:
        self.phases.layout(arena, lag_hops)
        self.layers.layout(arena)
        self.change = arena.matrix(2, SINGLES)

    def update(self, features: Matrix, network: Network) -> None:
        """Call it once the phases are measured. [audio-thread]"""
        inputs, taps, real, imaginary = self.layers.inputs(), self.phases.taps, self.change[0], self.change[1]
        copy(flat(self.phases.rows), flat(inputs))
        for row in range(FEATURES):
            copy(features[row], inputs[PHASES + row])
        for row in range(HINTS):
            copy(network.rule[SLOPES + 1 + row], inputs[PHASES + FEATURES + row])
        for step in range(-REACH, REACH + 1):
            copy(network.shares[max(step, 0) :], inputs[FILTER_INPUTS - 1 - REACH + step][max(-step, 0) :])
        factors = self.layers.run()
        fill(flat(self.change), f32(0))
        for row in range(0, 2 * TAPS, 2):
            a, b, c, d = taps[row], taps[row + 1], factors[row], factors[row + 1]
            for k in range(SINGLES):
                real[k] += a[k] * c[k] - b[k] * d[k]
            for k in range(SINGLES):
                imaginary[k] += a[k] * d[k] + b[k] * c[k]

    def apply(self, shares: Floats, depth: f32, spectrum: Matrix) -> None:
        """Add the change to a spectrum that has had its gains. `depth` is the range of those. [audio-thread]"""
        for part in range(2):
            values, change = spectrum[part][:SINGLES], self.change[part]
            for k in range(len(values)):
                values[k] += depth * shares[k] * change[k]
