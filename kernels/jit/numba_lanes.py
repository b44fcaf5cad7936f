"""The instructions behind `lanes`: LLVM's portable vectors, one of real parts and one of imaginary parts."""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from sordino.kernels.jit import lanes
from sordino.kernels.jit.lanes import WIDTH
from sordino.kernels.jit.numba_lowering import DATA, SHAPE, WORD
from sordino.kernels.jit.numba_primitives import INT32, Emitter, emits, signature_of
from sordino.kernels.jit.numba_structs import declare, numba_type

VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
FUSABLE = ("contract",)
# Three rounds that transpose 8 by 8, each one instruction a vector on x86: (row distance, low mask, high mask).
TRANSPOSE_ROUNDS = (
    (1, (0, 8, 2, 10, 4, 12, 6, 14), (1, 9, 3, 11, 5, 13, 7, 15)),
    (2, (0, 1, 8, 9, 4, 5, 12, 13), (2, 3, 10, 11, 6, 7, 14, 15)),
    (4, (0, 1, 2, 3, 8, 9, 10, 11), (4, 5, 6, 7, 12, 13, 14, 15)),
)


class LanesType(types.Type):  # type: ignore[misc]
    pass


LANES = LanesType("Lanes")
extending.register_model(LanesType)(
    lambda manager, lanes_type: extending.models.PrimitiveModel(manager, lanes_type, ir.ArrayType(VECTOR, 2))
)


def _emits(function: Callable[..., Any]) -> Callable[[Emitter], Emitter]:
    own: dict[Any, Any] = {lanes.Lanes: LANES, lanes.Square: types.UniTuple(LANES, WIDTH)}
    return emits(function, signature_of(function, lambda hint: own.get(hint) or numba_type(hint)))


def _operator(function: Callable[..., Any]) -> Callable[[Emitter], Emitter]:
    def register(emit: Emitter) -> Emitter:
        def lower(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
            left, right = (cgutils.unpack_tuple(builder, operand) for operand in operands)
            return cgutils.pack_array(builder, emit(builder, *left, *right))

        declare(function, lambda *operands: LANES(LANES, LANES) if operands == (LANES, LANES) else None)
        extending.lower_builtin(function, LanesType, LanesType)(lower)
        return emit

    return register


def _shuffle(builder: Any, first: Any, second: Any, mask: Iterable[int]) -> Any:
    indices = list(mask)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(INT32, len(indices)), indices))


def _splat(builder: Any, value: Any) -> Any:
    vector = builder.insert_element(VECTOR(ir.Undefined), value, INT32(0))
    return _shuffle(builder, vector, vector, [0] * WIDTH)


def _parts(builder: Any, matrix: Any, index: Any) -> list[Any]:
    """Return pointers to the real and the imaginary part at `index`."""
    real = builder.gep(builder.extract_value(matrix, DATA), [index])
    return [real, builder.gep(real, [builder.extract_value(matrix, [SHAPE, 1])])]


def _halves(builder: Any, samples: Any, start: Any) -> list[Any]:
    """Return pointers to the two vectors from `start` on."""
    first = builder.gep(builder.extract_value(samples, DATA), [start])
    return [first, builder.gep(first, [WORD(WIDTH)])]


def _load_vectors(builder: Any, pointers: list[Any]) -> list[Any]:
    return [builder.load(builder.bitcast(pointer, VECTOR.as_pointer()), align=4) for pointer in pointers]


def _store_vectors(builder: Any, pointers: list[Any], vectors: list[Any]) -> None:
    for pointer, vector in zip(pointers, vectors, strict=True):
        builder.store(vector, builder.bitcast(pointer, VECTOR.as_pointer()), align=4)


@_operator(operator.add)
def _add(builder: Any, a: Any, b: Any, c: Any, d: Any) -> list[Any]:
    return [builder.fadd(a, c, flags=FUSABLE), builder.fadd(b, d, flags=FUSABLE)]


