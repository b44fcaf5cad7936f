"""Audio files to MIDI files or to tables of pitches, each with its picture."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from sordino.rt.base.remarks import remark
from sordino.rt.io.audiofile.formats import Reader
from sordino.rt.io.midi.writer import score_output
from sordino.rt.music.score import Score
from sordino.rt.plugins.pitch import Pitch
from sordino.rt.tasks.files import blaming
from sordino.rt.tasks.music.pitches import TABLE_SUFFIX, PitchTracker, open_pitch_table, score_of_rows
from sordino.rt.ui.pictures.notes import draw_piano_roll, pitch_spectrogram
from sordino.rt.ui.runs.folders import Files, Job, write_each


def write_notes(hear: Callable[[Reader], Score], files: Files, inputs: Iterable[Path] = ()) -> None:
    """Write what `hear` finds in each file. No output may replace one of `inputs`."""

    def write(job: Job) -> None:
        spectrogram = pitch_spectrogram()
        with score_output(job.target) as save, job.reading(spectrogram.watch) as reader:
            with blaming(job.source):
                score = hear(reader)
            save(score)
            if job.picture:
                draw_piano_roll(spectrogram, score, job.source.name, job.picture)
        if not len(score.notes):
            remark(f"{job.source}: no notes were heard")

    write_each(files, write, suffix=".mid", inputs=inputs)


def write_tables(files: Files, plugin: Pitch) -> None:
    def write(job: Job) -> None:
        spectrogram, drawn_rows, has_pitches = pitch_spectrogram(), [], False
        with job.reading(spectrogram.watch) as reader:
            with blaming(job.source):
                tracker = PitchTracker(plugin, reader.format.rate_hz, reader.format.channels)
            with open_pitch_table(job.target) as table:
                for rows in tracker.follow(reader.blocks()):
                    table.write(rows)
                    has_pitches = has_pitches or bool(rows.any())
                    drawn_rows += [rows] if job.picture else []
                if job.picture:
                    score = score_of_rows(np.concatenate(drawn_rows))
                    draw_piano_roll(spectrogram, score, job.source.name, job.picture)
        if not has_pitches:
            remark(f"{job.source}: no pitch was heard")

    write_each(files, write, suffix=TABLE_SUFFIX)
