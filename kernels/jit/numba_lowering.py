"""Short ways to LLVM IR for the statements that make up most kernels. Whatever else there is goes numba's way.

numba copies an array's descriptor through the stack at each use. The optimiser removes all that again, but writing,
parsing and removing it slows every compilation.
"""

import functools
import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, lowering
from numba.cpython.builtins import do_minmax

from sordino.kernels.jit.numba_typing import is_extreme_of_numbers, is_number

WORD = ir.IntType(64)
ITEMS, ITEM_BYTES, DATA, SHAPE, STRIDES = range(2, 7)  # The places in numba's descriptor. Two owners come first.
LONG_STATEMENTS = 120  # In numba's IR, which has about twenty for a line of Python.


def emit_array(context: Any, builder: Any, array_type: Any, address: Any, shape: list[Any]) -> Any:
    """Emit a contiguous array that owns nothing."""
    item_bytes = WORD(array_type.dtype.bitwidth // 8)
    items, strides = shape[-1], [item_bytes]
    for length in shape[-2::-1]:
        strides.insert(0, builder.mul(items, item_bytes))
        items = builder.mul(items, length)
    array = context.get_value_type(array_type)(None)
    data = builder.bitcast(address, array.type.elements[DATA])
    for place, value in ((ITEMS, items), (ITEM_BYTES, item_bytes), (DATA, data)):
        array = builder.insert_value(array, value, place)
    for axis, (length, stride) in enumerate(zip(shape, strides, strict=True)):
        array = builder.insert_value(builder.insert_value(array, length, [SHAPE, axis]), stride, [STRIDES, axis])
    return array


def _from_start(builder: Any, index: Any, length: Any) -> Any:
    return builder.select(builder.icmp_signed("<", index, WORD(0)), builder.add(index, length), index)


def _clamped(builder: Any, value: Any, low: Any, high: Any) -> Any:
    value = builder.select(builder.icmp_signed("<", value, low), low, value)
    return builder.select(builder.icmp_signed(">", value, high), high, value)


def _is_plain(array: Any) -> bool:
    is_array = type(array) is types.Array and array.layout == "C" and array.aligned
    return is_array and array.ndim <= 2 and is_number(array.dtype)


def _are_integers(index: Any) -> bool:
    return all(types.unliteral(each) == types.int64 for each in _parts_of(index))


def _parts_of(index: Any) -> list[Any]:
    return (list(index) if isinstance(index, types.BaseTuple) else None) or [index]


@functools.cache
def _resolved(typing: Any, operation: Any, operand_types: Any) -> tuple[Any, Any]:
    function = typing.resolve_value_type(operation)
    return function, function.get_call_type(typing, operand_types, {})


class DirectLower(lowering.Lower):  # type: ignore[misc]
    def has_long_loops(self) -> bool:
        """If so, a call costs nothing beside the work, while LLVM would optimise it anew within each caller."""
        blocks = self.blocks.values()
        has_loop = any(True for block in blocks for _ in block.find_exprs("getiter"))
        return has_loop and sum(len(block.body) for block in blocks) > LONG_STATEMENTS

    def lower_getitem(self, result: Any, expression: Any, array: Any, index: Any, signature: Any) -> Any:
        array_type, index_type = signature.args
        if _is_plain(array_type) and array_type.ndim == 1 and index_type == types.slice2_type:
            address, shape = self._cut(self._load_as(array, array_type), self._load_as(index, index_type))
        elif _is_plain(array_type) and _are_integers(index_type):
            address, shape = self._locate(array, index, array_type, index_type)
        else:
            return super().lower_getitem(result, expression, array, index, signature)
        item_type, builder = signature.return_type, self.builder
        item = emit_array(self.context, builder, item_type, address, shape) if shape else builder.load(address)
        return self.context.cast(builder, item, item_type, result)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        array_type, index_type, value_type = signature.args
        if not (_is_plain(array_type) and _are_integers(index_type) and len(_parts_of(index_type)) == array_type.ndim):
            return super().lower_setitem(array, index, value, signature)
        item = self.context.cast(self.builder, self._load_as(value, value_type), value_type, array_type.dtype)
        return self.builder.store(item, self._locate(array, index, array_type, index_type)[0])

    def lower_binop(self, result: Any, expression: Any, operation: Any) -> Any:
        """numba first looks for code that is special to constant operands, which among numbers only powers have."""
        signature = self.fndesc.calltypes[expression]
        if operation in (operator.pow, operator.ipow) or not all(map(is_number, signature.args)):
            return super().lower_binop(result, expression, operation)
        operands = [*map(self._load_as, (expression.lhs, expression.rhs), signature.args)]
        emit = self.context.get_function(*_resolved(self.context.typing_context, operation, signature.args))
        value = emit(self.builder, operands)
        return self.context.cast(self.builder, value, signature.return_type, result)

    def lower_call(self, result: Any, expression: Any) -> Any:
        function, signature = self.typeof(expression.func.name), self.fndesc.calltypes[expression]
        if not is_extreme_of_numbers(function, signature.args):
            return super().lower_call(result, expression)
        numbers = self.fold_call_args(function, signature, expression.args, expression.vararg, expression.kws)
        beats = operator.gt if function.typing_key is max else operator.lt
        extreme = do_minmax(self.context, self.builder, signature.args, numbers, beats)
        return self.context.cast(self.builder, extreme, signature.return_type, result)

    def _load_as(self, variable: Any, wanted_type: Any) -> Any:
        return self.context.cast(self.builder, self.loadvar(variable.name), self.typeof(variable.name), wanted_type)

    def _cut(self, vector: Any, bounds: Any) -> tuple[Any, list[Any]]:
        """Return the address of a slice, and its shape."""
        builder, length = self.builder, self.builder.extract_value(vector, [SHAPE, 0])
        start, stop = (_from_start(builder, builder.extract_value(bounds, end), length) for end in (0, 1))
        start = _clamped(builder, start, WORD(0), length)
        size = builder.sub(_clamped(builder, stop, start, length), start)
        return builder.gep(builder.extract_value(vector, DATA), [start]), [size]

    def _locate(self, array: Any, index: Any, array_type: Any, index_type: Any) -> tuple[Any, list[Any]]:
        """Return the address of an element or a row, and its shape."""
        builder, descriptor, given = self.builder, self._load_as(array, array_type), self._load_as(index, index_type)
        indices = cgutils.unpack_tuple(builder, given) if isinstance(index_type, types.BaseTuple) else [given]
        shape = [builder.extract_value(descriptor, [SHAPE, axis]) for axis in range(array_type.ndim)]
        places = []
        for axis, (place, length) in enumerate(zip(indices, shape, strict=False)):
            places.append(_from_start(builder, place, length))
            if self.context.enable_boundscheck:
                cgutils.do_boundscheck(self.context, builder, places[-1], length, axis)
        offset = builder.mul(places[0], shape[1]) if len(shape) == 2 else places[0]
        offset = builder.add(offset, places[1]) if len(places) == 2 else offset
        return builder.gep(builder.extract_value(descriptor, DATA), [offset]), shape[len(places) :]
