"""Tells our results from users' files, by a checksum that an edit breaks. No file is added to the user's folder.

A WAV file in a folder of results holds it in a chunk that all readers skip, so it survives any copy and any disk.
Not all formats have such a place, so every result also holds one in the last digits of its modification time.
"""

import os
import struct
import unicodedata
import zlib
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

RESULT, STEM = b"sordino file", b"sordino stem"
SPAN_NS, STEP_NS = 10_000_000, 100  # The time moves by less than the span. NTFS keeps no finer step.
CHUNK, CHUNK_HEAD = struct.Struct("<8s12sI"), b"JUNK\x10\0\0\0"
FORM_SIZES = {b"RIFF": (4, 4), b"RF64": (20, 8)}  # The offset and the width of the file's size.
SIZES_BYTES, READ_BYTES = 28, 1 << 20


def stamp(path: Path, kind: bytes | None = None) -> None:
    """A `kind` is for a file whose name the user did not give. Where stamping fails, the file counts as theirs."""
    if kind:
        with suppress(OSError), path.open("r+b") as file:
            _append_chunk(file, path.name, kind)
    with suppress(OSError):
        status = path.stat()
        os.utime(path, ns=(status.st_atime_ns, _stamped_time_ns(status)))


def is_result(path: Path) -> bool:
    status = path.stat()
    return status.st_mtime_ns == _stamped_time_ns(status) or _has_chunk(path, RESULT, STEM)


def is_stem(path: Path) -> bool:
    return path.is_file() and _has_chunk(path, STEM)


def _stamped_time_ns(status: os.stat_result) -> int:
    start_ns = status.st_mtime_ns // SPAN_NS * SPAN_NS
    steps = 1 + zlib.crc32(b"%d %d" % (start_ns, status.st_size)) % (SPAN_NS // STEP_NS - 1)
    return start_ns + steps * STEP_NS


def _append_chunk(file: BinaryIO, name: str, kind: bytes) -> None:
    start = file.read(12)
    if start[:4] not in FORM_SIZES or start[8:] != b"WAVE":
        return
    (offset, width), end = FORM_SIZES[start[:4]], file.seek(0, os.SEEK_END)
    file.write(CHUNK.pack(CHUNK_HEAD, kind, _checksum(file, name, end)))
    file.seek(offset)
    file.write(min(end + CHUNK.size - 8, 256**width - 1).to_bytes(width, "little"))


def _has_chunk(path: Path, *kinds: bytes) -> bool:
    with suppress(OSError), path.open("rb") as file:
        end = file.seek(-CHUNK.size, os.SEEK_END)
        head, kind, checksum = CHUNK.unpack(file.read())
        return bool(head == CHUNK_HEAD and kind in kinds and checksum == _checksum(file, path.name, end))
    return False


def _checksum(file: BinaryIO, name: str, end: int) -> int:
    """It covers the name, so a copy under another is the user's own."""
    file.seek(SIZES_BYTES)
    checksum = zlib.crc32(os.fsencode(unicodedata.normalize("NFC", name).casefold()))
    while data := file.read(min(READ_BYTES, end - file.tell())):
        checksum = zlib.crc32(data, checksum)
    return checksum
