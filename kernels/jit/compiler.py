"""From annotated Python functions to audited object code that needs neither numba nor Python to run."""

import contextlib
import gc
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba

from sordino.kernels.jit import numba_lanes  # noqa: F401 (registers the emitters)
from sordino.kernels.jit.audit import UnsafeCode, audit
from sordino.kernels.jit.language import KERNELS
from sordino.kernels.jit.numba_options import OPTIONS
from sordino.kernels.jit.numba_places import is_users
from sordino.kernels.jit.numba_structs import declare_kernel, numba_type
from sordino.kernels.jit.systems import system_assembly

Export = tuple[Callable[..., Any], Sequence[Any]]  # A function, and its argument annotations followed by its result's.
OBJECTS_PER_COLLECTION = 100_000


@contextlib.contextmanager
def _collecting_seldom() -> Iterator[None]:
    """numba makes millions of objects, and at the usual pace Python spends a tenth of the time searching them."""
    usual = gc.get_threshold()
    gc.set_threshold(usual[0] and OBJECTS_PER_COLLECTION)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@_collecting_seldom()
def compile_object(exports: Mapping[str, Export], machine: llvm.TargetMachine, allowed: frozenset[str]) -> bytes:
    """Return an object file with a C function for each of `exports`, or raise `UnsafeCode`. One thread at a time."""
    while KERNELS:
        declare_kernel(*KERNELS.pop())
    module, *others = (_compile_export(name, *export) for name, export in exports.items())
    others.append(llvm.parse_assembly(system_assembly(machine.triple)))
    for part in (module, *others):
        part.triple, part.data_layout = machine.triple, str(machine.target_data)
    for other in others:
        module.link_in(other)
    # With all else private, LLVM sees whole call trees and drops the error paths that cannot be taken.
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and symbol.name not in exports:
            symbol.linkage = "internal"
    for level in (1, 3):  # The first round finds which functions cannot fail, and the second tells their callers.
        tuning = llvm.create_pipeline_tuning_options(speed_level=level)
        tuning.loop_vectorization = tuning.loop_unrolling = tuning.loop_interleaving = level == 3
        builder = llvm.create_pass_builder(machine, tuning)
        builder.getModulePassManager().run(module, builder)
    audit(module, allowed)
    return bytes(machine.emit_object(module))


def _compile_export(name: str, function: Callable[..., Any], annotations: Sequence[Any]) -> llvm.ModuleRef:
    *arguments, result = map(numba_type, annotations)
    try:
        with warnings.catch_warnings(action="ignore", category=numba.NumbaWarning):
            compiled = numba.cfunc(result(*arguments), **OPTIONS)(function)
    except Exception as error:  # numba lets many kinds through, such as for a wrong number of arguments.
        raise UnsafeCode(_explain(error, function)) from error
    module = llvm.parse_assembly(compiled.inspect_llvm())
    module.get_function(compiled.native_name).name = name
    return module


def _explain(error: Exception, function: Callable[..., Any]) -> str:
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    mentions = re.findall(r'(?:File "|typing of call at |" at )(.+?\.py)(?:", line | \()(\d+)', text)
    places = [place for place in mentions if "numba" not in Path(place[0]).parts]
    places.append((function.__code__.co_filename, function.__code__.co_firstlineno))
    place = " ({}, line {})".format(*next((place for place in places if is_users(place[0])), places[0]))
    if re.search(r"\bNRT\b|Only accept returning of array", text):
        return f"allocates memory{place}"
    # numba nests a callee's error within each caller's, and every level opens with the same phrase.
    innermost = re.split(r"Failed in \w+ mode pipeline .*\n", text)[-1]
    cause = next((line for line in innermost.splitlines() if line.strip() and "Resolution failure" not in line), text)
    return f"does not compile: {cause.strip()}{place}"
