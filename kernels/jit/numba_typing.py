"""numba's type inference, with views allowed and with answers remembered."""

from typing import Any

from numba import types
from numba.core import compiler_machinery, errors, typed_passes


class StructType(types.Type):  # type: ignore[misc]
    cls: Any


def is_extreme_of_numbers(function: Any, arguments: Any) -> bool:
    """Whether this is `min` or `max` of numbers, for each use of which numba would build a library of its own."""
    is_extreme = isinstance(function, types.Function) and function.typing_key in (min, max)
    return is_extreme and len(arguments) > 1 and all(map(is_number, arguments))


def is_number(value_type: Any) -> bool:
    return isinstance(value_type, types.Integer | types.Float)


class RememberingContext:
    """numba's typing context, which would search all its templates again for each statement, in each round.

    Only operators and the dialect's own calls are remembered: asking about one of numba's also selects its code.
    """

    def __init__(self, context: Any, answers: dict[Any, Any]) -> None:
        self._context, self._answers = context, answers

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_getattr(self, owner: Any, name: str) -> Any:
        if not isinstance(owner, StructType):
            return self._context.resolve_getattr(owner, name)
        return self._remembered((owner, name), self._context.resolve_getattr, owner, name)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        if is_extreme_of_numbers(function, arguments) and not keywords:
            numbers = [*map(types.unliteral, arguments)]
            return self._context.unify_types(*numbers)(*numbers)
        if keywords or not _has_one_answer(function):
            return self._context.resolve_function_type(function, arguments, keywords)
        return self._remembered((function, *arguments), self._context.resolve_function_type, function, arguments, {})

    def _remembered(self, key: Any, resolve: Any, *question: Any) -> Any:
        if key not in self._answers:
            self._answers[key] = resolve(*question)
        return self._answers[key]


def _has_one_answer(function: Any) -> bool:
    if isinstance(function, types.BoundFunction):
        return isinstance(function.this, StructType)
    key = function.typing_key if isinstance(function, types.Function) else None
    return key in (bool, len, range, slice) or str(getattr(key, "__module__", "")).startswith(("_operator", "sordino."))


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class InferTypes(typed_passes.NopythonTypeInference):  # type: ignore[misc]
    """Without reference counts numba forbids returning an array. Ours are views of memory that the host keeps alive."""

    _name = "sordino_type_inference"

    def __init__(self) -> None:
        super().__init__()
        self._answers: dict[Any, Any] = {}

    def run_pass(self, state: Any) -> Any:
        typing, target = state.typingctx, state.targetctx
        state.typingctx, state.targetctx = RememberingContext(typing, self._answers), target.subtarget(enable_nrt=True)
        try:
            return super().run_pass(state)
        except errors.NumbaError as error:
            if place := getattr(error, "loc", None):  # Some messages lack it, such as that of an undefined name.
                error.patch_message(f'{error}\nFile "{place.filename}", line {place.line}')
            raise
        finally:
            state.typingctx, state.targetctx = typing, target
