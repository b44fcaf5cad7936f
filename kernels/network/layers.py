"""Dense and recurrent layers, for one step at a time.

A layer runs either once, or for all zones side by side. Then each unit's values for the zones lie together, and fill
two vector registers.
"""

from sordino.kernels.activations import squash, tanh
from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.matrices import multiply_add
from sordino.kernels.network.shape import ZONES
from sordino.kernels.vectors import clamp, dot

MOST_MEMORY = f32(50)  # A cell that never forgets would count on for hours, and take as long to come back.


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
            multiply_add(weights, first, self.inputs[first * ZONES : end * ZONES], outputs, outputs, ZONES)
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
        squash(gates)
        admit, keep, offer, show = gates, gates[size:], gates[2 * size :], gates[3 * size :]
        for k in range(size):
            kept = keep[k] * memory[k] + admit[k] * (f32(2) * offer[k] - f32(1))
            memory[k] = clamp(kept, -MOST_MEMORY, MOST_MEMORY)
        for k in range(size):
            outputs[k] = show[k] * tanh(memory[k])
        return outputs
