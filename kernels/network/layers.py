"""Dense and recurrent layers, for one step at a time.

A layer runs either once, or for all zones side by side. Then each unit's values for the zones lie together, and fill
two vector registers.
"""

from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32, kernel
from sordino.kernels.jit.lanes import WIDTH, load, scale, store
from sordino.kernels.jit.primitives import address_of, copy, matrix_at
from sordino.kernels.network.shape import ZONES
from sordino.kernels.spectral.fastmath import fast_exp
from sordino.kernels.vectors import clamp, dot

MOST_MEMORY = f32(50)  # A cell that never forgets would count on for hours, and take as long to come back.


@kernel
def sigmoid(values: Floats) -> None:
    for k in range(len(values)):
        values[k] = f32(1) / (f32(1) + fast_exp(-values[k]))


@kernel
def rectify(values: Floats) -> None:
    for k in range(len(values)):
        values[k] = max(values[k], f32(0))


@kernel
def add_products_by_zone(weights: Matrix, first: int, end: int, inputs: Floats, outputs: Floats) -> None:
    """Four units at a time, whose sums stay in registers. Lanes serve here as sixteen real numbers in a row."""
    source, target = matrix_at(address_of(inputs[first * ZONES :]), 2, WIDTH), matrix_at(address_of(outputs), 2, WIDTH)
    for unit in range(0, len(weights), 4):
        start, w0, w1 = unit * ZONES, weights[unit][first:end], weights[unit + 1][first:]
        w2, w3 = weights[unit + 2][first:], weights[unit + 3][first:]
        sum0, sum1 = load(target, start), load(target, start + ZONES)
        sum2, sum3 = load(target, start + 2 * ZONES), load(target, start + 3 * ZONES)
        for k in range(len(w0)):
            values = load(source, k * ZONES)
            sum0, sum1 = sum0 + scale(values, w0[k], w0[k]), sum1 + scale(values, w1[k], w1[k])
            sum2, sum3 = sum2 + scale(values, w2[k], w2[k]), sum3 + scale(values, w3[k], w3[k])
        store(target, start, sum0)
        store(target, start + ZONES, sum1)
        store(target, start + 2 * ZONES, sum2)
        store(target, start + 3 * ZONES, sum3)


class Dense(Struct):
    """The owner fills `inputs`. Each zone has its own biases."""

    weights: Matrix
    biases: Floats
    inputs: Floats
    outputs: Floats

    def layout(self, arena: Arena, inputs: int, units: int, zones: int) -> None:
        self.weights, self.biases = arena.matrix(units, inputs), arena.floats(units * zones)
        self.inputs, self.outputs = arena.floats(inputs * zones), arena.floats(units * zones)

    def run(self) -> Floats:
        copy(self.biases, self.outputs)
        return self.add_products(0, self.weights.shape[1])

    def add_products(self, first: int, end: int) -> Floats:
        """Add what the inputs from `first` up to `end` give."""
        weights, outputs = self.weights, self.outputs
        if len(outputs) > len(weights):
            add_products_by_zone(weights, first, end, self.inputs, outputs)
        else:
            inputs = self.inputs[first:end]
            for unit in range(len(weights)):
                outputs[unit] += dot(inputs, weights[unit][first:])
        return outputs


class Lstm(Struct):
    """With as many inputs as units. The gates are in PyTorch's order; its tanh(x) is 2 sigmoid(2 x) - 1 here."""

    gates: Dense  # Takes the inputs, then the last outputs. The third gate's weights are stored doubled.
    memory: Floats
    is_prepared: bool

    def layout(self, arena: Arena, units: int, zones: int) -> None:
        self.gates.layout(arena, 2 * units, 4 * units, zones)
        self.memory = arena.floats(units * zones)

    def prepare(self) -> None:
        """Do the half of the next step that needs only the last outputs."""
        if not self.is_prepared:
            self.is_prepared, columns = True, self.gates.weights.shape[1]
            copy(self.gates.biases, self.gates.outputs)
            self.gates.add_products(columns // 2, columns)

    def run(self, inputs: Floats) -> Floats:
        self.prepare()
        memory, size, self.is_prepared = self.memory, len(self.memory), False
        copy(inputs, self.gates.inputs)
        gates, outputs = self.gates.add_products(0, self.gates.weights.shape[1] // 2), self.gates.inputs[size:]
        sigmoid(gates)
        admit, keep, offer, show = gates, gates[size:], gates[2 * size :], gates[3 * size :]
        for k in range(size):
            kept = keep[k] * memory[k] + admit[k] * (f32(2) * offer[k] - f32(1))
            memory[k] = clamp(kept, -MOST_MEMORY, MOST_MEMORY)
        for k in range(size):
            outputs[k] = show[k] * (f32(2) / (f32(1) + fast_exp(f32(-2) * memory[k])) - f32(1))
        return outputs
