"""What users write in good faith, and numba would compile to something else."""

import operator
from typing import Any

from numba import TypingError, types
from numba.core import compiler_machinery, ir, ir_utils

from sordino.kernels.jit.numba_typing import StructType

COMPARISONS = operator.eq, operator.ne, operator.contains, operator.is_, operator.is_not


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class ResolveChoices(compiler_machinery.FunctionPass):  # type: ignore[misc]
    """A choice is stored as an index, so a name that it is compared with becomes one too: `self.wave == "sine"`."""

    _name = "sordino_choices"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        code = state.func_ir
        code._definitions = ir_utils.build_definitions(code.blocks)
        for block in code.blocks.values():
            for statement in list(block.find_insts(ir.Assign)):
                if _is_comparison(test := statement.value):
                    for choice, side in ((test.lhs, "rhs"), (test.rhs, "lhs")):
                        indices = _indices(state, choice, getattr(test, side))
                        if indices is not None:
                            constant = block.scope.make_temp(test.loc)
                            assignment = ir.Assign(ir.Const(indices, test.loc), constant, test.loc)
                            block.body.insert(block.body.index(statement), assignment)
                            setattr(test, side, constant)
        code._definitions = ir_utils.build_definitions(code.blocks)
        return True


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=True)
class RefuseMistakes(compiler_machinery.AnalysisPass):  # type: ignore[misc]
    """Refuses comparisons that can never hold, and writes to arrays that have no memory yet."""

    _name = "sordino_mistakes"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for statement in (statement for block in state.func_ir.blocks.values() for statement in block.body):
            if fault := _fault_of(statement, state):
                raise TypingError(fault, statement.loc)
        return False


def _fault_of(statement: Any, state: Any) -> str | None:
    if isinstance(statement, ir.SetItem | ir.StaticSetItem) and state.func_id.func_name == "layout":
        return "arrays have no memory until layout() is over; fill them in init(), where they start as zeros"
    if not (isinstance(statement, ir.Assign) and _is_comparison(test := statement.value)):
        return None
    sides = [state.typemap[side.name] for side in (test.lhs, test.rhs)]
    kinds = [
        types.unliteral(each) for side in sides for each in (side if isinstance(side, types.BaseTuple) else [side])
    ]
    if not any(isinstance(kind, types.Number) for kind in kinds):
        return None
    if types.unicode_type in kinds:
        return 'a number never equals a text; test a switch with `if self.mute:`, and a choice with self.wave == "sine"'
    if types.boolean in kinds and test.fn in (operator.is_, operator.is_not):
        return "a number is never True or False itself; test a switch with `if self.mute:`"
    return None


def _is_comparison(value: Any) -> bool:
    return isinstance(value, ir.Expr) and value.op == "binop" and value.fn in COMPARISONS


def _indices(state: Any, choice: Any, names: Any) -> int | tuple[int, ...] | None:
    """Return the index of a constant name, or of each of several, if `choice` is an argument's field with options."""
    field, given = _definition(state, choice), _definition(state, names)
    is_several = getattr(given, "op", None) == "build_tuple"
    listed = [
        ir_utils.guard(ir_utils.find_const, state.func_ir, each) for each in (given.items if is_several else [names])
    ]
    owner = _definition(state, field.value) if getattr(field, "op", None) == "getattr" else None
    struct = state.args[owner.index] if isinstance(owner, ir.Arg) else None
    options = getattr(struct.cls.fields.get(field.attr), "options", None) if isinstance(struct, StructType) else None
    if not (options and listed and all(isinstance(name, str) for name in listed)):
        return None
    if unknown := [name for name in listed if name not in options]:
        raise TypingError(f"{field.attr} is never {unknown[0]!r}; its options are {', '.join(options)}", field.loc)
    return tuple(map(options.index, listed)) if is_several else options.index(listed[0])


def _definition(state: Any, variable: Any) -> Any:
    return ir_utils.guard(ir_utils.get_definition, state.func_ir, variable)
