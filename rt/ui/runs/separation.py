"""Audio files to folders of stems or to remixes, each with its picture."""

import contextlib
import functools
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from sordino.rt.base.atomic import PIPE, is_special, refuse_overwriting, refuse_replacing, writing
from sordino.rt.base.remarks import remark
from sordino.rt.base.stamp import STEM, is_stem, stamp
from sordino.rt.io.audiofile.formats import Audio
from sordino.rt.io.audiofile.reader import open_reader
from sordino.rt.io.midi.writer import write_score
from sordino.rt.plugins.limiter import write_all
from sordino.rt.tasks.files import blaming, open_result, remark_on_samples
from sordino.rt.tasks.music.separation import Separation, Separator
from sordino.rt.tasks.music.spool import require_offline_length, require_room
from sordino.rt.ui.pictures.notes import draw_stems, pitch_spectrogram
from sordino.rt.ui.runs.folders import MIDI_FILE, Files, Job, reserved, write_each


def separate_files(
    separation: Separation, files: Files, *, is_remix: bool, alignment: Path | None = None, inputs: Iterable[Path] = ()
) -> None:
    """Write a folder of stems or a remix for each file. Its outputs appear once all are made."""
    names = [] if is_remix else stem_names(separation.stems)
    write = functools.partial(_separate_file, separation, names, alignment)
    write_each(files, write, inputs=[*inputs, *separation.graph.files], members=names)


def _separate_file(separation: Separation, names: list[str], alignment: Path | None, job: Job) -> None:
    source, target, is_raw, paths = job.source, job.target, job.raw is not None, [job.target / name for name in names]
    spectrograms = {stem: pitch_spectrogram() for stem in separation.stems if job.picture}
    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        if paths:
            enter(replacing_stems(target, paths, job.inputs))
        aligned = alignment and enter(reserved(alignment, MIDI_FILE, job.inputs))
        reader = enter(open_reader(source, raw=job.raw))
        rate_hz, channels, scratch = reader.format.rate_hz, reader.format.channels, target if paths else _beside(target)
        with blaming(source):
            separator = Separator(separation, rate_hz, channels, keeps_notes=bool(job.picture), scratch=scratch)
            if separation.is_offline:
                require_offline_length(reader.frames or 0, rate_hz)
        floats = replace(reader.format, subtype="FLOAT")  # A stem may pass full scale.
        writers = [enter(open_result(path, floats, source, source_is_raw=is_raw)) for path in paths]

        def remix_blocks() -> Iterator[Audio]:
            """Write and watch the stems on the way."""
            if separation.is_offline:  # The input and the stems are spooled, and then the outputs are written.
                copies = 1 + len(separation.stems) + max(len(paths), 1)
                require_room(scratch, (reader.frames or 0) * channels * copies)
            for remix, *stems in separator.split(reader.blocks(), lambda frames: job.advance(frames, reader.frames)):
                for writer, stem in zip(writers, stems, strict=False):
                    writer.write(stem)
                for spectrogram, stem in zip(spectrograms.values(), stems, strict=False):
                    spectrogram.watch(reader, stem)
                yield remix

        if paths:
            for _ in remix_blocks():
                pass
        else:
            result = enter(open_result(target, reader.format, source, source_is_raw=is_raw))
            write_all(remix_blocks(), result, reader.format, target)
        if aligned:
            write_score(separator.alignment.first_passes if separator.alignment else separator.played(), aligned)
        if job.picture:
            draw_stems(spectrograms, separator.played(), source.name, job.picture, separator.alignment)
    remark_on_samples(separator.stream.statistics, source, target)


def _beside(remix: Path) -> Path:
    """Prefer the output's own disk, since the system's temporary folder may lie in memory."""
    return Path(tempfile.gettempdir()) if remix == PIPE or is_special(remix) else Path(os.path.realpath(remix)).parent


def stem_names(stems: Iterable[str]) -> list[str]:
    return [f"{stem}.wav" for stem in stems]


@contextmanager
def replacing_stems(folder: Path, paths: Sequence[Path], inputs: Sequence[Path]) -> Iterator[None]:
    """Let the `with` block write `paths`, and then remove the other stems of earlier runs."""
    for path in paths:
        refuse_replacing(path)
    others = [path for path in sorted(folder.glob("*.wav")) if path not in paths]
    for path in filter(is_stem, others):
        refuse_overwriting(path, inputs)
    with leaving_no_empty(folder):
        yield
    written = list(filter(Path.is_file, paths))
    for path in written:
        stamp(path, STEM)
    for path in filter(is_stem, others):
        if not any(map(path.samefile, written)):  # Some disks ignore the letter case of names.
            with writing(path):
                path.unlink()
            remark(f"{path}: was a stem of an earlier run, and has been removed")


@contextmanager
def leaving_no_empty(folder: Path) -> Iterator[None]:
    """Take away `folder` and its parents if they are made within the `with` block and stay empty."""
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        yield
    finally:
        for path in missing:
            with suppress(OSError):
                path.rmdir()
