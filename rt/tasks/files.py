"""A graph over audio files, pipes and folders, streamed in constant memory."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np

from sordino.kernels.echo.canceller import Canceller
from sordino.rt.base.atomic import PIPE, is_special, refuse_overwriting
from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.base.remarks import held_remarks, remark
from sordino.rt.engine.callback import LARGEST_SAMPLE
from sordino.rt.engine.controller import Statistics
from sordino.rt.engine.hosted.open_plugins import Check, rerun_if_late
from sordino.rt.engine.node import Hosted
from sordino.rt.graphs.graph import Graph
from sordino.rt.io.audiofile.formats import AUDIO_SUFFIXES, Audio, AudioFormat, Reader, UnrecognisedError, Writer
from sordino.rt.io.audiofile.reader import open_reader
from sordino.rt.io.audiofile.writer import open_writer
from sordino.rt.plugins.limiter import write_all
from sordino.rt.tasks.side import SideTrack, delay_into_reach_s

# Sees each block, and may raise to abandon the file. A file that is run again comes with a new reader.
Watcher = Callable[[Reader, Audio], None]


def render_file(
    graph: Graph,
    source: str | os.PathLike[str],
    target: str | os.PathLike[str],
    *,
    side: str | os.PathLike[str] | None = None,
    raw: AudioFormat | None = None,
    watch_input: Watcher | None = None,
    watch_output: Watcher | None = None,
) -> list[str]:
    """Process `source` into `target` with the delay removed, and return the remarks that this has logged.

    `-` is a pipe. With `raw` the input is headerless PCM of that format, and so is an output that is no audio file.
    `side` is a file for the side input, which begins when `source` does, unless its echo there shows otherwise.
    """
    source, target = Path(source), Path(target)
    side_file = None if side is None else Path(side)
    check_side(graph, source, side_file)
    refuse_overwriting(target, [source, *filter(None, [side_file]), *graph.files])
    reserve_stdout(graph, target)

    def watched(reader: Reader, blocks: Iterable[Audio], watch: Watcher | None) -> Iterator[Audio]:
        for block in blocks:
            if watch:
                watch(reader, block)
            yield block

    @contextmanager
    def side_track(path: Path, format: AudioFormat) -> Iterator[Callable[[int], Audio]]:
        with open_reader(path) as reader:
            plugins = (step.plugin for step in graph.steps.values())
            removes_echo = any(isinstance(getattr(plugin, "canceller", None), Canceller) for plugin in plugins)
            finite = replace(reader, blocks=lambda: finite_blocks(reader.blocks(), path, float(LARGEST_SAMPLE)))
            yield SideTrack(finite, format, delay_into_reach_s(source, path, raw) if removes_echo else 0).take

    def run(check: Check) -> list[str]:
        with (
            held_remarks() as remarks,
            open_reader(source, raw=raw) as reader,
            side_track(side_file, reader.format) if side_file else nullcontext() as take_side,
        ):
            with blaming(source):
                stream = graph.open(reader.format.rate_hz, reader.format.channels)
            format = reader.format
            if len(graph.outputs) > 1:  # Side by side, they are plain tracks.
                format = replace(format, channels=format.channels * len(graph.outputs), layout=())
            with open_result(target, format, source, source_is_raw=raw is not None) as writer, check(stream):
                processed = stream.aligned(watched(reader, reader.blocks(), watch_input), take_side)
                write_all(watched(reader, processed, watch_output), writer, format, target)
            remark_on_samples(stream.statistics, source, target)
        remark(*remarks)
        return remarks

    return rerun_if_late(run, source, target)


def check_side(graph: Graph, source: Path, side: Path | None) -> None:
    if side is None:
        if graph.hears_side:
            raise UsageError("the chain needs what the loudspeakers played; name that file with --echo or --side")
    elif not graph.hears_side:
        raise UsageError(f"{side}: nothing in the chain hears a side input; add `echo`, or leave the file out")
    elif side == PIPE:
        raise UsageError("the side input cannot be standard input; name a file")
    elif side.is_file() and source.is_file() and side.samefile(source):
        raise UsageError(f"{side}: is the microphone's file itself; name what the loudspeakers played")


@contextmanager
def blaming(source: Path) -> Iterator[None]:
    """Name the file whose rate or channels a plugin refuses."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{source}: {error}") from error


