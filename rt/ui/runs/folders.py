"""The runner of the verbs on files and folders: which result goes where, all cores, one progress bar."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from sordino.rt.base.atomic import PIPE, refuse_overwriting, refuse_replacing
from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.base.stamp import RESULT, stamp
from sordino.rt.tasks.files import audio_files_in, names_a_folder, namesake
from sordino.rt.ui.messages import tell
from sordino.rt.ui.progress import ProgressBar

T = TypeVar("T")
Advance = Callable[[int, int | None], None]  # Takes the frames done, and in all. It raises if the run is stopped.
Write = Callable[[Path, Path, Advance], list[str]]  # Takes a source and its target, and returns remarks.
RESULT_SUFFIXES = ".csv", ".mid", ".midi", ".npz", ".png"  # Like audio's, they tell a file's name from a new folder's.


class Files(NamedTuple):
    """What the user named: files, folders or a pipe, and where the results go."""

    sources: Sequence[Path]
    target: Path
    has_slash: bool = False  # Which makes the target a folder, even for one file.

    @property
    def are_several(self) -> bool:
        return len(self.sources) > 1 or _is_folder(self.sources[0])

    @property
    def go_to_folder(self) -> bool:
        return self.are_several or self.has_slash or _is_folder(self.target)


def write_each(
    files: Files,
    write: Write,
    *,
    suffix: str | None = None,
    inputs: Iterable[Path] = (),
) -> None:
    """Call `write` for each audio file. In a folder, a result has its source's name, with any `suffix`.

    No result may replace a source or one of the other `inputs`, nor in a folder a file that is no earlier result.
    """
    in_folder = files.go_to_folder
    targets = _namesakes(files, suffix) if in_folder else {files.sources[0]: files.target}
    _refuse_inputs(targets.values(), [*targets, *inputs])

    def work(source: Path, advance: Advance) -> list[str]:
        if in_folder:
            refuse_replacing(targets[source])
        remarks = write(source, targets[source], advance)
        if targets[source] != PIPE and targets[source].is_file():
            stamp(targets[source], RESULT if in_folder else None)
        return remarks

    # The next program in a pipe may be drawing on the terminal.
    run_each(list(targets), work, lambda source, remarks: tell(*remarks), shows_bar=files.target != PIPE)


def run_each(
    sources: Sequence[Path], work: Callable[[Path, Advance], T], report: Callable[[Path, T], None], *, shows_bar: bool
) -> None:
    """Call `work` on all cores, and `report` its results in order. A bad file is told of, and stops no other."""
    if len(sources) == 1:  # On this thread, where a signal ends even a wait for a pipe.
        with ProgressBar(sources[0].name, is_shown=shows_bar) as bar:
            result = work(sources[0], bar.advance_to)
        report(sources[0], result)
        return
    failures: list[str] = []
    with ProgressBar(f"{len(sources)} files", is_shown=shows_bar) as bar:
        progress = _Progress(sources, bar)
        threads = ThreadPoolExecutor(os.cpu_count())  # Threads suffice: compiled code runs without the GIL.
        try:
            jobs = [threads.submit(progress.run, work, source) for source in sources]
            for source, job in zip(sources, jobs, strict=True):
                try:
                    report(source, job.result())
                except SordinoError as error:
                    if failures[-1:] == [str(error)]:  # It names no file, so it would be the same for all.
                        raise SordinoError(f"that stops all {len(sources)} files") from None
                    failures.append(str(error))
                    tell(str(error))
        finally:
            progress.is_abandoned = True
            threads.shutdown(cancel_futures=True)
    if failures:
        raise SordinoError(f"{len(failures)} of {len(sources)} files failed; {len(sources) - len(failures)} are done")


class _Progress:
    """The work done on several files, each weighed by its size. [thread-safe]"""

    def __init__(self, sources: Sequence[Path], bar: ProgressBar) -> None:
        self._sizes = {source: status.st_size if (status := _status(source)) else 0 for source in sources}
        self._bar, self._lock, self._done_bytes, self._all_bytes = bar, threading.Lock(), 0, sum(self._sizes.values())
        self.is_abandoned = False

    def run(self, work: Callable[[Path, Advance], T], source: Path) -> T:
        counted_bytes = 0

        def advance(done_frames: int, frames: int | None) -> None:
            nonlocal counted_bytes
            if self.is_abandoned:
                raise InterruptedError
            done_bytes = self._sizes[source] * min(done_frames, frames) // frames if frames else 0
            with self._lock:
                self._done_bytes, counted_bytes = self._done_bytes + done_bytes - counted_bytes, done_bytes
                self._bar.advance_to(self._done_bytes, self._all_bytes)

        try:
            return work(source, advance)
        finally:
            advance(1, 1)


def _namesakes(files: Files, suffix: str | None) -> dict[Path, Path]:
    """A folder's files keep their sub-folders. Among several INPUTs they also keep its name, as with `cp -r`."""
    folder = files.target
    if PIPE in files.sources:
        raise UsageError("a pipe has no name to give its result; give - as the only INPUT, and name a file with -o")
    is_new_file = not folder.exists() and folder.suffix.lower() in RESULT_SUFFIXES
    if folder.is_file() or (not files.has_slash and (is_new_file or not names_a_folder(folder))):
        if stray := next((path for path in files.sources if not path.exists()), None):
            raise UsageError(f"{stray}: is taken for an INPUT, but there is no such file")
        raise UsageError(f"{folder}: a folder or several INPUTs give a folder of results; name a folder")
    targets, takers = dict[Path, Path](), dict[str, Path]()
    for named in files.sources:
        own_name = Path(os.path.abspath(named)).name if len(files.sources) > 1 else ""  # noqa: PTH100 - Links keep theirs.
        for source in audio_files_in(named) if named.is_dir() else [named]:
            name = Path(source.name) if source == named else own_name / source.relative_to(named)
            target = folder / (name.with_suffix(suffix) if suffix else namesake(name))
            # Some disks ignore letter case. One that holds both sources side by side does not.
            other = takers.setdefault(str(target).casefold(), source)
            if other != source and (target == targets[other] or other.parent != source.parent):
                raise UsageError(f"{other} and {source} would both give {target}; rename one")
            targets[source] = target
    return targets


def _refuse_inputs(targets: Iterable[Path], inputs: Sequence[Path]) -> None:
    """Before any work. The inputs are sorted by inode, or the time would grow with the square of their number."""
    by_inode: dict[int | None, list[Path]] = {}
    for path in inputs:
        by_inode.setdefault(status.st_ino if (status := _status(path)) else None, []).append(path)
    for target in targets:
        if status := _status(Path(os.path.realpath(target))):
            refuse_overwriting(target, by_inode.get(status.st_ino, []))


def _status(path: Path) -> os.stat_result | None:
    with suppress(OSError):
        return os.fstat(0) if path == PIPE else path.stat()
    return None


def _is_folder(path: Path) -> bool:
    return path != PIPE and path.is_dir()
