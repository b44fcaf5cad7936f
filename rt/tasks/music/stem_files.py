"""Where the results of a separation go: a folder with a file for each stem, or one remix."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from sordino.rt.base.atomic import refuse_overwriting, refuse_replacing, writing
from sordino.rt.base.remarks import remark
from sordino.rt.base.stamp import STEM, is_stem, stamp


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
