"""What is compiled together into one object file."""

import functools
import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self, get_type_hints

from sordino.kernels.jit.struct import NestedField, Struct


class CompilationUnit:
    """Some functions, or methods of `owner`. `allowed` names the calls that the audit would otherwise refuse."""

    def __init__(
        self, functions: dict[str, Callable[..., Any]], owner: type[Struct] | None = None, allowed: Iterable[str] = ()
    ) -> None:
        self.functions, self._owner, self.allowed = functions, owner, frozenset(allowed)
        sources: list[Any] = [*(_structs_in(owner) if owner else ()), *functions.values()]
        self.modules: set[str] = {source.__module__ for source in sources}
        self.is_built_in = all(module.startswith("sordino.") for module in self.modules)
        self.name = f"{sources[0].__module__}.{sources[0].__qualname__}"
        if not self.is_built_in:  # Users' classes may be namesakes.
            self.name += f".{id(sources[0])}"

    @classmethod
    def of_functions(cls, *functions: Callable[..., Any], allowed: Iterable[str] = ()) -> Self:
        return cls({function.__name__: function for function in functions}, None, allowed)

    @classmethod
    def of_methods(cls, owner: type[Struct], names: Iterable[str]) -> Self:
        return cls({name: getattr(owner, name) for name in names}, owner)

    def symbol_of(self, name: str) -> str:
        """Return a function's name in C, which no other unit has."""
        return re.sub(r"\W", "_", f"{self.name}_{name}", flags=re.ASCII)

    @functools.cached_property
    def exports(self) -> dict[str, tuple[Callable[..., Any], list[Any]]]:
        """Each function by its symbol, with the types of its arguments and then of its result."""
        return {self.symbol_of(name): (each, self._annotations(each)) for name, each in self.functions.items()}

    def _annotations(self, function: Callable[..., Any]) -> list[Any]:
        """A method that overrides another needs none of its own."""
        declared, owner = function, self._owner
        for base in inspect.getmro(owner) if owner else ():
            declared = vars(base).get(function.__name__, declared)
        hints = get_type_hints(declared, include_extras=True)
        result = hints.pop("return")
        return [*([owner] if owner else []), *hints.values(), None if result is type(None) else result]


def _structs_in(cls: type[Struct]) -> Iterator[type[Struct]]:
    yield cls
    for field in cls.fields.values():
        if isinstance(field, NestedField):
            yield from _structs_in(field.annotation)
