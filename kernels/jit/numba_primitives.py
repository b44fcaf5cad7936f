"""The instructions behind `primitives`. Each emitter takes numba's context, the IR builder and the arguments."""

from collections.abc import Callable
from typing import Any, get_type_hints

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from sordino.kernels.jit import primitives
from sordino.kernels.jit.numba_lowering import DATA, ITEMS, WORD, emit_array
from sordino.kernels.jit.numba_structs import BYTES, declare, numba_type

Emitter = Callable[..., Any]
INT32 = ir.IntType(32)


def signature_of(function: Callable[..., Any], type_of: Callable[[Any], Any] = numba_type) -> Any:
    hints = get_type_hints(function, include_extras=True)
    result = hints.pop("return")
    return (types.none if result is type(None) else type_of(result))(*map(type_of, hints.values()))


def emits(function: Callable[..., Any], signature: Any = None) -> Callable[[Emitter], Emitter]:
    """Register the emitter of a primitive, typed by its annotations unless `signature` says otherwise."""

    def register(emit: Emitter) -> Emitter:
        def lower(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            result = emit(context, builder, *arguments)
            return context.get_dummy_value() if result is None else result

        declare(function, lambda *_: signature or signature_of(function))
        extending.lower_builtin(function, types.VarArg(types.Any))(lower)
        return emit

    return register


def _address_of(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (value_type, *field), value = signature.args, arguments[0]
    if isinstance(value_type, types.Array):
        value = builder.extract_value(value, DATA)
    offset = value_type.cls.fields[field[0].literal_value].offset if field else 0
    return builder.add(builder.ptrtoint(value, WORD), WORD(offset))


def _type_address_of(value: Any, *field: Any) -> Any:
    is_known = all(isinstance(name, types.StringLiteral) and name.literal_value in value.cls.fields for name in field)
    return types.int64(value, *field) if is_known else None


def _call_named(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    symbol, words = signature.args[0].literal_value, arguments[1:]
    function_type = ir.FunctionType(WORD, [WORD] * len(words))
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, symbol), words)


def _type_call_named(symbol: Any, *words: Any) -> Any:
    return types.int64(symbol, *[types.int64] * len(words)) if isinstance(symbol, types.StringLiteral) else None


def _call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address, *words = arguments
    return builder.call(builder.inttoptr(address, ir.FunctionType(WORD, [WORD] * len(words)).as_pointer()), words)


def _view_emitter(array_type: Any) -> Emitter:
    def emit(context: Any, builder: Any, address: Any, *shape: Any) -> Any:
        return emit_array(context, builder, array_type, builder.inttoptr(address, BYTES), list(shape))

    return emit


declare(primitives.address_of, _type_address_of)
extending.lower_builtin(primitives.address_of, types.VarArg(types.Any))(_address_of)
declare(primitives.call_named, _type_call_named)
extending.lower_builtin(primitives.call_named, types.VarArg(types.Any))(_call_named)
declare(primitives.call, lambda *words: types.int64(*[types.int64] * len(words)))
extending.lower_builtin(primitives.call, types.VarArg(types.int64))(_call)
for _view in (primitives.floats_at, primitives.doubles_at, primitives.ints_at, primitives.matrix_at):
    emits(_view)(_view_emitter(signature_of(_view).return_type))


@emits(primitives.copy)
def _copy(context: Any, builder: Any, *arrays: Any) -> None:
    source, target = (builder.extract_value(array, DATA) for array in arrays)
    sizes = [builder.extract_value(array, ITEMS) for array in arrays]
    cgutils.raw_memmove(builder, target, source, builder.select(builder.icmp_signed("<", *sizes), *sizes), 4)


@emits(primitives.load_acquire)
def _load_acquire(context: Any, builder: Any, address: Any) -> Any:
    return builder.load_atomic(builder.inttoptr(address, WORD.as_pointer()), "acquire", 8)


@emits(primitives.store_release)
def _store_release(context: Any, builder: Any, address: Any, value: Any) -> None:
    builder.store_atomic(value, builder.inttoptr(address, WORD.as_pointer()), "release", 8)


@emits(primitives.bits_of)
def _bits_of(context: Any, builder: Any, value: Any) -> Any:
    return builder.bitcast(value, INT32)


@emits(primitives.from_bits)
def _from_bits(context: Any, builder: Any, bits: Any) -> Any:
    return builder.bitcast(bits, ir.FloatType())


def _system_emitter(name: str, result: Any) -> Emitter:
    """Call the function of this name that `systems` defines for the target."""

    def emit(context: Any, builder: Any, *arguments: Any) -> Any:
        function_type = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(builder.module, function_type, f"sordino.{name}")
        value = builder.call(function, arguments)
        return value if result is WORD else None

    return emit


for _reader in (primitives.monotonic_ns, primitives.flush_subnormals):
    emits(_reader)(_system_emitter(_reader.__name__, WORD))
for _action in (primitives.sleep_us, primitives.restore_float_mode):
    emits(_action)(_system_emitter(_action.__name__, ir.VoidType()))
