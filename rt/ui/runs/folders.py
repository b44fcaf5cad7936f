"""The runner of the verbs on files and folders: which result goes where, all cores, one progress bar."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeVar

from sordino.rt.base.atomic import PIPE, refuse_overwriting, refuse_replacing, whole_or_nothing
from sordino.rt.base.errors import MisfitError, SordinoError, UsageError
from sordino.rt.base.remarks import held_remarks, remark
from sordino.rt.base.stamp import RESULT, stamp
from sordino.rt.engine.callback import LARGEST_SAMPLE
from sordino.rt.io.audiofile.formats import AUDIO_SUFFIXES, Audio, AudioFormat, Reader
from sordino.rt.io.audiofile.reader import open_reader
from sordino.rt.tasks.files import Watcher, audio_files_in, finite_blocks, names_a_folder, namesake
from sordino.rt.ui.progress import ProgressBar

T = TypeVar("T")
Advance = Callable[[int, int | None], None]  # Takes the frames done, and in all. It raises if the run is stopped.
PICTURE, MIDI_FILE = (".png",), (".mid", ".midi")
RESULT_SUFFIXES = ".csv", ".mid", ".midi", ".npz", ".png"  # Like audio's, they tell a file's name from a new folder's.


class Files(NamedTuple):
    """What the user named: files, folders or a pipe, and where the results go."""

    sources: Sequence[Path]
    target: Path
    has_slash: bool = False  # Which makes the target a folder, even for one file.
    raw: AudioFormat | None = None
    plot: Path | None = None

    @property
    def are_several(self) -> bool:
        return len(self.sources) > 1 or _is_folder(self.sources[0])

    @property
    def go_to_folder(self) -> bool:
        return self.are_several or self.has_slash or _is_folder(self.target)


class Job(NamedTuple):
    """One file's part of a run."""

    source: Path
    target: Path
    raw: AudioFormat | None
    picture: Path | None  # To draw in, if one is wanted.
    inputs: Sequence[Path]  # All that the run reads.
    advance: Advance

    @contextmanager
    def reading(self, watch: Watcher | None = None) -> Iterator[Reader]:
        """Yield the source with finite blocks, which move the progress bar. For a picture, `watch` sees them."""

        def blocks() -> Iterator[Audio]:
            frames = 0
            for block in finite_blocks(reader.blocks(), self.source, float(LARGEST_SAMPLE)):
                self.advance(frames := frames + len(block), reader.frames)
                if watch and self.picture:
                    watch(reader, block)
                yield block

        with open_reader(self.source, raw=self.raw) as reader:
            yield replace(reader, blocks=blocks)


def write_each(
    files: Files,
    write: Callable[[Job], None],
    *,
    suffix: str | None = None,
    inputs: Iterable[Path] = (),
    members: Sequence[str] = (),
) -> None:
    """Call `write` for each audio file. In a folder, a result has its source's name, with any `suffix`.

    With `members`, each result is itself a folder, of files with these names.
    No result may replace a source or one of the other `inputs`, nor in a folder a file that is no earlier result.
    """
    in_folder = files.are_several if members else files.go_to_folder
    targets = _namesakes(files, "" if members else suffix) if in_folder else {files.sources[0]: files.target}
    inputs = [*targets, *inputs]
    _refuse_inputs((target / name for target in targets.values() for name in members or [""]), inputs)

    def work(source: Path, advance: Advance) -> None:
        target = targets[source]
        if in_folder and not members:
            refuse_replacing(target)
        with (
            _naming(source, target) if len(targets) > 1 else nullcontext(),
            reserved(files.plot, PICTURE, inputs) if files.plot else nullcontext() as picture,
        ):
            write(Job(source, target, files.raw, picture, inputs, advance))
        if target != PIPE and target.is_file():
            stamp(target, RESULT if in_folder else None)

    # The next program in a pipe may be drawing on the terminal.
    run_each(list(targets), work, lambda source, result: None, shows_bar=files.target != PIPE)


@contextmanager
def _naming(source: Path, target: Path) -> Iterator[None]:
    """Say which of several files a plugin speaks of, since it knows no file."""
    try:
        with held_remarks() as lines:
            yield
    except MisfitError as error:
        raise MisfitError(f"{source}: {error}") from error
    remark(*(line if line.startswith((str(source), str(target))) else f"{source}: {line}" for line in lines))


@contextmanager
def reserved(path: Path, suffixes: tuple[str, ...], inputs: Iterable[Path]) -> Iterator[Path]:
    """Refuse a bad name for a picture or the like before the work, and yield the file that gets it on success."""
    if path.suffix.lower() not in suffixes:
        raise UsageError(f"{path}: only {suffixes[0]} can be written here; end its name so")
    refuse_overwriting(path, inputs)
    with whole_or_nothing(path) as partial:
        yield partial


def reserved_model(path: Path, inputs: Iterable[Path]) -> AbstractContextManager[Path]:
    """Like `reserved`, for a file of arrays, which may have any name that is not a recording's."""
    refuse_overwriting(path, inputs)
    if path == PIPE or path.suffix.lower() in AUDIO_SUFFIXES:
        raise UsageError(f"{path}: what is learned is a file, and no audio; name it like mine.words or me.voice")
    return whole_or_nothing(path)


def run_each(
    sources: Sequence[Path], work: Callable[[Path, Advance], T], report: Callable[[Path, T], None], *, shows_bar: bool
) -> None:
    """Call `work` on all cores, and `report` its results and remarks in order. A bad file stops no other."""

    def quietly(source: Path, advance: Advance) -> tuple[T, list[str]]:
        with held_remarks() as remarks:
            return work(source, advance), remarks

    def finish(source: Path, result: T, remarks: list[str]) -> None:
        remark(*remarks)
        report(source, result)

    if len(sources) == 1:  # On this thread, where a signal ends even a wait for a pipe.
        with ProgressBar(sources[0].name, is_shown=shows_bar) as bar:
            outcome = quietly(sources[0], bar.advance_to)
        finish(sources[0], *outcome)
        return
    failures: list[str] = []
    with ProgressBar(f"{len(sources)} files", is_shown=shows_bar) as bar:
        progress = _Progress(sources, bar)
        threads = ThreadPoolExecutor(os.cpu_count())  # Threads suffice: compiled code runs without the GIL.
        try:
            jobs = [threads.submit(progress.run, quietly, source) for source in sources]
            for source, job in zip(sources, jobs, strict=True):
                try:
                    finish(source, *job.result())
                except SordinoError as error:
                    if failures[-1:] == [str(error)]:  # It names no file, so it would be the same for all.
                        raise SordinoError(f"that stops all {len(sources)} files") from None
                    failures.append(str(error))
                    remark(str(error))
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
            target = folder / (namesake(name) if suffix is None else name.with_suffix(suffix))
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
