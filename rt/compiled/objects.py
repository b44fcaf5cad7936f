"""Object code: compiled or read from the cache, and linked into this process. Importing it loads LLVM."""

import ctypes
import functools
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import llvmlite
import llvmlite.binding as llvm

from sordino.kernels.jit.audit import INDEX_FAULT, SAFE_CALLS
from sordino.rt.base.errors import SordinoError
from sordino.rt.base.remarks import log
from sordino.rt.base.system import c_library
from sordino.rt.compiled.code_cache import cache_folder, code_path, read_code, write_code
from sordino.rt.compiled.families import families_of
from sordino.rt.compiled.unit import CompilationUnit

_llvm_lock = threading.RLock()
_linkers: list[llvm.ExecutionEngine] = []  # Kept for good: a callback that outlives its code crashes the process.
_index_handlers: list[Any] = []  # One, in a process that checks indices.
_families_ahead: list[str] = []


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
    if (code := read_code(path := _path_of(unit, options))) is None:
        _announce_compiling()
        write_code(path, code := object_code(unit, new_machine(**options)))
    return code


def _path_of(unit: CompilationUnit, options: dict[str, Any]) -> Path:
    facts = llvmlite.__version__, llvm.get_process_triple(), options, [*unit.functions], bool(_index_handlers)
    return code_path(unit.name, unit.modules, repr(facts))


def _jit_options(cpu: str, features: str = "") -> dict[str, Any]:
    return {"cpu": cpu, "features": features, "jit": True}


def compile_ahead_for(families: list[str]) -> None:
    """Put all that is loaded from now on into the cache for these families too, or raise."""
    _families_ahead[:] = families


def _store_ahead(unit: CompilationUnit) -> None:
    for options in map(_jit_options, _families_ahead):
        if read_code(path := _path_of(unit, options)) is None:
            write_code(path, object_code(unit, new_machine(**options)))
        if read_code(path) is None:
            raise SordinoError(f"{cache_folder()}: the compiled code could not be kept")


def _code_for_host(unit: CompilationUnit) -> bytes:
    """Code that was compiled ahead for the processor's family is taken rather than compiling again."""
    cpu, features = host_cpu()
    native = _jit_options(cpu, features)
    if unit.is_built_in:
        _store_ahead(unit)
        for options in (native, *map(_jit_options, families_of(features))):
            if code := read_code(_path_of(unit, options)):
                return code
    elif _families_ahead:
        log.warning("%s is not built in, so it is compiled at each start", unit.name.rpartition(".")[0].split(".")[-1])
    return cached_object_code(unit, **native)


def link(unit: CompilationUnit) -> dict[str, int]:
    """Load `unit` into this process, and return the addresses of its functions."""
    options = _jit_options(*host_cpu())
    with _llvm_lock:
        code = _code_for_host(unit)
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
