"""Audio files to MIDI files as the command line shows them: with progress, remarks and a picture."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from sordino.rt.io.audiofile.formats import Audio, AudioFormat
from sordino.rt.io.audiofile.reader import open_reader
from sordino.rt.io.midi.writer import score_output
from sordino.rt.music.score import Score
from sordino.rt.tasks.files import blaming
from sordino.rt.ui.pictures.piano_roll import draw_piano_roll
from sordino.rt.ui.pictures.stems import pitch_spectrogram
from sordino.rt.ui.runs.chains import PICTURE, reserved
from sordino.rt.ui.runs.folders import Advance, Files, write_each

Hearing = Callable[[Iterable[Audio], AudioFormat], Score]
LengthCheck = Callable[[int, float], None]


def write_notes(
    hear: Hearing,
    files: Files,
    *,
    raw: AudioFormat | None = None,
    plot: Path | None = None,
    inputs: Sequence[Path] = (),
    require_length: LengthCheck = lambda frames, rate_hz: None,
) -> None:
    """Write what `hear` finds in each file. No output may replace one of `inputs`."""
    write = functools.partial(_write_file, hear, require_length, raw, plot, inputs)
    write_each(files, write, suffix=".mid", inputs=inputs)


def _write_file(
    hear: Hearing,
    require_length: LengthCheck,
    raw: AudioFormat | None,
    plot: Path | None,
    inputs: Sequence[Path],
    source: Path,
    target: Path,
    advance: Advance,
) -> list[str]:
    spectrogram, bad_samples = pitch_spectrogram(), 0
    with contextlib.ExitStack() as stack:
        picture = plot and stack.enter_context(reserved(plot, PICTURE, [source, *inputs]))
        save = stack.enter_context(score_output(target))
        reader = stack.enter_context(open_reader(source, raw=raw))

        def watched_blocks() -> Iterator[Audio]:
            nonlocal bad_samples
            frames_done = 0
            for block in reader.blocks():
                frames_done += len(block)
                bad_samples += int(np.count_nonzero(~np.isfinite(block)))
                advance(frames_done, reader.frames)
                if picture:
                    spectrogram.watch(reader, block)
                yield block

        with blaming(source):
            require_length(reader.frames or 0, reader.format.rate_hz)
            score = hear(watched_blocks(), reader.format)
        save(score)
        if picture:
            draw_piano_roll(spectrogram, score, source.name, picture)
    remarks = list(reader.notes)
    if bad_samples:
        remarks.append(f"{source}: {bad_samples} NaN or infinite samples were taken as zero")
    if not len(score.notes):
        remarks.append(f"{source}: no notes were heard")
    return remarks
