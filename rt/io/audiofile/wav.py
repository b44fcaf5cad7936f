"""The chunks of WAV and RF64 (EBU Tech 3306).

libsndfile cannot write WAV to a pipe, stops at a piped header's made-up length, and leaves a wrong header
past 4 GiB. So plain WAV is handled here, which also spares the commonest files its copies and scans.
"""

import os
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path
from typing import Literal

from sordino.rt.io.audiofile import layouts, pcm
from sordino.rt.io.audiofile.formats import AudioFormat, UnrecognisedError, check_limits

ByteOrder = Literal["big", "little"]

MAX_SIZE = 0xFFFF_FFFF  # As a chunk's size it means "unknown" in a stream, and "see ds64" in RF64.
UNFINISHED = "its header gives too short a length, so it may be unfinished; all that is there was read"

_FMT = struct.Struct("<HHIIHH")  # Codec, channels, rate, bytes a second, bytes a frame, bits a sample.
_DS64 = struct.Struct("<QQQI")  # Size of the form, size of the data, frames, length of a table.
_EXTENSION = struct.Struct("<HHIH14s")  # Its size, valid bits, speakers, codec, and the rest of the codec's GUID.
_GUID_END = bytes.fromhex("000000001000800000aa00389b71")
_CHUNK_KIND = re.compile(rb"[A-Za-z_][ -~]{3}")
_TAGS = (b"ID3", b"TAG", b"APETAGEX")  # Some taggers append these to any file.
_PCM, _EXTENSIBLE = 1, 0xFFFE
_CODECS = {"PCM_U8": 1, "PCM_16": 1, "PCM_24": 1, "PCM_32": 1, "FLOAT": 3, "DOUBLE": 3, "ALAW": 6, "ULAW": 7}
_SUBTYPES = {(codec, pcm.DTYPES[subtype].itemsize): subtype for subtype, codec in _CODECS.items()}
_MAX_CHUNK_BYTES = 64 << 20  # Above any cover art; a larger size is damage, and must not be allocated.
_SECTOR_BYTES = 4096  # Some recorders fill their last one with zeros.
_BEXT_VERSION, _BEXT_LOUDNESS = slice(346, 348), slice(412, 422)  # EBU Tech 3285.
_IXML_LOUDNESS = re.compile(rb"<(LOUDNESS|BWF_LOUDNESS_\w+|BWF_MAX_\w+)>(?:[^<]|<(?!/?\1>))*+</\1>")
# Tags, time code and markers stay true when the samples change. Peak and checksum chunks do not.
_METADATA = (b"LIST", b"id3 ", b"ID3 ", b"bext", b"iXML", b"axml", b"cart", b"cue ", b"smpl", b"inst", b"acid", b"_PMX")


@dataclass(frozen=True)
class Header:
    format: AudioFormat
    data_bytes: int | None  # None where the writer did not know.
    byte_order: ByteOrder = "little"


def read_header(stream: BufferedIOBase, name: Path | str, begun: bytes = b"") -> Header:
    """Read up to the first sample, without seeking. Raises `UnrecognisedError` for all but PCM."""
    start = begun + stream.read(12 - len(begun))
    if start[:4] not in (b"RIFF", b"RF64", b"BW64", b"RIFX") or start[8:] != b"WAVE":
        raise UnrecognisedError("it is not WAV" if start else "it is empty")
    format, long_data_bytes = None, None
    order: ByteOrder = "big" if start[:4] == b"RIFX" else "little"
    for kind, size in _chunk_heads(stream, order):
        if kind == b"data" and format:
            if size == MAX_SIZE and long_data_bytes is not None:
                size = long_data_bytes
            elif size in _placeholders(format):
                return Header(format, None, order)
            return Header(format, size, order)
        if size > _MAX_CHUNK_BYTES:
            break
        body = stream.read(size)
        if kind == b"fmt " and len(body) >= _FMT.size:
            format = _parse_fmt(body, name, order)
        elif kind == b"ds64" and len(body) >= _DS64.size:
            long_data_bytes = _DS64.unpack_from(body)[1]
    raise UnrecognisedError("its WAV header is cut short or damaged")


