"""Where the results of a separation go: a folder with a file for each stem, or one remix."""

import os
import struct
import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from sordino.rt.files import open_result
from sordino.rt.io.atomic import refuse_overwriting, refuse_replacing, writing
from sordino.rt.io.audiofile.formats import AudioFormat, Writer

# A stem ends in a chunk that all readers skip. Its checksum covers the name too, so a copy or an edit is no stem.
MARK, MARK_START = struct.Struct("<20sI"), b"JUNK\x10\0\0\0sordino stem"
RIFF_SIZE, RF64_SIZE = (4, 4), (20, 8)  # The offset and the width of the file's size.
READ_BYTES = 1 << 20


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
        refuse_replacing(path, _is_stem)
    others, remarks = [path for path in sorted(folder.glob("*.wav")) if path not in paths], list[str]()
    for path in filter(_is_stem, others):
        refuse_overwriting(path, inputs)
    with leaving_no_empty(folder):
        yield remarks
    written = list(filter(Path.is_file, paths))
    for path in written:
        _mark(path)
    for path in filter(_is_stem, others):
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


def _mark(path: Path) -> None:
    with writing(path), path.open("r+b") as file:
        offset, width = RIFF_SIZE if file.read(4) == b"RIFF" else RF64_SIZE
        end = file.seek(0, os.SEEK_END)
        file.seek(offset)
        file.write(min(end + MARK.size - 8, 256**width - 1).to_bytes(width, "little"))
        checksum = _checksum(file, path.name, end)
        file.write(MARK.pack(MARK_START, checksum))


def _is_stem(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                end = file.seek(-MARK.size, os.SEEK_END)
                start, checksum = MARK.unpack(file.read())
                return bool(start == MARK_START and checksum == _checksum(file, path.name, end))
    return False


def _checksum(file: BinaryIO, name: str, end: int) -> int:
    file.seek(0)
    checksum = zlib.crc32(os.fsencode(unicodedata.normalize("NFC", name).casefold()))
    while data := file.read(min(READ_BYTES, end - file.tell())):
        checksum = zlib.crc32(data, checksum)
    return checksum
