"""Compiled libraries: built once, cached as object code, and loaded without numba."""

import ctypes
import functools
import inspect
import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NoReturn, TypeVar, get_type_hints

import llvmlite.binding as llvm

from sordino.kernels.jit import Arena
from sordino.kernels.jit.audit import INDEX_FAULT
from sordino.kernels.jit.struct import SCALARS, NestedField, Struct
from sordino.rt.compiled.code_cache import code_path, host_cpu, read_code, write_code

S = TypeVar("S", bound=Struct)
log = logging.getLogger("sordino")
_llvm_lock = threading.RLock()
_libraries: dict[object, "Library"] = {}
_index_handlers: list[Any] = []  # One, in a process that checks indices.


class Library:
    """C functions compiled from Python ones. Each is called without the GIL, with addresses in place of structs."""

    def __init__(
        self, functions: dict[str, Callable[..., Any]], owner: type[Struct] | None, allowed: frozenset[str]
    ) -> None:
        self._exports = {f"sordino_{name}": (f, _annotations(f, owner)) for name, f in functions.items()}
        path = self._cache_path(owner)
        code = read_code(path) if path else None
        if code is None:
            if path:  # Users' code is compiled at each start, so the promise would be false.
                _announce_compiling()
            code = self._compile(allowed)
            if path:
                write_code(path, code)
        self._linker = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine())
        self._linker.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._linker.finalize_object()
        self.addresses: dict[str, int] = {n: self._linker.get_function_address(f"sordino_{n}") for n in functions}
        self.functions = {name: self._prototype(name)(address) for name, address in self.addresses.items()}

    def _prototype(self, name: str) -> Any:
        *arguments, result = self._exports[f"sordino_{name}"][1]
        return ctypes.CFUNCTYPE(SCALARS.get(result), *(SCALARS.get(hint, ctypes.c_void_p) for hint in arguments))

    def _cache_path(self, owner: type[Struct] | None) -> Path | None:
        """Return None for users' code, which may depend on files and values that no digest of ours covers."""
        sources: list[Any] = [*_structs_in(owner)] if owner else []
        sources += [function for function, _ in self._exports.values()]
        modules = {source.__module__ for source in sources}
        if not all(module.startswith("sordino.") for module in modules):
            return None
        variant = "-checked" if _index_handlers else ""
        return code_path(f"{sources[0].__module__}.{sources[0].__qualname__}{variant}", modules)

    def _compile(self, allowed: frozenset[str]) -> bytes:
        from sordino.kernels.jit.compiler import compile_object
        from sordino.kernels.jit.numba_places import check_indices

        if _index_handlers:
            check_indices()
            allowed |= {INDEX_FAULT}
        return compile_object(self._exports, _target_machine(), allowed)


def load_functions(*functions: Callable[..., Any], allowed: Iterable[str] = ()) -> Library:
    """Return `functions` as a library. `allowed` names the calls that the audit would otherwise refuse."""
    return _load(functions, {function.__name__: function for function in functions}, None, frozenset(allowed))


def load_methods(cls: type[Struct], names: Iterable[str]) -> Library:
    """Return some methods of a struct as a library."""
    return _load(cls, {name: getattr(cls, name) for name in names}, cls, frozenset())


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


def object_code(
    functions: dict[str, Callable[..., Any]],
    owner: type[Struct] | None,
    machine: llvm.TargetMachine,
    allowed: frozenset[str],
) -> bytes:
    """Return an object file for `machine`, with a C function by each of these names. It is not cached."""
    from sordino.kernels.jit.compiler import compile_object

    with _llvm_lock:
        return compile_object({name: (f, _annotations(f, owner)) for name, f in functions.items()}, machine, allowed)


def on_bad_index(handler: Callable[[bytes, int, int], NoReturn]) -> None:
    """Check the indices in all that is loaded from now on. `handler` gets the place, the index and the size.

    It is Python, so this is for a process of its own that plays to no device.
    """
    _index_handlers.append(ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int64, ctypes.c_int64)(handler))
    llvm.add_symbol(INDEX_FAULT, ctypes.cast(_index_handlers[-1], ctypes.c_void_p).value)


def _load(
    key: object, functions: dict[str, Callable[..., Any]], cls: type[Struct] | None, allowed: frozenset[str]
) -> Library:
    # Libraries stay loaded for good: a callback that outlives its code crashes the process.
    with _llvm_lock:
        if key not in _libraries:
            _libraries[key] = Library(functions, cls, allowed)
        return _libraries[key]


def _structs_in(cls: type[Struct]) -> Iterator[type[Struct]]:
    yield cls
    for field in cls.fields.values():
        if isinstance(field, NestedField):
            yield from _structs_in(field.annotation)


def _annotations(function: Callable[..., Any], owner: type | None) -> list[Any]:
    """Return the argument types, then the result's. A method that overrides another needs no annotations."""
    declared = function
    for base in inspect.getmro(owner) if owner else ():
        declared = vars(base).get(function.__name__, declared)
    hints = get_type_hints(declared, include_extras=True)
    result = hints.pop("return")
    return [*([owner] if owner else []), *hints.values(), None if result is type(None) else result]


def _target_machine() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_default_triple().create_target_machine(*host_cpu(), opt=3, jit=True)


@functools.cache
def _announce_compiling() -> None:
    log.info("compiling for this machine; later runs start at once")
