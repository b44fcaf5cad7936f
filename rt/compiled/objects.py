"""Object code: compiled or read from the cache, and linked into this process. Importing it loads LLVM."""

import ctypes
import functools
import threading
from collections.abc import Callable
from typing import Any, NoReturn

import llvmlite
import llvmlite.binding as llvm

from sordino.kernels.jit.audit import INDEX_FAULT, SAFE_CALLS
from sordino.rt.base.remarks import log
from sordino.rt.base.system import c_library
from sordino.rt.compiled.code_cache import code_path, read_code, write_code
from sordino.rt.compiled.unit import CompilationUnit

_llvm_lock = threading.RLock()
_linkers: list[llvm.ExecutionEngine] = []  # Kept for good: a callback that outlives its code crashes the process.
_index_handlers: list[Any] = []  # One, in a process that checks indices.


def host_cpu() -> tuple[str, str]:
    """Return LLVM's name for this processor, and its features."""
    try:
        return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every system, and then the name implies them.
        return llvm.get_host_cpu_name(), ""


def new_machine(**options: Any) -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_default_triple().create_target_machine(opt=3, **options)


def object_code(unit: CompilationUnit, machine: llvm.TargetMachine) -> bytes:
    """Compile `unit` to an object file, or raise `UnsafeCode`."""
    from sordino.kernels.jit.compiler import compile_object
    from sordino.kernels.jit.numba_places import check_indices

    allowed = unit.allowed | {INDEX_FAULT} if _index_handlers else unit.allowed
    with _llvm_lock:
        if _index_handlers:
            check_indices()
        return compile_object(unit.exports, machine, allowed)


def cached_object_code(unit: CompilationUnit, **options: Any) -> bytes:
    """Return `unit` as an object file for `new_machine(**options)`.

    Users' code is compiled each time, since it may depend on files and values that no digest of ours covers.
    """
    if not unit.is_built_in:
        return object_code(unit, new_machine(**options))
    facts = llvmlite.__version__, llvm.get_process_triple(), options, [*unit.functions], bool(_index_handlers)
    path = code_path(unit.name, unit.modules, repr(facts))
    if (code := read_code(path)) is None:
        _announce_compiling()
        write_code(path, code := object_code(unit, new_machine(**options)))
    return code


def link(unit: CompilationUnit) -> dict[str, int]:
    """Load `unit` into this process, and return the addresses of its functions."""
    options = dict(zip(("cpu", "features"), host_cpu(), strict=True), jit=True)
    with _llvm_lock:
        code = cached_object_code(unit, **options)
        for name, address in _maths_functions().items():  # Each time, since numba binds its own as it starts.
            llvm.add_symbol(name, address)
        for name in filter(lambda name: name.startswith("Py"), unit.allowed):
            llvm.add_symbol(name, ctypes.c_size_t.from_buffer(ctypes.pythonapi[name]).value)
        _linkers.append(linker := llvm.create_mcjit_compiler(llvm.parse_assembly(""), new_machine(**options)))
        linker.add_object_file(llvm.ObjectFileRef.from_data(code))
        linker.finalize_object()
        return {name: linker.get_function_address(unit.symbol_of(name)) for name in unit.functions}


@functools.cache
def _maths_functions() -> dict[str, int]:
    """Return those of Python's own C library. LLVM would take the first that it finds, on Windows perhaps msvcrt's."""
    library = c_library()
    return {name: ctypes.c_size_t.from_buffer(library[name]).value for name in SAFE_CALLS if hasattr(library, name)}


def on_bad_index(handler: Callable[[bytes, int, int], NoReturn]) -> None:
    """Check the indices in all that is loaded from now on. `handler` gets the place, the index and the size.

    It is Python, so this is for a process of its own that plays to no device.
    """
    _index_handlers.append(ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int64, ctypes.c_int64)(handler))
    llvm.add_symbol(INDEX_FAULT, ctypes.cast(_index_handlers[-1], ctypes.c_void_p).value)


@functools.cache
def _announce_compiling() -> None:
    log.info("compiling for this machine; later runs start at once")
