"""MP3 and AAC files have no time stamps. FFmpeg counts their packets, so it overlooks those that damage has taken."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from sordino.rt.io.audiofile.media import open_media

FORMATS = ("mp3", "aac")

_TAG = re.compile(rb"\ATAG|APETAGEX|LYRICSBEGIN|ID3[\2-\4]\0")
_ID3_SIZE = re.compile(rb"ID3[\2-\4]\0.([\0-\x7f]{4})", re.DOTALL)
_XING_PACKETS = re.compile(rb"(?:Xing|Info)\0\0\0.(.{4})", re.DOTALL)
_MP3_PACKET_BYTES = range(24, 1442)
_MOST_SKIPPED_BYTES = 5 << 20  # FFmpeg's own limit.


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
            packets, junk_bytes, first_byte = (
                packets + bool(packet.size),
                junk_bytes + (junk or 0),
                first_byte or packet.pos,
            )
        start = file.seek(max(first_byte - _MP3_PACKET_BYTES.stop, 0))
        stated = _XING_PACKETS.search(file.read(first_byte - start))
    missing = int.from_bytes(stated[1], "big") - packets if stated else 0
    return junk_bytes / missing if missing > 0 and junk_bytes // missing >= _MP3_PACKET_BYTES.start else None
