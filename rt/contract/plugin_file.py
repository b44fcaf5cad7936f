"""Plugins, and other classes, from users' `.py` files."""

import contextlib
import functools
import hashlib
import os
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.base.limits import MAX_PLUGIN_FILE_BYTES
from sordino.rt.contract.plugin import Plugin

Base = TypeVar("Base")
PYTHON_METHODS = ("__init__", "check", "load")


def plugin_in_file(name: str | os.PathLike[str]) -> type[Plugin]:
    """Run the file as it is now, and return the plugin that it defines: the same class while its text is the same."""
    path = Path(os.path.expanduser(name)).absolute()  # noqa: PTH111 - Path's would raise.
    return plugin_in_source(path, read_source(path))


def read_source(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise UsageError(f"{path}: no such plugin file")
        if path.stat().st_size > MAX_PLUGIN_FILE_BYTES:
            raise UsageError(f"{path}: a plugin file has at most {MAX_PLUGIN_FILE_BYTES >> 20} MiB")
        return path.read_bytes()
    except OSError as error:
        raise SordinoError(f"{path}: {error.strerror}") from error


def classes_in_source(path: Path, source: bytes, base: type[Base]) -> list[type[Base]]:
    """Run the file's text. Not by `import`, whose bytecode goes stale when a file is saved twice in a second."""
    if b"\0" in source:
        raise SordinoError(f"{path}: is not UTF-8 text; save it as that")
    module = ModuleType(f"plugin_file_{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # Annotations in quotes are looked up there.
    with _blaming(path):
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    classes = [each for each in vars(module).values() if isinstance(each, type) and issubclass(each, base)]
    return [cls for cls in dict.fromkeys(classes) if cls.__module__ == module.__name__]


@functools.cache
def plugin_in_source(path: Path, source: bytes) -> type[Plugin]:
    own = classes_in_source(path, source, Plugin)
    for cls in own:
        for name in vars(cls).keys() & PYTHON_METHODS:
            setattr(cls, name, _blaming(path, passing=SordinoError)(vars(cls)[name]))
    plugins = [cls for cls in own if not any(cls in other.__bases__ for other in own)]
    if len(plugins) != 1:
        found = " and ".join(cls.__name__ for cls in plugins) or "none"
        raise SordinoError(f"{path}: a plugin file defines one subclass of sordino.Plugin, but this has {found}")
    plugin = plugins[0]
    plugin.reference, plugin.source_file, plugin.source_text = str(path), path, source
    return plugin


def remake(path: Path, source: bytes, settings: dict[str, Any]) -> Plugin:
    """What a pickle calls. The file may have changed since, or be on another machine."""
    return plugin_in_source(path, source)(**settings)


@contextlib.contextmanager
def _blaming(path: Path, passing: type[Exception] | tuple[()] = ()) -> Iterator[None]:
    """Turn what the file's Python raises into one line that names the place."""
    try:
        yield
    except passing:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        if isinstance(error, SystemExit) and isinstance(error.code, int) and error.code > 128:
            raise  # The command line's answer to a signal, which only happened to arrive here.
        lines, text = [frame.lineno for frame in frames if frame.filename == str(path)], str(error)
        if isinstance(error, SyntaxError) and not lines:
            lines, text = [error.lineno], error.msg
        place = f", line {lines[-1]}" if lines and lines[-1] else ""
        kind = [] if isinstance(error, SordinoError) else [type(error).__name__]
        cause = ": ".join([*kind, *text.strip().splitlines()[:1]])
        raise SordinoError(f"{path}{place}: {cause}") from error
