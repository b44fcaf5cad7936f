"""Complex doubles for a tile of bins side by side, so that a loop over its lanes is a few vector instructions.

A row is `LANES` real parts and then as many imaginary parts. No index is checked.
"""

from sordino.kernels.jit import Doubles, kernel
from sordino.kernels.jit.primitives import address_of, doubles_at

LANES = 32  # A 7 by 7 matrix of rows then fits in the first-level cache.
ROW = 2 * LANES


@kernel
def row(rows: Doubles, index: int) -> Doubles:
    """Unlike a slice, this has no bounds to clamp, which would cost as much as the loop that follows."""
    return doubles_at(address_of(rows) + 8 * ROW * index, ROW)


@kernel
def get(values: Doubles, lane: int) -> complex:
    return complex(values[lane], values[LANES + lane])


@kernel
def put(values: Doubles, lane: int, value: complex) -> None:
    values[lane], values[LANES + lane] = value.real, value.imag


@kernel
def clear(values: Doubles) -> None:
    for index in range(len(values)):
        values[index] = 0.0


@kernel
def add_multiple(target: Doubles, values: Doubles, real_factor: float, imaginary_factor: float) -> None:
    """Factors of opposite sign add a multiple of the conjugate."""
    for lane in range(LANES):
        value = get(values, lane)
        put(target, lane, get(target, lane) + complex(real_factor * value.real, imaginary_factor * value.imag))


@kernel
def add_product(target: Doubles, first: Doubles, second: Doubles) -> None:
    for lane in range(LANES):
        put(target, lane, get(target, lane) + get(first, lane) * get(second, lane))


@kernel
def add_conjugate_product(target: Doubles, first: Doubles, conjugated: Doubles) -> None:
    for lane in range(LANES):
        put(target, lane, get(target, lane) + get(first, lane) * get(conjugated, lane).conjugate())
