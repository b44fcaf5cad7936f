"""The file of a live recording. A take cannot be made again, so it is written in place and replaces nothing."""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from sordino.rt.base.atomic import claimed, inherit_access, write_whole, writing
from sordino.rt.base.errors import SordinoError
from sordino.rt.base.remarks import log


class TakeFile:
    """Write to the unbuffered `file` in steps, each of which leaves it fit to play."""

    def __init__(self, file: BinaryIO, path: Path, earlier: Path | None) -> None:
        self.file, self._path, self._earlier = file, path, earlier
        self.whole_bytes = 0
        self.failure: SordinoError | None = None

    @contextmanager
    def step(self) -> Iterator[None]:
        """Keep what the `with` block writes. If that fails, tell of it and set `failure`; take no more steps then."""
        try:
            with writing(self._path):
                yield
        except SordinoError as error:
            log.warning("%s. The audio goes on, unrecorded", error)
            self.failure = error
            self.cut_back(error)
        else:
            self.whole_bytes = os.fstat(self.file.fileno()).st_size
            if self._earlier and self.whole_bytes:
                log.warning("%s: the earlier file of this name is now %s", self._path, self._earlier.name)
                self._earlier = None

    def put(self, offset: int, content: bytes) -> None:
        """Write what makes the file grow first, so that a full disk leaves the bytes before it as they were."""
        inside_bytes = max(self.file.seek(0, os.SEEK_END) - offset, 0)
        for start, part in (offset + inside_bytes, content[inside_bytes:]), (offset, content[:inside_bytes]):
            self.file.seek(start)
            write_whole(self.file, part)

    def rewrite(self, content: bytes) -> None:
        """Put `content` in place of all, as one step."""
        if not self.failure:
            with self.step():
                self.put(0, content)
                self.file.truncate(len(content))

    def cut_back(self, error: BaseException) -> None:
        """Drop the torn step if the disk has failed. After any other error, an encoder can still end the file."""
        if isinstance(error.__cause__, OSError):
            self.file.truncate(self.whole_bytes)


@contextmanager
def open_take(path: Path) -> Iterator[TakeFile]:
    """Yield a new file under its own name. However the `with` block ends, the whole steps are kept. [thread-safe]

    An earlier file of that name moves aside, and back again if the new one gets nothing.
    """
    with claimed(path) as target:
        earlier = _move_aside(target)
        take, is_kept = None, False
        try:
            with target.open("x+b", buffering=0) as file:
                take = TakeFile(file, path, earlier)
                if earlier and os.access(earlier, os.W_OK):  # An encoder opens the file again.
                    inherit_access(target, earlier.stat())
                try:
                    with writing(path):
                        yield take
                    if take.failure:
                        raise take.failure
                    is_kept = os.fstat(file.fileno()).st_size > 0
                except BaseException as error:
                    take.cut_back(error)
                    is_kept = take.whole_bytes > 0
                    if is_kept and isinstance(error, SordinoError):
                        raise SordinoError(f"{take.failure or error}; the recording up to there is kept") from error
                    raise
        finally:
            if take and not is_kept:
                target.unlink(missing_ok=True)
            if earlier and not is_kept and not target.exists():
                earlier.rename(target)


def _move_aside(path: Path) -> Path | None:
    """Give the file `path`, if there is one, the first free name like `take.earlier.wav`, and return that."""
    if not path.is_file():
        return None
    names = (path.with_stem(f"{path.stem}.earlier{count if count > 1 else ''}") for count in itertools.count(1))
    return path.rename(next(name for name in names if not os.path.lexists(name)))
