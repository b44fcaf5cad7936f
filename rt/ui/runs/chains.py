"""File and folder runs as the command line shows them: with progress, remarks and a picture."""

import contextlib
import functools
from collections.abc import Iterable, Iterator
from pathlib import Path

from sordino.rt.base.atomic import PIPE, refuse_overwriting, whole_or_nothing
from sordino.rt.base.errors import UsageError
from sordino.rt.graphs.graph import Graph
from sordino.rt.io.audiofile.formats import AUDIO_SUFFIXES, Audio, AudioFormat, Reader
from sordino.rt.tasks.files import render_file
from sordino.rt.ui.pictures.spectrogram import Spectrogram, draw_before_and_after
from sordino.rt.ui.runs.folders import Advance, Files, write_each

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


def process_files(graph: Graph, files: Files, *, raw: AudioFormat | None = None, plot: Path | None = None) -> None:
    write_each(files, functools.partial(_process_file, graph, raw, plot), inputs=graph.files)


def _process_file(
    graph: Graph, raw: AudioFormat | None, plot: Path | None, source: Path, target: Path, advance: Advance
) -> list[str]:
    before, after, frames_done = Spectrogram(), Spectrogram(), 0
    watched: Reader | None = None

    def watch_input(reader: Reader, block: Audio) -> None:
        nonlocal before, after, frames_done, watched
        if reader is not watched:  # The file may be run again.
            before, after, frames_done, watched = Spectrogram(), Spectrogram(), 0, reader
        frames_done += len(block)
        advance(frames_done, reader.frames)
        if plot:
            before.watch(reader, block)

    def watch_output(reader: Reader, block: Audio) -> None:
        if plot:
            after.watch(reader, block)

    with reserved(plot, PICTURE, [source, *graph.files]) if plot else contextlib.nullcontext() as picture:
        remarks = render_file(graph, source, target, raw=raw, watch_input=watch_input, watch_output=watch_output)
        if picture:
            draw_before_and_after(before, after, source.name, picture)
    return remarks
