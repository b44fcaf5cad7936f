"""A file's separation as the command line shows it: with progress, remarks and a picture."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sordino.rt.base.atomic import PIPE, is_special, refuse_overwriting
from sordino.rt.io.audiofile.formats import Audio, AudioFormat
from sordino.rt.io.audiofile.reader import open_reader
from sordino.rt.music.score import Score
from sordino.rt.plugins.limited_writing import write_all
from sordino.rt.tasks.files import blaming, open_result, remarks_on_samples
from sordino.rt.tasks.music.length_limit import require_offline_length
from sordino.rt.tasks.music.mix import Mix
from sordino.rt.tasks.music.separation import Method, Separator
from sordino.rt.tasks.music.spool import require_room
from sordino.rt.tasks.music.stem_files import open_stems, replacing_stems, stem_paths
from sordino.rt.ui.messages import tell
from sordino.rt.ui.pictures.stems import draw_stems, pitch_spectrogram
from sordino.rt.ui.progress import ProgressBar
from sordino.rt.ui.runs.chains import MIDI_FILE, PICTURE, reserved


@dataclass(frozen=True)
class Outputs:
    """What to write: either the folder of stems or the remix, and any of the rest."""

    folder: Path | None = None
    remix: Path | None = None
    alignment: Path | None = None
    plot: Path | None = None


def separate_file(
    source: Path,
    midi: Path | None,
    score: Score | None,
    mix: Mix,
    method: Method,
    outputs: Outputs,
    raw: AudioFormat | None = None,
) -> None:
    """Separate `source` along `score`, from `midi`, or else into voices. Outputs appear once all are made."""
    inputs, is_raw = [source, *filter(None, [midi])], raw is not None
    paths = stem_paths(outputs.folder, mix.stems, inputs) if outputs.folder else []
    spectrograms = {stem: pitch_spectrogram() for stem in mix.stems if outputs.plot}
    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        effect_files = [path for chain in mix.effects.values() for path in chain.files]
        removals = enter(replacing_stems(outputs.folder, paths, inputs + effect_files)) if outputs.folder else []
        picture = outputs.plot and enter(reserved(outputs.plot, PICTURE, inputs))
        alignment = outputs.alignment and enter(reserved(outputs.alignment, MIDI_FILE, inputs))
        reader = enter(open_reader(source, raw=raw))
        rate_hz, channels, scratch = reader.format.rate_hz, reader.format.channels, _scratch_folder(outputs)
        with blaming(source):
            separator = Separator(score, mix, method, rate_hz, channels, keeps_notes=bool(picture), scratch=scratch)
            if method.offline:
                require_offline_length(reader.frames or 0, rate_hz)
        writers = enter(open_stems(paths, reader.format, source, source_is_raw=is_raw))
        bar = enter(ProgressBar(source.name))

        def show_progress(frames_done: int) -> None:
            if outputs.remix != PIPE:  # The next program in the pipe may be drawing on the terminal.
                bar.advance_to(frames_done, reader.frames)

        def remix_blocks() -> Iterator[Audio]:
            """Write and watch the stems on the way."""
            if method.offline:  # The input and the stems are spooled, and then the outputs are written.
                require_room(scratch, (reader.frames or 0) * channels * (1 + len(mix.stems) + max(len(paths), 1)))
            for remix, *stems in separator.split(reader.blocks(), show_progress):
                for writer, stem in zip(writers, stems, strict=False):
                    writer.write(stem)
                for spectrogram, stem in zip(spectrograms.values(), stems, strict=False):
                    spectrogram.watch(reader, stem)
                yield remix

        if outputs.remix:
            refuse_overwriting(outputs.remix, inputs)
            result = enter(open_result(outputs.remix, reader.format, source, source_is_raw=is_raw))
            remarks = write_all(remix_blocks(), result, reader.format, outputs.remix)
        else:
            result, remarks = writers[0], []  # All stems get the same tags, and so the same remarks.
            for _ in remix_blocks():
                pass
        if alignment:
            from sordino.rt.io.midi.writer import write_score

            write_score(separator.played(), alignment)
        if picture:
            draw_stems(spectrograms, separator.played(), source.name, picture)
    remarks += remarks_on_samples(separator.stream.statistics, source, outputs.remix or paths[0].parent)
    tell(*reader.notes, *separator.remarks, *remarks, *result.notes, *removals)


def _scratch_folder(outputs: Outputs) -> Path:
    """Prefer the outputs' own disk, since the system's temporary folder may lie in memory."""
    if outputs.remix and outputs.remix != PIPE and not is_special(outputs.remix):
        return Path(os.path.realpath(outputs.remix)).parent
    return outputs.folder or Path(tempfile.gettempdir())
