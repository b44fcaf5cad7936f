"""A folder of audio files to a folder of results of another kind, one by one."""

from collections.abc import Callable
from pathlib import Path

from sordino.rt.errors import SordinoError, UsageError
from sordino.rt.files import audio_files_in, names_a_folder
from sordino.rt.io.atomic import refuse_replacing
from sordino.rt.io.audiofile.formats import PIPE
from sordino.rt.io.midi.writer import is_written_score
from sordino.rt.io.pitch_table import TABLE_SUFFIX, is_pitch_table
from sordino.rt.ui.messages import tell
from sordino.rt.ui.runs.chains import MIDI_FILE, report_failures

IS_RESULT = {".mid": is_written_score, TABLE_SUFFIX: is_pitch_table}


def result_of(source: Path, target: Path, suffix: str) -> Path:
    """Return the file to write for one `source`: `target`, or if that is a folder, the source's namesake in it."""
    if PIPE not in (source, target) and target.is_dir():
        target /= source.with_suffix(suffix).name
        refuse_replacing(target, IS_RESULT[suffix])
    return target


def write_each(source: Path, target: Path, suffix: str, write: Callable[[Path, Path], None]) -> None:
    """Call `write` with each audio file under `source` and its namesake under `target`. A failure stops no other."""
    if target.suffix.lower() in (TABLE_SUFFIX, *MIDI_FILE) or not names_a_folder(target):
        raise UsageError(f"{target}: a folder in gives a folder out; name a folder")
    sources: dict[Path, Path] = {}
    for path in audio_files_in(source):
        result = target / path.relative_to(source).with_suffix(suffix)
        if sources.setdefault(result, path) != path:
            raise UsageError(f"{sources[result]} and {path} would both give {result}; rename one")
    failures = 0
    for result, path in sources.items():
        try:
            refuse_replacing(result, IS_RESULT[suffix])
            write(path, result)
        except SordinoError as error:
            tell(str(error))
            failures += 1
    report_failures(failures, len(sources), target)