def skip_to_joined(stream: BufferedIOBase, header: Header) -> bytes:
    """Read past the chunks after the data. If another WAV file follows them, return what was read of it."""
    for kind, size in _chunk_heads(stream, header.byte_order, header.data_bytes or 0):
        if kind == b"RIFF":
            return kind + size.to_bytes(4, header.byte_order)
        if size > _MAX_CHUNK_BYTES or not _CHUNK_KIND.match(kind):
            break
        stream.read(size)
    return b""


def true_size(file: BufferedIOBase, header: Header) -> tuple[int | None, str | None]:
    """Return the size of the data where `file` stands, None for all the rest, and a remark on a wrong header."""
    start, file_bytes = file.tell(), os.fstat(file.fileno()).st_size
    if header.data_bytes is None:
        return None, UNFINISHED if file_bytes > start else None
    if header.data_bytes > file_bytes - start:
        return header.data_bytes, None
    # Some programs write on past 4 GiB and let the size wrap around.
    rest_bytes = (file_bytes - start - header.data_bytes) % 2**32
    data_bytes = file_bytes - start - rest_bytes
    file.seek(start + data_bytes)
    rest = file.read(13)
    if not is_sound(rest, header, rest_bytes):
        return data_bytes, None
    if rest_bytes <= _SECTOR_BYTES and data_bytes and not (rest + file.read()).strip(b"\0"):
        return data_bytes, None
    if rest_bytes < max(8, pcm.frame_bytes(header.format)):
        return data_bytes, None
    present_bytes = file_bytes - start  # A recorder that crashed has left the size as it last wrote it.
    return present_bytes - present_bytes % pcm.frame_bytes(header.format), UNFINISHED


def is_sound(rest: bytes, header: Header, rest_bytes: int = 0) -> bool:
    """Tell whether `rest`, the start of the `rest_bytes` after the stated data, is more samples and not a chunk."""
    return not any(
        head.startswith((*_TAGS, b"RIFF"))
        or (
            _CHUNK_KIND.match(head)
            and int.from_bytes(head[4:8], header.byte_order) <= max(rest_bytes, _MAX_CHUNK_BYTES)
        )
        for head in (rest[(header.data_bytes or 0) % 2 :], rest)  # The padding may be missing.
    )


def read_metadata(path: Path) -> list[tuple[bytes, bytes]] | None:
    """Return the kind and body of each chunk of `path` that describes the recording, or None if it is not plain WAV."""
    with path.open("rb") as file:
        try:
            header = read_header(file, path)
        except UnrecognisedError:
            return None
        if header.byte_order == "big":
            return None
        data_bytes, _ = true_size(file, header)
        file_bytes = os.fstat(file.fileno()).st_size
        file.seek(12)
        chunks = []
        for kind, size in _chunk_heads(file):
            if kind == b"data":
                size = file_bytes if data_bytes is None else data_bytes
            end = file.tell() + size
            if end > file_bytes or kind == bytes(4):
                break
            if kind in _METADATA and size <= _MAX_CHUNK_BYTES:
                chunks.append((kind, _without_loudness(kind, file.read(size))))
            file.seek(end)
        return chunks


def _without_loudness(kind: bytes, body: bytes) -> bytes:
    """It was measured on the old samples."""
    if kind == b"bext" and len(body) >= _BEXT_LOUDNESS.stop and int.from_bytes(body[_BEXT_VERSION], "little") >= 2:
        return body[: _BEXT_LOUDNESS.start] + b"\xff\x7f" * 5 + body[_BEXT_LOUDNESS.stop :]  # "Not measured".
    return _IXML_LOUDNESS.sub(b"", body) if kind == b"iXML" else body


def stream_header(format: AudioFormat) -> bytes:
    """Return the header for a pipe, where the length is unknown."""
    unknown = struct.pack("<I", MAX_SIZE)
    return b"RIFF" + unknown + b"WAVE" + _fmt_chunk(format) + b"data" + unknown


