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
from sordino.kernels.jit.cures import with_cure
from sordino.kernels.jit.language import KERNELS
from sordino.kernels.jit.numba_options import OPTIONS, linked
from sordino.kernels.jit.numba_places import checks_indices, is_users
from sordino.kernels.jit.numba_structs import declare_kernel, numba_type
from sordino.kernels.jit.systems import system_assembly

Export = tuple[Callable[..., Any], Sequence[Any]]  # A function, and its argument annotations followed by its result's.
OBJECTS_PER_COLLECTION = 100_000
DEBUG_SETTINGS = "DISABLE_JIT", "BOUNDSCHECK", "DEBUGINFO_DEFAULT", "DEBUG_JIT", "DEBUG_NRT", "JIT_COVERAGE"
PRUNING = "ipsccp", "simplify_cfg", "global_dead_code_eliminate"


@contextlib.contextmanager
def _collecting_seldom() -> Iterator[None]:
    """numba makes millions of objects, and at the usual pace Python spends a tenth of the time searching them."""
    usual = gc.get_threshold()
    gc.set_threshold(usual[0] and OBJECTS_PER_COLLECTION)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@contextlib.contextmanager
def _ignoring_debug_settings() -> Iterator[None]:
    """`NUMBA_DISABLE_JIT` and the like are meant for the user's own numba code, which gets them back afterwards."""
    numba.config.reload_config()  # Or numba would, at its first compilation after any change of the environment.
    config = vars(numba.config)
    users = {name: config[name] for name in DEBUG_SETTINGS if name in config}
    config.update(dict.fromkeys(users, 0), BOUNDSCHECK=checks_indices())
    try:
        yield
    finally:
        config.update(users)


@_collecting_seldom()
@_ignoring_debug_settings()
def compile_object(exports: Mapping[str, Export], machine: llvm.TargetMachine, allowed: frozenset[str]) -> bytes:
    """Return an object file with a C function for each of `exports`, or raise `UnsafeCode`. One thread at a time."""
    while KERNELS:
        declare_kernel(*KERNELS.pop())
    compiled = {name: _compile_export(*export) for name, export in exports.items()}
    module = linked([function._library for function in compiled.values()])
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.link_in(llvm.parse_assembly(system_assembly(machine.triple)))
    for name, function in compiled.items():
        module.get_function(function.native_name).name = name
    # With all else private, LLVM sees whole call trees and drops the error paths that cannot be taken.
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and symbol.name not in exports:
            symbol.linkage = "internal"
    _optimise(module, machine)
    try:
        audit(module, allowed)
    except UnsafeCode as fault:
        raise UnsafeCode(with_cure(str(fault))) from None
    return bytes(machine.emit_object(module))


def _optimise(module: llvm.ModuleRef, machine: llvm.TargetMachine) -> None:
    """Run LLVM's full pipeline once. Before and after it, quick passes tell callers which functions cannot fail."""
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization = tuning.loop_unrolling = tuning.loop_interleaving = True
    _run_passes(module, machine, "sroa", "instruction_combine", "simplify_cfg", *PRUNING, "dead_arg_elimination")
    builder = llvm.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)
    _run_passes(module, machine, *PRUNING)


def _run_passes(module: llvm.ModuleRef, machine: llvm.TargetMachine, *names: str) -> None:
    manager = llvm.create_new_module_pass_manager()
    for name in names:
        getattr(manager, f"add_{name}_pass")()
    manager.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))


def _compile_export(function: Callable[..., Any], annotations: Sequence[Any]) -> Any:
    *arguments, result = map(numba_type, annotations)
    try:
        with warnings.catch_warnings(action="ignore", category=numba.NumbaWarning):
            return numba.cfunc(result(*arguments), **OPTIONS)(function)
    except Exception as error:  # numba lets many kinds through, such as for a wrong number of arguments.
        raise UnsafeCode(with_cure(_explain(error, function))) from error


def _explain(error: Exception, function: Callable[..., Any]) -> str:
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    mentions = re.findall(r'(?:File "|typing of call at |" at |Raised from )(.+?\.py)(?:", line | \()(\d+)', text)
    places = [place for place in mentions if "numba" not in Path(place[0]).parts]
    places.append((function.__code__.co_filename, function.__code__.co_firstlineno))
    place = " ({}, line {})".format(*next((place for place in places if is_users(place[0])), places[0]))
    if re.search(r"\bNRT\b|Only accept returning of array", text):
        return f"allocates memory{place}"
    # numba nests a callee's error within each caller's, and every level opens with the same phrase.
    innermost = re.split(r"Failed in \w+ mode pipeline .*\n", text)[-1]
    cause = next((line for line in innermost.splitlines() if line.strip() and "Resolution failure" not in line), text)
    if call := re.match(r"\s*No implementation of .*\s+>>> (.+)", innermost):
        cause = f"there is no {call[1]}"
    elif call := re.search(r"No implementation of function Function\(<function (\S+)", cause):
        cause = f"{call[1]} takes other arguments"
    cause = re.sub(r" Raised from .*| for '\$.*| as globals are considered .*", "", cause)  # numba's asides.
    return f"does not compile: {cause.strip() or 'the types do not fit'}{place}"
