"""A folder of audio files to a folder of results of another kind, one by one."""

from collections.abc import Callable
from pathlib import Path

from sordino.rt.errors import SordinoError, UsageError
from sordino.rt.files import audio_files_in, names_a_folder
from sordino.rt.io.pitch_table import TABLE_SUFFIX
from sordino.rt.ui.messages import tell
from sordino.rt.ui.runs.chains import MIDI_FILE, report_failures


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
            write(path, result)
        except SordinoError as error:
            tell(str(error))
            failures += 1
    report_failures(failures, len(sources), target)
