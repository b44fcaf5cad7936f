"""Where the results of a separation go: a folder with a file for each stem, or one remix."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from sordino.rt.base.atomic import refuse_overwriting, refuse_replacing, writing
from sordino.rt.base.stamp import STEM, is_stem, stamp
from sordino.rt.io.audiofile.formats import AudioFormat, Writer
from sordino.rt.tasks.files import open_result


def stem_paths(folder: Path, stems: Sequence[str], inputs: Sequence[Path]) -> list[Path]:
    """Return the file of each stem, or raise `UsageError` if one of them is an input."""
    paths = [folder / f"{stem}.wav" for stem in stems]
    for path in paths:
        refuse_overwriting(path, inputs)
    return paths


@contextmanager
def replacing_stems(folder: Path, paths: Sequence[Path], inputs: Sequence[Path]) -> Iterator[list[str]]:
    """Let the `with` block write `paths`, and then remove the other stems of earlier runs. Yield remarks on that."""
    for path in paths:
        refuse_replacing(path)
    others, remarks = [path for path in sorted(folder.glob("*.wav")) if path not in paths], list[str]()
    for path in filter(is_stem, others):
        refuse_overwriting(path, inputs)
    with leaving_no_empty(folder):
        yield remarks
    written = list(filter(Path.is_file, paths))
    for path in written:
        stamp(path, STEM)
    for path in filter(is_stem, others):
        if not any(map(path.samefile, written)):  # Some disks ignore the letter case of names.
            with writing(path):
                path.unlink()
            remarks.append(f"{path}: was a stem of an earlier run, and has been removed")


@contextmanager
def open_stems(
    paths: Iterable[Path], format: AudioFormat, source: Path, *, source_is_raw: bool
) -> Iterator[list[Writer]]:
    """Open files that appear only if the `with` block succeeds. They are float, since a stem may pass full scale."""
    format = replace(format, subtype="FLOAT")
    with ExitStack() as stack:
        yield [stack.enter_context(open_result(path, format, source, source_is_raw=source_is_raw)) for path in paths]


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
