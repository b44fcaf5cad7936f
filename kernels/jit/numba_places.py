"""Ties the faults of compiled code to lines of source: those that the audit finds, and indices out of bounds."""

import functools
import itertools
import re
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, compiler_machinery, typed_passes
from numba.core.ir import Return

from sordino.kernels.jit.audit import FAULTS, INDEX_FAULT, MARK
from sordino.kernels.jit.numba_lowering import DirectLower

PACKAGE = Path(__file__).resolve().parents[2]
LIBRARIES = (PACKAGE / "kernels", PACKAGE / "rt", Path(numba.__file__).resolve().parent)
_marks = itertools.count()


@functools.cache
def is_users(file: str) -> bool:
    return not any(map(Path(file).resolve().is_relative_to, LIBRARIES))


class MarkingLower(DirectLower):
    """Puts a call that names the line before each way in which a user's statement could be unsafe.

    Most are error paths that cannot be taken, and the optimiser drops them with their marks. The audit sees the rest.
    """

    def pre_lower(self) -> None:
        super().pre_lower()
        self._is_users = is_users(self.func_ir.loc.filename)
        if not self._is_users and self.has_long_loops():  # Users' code may need inlining to be proved safe.
            self.function.attributes.add("noinline")

    def lower_block(self, block: Any) -> None:
        """numba prints each statement beforehand, in case it has to report an error in it."""
        if self._is_users:
            super().lower_block(block)
            return
        self.pre_block(block)
        for statement in block.body:
            self.loc = statement.loc
            self.lower_inst(statement)

    def lower_inst(self, statement: Any) -> None:
        builder = self.builder
        builder.place = place = f"{statement.loc.filename}, line {statement.loc.line}"
        block, done, old_blocks = builder.block, len(builder.block.instructions), len(builder.function.blocks)
        super().lower_inst(statement)
        if not self._is_users or isinstance(statement, Return):
            return
        added = [*block.instructions[done:]]
        added += [instruction for new in builder.function.blocks[old_blocks:] for instruction in new.instructions]
        if suspects := [*filter(_is_suspect, added)]:
            name = f"{MARK}{next(_marks):09}.{place.encode(errors='replace').hex()}"  # Callees come first.
            mark = ir.Function(builder.module, ir.FunctionType(ir.VoidType(), []), name)
            for suspect in suspects:
                marker = ir.IRBuilder(suspect.parent)
                marker.position_before(suspect)
                marker.call(mark, [])
            builder.position_at_end(builder.block)


def _is_suspect(instruction: Any) -> bool:
    if isinstance(instruction, ir.CallInstr):
        callee = instruction.callee
        is_compiled = isinstance(callee, ir.Function) and callee.name.startswith("_ZN")
        return not is_compiled and (
            not isinstance(callee, ir.Function) or any(re.search(pattern, callee.name) for pattern, _ in FAULTS)
        )
    return isinstance(instruction, ir.Ret)  # Any but a `return` statement's passes an exception on.


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class LowerWithPlaces(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "sordino_lowering"
    lowering_class = MarkingLower


def check_indices() -> None:
    """Make all that this process compiles from now on call `INDEX_FAULT`, where numba's own check would raise."""
    vars(cgutils)["do_boundscheck"] = _emit_index_check


def checks_indices() -> bool:
    return cgutils.do_boundscheck is _emit_index_check


def _emit_index_check(context: Any, builder: Any, index: Any, size: Any, axis: Any = None) -> None:
    with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", index, size)):
        place = context.insert_const_string(builder.module, getattr(builder, "place", "numba"))
        signature = ir.FunctionType(ir.VoidType(), [place.type, index.type, size.type])
        fault = cgutils.get_or_insert_function(builder.module, signature, INDEX_FAULT)
        fault.attributes.add("noreturn")
        builder.call(fault, [place, index, size])
