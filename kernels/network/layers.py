"""Dense and recurrent layers, for one step at a time.

A layer runs either once, or for many columns side by side: zones, bins or bands. Then each unit's values for the
columns lie together, and fill vector registers. The weights are laid out apart, since the channels share them.
"""

from sordino.kernels.activations import rectify, squash, tanh
from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32
from sordino.kernels.jit.primitives import address_of, copy, matrix_at
from sordino.kernels.matrices import multiply_add
from sordino.kernels.network.shape import HIDDEN_UNITS
from sordino.kernels.vectors import clamp, dot

MOST_MEMORY = f32(50)  # A cell that never forgets would count on for hours, and take as long to come back.


class Dense(Struct):
    """The owner fills `inputs`. Each column has its own biases."""

    weights: Matrix
    biases: Floats
    inputs: Floats
    outputs: Floats
    columns: int

    def layout_weights(self, arena: Arena, inputs: int, units: int, columns: int) -> None:
        self.weights, self.biases, self.columns = arena.matrix(units, inputs), arena.floats(units * columns), columns

    def layout(self, arena: Arena) -> None:
        self.inputs, self.outputs = arena.floats(self.weights.shape[1] * self.columns), arena.floats(len(self.biases))

    def run(self) -> Floats:
        copy(self.biases, self.outputs)
        return self.add_products(0, self.weights.shape[1])

    def add_products(self, first: int, end: int) -> Floats:
        """Add what the inputs from `first` up to `end` give."""
        weights, outputs, columns = self.weights, self.outputs, self.columns
        if columns > 1:
            multiply_add(weights, first, self.inputs[first * columns : end * columns], outputs, outputs, columns)
        else:
            inputs = self.inputs[first:end]
            for unit in range(len(weights)):
                outputs[unit] += dot(inputs, weights[unit][first:])
        return outputs


class Perceptron(Struct):
    """Three dense layers with no memory. The owner fills `inputs`, a row for each."""

    first: Dense
    second: Dense
    last: Dense

    def layout_weights(self, arena: Arena, inputs: int, outputs: int, columns: int) -> None:
        self.first.layout_weights(arena, inputs, HIDDEN_UNITS, columns)
        self.second.layout_weights(arena, HIDDEN_UNITS, HIDDEN_UNITS, columns)
        self.last.layout_weights(arena, HIDDEN_UNITS, outputs, columns)

    def layout(self, arena: Arena) -> None:
        self.first.layout(arena)
        self.second.layout(arena)
        self.last.layout(arena)
        self.second.inputs, self.last.inputs = self.first.outputs, self.second.outputs

    def inputs(self) -> Matrix:
        return matrix_at(address_of(self.first.inputs), self.first.weights.shape[1], self.first.columns)

    def run(self) -> Matrix:
        rectify(self.first.run())
        rectify(self.second.run())
        return matrix_at(address_of(self.last.run()), len(self.last.weights), self.last.columns)


class Lstm(Struct):
    """With as many inputs as units. The gates are in PyTorch's order; its tanh(x) is 2 sigmoid(2 x) - 1 here."""

    gates: Dense  # Takes the inputs, then the last outputs. The third gate's weights are stored doubled.
    memory: Floats
    is_prepared: bool

    def layout_weights(self, arena: Arena, units: int, columns: int) -> None:
        self.gates.layout_weights(arena, 2 * units, 4 * units, columns)

    def layout(self, arena: Arena) -> None:
        self.gates.layout(arena)
        self.memory = arena.floats(len(self.gates.outputs) // 4)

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
