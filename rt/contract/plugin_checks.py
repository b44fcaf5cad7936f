"""Mistakes in the Python of users' plugins that would otherwise crash, or give silence with no message."""

import ctypes
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from sordino.kernels.jit.struct import WORD_BYTES, ArrayField, Field, NestedField, Struct, memory_of
from sordino.rt.base.errors import SordinoError
from sordino.rt.contract.parameters import Parameter

if TYPE_CHECKING:
    from sordino.rt.contract.plugin import Plugin

HOST_NAMES = {"address", "keep_alive", "name", "reference"}  # Those that `dir` does not find in a base class.
SET_BY_LAYOUT = "latency_frames", "hop_frames"
CALLED_BY_HOST = "check", "layout", "load", "init", "process", "process_frame", "work", "apply_work"


def is_users_class(cls: type) -> bool:
    return not cls.__module__.startswith("sordino.") and "is_specialised" not in vars(cls)


def check_class(cls: type["Plugin"]) -> None:
    """Raise `SordinoError` for a mistake in the class's body, and have its `__init__` checked whenever it runs."""
    for name, value in vars(cls).items():
        if fault := _fault_in(cls, name, value):
            raise SordinoError(f"{cls.__name__}.{name} {fault}")
    if "__init__" in vars(cls):
        cls.__init__ = _checked(vars(cls)["__init__"])  # type: ignore[method-assign]


def names_used_by(cls: type, *methods: str) -> set[str]:
    """Return the attributes and globals that these methods mention, or that any method does."""
    members = (member for base in cls.__mro__ for member in vars(base).items())
    chosen = (each for name, each in members if inspect.isfunction(each) and (not methods or name.endswith(methods)))
    return {name for each in chosen for name in each.__code__.co_names}


def check_layout(plugin: "Plugin", header: "Plugin") -> None:
    """Raise `SordinoError` if the plugin, laid out as in `header`, would reach outside its memory."""
    cls = type(plugin)
    if not is_users_class(cls):
        return

    def is_negative(struct: Struct, field: Field) -> bool:
        return min((ctypes.c_int64 * (field.size_bytes // WORD_BYTES)).from_address(_place(struct, field))[1:]) < 0

    for name in (*(name for name in SET_BY_LAYOUT if getattr(header, name) < 0), *_arrays_in(header, is_negative)):
        raise SordinoError(f"{cls.__name__}.layout() gives {name} a negative size; keep it at 0 or more")
    for side, ports in (("input", plugin.audio_inputs), ("output", plugin.audio_outputs)):
        if not ports and side in names_used_by(cls, "process") - cls.fields.keys():
            raise SordinoError(f"{cls.__name__} uses block.{side}, but has no audio_{side}s; drop one or the other")


def load_state(plugin: "Plugin", state: "Plugin") -> None:
    """Call the plugin's `load`, after which every array must have its memory."""
    cls, before = type(plugin), _header_of(plugin)
    plugin.load(state)
    if not is_users_class(cls):
        return
    if _header_of(plugin) != before:
        raise SordinoError(
            f"{cls.__name__}.load() sets a field of self, which holds only settings; set state's instead"
        )
    for path in _arrays_in(state, lambda struct, field: not ctypes.c_int64.from_address(_place(struct, field)).value):
        name, is_nested, _ = path.partition(".")
        if name not in names_used_by(cls, "layout"):  # Otherwise it may be left out on purpose, at some settings.
            cure = f"self.{name}.layout(arena)" if is_nested else f"self.{name} = arena.{_maker_of(cls.fields[name])}"
            raise SordinoError(f"{cls.__name__}.{path} has no size; in layout(self, arena), write {cure}")


def _fault_in(cls: type["Plugin"], name: str, value: object) -> str | None:
    base = cls.__bases__[0]
    inherited = getattr(base, name, None)
    if isinstance(inherited, Parameter):
        return None if isinstance(value, Parameter) else "is a parameter; declare it again, as with number()"
    if name in SET_BY_LAYOUT:
        return f"does not belong in the class's body; set self.{name} in layout(self, arena)"
    if isinstance(inherited, Field) or (isinstance(value, Field) and name in {*dir(base), *HOST_NAMES}):
        # A tremolo's `rate_hz` would be overwritten with the sample rate.
        return f"hides {base.__name__}'s own {name}; choose another name"
    if name in ("audio_inputs", "audio_outputs") and not isinstance(value, tuple | list):
        return 'is a tuple of the ports\' names, such as ("in",), or () for none; the host sets the channels'
    if name in CALLED_BY_HOST and inspect.isfunction(value) and inspect.isfunction(inherited):
        arguments = list(inspect.signature(inherited).parameters)
        try:
            inspect.signature(value).bind(*arguments)
        except TypeError:
            return f"has the wrong arguments; write def {name}({', '.join(arguments)})"
    if isinstance(value, NestedField) and is_users_class(value.annotation):
        part = value.annotation
        if "__init__" in vars(part):
            return f"never runs {part.__name__}.__init__; rename that to init, and call it in the plugin's init()"
        if any(isinstance(field, Parameter) for field in part.fields.values()):
            return f"cannot hold parameters; move those of {part.__name__} to the plugin, and pass it their values"
    return None


def _checked(init: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(init)
    def checked(plugin: "Plugin", *arguments: Any, **settings: Any) -> None:
        Struct.__init__(plugin)  # A stand-in, which takes what is set before `Plugin.__init__` replaces it.
        stand_in, name = Struct.at(plugin.address, plugin.keep_alive), type(plugin).__name__
        init(plugin, *arguments, **settings)
        if plugin.address == stand_in.address or memory_of(stand_in).any():
            raise SordinoError(
                f"{name}.__init__ must begin with super().__init__(**settings), and is not for state: declare state "
                "in the class, like `phase: float`, and give it its first value in init(self)"
            )
        for path in _arrays_in(plugin, lambda struct, field: _place(struct, field) in struct.keep_alive):
            raise SordinoError(
                f"{name}.__init__ sets the array {path}, but state gets its size in layout(self, arena), "
                "and its values in init(self) or load(self, state)"
            )

    return checked


def _arrays_in(struct: Struct, is_wanted: Callable[[Struct, Field], bool]) -> Iterator[str]:
    for name, field in struct.fields.items():
        if isinstance(field, NestedField):
            yield from (f"{name}.{inner}" for inner in _arrays_in(getattr(struct, name), is_wanted))
        elif isinstance(field, ArrayField) and is_wanted(struct, field):
            yield name


def _place(struct: Struct, field: Field) -> int:
    return struct.address + field.offset


def _header_of(struct: Struct) -> bytes:
    return ctypes.string_at(struct.address, struct.header_bytes)


def _maker_of(field: Any) -> str:
    makers = {"float32": "floats(size)", "float64": "doubles(size)", "int64": "ints(size)"}
    return "matrix(rows, columns)" if field.span.ndim == 2 else makers[field.span.dtype.__name__]
