"""Audio files to tables of pitches as the command line shows them: with progress, remarks and a picture."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sordino.rt.io.audiofile.formats import Audio, AudioFormat
from sordino.rt.io.audiofile.reader import open_reader
from sordino.rt.tasks.files import blaming, remarks_on_samples
from sordino.rt.tasks.music.pitch_notes import score_of_rows
from sordino.rt.tasks.music.pitch_table import TABLE_SUFFIX, open_pitch_table
from sordino.rt.tasks.music.pitches import PitchTracker
from sordino.rt.ui.pictures.piano_roll import draw_piano_roll
from sordino.rt.ui.pictures.stems import pitch_spectrogram
from sordino.rt.ui.runs.chains import PICTURE, reserved
from sordino.rt.ui.runs.folders import Advance, Files, write_each


def write_tables(files: Files, method: str, offline: bool, *, raw: AudioFormat | None, plot: Path | None) -> None:
    write = functools.partial(_write_table, method, offline, raw, plot)
    write_each(files, write, suffix=TABLE_SUFFIX)


def _write_table(
    method: str, offline: bool, raw: AudioFormat | None, plot: Path | None, source: Path, target: Path, advance: Advance
) -> list[str]:
    spectrogram, drawn_rows, has_pitches = pitch_spectrogram(), [], False
    with contextlib.ExitStack() as stack:
        picture = plot and stack.enter_context(reserved(plot, PICTURE, [source]))
        reader = stack.enter_context(open_reader(source, raw=raw))
        with blaming(source):
            tracker = PitchTracker(method, offline, reader.format.rate_hz, reader.format.channels)
        table = stack.enter_context(open_pitch_table(target))

        def watched_blocks() -> Iterator[Audio]:
            for block in reader.blocks():
                if picture:
                    spectrogram.watch(reader, block)
                yield block
                advance(tracker.frames, reader.frames)

        for rows in tracker.follow(watched_blocks()):
            table.write(rows)
            has_pitches = has_pitches or bool(rows.any())
            if picture:
                drawn_rows.append(rows)
        if picture:
            draw_piano_roll(spectrogram, score_of_rows(np.concatenate(drawn_rows)), source.name, picture)
    remarks = reader.notes + remarks_on_samples(tracker.stream.statistics, source, target)
    return remarks if has_pitches else [*remarks, f"{source}: no pitch was heard"]
