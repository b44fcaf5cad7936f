"""The layers of the note networks. Values are matrices with a column for each key, and all keys share the weights."""

from sordino.kernels.activations import rectify, squash, tanh
from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.matrices import ROWS_AT_ONCE, flat, multiply_add
from sordino.kernels.pitch.features import KEYS
from sordino.kernels.pitch.network.wiring import MESSAGE, RELATIVES
from sordino.kernels.vectors import add_scaled, fill, total

ONE, TWO = f32(1), f32(2)


class Dense(Struct):
    """outputs = weights @ inputs + biases. The outputs are padded to whole fours."""

    weights: Matrix
    biases: Matrix
    outputs: Matrix

    def layout(self, arena: Arena, inputs: int, outputs: int) -> None:
        rows = outputs + -outputs % ROWS_AT_ONCE
        self.weights = arena.matrix(rows, inputs)
        self.biases, self.outputs = arena.matrix(rows, KEYS), arena.matrix(rows, KEYS)

    def apply(self, inputs: Matrix) -> Matrix:
        """[audio-thread]"""
        multiply_add(self.weights, 0, flat(inputs), flat(self.biases), flat(self.outputs), KEYS)
        return self.outputs


class Exchange(Struct):
    """Each key hears a short message from its relatives, and the mean message of all keys."""

    tell: Dense
    hear: Dense
    heard: Matrix

    def layout(self, arena: Arena, width: int) -> None:
        self.tell.layout(arena, width, MESSAGE)
        self.hear.layout(arena, MESSAGE * (len(RELATIVES) + 1), width)
        self.heard = arena.matrix(MESSAGE * (len(RELATIVES) + 1), KEYS)

    def apply(self, values: Matrix) -> Matrix:
        """[audio-thread]"""
        messages, heard = self.tell.apply(values), self.heard
        rectify(flat(messages))
        for part in range(MESSAGE):
            for index, shift in enumerate(RELATIVES):
                copy(messages[part][max(shift, 0) :], heard[index * MESSAGE + part][max(-shift, 0) :])
            fill(heard[len(RELATIVES) * MESSAGE + part], total(messages[part]) / f32(KEYS))
        result = self.hear.apply(heard)
        add_scaled(flat(result), flat(values), ONE)
        rectify(flat(result))
        return result


class Memory(Struct):
    """A long short-term memory for each key. Its gates are in PyTorch's order, and its output is doubled."""

    gates: Dense
    inputs: Matrix  # The new values, then the last output.
    cells: Floats

    def layout(self, arena: Arena, width: int, size: int) -> None:
        self.gates.layout(arena, width + size, 4 * size)
        self.inputs, self.cells = arena.matrix(width + size, KEYS), arena.floats(size * KEYS)

    def apply(self, values: Matrix) -> Matrix:
        """[audio-thread]"""
        copy(flat(values), flat(self.inputs))
        gates, cells, result = flat(self.gates.apply(self.inputs)), self.cells, self.inputs[len(values) :]
        size, outputs = len(cells), flat(result)
        forget, news, show = gates[size:], gates[2 * size :], gates[3 * size :]
        for n in range(size):
            news[n] *= TWO  # tanh x = 2 sigmoid(2 x) - 1
        squash(gates)
        for n in range(size):
            cells[n] = forget[n] * cells[n] + gates[n] * (TWO * news[n] - ONE)
        for n in range(size):
            outputs[n] = TWO * show[n] * tanh(cells[n])
        return result
