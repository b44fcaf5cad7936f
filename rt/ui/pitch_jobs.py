"""Audio files to tables of pitches as the command line shows them: with progress, remarks and a picture."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sordino.rt.errors import SordinoError, UsageError
from sordino.rt.files import audio_files_in, blaming, names_a_folder, remarks_on_samples
from sordino.rt.io.atomic import refuse_overwriting
from sordino.rt.io.audiofile.formats import PIPE, AudioFormat, Block
from sordino.rt.io.audiofile.reader import open_reader
from sordino.rt.io.pitch_table import TABLE_SUFFIX, open_pitch_table
from sordino.rt.music.pitch_notes import score_of_rows
from sordino.rt.music.pitches import PitchTracker
from sordino.rt.ui.file_jobs import MIDI_FILE, PICTURE, reserved
from sordino.rt.ui.messages import tell
from sordino.rt.ui.piano_roll import draw_piano_roll
from sordino.rt.ui.progress import ProgressBar
from sordino.rt.ui.stems_picture import pitch_spectrogram


def write_table(
    source: Path, target: Path, method: str, offline: bool, *, raw: AudioFormat | None = None, plot: Path | None = None
) -> None:
    refuse_overwriting(target, [source])
    spectrogram, drawn_rows, has_pitches = pitch_spectrogram(), [], False
    with contextlib.ExitStack() as stack:
        picture = plot and stack.enter_context(reserved(plot, PICTURE, [source]))
        reader = stack.enter_context(open_reader(source, raw=raw))
        with blaming(source):
            tracker = PitchTracker(method, offline, reader.format.rate_hz, reader.format.channels)
        table = stack.enter_context(open_pitch_table(target))
        bar = stack.enter_context(ProgressBar(source.name))

        def watched_blocks() -> Iterator[Block]:
            for block in reader.blocks():
                if picture:
                    spectrogram.watch(reader, block)
                yield block
                if target != PIPE:  # The next program in the pipe may be drawing on the terminal.
                    bar.advance_to(tracker.frames, reader.frames)

        for rows in tracker.follow(watched_blocks()):
            table.write(rows)
            has_pitches = has_pitches or bool(rows.any())
            if picture:
                drawn_rows.append(rows)
        if picture:
            draw_piano_roll(spectrogram, score_of_rows(np.concatenate(drawn_rows)), source.name, picture)
    tell(*reader.notes, *remarks_on_samples(tracker.stream.statistics, source, target))
    if not has_pitches:
        tell(f"{source}: no pitch was heard")


def write_tables(source: Path, target: Path, method: str, offline: bool) -> None:
    """Write a table for each audio file under the folder `source`. A failure stops no other."""
    if target.suffix.lower() in (TABLE_SUFFIX, *MIDI_FILE) or not names_a_folder(target):
        raise UsageError(f"{target}: a folder in gives a folder out; name a folder")
    sources: dict[Path, Path] = {}
    for path in audio_files_in(source):
        table = target / path.relative_to(source).with_suffix(TABLE_SUFFIX)
        if sources.setdefault(table, path) != path:
            raise UsageError(f"{sources[table]} and {path} would both give {table}; rename one")
    failures = 0
    for table, path in sources.items():
        try:
            write_table(path, table, method, offline)
        except SordinoError as error:
            tell(str(error))
            failures += 1
    if failures:
        raise SordinoError(f"{failures} of {len(sources)} files failed; the others are in {target}")
