"""File and folder runs as the command line shows them: with progress, remarks and a picture."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from sordino.rt.errors import SordinoError, UsageError
from sordino.rt.files import pair_files, render_file, render_files
from sordino.rt.graphs.graph import Graph
from sordino.rt.io.atomic import refuse_overwriting, whole_or_nothing
from sordino.rt.io.audiofile.formats import AUDIO_SUFFIXES, PIPE, AudioFormat, Block, Reader
from sordino.rt.ui.messages import tell
from sordino.rt.ui.pictures.spectrogram import Spectrogram, draw_before_and_after
from sordino.rt.ui.progress import ProgressBar

PICTURE, MIDI_FILE = (".png",), (".mid", ".midi")


@contextlib.contextmanager
def reserved(path: Path, suffixes: tuple[str, ...], inputs: Iterable[Path]) -> Iterator[Path]:
    """Refuse a bad name for a picture or the like before the work, and yield the file that gets it on success."""
    if path.suffix.lower() not in suffixes:
        raise UsageError(f"{path}: only {suffixes[0]} can be written here; end its name so")
    refuse_overwriting(path, inputs)
    with whole_or_nothing(path) as partial:
        yield partial


def reserved_model(path: Path, inputs: Iterable[Path]) -> contextlib.AbstractContextManager[Path]:
    """Like `reserved`, for a file of arrays, which may have any name that is not a recording's."""
    refuse_overwriting(path, inputs)
    if path == PIPE or path.suffix.lower() in AUDIO_SUFFIXES:
        raise UsageError(f"{path}: what is learned is a file, and no audio; name it like mine.words or me.voice")
    return whole_or_nothing(path)


def file_in(target: Path, source: Path) -> Path:
    """Return `target`, or if that is an existing folder, the namesake of `source` in it."""
    return target / source.name if PIPE not in (source, target) and target.is_dir() else target


def process_file(graph: Graph, source: Path, target: Path, *, raw: AudioFormat | None, plot: Path | None) -> None:
    target = file_in(target, source)
    before, after, frames_done = Spectrogram(), Spectrogram(), 0
    watched: Reader | None = None
    with contextlib.ExitStack() as stack:
        picture = plot and stack.enter_context(reserved(plot, PICTURE, [source, *graph.files]))
        bar = stack.enter_context(ProgressBar(source.name))

        def watch_input(reader: Reader, block: Block) -> None:
            nonlocal before, after, frames_done, watched
            if reader is not watched:  # The file may be run again.
                before, after, frames_done, watched = Spectrogram(), Spectrogram(), 0, reader
            frames_done += len(block)
            if target != PIPE:  # The next program in the pipe may be drawing on the terminal.
                bar.advance_to(frames_done, reader.frames)
            if plot:
                before.watch(reader, block)

        def watch_output(reader: Reader, block: Block) -> None:
            if plot:
                after.watch(reader, block)

        tell(*render_file(graph, source, target, raw=raw, watch_input=watch_input, watch_output=watch_output))
        if picture:
            draw_before_and_after(before, after, source.name, picture)


def process_folder(graph: Graph, source: Path, target: Path) -> None:
    pairs, failures = pair_files(source, target), 0
    with ProgressBar(f"{len(pairs)} files") as bar, contextlib.closing(render_files(graph, pairs)) as outcomes:
        for done, outcome in enumerate(outcomes, 1):
            tell(*outcome.notes, *filter(None, [outcome.error]))
            failures += outcome.error is not None
            bar.advance_to(done, len(pairs))
    report_failures(failures, len(pairs), target)


def report_failures(failures: int, files: int, target: Path) -> None:
    if failures:
        raise SordinoError(f"{failures} of {files} files failed; the other {files - failures} are in {target}")
