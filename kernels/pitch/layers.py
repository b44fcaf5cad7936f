"""The layers of the note networks. Values are matrices with a column for each key, and all keys share the weights."""

from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32, kernel
from sordino.kernels.jit.lanes import WIDTH, Lanes, load, scale, store, times_minus_i
from sordino.kernels.jit.primitives import address_of, copy, floats_at
from sordino.kernels.pitch.features import KEYS
from sordino.kernels.pitch.wiring import MESSAGE, RELATIVES
from sordino.kernels.spectral.fastmath import fast_exp
from sordino.kernels.vectors import add_scaled, fill, total

ROWS_AT_ONCE = 4
ZERO, ONE, TWO = f32(0), f32(1), f32(2)


@kernel
def flat(values: Matrix) -> Floats:
    return floats_at(address_of(values), values.size)


@kernel
def rectify(values: Floats) -> None:
    for index in range(len(values)):
        values[index] = values[index] if values[index] > ZERO else ZERO


@kernel
def sigmoid(x: f32) -> f32:
    return ONE / (ONE + fast_exp(-x))


@kernel
def squash(values: Floats) -> None:
    for index in range(len(values)):
        values[index] = sigmoid(values[index])


@kernel
def uncrossed(straight: Lanes, crossed: Lanes) -> Lanes:
    """Add the second row of `crossed` to the first of `straight`, and its first to the second."""
    return straight + scale(times_minus_i(crossed), ONE, -ONE)


class Dense(Struct):
    """outputs = weights @ inputs + biases, for an even number of inputs. The outputs are padded to whole fours."""

    weights: Matrix
    biases: Matrix
    outputs: Matrix

    def layout(self, arena: Arena, inputs: int, outputs: int) -> None:
        rows = outputs + -outputs % ROWS_AT_ONCE
        self.weights = arena.matrix(rows, inputs)
        self.biases, self.outputs = arena.matrix(rows, KEYS), arena.matrix(rows, KEYS)

    def apply(self, inputs: Matrix) -> Matrix:
        """`Lanes` hold two rows of eight keys here, which keeps the sums in registers. [audio-thread]"""
        weights, biases, outputs = self.weights, self.biases, self.outputs
        for row in range(0, len(weights), ROWS_AT_ONCE):
            a, b, c, d = weights[row], weights[row + 1], weights[row + 2], weights[row + 3]
            for key in range(0, KEYS, WIDTH):
                upper, lower = load(biases, row * KEYS + key), load(biases, (row + 2) * KEYS + key)
                upper_crossed = lower_crossed = scale(upper, ZERO, ZERO)
                for pair in range(len(a) // 2):
                    even, odd = 2 * pair, 2 * pair + 1
                    x = load(inputs, even * KEYS + key)
                    upper, upper_crossed = upper + scale(x, a[even], b[odd]), upper_crossed + scale(x, b[even], a[odd])
                    lower, lower_crossed = lower + scale(x, c[even], d[odd]), lower_crossed + scale(x, d[even], c[odd])
                store(outputs, row * KEYS + key, uncrossed(upper, upper_crossed))
                store(outputs, (row + 2) * KEYS + key, uncrossed(lower, lower_crossed))
        return outputs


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
            outputs[n] = TWO * show[n] * (TWO * sigmoid(TWO * cells[n]) - ONE)
        return result