def open_result(
    target: Path, format: AudioFormat, source: Path, *, source_is_raw: bool
) -> AbstractContextManager[Writer]:
    """Open `target` for what is made of `source`: with its tags, or headerless like it unless named as audio."""
    writes_raw = source_is_raw and target.suffix.lower() not in AUDIO_SUFFIXES
    return open_writer(target, format, source=None if source_is_raw else source, raw=writes_raw)


def names_a_folder(target: Path) -> bool:
    """Tell a folder, which need not exist yet, from a file or a pipe."""
    return target != PIPE and (target.is_dir() or not (target.exists() or target.suffix.lower() in AUDIO_SUFFIXES))


def remark_on_samples(statistics: Statistics, source: Path, target: Path) -> None:
    remark_on_input(statistics.bad_input_samples, source)
    if statistics.bad_output_samples:
        remark(f"{target}: a plugin gave {statistics.bad_output_samples} NaN or infinite samples, written as zero")


def remark_on_input(bad_samples: int, source: object) -> None:
    if bad_samples:
        remark(f"{source}: {bad_samples} NaN or infinite samples were taken as zero")


def finite_blocks(blocks: Iterable[Audio], source: object, largest: float) -> Iterator[Audio]:
    """Put zeros in place of NaN and of what is over `largest`, with a remark at the end."""
    bad_samples = 0
    for block in blocks:
        is_finite = np.abs(block) <= largest
        bad_samples += block.size - int(np.count_nonzero(is_finite))
        yield block if is_finite.all() else np.where(is_finite, block, np.float32(0))
    remark_on_input(bad_samples, source)


def audio_files_in(folder: Path) -> list[Path]:
    """Return the audio files under `folder` and its linked folders, sorted. Hidden files are left out."""
    if paths := sorted(filter(_is_audio, _files_under(folder, ()))):
        return paths
    raise SordinoError(f"{folder}: holds no audio files; name a folder that does")


def _files_under(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # A link leads back up.
        return
    try:
        paths = [path for path in folder.iterdir() if not path.name.startswith(".")]
        folders = {path for path in paths if path.is_dir()}
    except OSError as error:
        raise SordinoError(f"{folder}: cannot be read ({error.strerror}); check its name and permissions") from error
    for path in paths:
        if path in folders:
            yield from _files_under(path, (*above, *real.parents, real))
        elif not is_special(path):
            yield path


def _is_audio(path: Path) -> bool:
    """Go by the suffix, or else by the content. A file that may be audio counts, so that its fault is reported."""
    if path.suffix.lower() in AUDIO_SUFFIXES:
        return True
    try:
        with held_remarks(), open_reader(path):
            return True
    except SordinoError as error:
        return not isinstance(error, UnrecognisedError) and path.exists() and path.stat().st_size > 0


def namesake(source: Path) -> Path:
    """Return the name of the result of `source`: its own, with `.wav` added if that format cannot be written."""
    return source if source.suffix.lower() in AUDIO_SUFFIXES else source.with_name(f"{source.name}.wav")


def reserve_stdout(graph: Graph, target: Path | None) -> None:
    """Keep what plugins print out of piped audio: give `sys.stdout` a descriptor of its own, and send C's to stderr.

    It lasts, because a plugin may print until the process ends. Call it before `graph` is opened.
    """
    is_at_risk = target == PIPE and any(isinstance(step.plugin, Hosted) for step in graph.steps.values())
    if is_at_risk and sys.stdout is sys.__stdout__ and sys.stdout is not None:
        sys.stdout.flush()
        sys.stdout = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors=sys.stdout.errors)
        os.dup2(2, 1)
