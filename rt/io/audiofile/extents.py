"""Finds the sound that FFmpeg would miss: in files that are joined on, and behind an unfinished header."""

import itertools
import math
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import av

from sordino.rt.io.audiofile.formats import BLOCK_SAMPLES

# How a file of each format begins. Ogg's is a stream's first page.
_OPENINGS = {
    "ogg": rb"OggS\x00\x02\x00{8}",
    "flac": rb"fLaC[\0\x80]\0\0\x22",
    "aiff": rb"(?s)FORM.{4}AIF[FC](?:COMM|FVER)",
    "asf": re.escape(bytes.fromhex("3026b2758e66cf11a6d900aa0062ce6c")),
    "au": rb"(?s)\.snd\0\0..{5}\0\0\0[\1-\x1b]",
    "caf": rb"caff\0\x01\0\0desc",
    "flv": rb"FLV\x01[\4\5]\0\0\0\x09\0{4}",
    "matroska,webm": rb"(?s)\x1a\x45\xdf\xa3.{1,8}\x42\x86\x81\x01",
    "tta": rb"TTA1\x01\0[\1-\x10]\0[\x08\x10\x18]\0",
    "voc": rb"Creative Voice File\x1a",
    "w64": re.escape(bytes.fromhex("726966662e91cf11a5d628db04c10000")),
    "wav": rb"(?s)RIFF.{4}WAVE",
    "wv": rb"(?s)wvpk.{5}\x04\0.{5}\0{4}(?!\0{4}).{5}[\x08-\x0f\x18-\x1f]",  # The first channels' block at frame 0.
}
_SMALLEST_PART_BYTES = 512  # An Ogg file of several tracks has their first pages in a row.
_READ_BYTES, _OVERLAP_BYTES = 1 << 20, 32
_SOUND_CHUNKS = {"aiff": (b"SSND", 16), "caf": (b"data", 16), "w64": (b"data", 24)}  # With the size of their heads.
_ANOTHER_CHUNK = re.compile(rb"\0{0,7}(?:[A-Za-z(][A-Za-z0-9) ]{3}|ID3|TAG)")
_SECTOR_BYTES = 4096


def parts_of(path: Path, format: str) -> list[range]:
    """Return the bytes of each of the files that `path` is joined from."""
    starts, last = list[int](), -math.inf
    with path.open("rb") as file:
        file_bytes = file.seek(0, os.SEEK_END)
        if format.startswith("mov,"):
            starts = _mp4_starts(file, file_bytes)
        for offset in range(0, file_bytes if format in _OPENINGS else 0, _READ_BYTES):
            file.seek(offset)
            for opening in re.finditer(_OPENINGS[format], file.read(_READ_BYTES + _OVERLAP_BYTES)):
                if (start := offset + opening.start()) > last + _SMALLEST_PART_BYTES:
                    starts.append(start)
                last = start
    return list(itertools.starmap(range, itertools.pairwise([0, *starts[1:], file_bytes])))


def _mp4_starts(file: BinaryIO, file_bytes: int) -> list[int]:
    """Only outermost boxes count, since a file may hold another."""
    starts, offset = list[int](), file.seek(0)
    while len(head := file.read(16)) == 16:
        size, kind = int.from_bytes(head[:4]), head[4:8]
        size = int.from_bytes(head[8:]) if size == 1 else size
        if kind == b"ftyp" or not offset:
            starts.append(offset)
        if size < 8 or (offset := offset + size) >= file_bytes:
            break
        file.seek(offset)
    return starts


def with_unstated(packets: Iterable[Any], stream: Any, format: str, path: Path, part: range) -> Iterator[Any]:
    """Yield `packets`, and then the PCM that a recorder which crashed has left behind them."""
    if format not in _SOUND_CHUNKS or not stream.codec_context.name.startswith("pcm_"):
        yield from packets
        return
    with path.open("rb") as file:
        kind, head_bytes = _SOUND_CHUNKS[format]
        file.seek(part.start)
        end = file.read(_READ_BYTES).find(kind) + head_bytes
        for packet in packets:
            if packet.size:
                end = packet.pos + packet.size
                yield packet
        file.seek(end := part.start + end)
        if part.stop - end <= _SECTOR_BYTES or _ANOTHER_CHUNK.match(file.read(12)):
            return
        frame_bytes = stream.codec_context.block_align
        step_bytes = frame_bytes * max(BLOCK_SAMPLES // max(frame_bytes, 1), 1)
        file.seek(end)
        while frame_bytes and (size := min(step_bytes, (part.stop - file.tell()) // frame_bytes * frame_bytes)):
            packet = av.Packet(file.read(size))
            packet.stream = stream
            yield packet
