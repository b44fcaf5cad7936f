"""Output that appears whole or not at all, and never in place of an input."""

import errno
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.base.stamp import is_result

PIPE = Path("-")

_targets: dict[Path, object] = {}  # Both hold only what is being written now.
_name_of_partial: dict[Path, Path] = {}  # A partial file may be handed on as another writer's output.
_making = threading.Lock()


@contextmanager
def whole_or_nothing(path: Path) -> Iterator[Path]:
    """Yield an empty temporary file with the suffix of `path`, and put it in place on success. [thread-safe]

    Missing folders are made and links are followed. Any exception leaves an earlier file intact, and a
    system error comes out as a `SordinoError` that names `path`. A second output to the same file is refused.
    """
    with writing(path), (_copied_in if is_special(path) else _renamed_in)(path) as partial:
        yield partial


@contextmanager
def claimed(path: Path) -> Iterator[Path]:
    """Yield the file that `path` leads to, in a folder that exists, and refuse a second output to it meanwhile."""
    with writing(path):
        if path.is_dir():
            raise UsageError(f"{path}: is a folder; name a file to write")
        target, claim = Path(os.path.realpath(path)), object()
        target.parent.mkdir(parents=True, exist_ok=True)
        if _targets.setdefault(target, claim) is not claim:
            raise UsageError(f"{path}: two outputs would be this one file; give each a name of its own")
        try:
            yield target
        finally:
            del _targets[target]


def write_whole(file: BinaryIO, content: bytes | memoryview) -> int:
    """Write all of `content` to an unbuffered file, which may take less at a time, and return its size."""
    rest = whole = memoryview(content)
    while rest:
        rest = rest[file.write(rest) :]
    return len(whole)


def abandon_all() -> None:
    """Remove every unfinished file, and let no new one begin: the process is about to end without unwinding."""
    _making.acquire()
    for partial in list(_name_of_partial):
        partial.unlink(missing_ok=True)


def refuse_overwriting(output: Path, inputs: Iterable[Path]) -> None:
    """Raise `UsageError` if `output` is one of `inputs`, by any link or spelling, or as standard input, `-`."""
    if str(output) == "-":
        return
    target = Path(os.path.realpath(output))  # Sees through "new/../in.wav" before "new" is made.
    for path in inputs:
        with suppress(OSError):  # What does not exist cannot be lost.
            if os.path.samestat(target.stat(), os.fstat(0) if str(path) == "-" else path.stat()) and target.is_file():
                raise UsageError(f"{output}: writing here would replace the input {path}; choose another name")


def refuse_replacing(output: Path) -> None:
    """For an output whose name the user did not give: raise `UsageError` if a file of theirs has that name."""
    with writing(output):
        if output.is_file() and not is_result(output):
            raise UsageError(f"{output}: is not an earlier result, and would be lost; move it, or name another folder")


def inherit_access(path: Path, earlier: os.stat_result) -> None:
    """Give `path` the permissions and the group of the file that it follows, as far as the disk and our rights go."""
    with suppress(OSError):
        path.chmod(earlier.st_mode & 0o777)
        if sys.platform != "win32":
            os.chown(path, -1, earlier.st_gid)


def is_special(path: Path) -> bool:
    """Tell whether `path` is a device or a named pipe, which can be written to but must never be replaced."""
    return path.exists() and not (path.is_file() or path.is_dir())


def is_stream(path: Path) -> bool:
    """Tell whether `path` is a pipe or a device, which cannot be written or read again."""
    return path == PIPE or is_special(path)


@contextmanager
def writing(name: Path | str) -> Iterator[None]:
    """Turn a system error into one line about the output `name`. A reader that has left is not an error."""
    try:
        yield
    except OSError as error:
        if error.errno in (None, errno.EPIPE):
            raise
        cause = "A file stands where a folder is needed" if error.errno == errno.EEXIST else error.strerror
        remedy = "free some space or write" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "write"
        name = _name_of_partial.get(name, name) if isinstance(name, Path) else name
        raise SordinoError(f"{name}: cannot be written ({cause}); {remedy} somewhere else") from error


@contextmanager
def _renamed_in(path: Path) -> Iterator[Path]:
    with claimed(path) as target:
        partial = target.with_name(f".partial-{os.urandom(6).hex()}{path.suffix}")
        earlier = target.stat() if target.exists() else None
        try:
            _name_of_partial[partial] = _name_of_partial.get(path, path)
            with _making:  # Unlike tempfile's, a new file gets its permissions from the umask.
                partial.touch(0o600 if earlier else 0o666, exist_ok=False)
            yield partial
            if earlier:
                inherit_access(partial, earlier)
            partial.replace(target)
        finally:
            _name_of_partial.pop(partial, None)
            partial.unlink(missing_ok=True)


@contextmanager
def _copied_in(path: Path) -> Iterator[Path]:
    import shutil
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        partial = Path(folder, path.name)
        partial.touch()
        yield partial
        with partial.open("rb") as finished, path.open("wb") as device:
            shutil.copyfileobj(finished, device)
