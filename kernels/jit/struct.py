"""Classes whose fields lie in flat memory, where compiled code and Python both reach them."""

import ctypes
import functools
import inspect
import math
from typing import Annotated, Any, ClassVar, Self, TypeVar, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

from sordino.kernels.jit.language import Span

CACHE_LINE_BYTES = 64
WORD_BYTES = 8
SCALARS: dict[type, Any] = {
    int: ctypes.c_int64,
    float: ctypes.c_double,
    bool: ctypes.c_bool,
    np.float32: ctypes.c_float,
    np.int32: ctypes.c_int32,
    np.uint32: ctypes.c_uint32,
}


def allocate(size_bytes: int) -> NDArray[np.uint8]:
    """Return zeroed memory on a cache line, every page touched so that the audio thread takes no page fault."""
    memory = np.full(size_bytes + CACHE_LINE_BYTES, 0, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE_BYTES
    return memory[start : start + size_bytes]


class Field:
    """One field of a struct: a number."""

    def __init__(self, annotation: Any) -> None:
        self.annotation = annotation
        self.offset = 0

    @property
    def size_bytes(self) -> int:
        return WORD_BYTES

    def __get__(self, struct: "Struct | None", owner: type) -> Any:
        return self if struct is None else self.read(struct, struct.address + self.offset)

    def __set__(self, struct: "Struct", value: Any) -> None:
        self.write(struct, struct.address + self.offset, value)

    def read(self, struct: "Struct", address: int) -> Any:
        return SCALARS[self.annotation].from_address(address).value

    def write(self, struct: "Struct", address: int, value: Any) -> None:
        SCALARS[self.annotation].from_address(address).value = value


class NestedField(Field):
    """A struct within a struct."""

    @property
    def size_bytes(self) -> int:
        return int(self.annotation.header_bytes)

    def read(self, struct: "Struct", address: int) -> Any:
        return self.annotation.at(address, struct.keep_alive)


class ArrayField(Field):
    """An array: its distance from this field, then its shape. Distances let the state move as one block."""

    @property
    def span(self) -> Span:
        return Span(*get_args(self.annotation)[1])

    @property
    def size_bytes(self) -> int:
        return WORD_BYTES * (1 + self.span.ndim)

    def read(self, struct: "Struct", address: int) -> Any:
        distance, *shape = (ctypes.c_int64 * (1 + self.span.ndim)).from_address(address)
        size_bytes = math.prod(shape) * np.dtype(self.span.dtype).itemsize
        memory: Any = (ctypes.c_char * size_bytes).from_address(address + distance)
        memory.keep_alive = struct.keep_alive
        return np.frombuffer(memory, self.span.dtype).reshape(shape)

    def write(self, struct: "Struct", address: int, value: Any) -> None:
        array = struct.keep_alive[address] = np.ascontiguousarray(value, self.span.dtype)
        (ctypes.c_int64 * (1 + self.span.ndim)).from_address(address)[:] = [array.ctypes.data - address, *array.shape]


class PointerField(Field):
    """The address of another struct."""

    def read(self, struct: "Struct", address: int) -> Any:
        return get_args(self.annotation)[0].at(ctypes.c_int64.from_address(address).value, struct.keep_alive)

    def write(self, struct: "Struct", address: int, value: Any) -> None:
        struct.keep_alive[address] = value
        ctypes.c_int64.from_address(address).value = value.address


class ListField(Field):
    """The address of a table of structs: their count, then the address of each. Python sets it."""

    def read(self, struct: "Struct", address: int) -> Any:
        return struct.keep_alive[address][0]

    def write(self, struct: "Struct", address: int, value: Any) -> None:
        table = np.array([len(value), *(item.address for item in value)], np.int64)
        struct.keep_alive[address] = (list(value), table)
        ctypes.c_int64.from_address(address).value = table.ctypes.data


def field_for(annotation: Any) -> Field:
    if annotation in SCALARS:
        return Field(annotation)
    if get_origin(annotation) is Annotated:
        return (ArrayField if isinstance(get_args(annotation)[1], Span) else PointerField)(annotation)
    if get_origin(annotation) is list:
        return ListField(annotation)
    if isinstance(annotation, type) and issubclass(annotation, Struct):
        return NestedField(annotation)
    raise TypeError(f"a field is a number, Floats, Doubles, Ints, Matrix or a Struct, not {annotation}")


class Struct:
    """A unit of state: its annotations are its fields, and compiled code can call its methods.

    A new struct is all zeros. In compiled code `self` is a bare address, so using one never allocates.
    """

    fields: ClassVar[dict[str, Field]] = {}
    header_bytes: ClassVar[int] = 0

    def __init_subclass__(cls) -> None:
        cls.fields = dict(cls.fields)
        declared = {name: value.annotation for name, value in vars(cls).items() if isinstance(value, Field)}
        annotations = inspect.get_annotations(cls, eval_str=True)
        for name, annotation in (annotations | declared | annotations).items():  # A parameter needs no annotation.
            origin: object = get_origin(annotation)
            if origin is ClassVar:
                continue
            field: Any = vars(cls)[name] if name in vars(cls) else field_for(annotation)
            if not isinstance(field, Field):
                raise TypeError(
                    f"{cls.__name__}.{name}: state starts as zeros; give it its value in init(), "
                    "or make it a parameter with number(default, low, high)"
                )
            field.offset = cls.header_bytes
            cls.header_bytes += field.size_bytes
            cls.fields[name] = field
            setattr(cls, name, field)

    def __init__(self, **values: Any) -> None:
        memory = allocate(self.header_bytes)
        self.address: int = memory.ctypes.data
        # What a field refers to, by the field's address; any other object that must live as long, by its class.
        self.keep_alive: dict[int | type, Any] = {Struct: memory}
        for name, value in values.items():
            self.fields[name].__set__(self, value)

    @classmethod
    def at(cls, address: int, keep_alive: dict[int | type, Any]) -> Self:
        """Return a view of the struct at `address`."""
        view = object.__new__(cls)
        vars(view).update(address=address, keep_alive=keep_alive)
        return view

    def grown(self, size_bytes: int) -> Self:
        """Return a copy of this header with zeroed room behind it for the arrays that an arena laid out."""
        memory = allocate(size_bytes)
        ctypes.memmove(memory.ctypes.data, self.address, self.header_bytes)
        return self.at(memory.ctypes.data, {Struct: memory})


def memory_of(struct: Struct) -> NDArray[np.uint8]:
    """Return the block that the struct was made in, with the arrays that were laid out behind it."""
    memory: NDArray[np.uint8] = struct.keep_alive[Struct]
    return memory


S = TypeVar("S", bound=Struct)


def specialised(cls: type[S], **fields: type[Struct]) -> type[S]:
    """Return the subclass in which these nested structs are of the given types: the same one each time.

    Only the code of those types is compiled into it. Its qualified name spells them out, for the code cache.
    """
    key: Any = cls, tuple(sorted(fields.items()))
    result: type[S] = _subclass(*key)
    return result


def unspecialised(cls: type[S]) -> type[S]:
    """Return the class as its source defines it."""
    return unspecialised(cls.__bases__[0]) if "is_specialised" in vars(cls) else cls


@functools.cache
def _subclass(cls: type, fields: tuple[tuple[str, type], ...]) -> Any:
    arguments = ",".join(struct.__qualname__ for _, struct in fields)
    namespace = {name: value for name, value in vars(cls).items() if name in ("__module__", "__doc__", "name")}
    namespace |= {"__qualname__": f"{cls.__qualname__}({arguments})", "__annotations__": dict(fields)}
    return type(cls.__name__, (cls,), namespace | {"is_specialised": True})