@_operator(operator.sub)
def _subtract(builder: Any, a: Any, b: Any, c: Any, d: Any) -> list[Any]:
    return [builder.fsub(a, c, flags=FUSABLE), builder.fsub(b, d, flags=FUSABLE)]


@_operator(operator.mul)
def _multiply(builder: Any, a: Any, b: Any, c: Any, d: Any) -> list[Any]:
    ac, bd, ad, bc = (builder.fmul(x, y, flags=FUSABLE) for x, y in ((a, c), (b, d), (a, d), (b, c)))
    return [builder.fsub(ac, bd, flags=FUSABLE), builder.fadd(ad, bc, flags=FUSABLE)]


@_emits(lanes.load)
def _load(context: Any, builder: Any, matrix: Any, start: Any) -> Any:
    return cgutils.pack_array(builder, _load_vectors(builder, _parts(builder, matrix, start)))


@_emits(lanes.store)
def _store(context: Any, builder: Any, matrix: Any, start: Any, value: Any) -> None:
    _store_vectors(builder, _parts(builder, matrix, start), cgutils.unpack_tuple(builder, value))


@_emits(lanes.broadcast)
def _broadcast(context: Any, builder: Any, matrix: Any, index: Any) -> Any:
    pointers = _parts(builder, matrix, index)
    return cgutils.pack_array(builder, [_splat(builder, builder.load(pointer)) for pointer in pointers])


@_emits(lanes.load_pairs)
def _load_pairs(context: Any, builder: Any, samples: Any, start: Any) -> Any:
    low, high = _load_vectors(builder, _halves(builder, samples, start))
    return cgutils.pack_array(builder, [_shuffle(builder, low, high, range(part, 2 * WIDTH, 2)) for part in (0, 1)])


@_emits(lanes.store_pairs)
def _store_pairs(context: Any, builder: Any, samples: Any, start: Any, value: Any) -> None:
    real, imaginary = cgutils.unpack_tuple(builder, value)
    mask = [lane + part for lane in range(WIDTH) for part in (0, WIDTH)]
    vectors = [_shuffle(builder, real, imaginary, half) for half in (mask[:WIDTH], mask[WIDTH:])]
    _store_vectors(builder, _halves(builder, samples, start), vectors)


@_emits(lanes.scale)
def _scale(context: Any, builder: Any, value: Any, *factors: Any) -> Any:
    pairs = zip(cgutils.unpack_tuple(builder, value), factors, strict=True)
    return cgutils.pack_array(builder, [builder.fmul(x, _splat(builder, y), flags=FUSABLE) for x, y in pairs])


@_emits(lanes.times_minus_i)
def _times_minus_i(context: Any, builder: Any, value: Any) -> Any:
    real, imaginary = cgutils.unpack_tuple(builder, value)
    return cgutils.pack_array(builder, [imaginary, builder.fneg(real)])


@_emits(lanes.reverse)
def _reverse(context: Any, builder: Any, value: Any) -> Any:
    parts = cgutils.unpack_tuple(builder, value)
    return cgutils.pack_array(builder, [_shuffle(builder, part, part, reversed(range(WIDTH))) for part in parts])


@_emits(lanes.transpose)
def _transpose(context: Any, builder: Any, square: Any) -> Any:
    rows = [cgutils.unpack_tuple(builder, row) for row in cgutils.unpack_tuple(builder, square)]
    for distance, low, high in TRANSPOSE_ROUNDS:
        for row in (row for row in range(WIDTH) if not row & distance):
            pairs = list(zip(rows[row], rows[row + distance], strict=True))
            rows[row] = [_shuffle(builder, first, second, low) for first, second in pairs]
            rows[row + distance] = [_shuffle(builder, first, second, high) for first, second in pairs]
    return cgutils.pack_array(builder, [cgutils.pack_array(builder, row) for row in rows])
