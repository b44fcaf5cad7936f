"""Object code on disk, named by the processor and by all the source that can have gone into it."""

import functools
import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

import platformdirs

from sordino.rt.base.atomic import whole_or_nothing
from sordino.rt.base.errors import SordinoError
from sordino.rt.base.remarks import log

PACKAGE = Path(__file__).parents[2]
COMPILER = "sordino.kernels.jit.compiler", "sordino.rt.compiled.objects"
DIGEST_BYTES = hashlib.sha256().digest_size
IMPORT = re.compile(rb"^from (sordino[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


def cache_folder() -> Path:
    return Path(os.environ.get("SORDINO_CACHE") or platformdirs.user_cache_dir("sordino"))


def code_path(name: str, modules: Iterable[str], circumstances: str) -> Path:
    """Return where the code of our own `modules` belongs. Whatever they import may hold a constant that they read."""
    digest = hashlib.sha256(circumstances.encode())
    reached, waiting = set(), {*modules, *COMPILER}
    while waiting:
        reached |= waiting
        waiting = {imported for module in waiting for imported in _imports(module)} - reached
    for module in sorted(reached):
        digest.update(_source(module))
    return cache_folder() / "code" / f"{name}-{digest.hexdigest()[:16]}.o"


def read_code(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    code, digest = stored[:-DIGEST_BYTES], stored[-DIGEST_BYTES:]
    return code if hashlib.sha256(code).digest() == digest else None  # LLVM aborts on a damaged object.


def write_code(path: Path, code: bytes) -> None:
    try:
        with whole_or_nothing(path) as temporary:
            temporary.write_bytes(code + hashlib.sha256(code).digest())
    except (OSError, SordinoError):
        if read_code(path) is None:  # Windows cannot replace an entry that another process has made, and is reading.
            _warn_of_unwritable(cache_folder())


@functools.cache
def _warn_of_unwritable(folder: Path) -> None:
    remedy = "set SORDINO_CACHE to a folder that can"
    log.warning("%s: cannot be written, so every run compiles again; %s", folder, remedy)


@functools.cache
def _source(module: str) -> bytes:
    """A name that was imported from a package may be no module, and then has none."""
    path = _path_of(module) / "__init__.py" if _is_package(module) else _path_of(module).with_suffix(".py")
    return path.read_bytes() if path.exists() else b""


@functools.cache
def _imports(module: str) -> set[str]:
    """Compiled code sees only a module's globals, and we import our own modules in no other form than `from`."""
    found = set()
    for package, names in IMPORT.findall(_source(module)):
        found.add(package := package.decode())
        if _is_package(package):
            found |= {f"{package}.{name}" for name in re.findall(r"\w+", names.decode())}
    return found


def _is_package(module: str) -> bool:
    return _path_of(module).is_dir()


@functools.cache
def _path_of(module: str) -> Path:
    return PACKAGE.joinpath(*module.split(".")[1:])
