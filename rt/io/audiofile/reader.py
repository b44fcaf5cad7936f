"""Opens any input as a stream of float32 blocks. The content picks the decoder, never the name."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from io import BufferedIOBase, BufferedReader
from pathlib import Path
from typing import cast

from sordino.rt.base.atomic import PIPE
from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.base.remarks import remark
from sordino.rt.io.audiofile import pcm, wav
from sordino.rt.io.audiofile.formats import Audio, AudioFormat, Reader, UnrecognisedError, check_limits, cut_short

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
    decoder = pcm.Decoder(stream, header.format, header.data_bytes, is_big_endian=header.byte_order == "big")

    def blocks() -> Iterator[Audio]:
        yield from decoder.blocks(max(block_frames, 1))
        if decoder.ended_early:
            remark(cut_short(name, decoder.frames_read, header.format.rate_hz))

    frames = None if expected_bytes is None else expected_bytes // pcm.frame_bytes(header.format)
    return Reader(header.format, frames, blocks)


@contextmanager
def _reading(name: Path | str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "check its permissions" if isinstance(error, PermissionError) else "check the name and the disk"
        raise SordinoError(f"{name}: cannot be read ({error.strerror}); {remedy}") from error
