"""Opens any input as a stream of float32 blocks. The content picks the decoder, never the name."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from io import BufferedIOBase, BufferedReader
from pathlib import Path
from typing import cast

import numpy as np

from sordino.rt.base.atomic import PIPE
from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.base.remarks import remark
from sordino.rt.io.audiofile import pcm, wav
from sordino.rt.io.audiofile.formats import (
    BLOCK_SAMPLES,
    Audio,
    AudioFormat,
    Reader,
    UnrecognisedError,
    check_limits,
    cut_short,
    gathered,
)

PIPE_BLOCKS_PER_S = 100


@contextmanager
def open_reader(path: Path, *, raw: AudioFormat | None = None) -> Iterator[Reader]:
    """Open `path`, or standard input for `-`. With `raw` it holds headerless PCM of that format. [thread-safe]"""
    name = "standard input" if path == PIPE else path
    if raw:
        check_limits(name, raw.rate_hz, raw.channels)
    with ExitStack() as stack:
        with _reading(name):
            if path.is_dir() and path != PIPE:
                raise SordinoError(f"{path}: is a folder; name an audio file")
            stream = cast(BufferedIOBase, sys.stdin.buffer if path == PIPE else stack.enter_context(path.open("rb")))
            if path == PIPE or not path.is_file():
                reader = _open_pipe(stream, name, raw)
            else:
                reader = _open_file(stream, path, raw, stack)

        def blocks() -> Iterator[Audio]:
            with _reading(name):
                yield from reader.blocks()

        yield replace(reader, blocks=blocks)


def read_audio(path: Path, most_s: float = math.inf) -> tuple[Audio, int]:
    """Return a file's samples and their rate. Reading stops with the block that reaches `most_s`."""
    with open_reader(path) as reader:
        rate_hz, nothing = reader.format.rate_hz, np.zeros((0, reader.format.channels), np.float32)
        return next(gathered(reader.blocks(), most_s * rate_hz * reader.format.channels), nothing), rate_hz


def _open_pipe(stream: BufferedIOBase, name: Path | str, raw: AudioFormat | None) -> Reader:
    if stream.isatty():
        raise UsageError(f"{name}: is a terminal; pipe audio into it, or name a file")
    try:
        header = wav.Header(raw, None) if raw else wav.read_header(stream, name)
    except UnrecognisedError as cause:
        raise SordinoError(f"{name}: {cause}; pipe PCM WAV, or give the format of raw PCM") from None
    header = replace(header, data_bytes=header.data_bytes or None)  # A size of zero was never filled in.
    block_frames = header.format.rate_hz // PIPE_BLOCKS_PER_S
    stated = _pcm_reader(stream, name, header, header.data_bytes, block_frames)

    def blocks() -> Iterator[Audio]:
        yield from stated.blocks()
        last = header
        while last.data_bytes and last.data_bytes % pcm.frame_bytes(header.format) == 0:
            rest = cast(BufferedReader, stream).peek()
            if len(rest) >= 8 and wav.is_sound(rest, last):
                remark(f"{name}: {wav.UNFINISHED}")
                last = replace(last, data_bytes=None)
            elif begun := wav.skip_to_joined(stream, last):
                last = wav.read_header(stream, name, begun)
                last = replace(last, data_bytes=last.data_bytes or None)
                if last.format != header.format:
                    raise SordinoError(
                        f"{name}: a WAV file of another format is joined on; save the stream, and name that file"
                    )
            else:
                return
            yield from _pcm_reader(stream, name, last, None, block_frames).blocks()

    return replace(stated, blocks=blocks)


def _open_file(file: BufferedIOBase, path: Path, raw: AudioFormat | None, stack: ExitStack) -> Reader:
    file_bytes = os.fstat(file.fileno()).st_size
    if file_bytes == 0 and not raw:
        raise SordinoError(f"{path}: is empty; record or copy it again")
    try:
        header = wav.Header(raw, None) if raw else wav.read_header(file, path)
    except UnrecognisedError as cause:
        file.seek(0)
        return _open_coded(path, stack, str(cause) if file.read(12).endswith(b"WAVE") else None)
    start, fault = file.tell(), None
    if not raw:
        data_bytes, fault = wav.true_size(file, header)
        header = replace(header, data_bytes=data_bytes)
        file.seek(file_bytes if data_bytes is None else min(start + data_bytes, file_bytes))
        if wav.skip_to_joined(file, header):
            return _open_coded(path, stack, None)
        file.seek(start)
    present_bytes = file_bytes - start if header.data_bytes is None else min(file_bytes - start, header.data_bytes)
    if fault:
        remark(f"{path}: {fault}")
    return _pcm_reader(file, path, header, present_bytes, file_bytes)


def _open_coded(path: Path, stack: ExitStack, wav_cause: str | None) -> Reader:
    from sordino.rt.io.audiofile import coded_reader

    try:
        return stack.enter_context(coded_reader.open_reader(path))
    except UnrecognisedError as cause:
        if wav_cause:
            raise SordinoError(f"{path}: cannot be read, as {wav_cause}; export it again as WAV or FLAC") from None
        raise UnrecognisedError(f"{path}: {cause}") from None


def _pcm_reader(
    stream: BufferedIOBase, name: Path | str, header: wav.Header, expected_bytes: int | None, block_frames: int
) -> Reader:
    format, limit_bytes, frame_bytes = header.format, header.data_bytes, pcm.frame_bytes(header.format)

    def blocks() -> Iterator[Audio]:
        """Read to the end of the stream or of its stated data, in blocks that share one buffer."""
        shape = min(max(block_frames, 1), BLOCK_SAMPLES // format.channels), format.channels
        samples = np.empty(shape, pcm.DTYPES[format.subtype])
        octets, read_bytes, count_bytes = samples.view(np.uint8).reshape(-1, samples.itemsize), 0, samples.nbytes
        while count_bytes == samples.nbytes:
            count_bytes = stream.readinto(
                octets.ravel().data[: None if limit_bytes is None else limit_bytes - read_bytes]
            )
            read_bytes += count_bytes
            if header.byte_order == "big":
                octets[:] = octets[:, ::-1]
            if frames := count_bytes // frame_bytes:
                yield pcm.decode(samples[:frames], format.subtype)
        ends_in_frame = read_bytes % frame_bytes > (read_bytes % 2 == 0)  # One byte after an odd size is padding.
        if ends_in_frame if limit_bytes is None else read_bytes < limit_bytes:
            remark(cut_short(name, read_bytes // frame_bytes, format.rate_hz))

    return Reader(format, None if expected_bytes is None else expected_bytes // frame_bytes, blocks)


@contextmanager
def _reading(name: Path | str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "check its permissions" if isinstance(error, PermissionError) else "check the name and the disk"
        raise SordinoError(f"{name}: cannot be read ({error.strerror}); {remedy}") from error
