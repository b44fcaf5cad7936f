"""Teaches numba the dialect's types: structs, their fields and methods, and lists of structs."""

import functools
import inspect
import operator
from collections.abc import Callable
from typing import Annotated, Any, get_args, get_origin

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typing import templates

from sordino.kernels.jit.language import Span
from sordino.kernels.jit.numba_lowering import DATA, SHAPE, WORD, emit_array
from sordino.kernels.jit.numba_options import CALLEE_OPTIONS
from sordino.kernels.jit.numba_typing import StructType
from sordino.kernels.jit.struct import ArrayField, NestedField, Struct

BYTES = ir.IntType(8).as_pointer()


class ListType(types.Type):  # type: ignore[misc]
    def __init__(self, item: StructType) -> None:
        self.item = item
        super().__init__(f"list[{item}]")

    @property
    def key(self) -> StructType:
        return self.item


extending.register_model(ListType)(extending.models.OpaqueModel)


@functools.cache
def struct_type(cls: type[Struct]) -> StructType:
    """Return the type of `cls`. Each gets a class of its own, since numba finds methods by class."""
    type_class = type(cls.__name__, (StructType,), {"cls": cls})
    extending.register_model(type_class)(extending.models.OpaqueModel)
    for name, method in inspect.getmembers(cls, inspect.isfunction):
        if not name.startswith("__"):
            extending.overload_method(type_class, name, jit_options=CALLEE_OPTIONS, strict=False)(
                _implemented_by(method)
            )
    for field in cls.fields.values():
        numba_type(field.annotation)  # Registered now, as numba may not look again while it compiles.
    result: StructType = type_class(cls.__name__)
    return result


def declare_kernel(function: Callable[..., Any], options: dict[str, Any]) -> None:
    extending.overload(function, jit_options=CALLEE_OPTIONS | options, strict=False)(_implemented_by(function))


def _implemented_by(function: Callable[..., Any]) -> Callable[..., Any]:
    return functools.wraps(function)(lambda *argument_types, **keyword_types: function)


def numba_type(annotation: Any) -> Any:
    """Return the numba type that an annotation of the dialect stands for."""
    if annotation is None:
        return types.none
    if get_origin(annotation) is Annotated:
        base, marker = get_args(annotation)
        if isinstance(marker, Span):
            return types.Array(numba_type(marker.dtype), marker.ndim, "C")
        return numba_type(base)
    if get_origin(annotation) is list:
        return ListType(numba_type(get_args(annotation)[0]))
    if issubclass(annotation, Struct):
        return struct_type(annotation)
    return numba.from_dtype(np.dtype(annotation))


def _word(builder: Any, address: Any, index: Any) -> Any:
    return builder.gep(builder.bitcast(address, WORD.as_pointer()), [index])


@extending.infer_getattr
class _Fields(templates.AttributeTemplate):  # type: ignore[misc]
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        field = struct.cls.fields.get(name)
        return None if field is None else numba_type(field.annotation)


def _get_field(context: Any, builder: Any, struct: StructType, base: Any, name: str) -> Any:
    field = struct.cls.fields[name]
    address, field_type = builder.gep(base, [WORD(field.offset)]), numba_type(field.annotation)
    if isinstance(field, NestedField):
        return address
    if isinstance(field, ArrayField):
        distance, *shape = (builder.load(_word(builder, address, WORD(i))) for i in range(1 + field_type.ndim))
        # By way of an integer, lest LLVM take the array for a part of the header.
        start = builder.inttoptr(builder.add(builder.ptrtoint(address, WORD), distance), BYTES)
        return emit_array(context, builder, field_type, start, shape)
    pointer = builder.bitcast(address, context.get_data_type(field_type).as_pointer())
    return context.unpack_value(builder, field_type, pointer)


def _set_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    field = signature.args[0].cls.fields[name]
    address, field_type = builder.gep(arguments[0], [WORD(field.offset)]), numba_type(field.annotation)
    value = context.cast(builder, arguments[1], signature.args[1], field_type)
    if isinstance(field, NestedField):
        raise numba.TypingError(f"{name} is a struct: set its fields one by one")
    if isinstance(field, ArrayField):
        data, shape = builder.extract_value(value, DATA), builder.extract_value(value, SHAPE)
        distance = builder.sub(builder.ptrtoint(data, WORD), builder.ptrtoint(address, WORD))
        for index, word in enumerate([distance, *cgutils.unpack_tuple(builder, shape)]):
            builder.store(word, _word(builder, address, WORD(index)))
    else:
        pointer = builder.bitcast(address, context.get_data_type(field_type).as_pointer())
        context.pack_value(builder, field_type, value, pointer)


def _list_length(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load(_word(builder, arguments[0], WORD(0)))


def _list_item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    table, index = arguments
    return builder.inttoptr(builder.load(_word(builder, table, builder.add(index, WORD(1)))), BYTES)


def declare(function: Callable[..., Any], signature_for: Callable[..., Any]) -> None:
    """Tell numba's type inference that `signature_for(*argument_types)` types a call, or declines with None."""

    class Template(templates.AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, argument_types: Any, keywords: Any) -> Any:
            return signature_for(*argument_types)

    templates.infer_global(function)(Template)


extending.lower_getattr_generic(StructType)(_get_field)
extending.lower_setattr_generic(StructType)(_set_field)
extending.lower_builtin(len, ListType)(_list_length)
extending.lower_builtin(operator.getitem, ListType, types.int64)(_list_item)
declare(len, lambda table: types.int64(table) if isinstance(table, ListType) else None)
declare(operator.getitem, lambda table, _: table.item(table, types.int64) if isinstance(table, ListType) else None)