def file_header(format: AudioFormat, data_bytes: int, trailer_bytes: int, *, rf64: bool = False) -> bytes:
    """Return a WAV header, or an RF64 header of the same length if asked for or if the sizes need it."""
    frames = data_bytes // pcm.frame_bytes(format)
    chunks = _fmt_chunk(format)
    if _CODECS[format.subtype] != _PCM:
        chunks += chunk(b"fact", struct.pack("<I", min(frames, MAX_SIZE)))
    form_bytes = 4 + 8 + _DS64.size + len(chunks) + 8 + data_bytes + trailer_bytes
    if rf64 or form_bytes >= MAX_SIZE:
        form, sizes = b"RF64", chunk(b"ds64", _DS64.pack(form_bytes, data_bytes, frames, 0))
        form_bytes = data_bytes = MAX_SIZE
    else:
        form, sizes = b"RIFF", chunk(b"JUNK", bytes(_DS64.size))
    return form + struct.pack("<I", form_bytes) + b"WAVE" + sizes + chunks + b"data" + struct.pack("<I", data_bytes)


def chunk(kind: bytes, body: bytes) -> bytes:
    """Return a whole chunk, padded to an even length."""
    return kind + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)


def _chunk_heads(stream: BufferedIOBase, order: ByteOrder = "little", size: int = 0) -> Iterator[tuple[bytes, int]]:
    """The caller reads or skips each body. The zero that pads an odd one is skipped here, as some programs omit it.

    `size` is that of the body that has just been read.
    """
    while len(head := stream.read(8)) == 8:
        if size % 2 and not (head[:1].isalpha() or head[:1] == b"_"):
            head = head[1:] + stream.read(1)
        size = int.from_bytes(head[4:], order)
        yield head[:4], size


def _placeholders(format: AudioFormat) -> tuple[int, ...]:
    """Return the sizes that ffmpeg, LAME, arecord and SoX give to data that they write to a pipe."""
    return MAX_SIZE, 0x7FFF_FFFF, 0x8000_0000, 0x7FFF_F000 - 0x7FFF_F000 % pcm.frame_bytes(format)


def _parse_fmt(body: bytes, name: Path | str, order: ByteOrder) -> AudioFormat:
    codec, channels, rate_hz, _, frame_bytes, bits = struct.unpack_from(
        _FMT.format.replace("<", ">") if order == "big" else _FMT.format, body
    )
    check_limits(name, rate_hz, channels)
    layout: layouts.Layout = ()
    if codec == _EXTENSIBLE:
        layout = layouts.from_mask(int.from_bytes(body[20:24], order), channels)
        codec = int.from_bytes(body[24:28], order)
    sample_bytes = (bits + 7) // 8  # Odd widths, such as 20 bits, fill their bytes from the top.
    if (codec, sample_bytes) not in _SUBTYPES or frame_bytes != channels * sample_bytes:
        encoding = f"{bits}-bit integers" if codec == _PCM else f"in WAV codec {codec:#x}"
        raise UnrecognisedError(f"its samples are {encoding}")
    return AudioFormat(rate_hz, channels, _SUBTYPES[codec, sample_bytes], layout)


def _fmt_chunk(format: AudioFormat) -> bytes:
    """The extensible form only to name speakers, since Python's `wave` cannot read it before 3.12."""
    codec, frame_bytes = _CODECS[format.subtype], pcm.frame_bytes(format)
    bytes_per_s, bits = min(format.rate_hz * frame_bytes, MAX_SIZE), 8 * frame_bytes // format.channels
    body = _FMT.pack(
        _EXTENSIBLE if format.layout else codec, format.channels, format.rate_hz, bytes_per_s, frame_bytes, bits
    )
    if format.layout:
        return chunk(b"fmt ", body + _EXTENSION.pack(22, bits, layouts.to_mask(format.layout), codec, _GUID_END))
    return chunk(b"fmt ", body if codec == _PCM else body + bytes(2))
