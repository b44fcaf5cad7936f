"""The product of matrices, in blocks whose sums stay in registers."""

from sordino.kernels.jit import Floats, Matrix, kernel
from sordino.kernels.jit.lanes import WIDTH, load, scale, store
from sordino.kernels.jit.primitives import address_of, floats_at, matrix_at

ROWS_AT_ONCE, COLUMNS_AT_ONCE = 4, 2 * WIDTH


@kernel
def flat(values: Matrix) -> Floats:
    return floats_at(address_of(values), values.size)


@kernel
def in_lanes(values: Floats) -> Matrix:
    """Return a view from which `load` takes sixteen real numbers in a row."""
    return matrix_at(address_of(values), 2, WIDTH)


@kernel
def multiply_add(weights: Matrix, first: int, inputs: Floats, addends: Floats, outputs: Floats, columns: int) -> None:
    """outputs = addends + weights @ inputs, with the weights of each row from `first` on, as far as `inputs` go.

    The three arrays are `flat` matrices, and `outputs` is at least one block in size. Blocks overlap at the far edges,
    so `addends` may be `outputs` only if that is made of whole blocks.
    """
    source, before, after = in_lanes(inputs), in_lanes(addends), in_lanes(outputs)
    end = first + len(inputs) // columns
    for next_row in range(0, len(weights), ROWS_AT_ONCE):
        row = min(next_row, len(weights) - ROWS_AT_ONCE)
        w0, w1 = weights[row][first:end], weights[row + 1][first:]
        w2, w3 = weights[row + 2][first:], weights[row + 3][first:]
        for next_column in range(0, columns, COLUMNS_AT_ONCE):
            column = min(next_column, columns - COLUMNS_AT_ONCE)
            start = row * columns + column
            sum0, sum1 = load(before, start), load(before, start + columns)
            sum2, sum3 = load(before, start + 2 * columns), load(before, start + 3 * columns)
            for k in range(len(w0)):
                values = load(source, k * columns + column)
                sum0, sum1 = sum0 + scale(values, w0[k], w0[k]), sum1 + scale(values, w1[k], w1[k])
                sum2, sum3 = sum2 + scale(values, w2[k], w2[k]), sum3 + scale(values, w3[k], w3[k])
            store(after, start, sum0)
            store(after, start + columns, sum1)
            store(after, start + 2 * columns, sum2)
            store(after, start + 3 * columns, sum3)
