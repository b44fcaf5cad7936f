"""Finds what FFmpeg would miss: files that are joined on, sound behind an unfinished header, and lost packets."""

import itertools
import math
import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import av

from sordino.rt.io.audiofile.formats import BLOCK_SAMPLES
from sordino.rt.io.audiofile.media import open_media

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

# These have no time stamps. FFmpeg counts their packets, so it overlooks those that damage has taken.
BARE_FORMATS = ("mp3", "aac")

_TAG = re.compile(rb"\ATAG|APETAGEX|LYRICSBEGIN|ID3[\2-\4]\0")
_ID3_SIZE = re.compile(rb"ID3[\2-\4]\0.([\0-\x7f]{4})", re.DOTALL)
_XING_PACKETS = re.compile(rb"(?:Xing|Info)\0\0\0.(.{4})", re.DOTALL)
_MP3_PACKET_BYTES = range(24, 1442)
_MOST_SKIPPED_BYTES = 5 << 20  # FFmpeg's own limit.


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


def restamped(packets: Iterable[Any], path: Path) -> Iterator[Any]:
    """Yield `packets` with the time of what was lost added to their stamps, and without the tags of joined files."""
    exact_bytes = cache(lambda: _bytes_of_a_lost_packet(path))
    shift, lost = 0, 0.0
    for packet, junk_bytes, usual_bytes in _with_junk(packets, path):
        if junk_bytes is None:
            shift -= packet.duration or 0
            continue
        if junk_bytes:
            lost += junk_bytes / (exact_bytes() or usual_bytes)
        if packet.pts is not None:
            packet.pts = packet.dts = packet.pts + shift + round(lost) * (packet.duration or 0)
        yield packet


def _with_junk(packets: Iterable[Any], path: Path) -> Iterator[tuple[Any, float | None, float]]:
    """Yield each packet, the bytes of junk before its sound (None for a tag), and the size of the packets before it."""
    tag_end, usual_bytes = 0, 0.0
    with path.open("rb") as file:
        for packet in packets:
            if not packet.size:  # The end.
                yield packet, 0, usual_bytes
                continue
            if not usual_bytes:
                usual_bytes = packet.size
                file.seek(packet.pos)
            content = bytes(packet)
            skipped = _skip_past(file, content)  # The AAC reader skips junk, and the MP3 reader puts it in a packet.
            start, is_whole = file.tell() - packet.size, content[0] == 0xFF
            if not is_whole and _TAG.search(content):
                tag_end = max(tag_end, start + 1)
                if id3 := _ID3_SIZE.search(content):  # A cover's bytes can pass for packets.
                    tag_end = start + id3.end() + sum(byte << 7 * place for place, byte in enumerate(id3[1][::-1]))
            if start < tag_end:
                yield packet, None, usual_bytes
            elif is_whole:
                yield packet, 0 if _TAG.match(skipped) else len(skipped), usual_bytes
                usual_bytes += (packet.size - usual_bytes) / 16
            else:
                yield packet, max(packet.size - usual_bytes, 0), usual_bytes


def _skip_past(file: BinaryIO, content: bytes) -> bytes:
    """Move on to the end of `content`, and return what lay before it."""
    start, ahead = file.tell(), file.read(len(content))
    if ahead == content:
        return b""
    ahead += file.read(_MOST_SKIPPED_BYTES)
    skipped = ahead[: max(ahead.find(content), 0)]
    file.seek(start + len(skipped) + len(content))
    return skipped


def _bytes_of_a_lost_packet(path: Path) -> float | None:
    """Where an MP3 file states how many packets it had, share its junk out among those that are missing."""
    with open_media(path) as container, path.open("rb") as file:
        packets, junk_bytes, first_byte = 0, 0.0, 0
        for packet, junk, _ in _with_junk(container.demux(audio=0), path):
            packets += bool(packet.size)
            junk_bytes += junk or 0
            first_byte = first_byte or packet.pos
        start = file.seek(max(first_byte - _MP3_PACKET_BYTES.stop, 0))
        stated = _XING_PACKETS.search(file.read(first_byte - start))
    missing = int.from_bytes(stated[1], "big") - packets if stated else 0
    return junk_bytes / missing if missing > 0 and junk_bytes // missing >= _MP3_PACKET_BYTES.start else None
