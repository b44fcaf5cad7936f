"""Compiled libraries, built once and loaded without numba, and memory for the structs that they work on."""

import ctypes
import threading
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from sordino.kernels.jit import Arena, Floats, Ints, Matrix
from sordino.kernels.jit.struct import SCALARS, Struct, allocate
from sordino.rt.compiled.unit import CompilationUnit

S = TypeVar("S", bound=Struct)


class Library(NamedTuple):
    """C functions compiled from Python ones. Each is called without the GIL, with addresses in place of structs."""

    addresses: dict[str, int]
    functions: dict[str, Any]

    def without(self, *names: str) -> "Library":
        return Library(*({name: each for name, each in table.items() if name not in names} for table in self))


_loading = threading.RLock()
_libraries: dict[object, Library] = {}


def load_functions(*functions: Callable[..., Any], allowed: Iterable[str] = ()) -> Library:
    """Return `functions` as a library. `allowed` names the calls that the audit would otherwise refuse."""
    return _load(functions, lambda: CompilationUnit.of_functions(*functions, allowed=allowed))


def load_methods(cls: type[Struct], names: Iterable[str]) -> Library:
    """Return some methods of a struct as a library."""
    return _load(cls, lambda: CompilationUnit.of_methods(cls, names))


def laid_out(header: S, layout: Callable[..., Any] | None, *arguments: object) -> S:
    """Run the compiled `layout` of `header`, if it has one, and return a copy with room for what that asked."""
    return header.grown(layout_bytes(header, layout, *arguments))


def layout_bytes(header: Struct, layout: Callable[..., Any] | None, *arguments: object) -> int:
    """Like `laid_out`, but return the size and allocate nothing."""
    arena = Arena(start=header.address, end=header.address + header.header_bytes)
    if layout:
        layout(header.address, arena.address, *arguments)
    return arena.end - arena.start


def new_run(cls: type[S], *arguments: object) -> tuple[S, Library]:
    """Return a struct after its `layout(arena, *arguments)` and `init()`, and the library that holds its `run`."""
    library = load_methods(cls, ["layout", "init", "run"])
    state = laid_out(cls(), library.functions["layout"], *arguments)
    library.functions["init"](state.address)
    return state, library


def _load(key: object, make_unit: Callable[[], CompilationUnit]) -> Library:
    from sordino.rt.compiled.objects import link  # Late: `--help` should not wait for LLVM.

    with _loading:
        if key not in _libraries:
            addresses = link(unit := make_unit())
            prototypes = [_prototype(*annotations) for _, annotations in unit.exports.values()]
            functions = {name: each(addresses[name]) for name, each in zip(addresses, prototypes, strict=True)}
            _libraries[key] = Library(addresses, functions)
        return _libraries[key]


def _prototype(*annotations: Any) -> Any:
    *arguments, result = annotations
    return ctypes.CFUNCTYPE(SCALARS.get(result), *(SCALARS.get(hint, ctypes.c_void_p) for hint in arguments))


class Heap(Arena):
    """An arena whose arrays exist at once, zeroed, and live as long as the struct that holds them. [main-thread]

    It is for the host's own structs, whose `layout` Python runs as written. An exported library compiles the same.
    """

    def floats(self, size: int) -> Floats:
        return allocate(4 * size).view(np.float32)

    def ints(self, size: int) -> Ints:
        return allocate(8 * size).view(np.int64)

    def matrix(self, rows: int, columns: int) -> Matrix:
        return self.floats(rows * columns).reshape(rows, columns)


HEAP = Heap()
