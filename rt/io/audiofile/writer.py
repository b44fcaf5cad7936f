"""Opens any output for a stream of float32 blocks. The suffix picks the container."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from sordino.rt.base.atomic import (
    PIPE,
    is_special,
    is_stream,
    refuse_overwriting,
    whole_or_nothing,
    write_whole,
    writing,
)
from sordino.rt.base.errors import UsageError
from sordino.rt.io.audiofile import pcm, wav
from sordino.rt.io.audiofile.codec import adapted, choose
from sordino.rt.io.audiofile.formats import (
    AUDIO_SUFFIXES,
    FLOAT_SUBTYPES,
    MUXERS,
    WAV_SUFFIXES,
    Audio,
    AudioFormat,
    Writer,
    check_limits,
)
from sordino.rt.io.take_file import open_take

_ANY_WAV = Path("stream.wav")


@contextmanager
def open_writer(path: Path, format: AudioFormat, *, source: Path | None = None, raw: bool = False) -> Iterator[Writer]:
    """Open `path`, or standard output for `-`. A file appears only if the `with` block succeeds. [thread-safe]

    The sample format is that of `format`, or the nearest that the container has. The tags and the video
    of the file `source` carry over. With `raw` the output is headerless PCM, whatever its name.
    """
    name = "standard output" if path == PIPE else path
    check_limits(name, format.rate_hz, format.channels)
    with writing(name), ExitStack() as stack:
        if source and (source == PIPE or not source.is_file()):
            source = None  # A pipe cannot be read a second time.
        if source:
            refuse_overwriting(path, [source])
        if path == PIPE or (is_special(path) and (raw or path.suffix.lower() in ("", *WAV_SUFFIXES))):
            stream = sys.stdout.buffer if path == PIPE else stack.enter_context(path.open("wb"))
            writer = stack.enter_context(_open_stream(stream, name, format, raw))
        else:
            _check_suffix(path, raw=raw)
            file = stack.enter_context(stack.enter_context(whole_or_nothing(path)).open("r+b", buffering=0))
            writer = stack.enter_context(_encoding(file, path, format, source=source, raw=raw))

        def write(block: Audio) -> None:
            with writing(name):
                writer.write(block)

        yield replace(writer, write=write)


@contextmanager
def open_recording(path: Path, format: AudioFormat, *, raw: bool) -> Iterator[Writer]:
    """Like `open_writer`, for a live take: the file plays after every block, and is kept however the block ends."""
    if is_stream(path):
        with open_writer(path, format, raw=raw) as writer:
            yield writer
        return
    _check_suffix(path, raw=raw)
    if MUXERS.get(path.suffix.lower()) == "ogg" and not raw:  # libsndfile would hold seconds of Vorbis back.
        format = replace(format, subtype="OPUS")
    with open_take(path) as take, _encoding(take.file, path, format, raw=raw, is_live=True) as writer:

        def write(block: Audio) -> None:
            with take.step():
                writer.write(block)
            if take.failure:
                raise take.failure

        yield replace(writer, write=write)


def _check_suffix(path: Path, *, raw: bool) -> None:
    if not (raw or path.suffix.lower() in AUDIO_SUFFIXES or path.is_dir()):
        known = " ".join(sorted(AUDIO_SUFFIXES))
        raise UsageError(f"{path}: its suffix names no format that can be written; end it in one of {known}")


@contextmanager
def _encoding(
    file: BinaryIO, path: Path, format: AudioFormat, *, source: Path | None = None, raw: bool, is_live: bool = False
) -> Iterator[Writer]:
    """Write to the unbuffered `file` in the format that `path` names. If `is_live`, it plays after every block."""
    if raw:
        yield Writer(lambda block: _put(file, block, format), format.subtype in FLOAT_SUBTYPES)
        return
    suffix = path.suffix.lower()
    with ExitStack() as stack:
        if suffix in WAV_SUFFIXES:
            codec = choose(path, format, "")
            metadata = _wav_metadata(source, path) if source else b""
            writer = stack.enter_context(
                _open_wav(file, codec.format, metadata, rf64=suffix == ".rf64", is_live=is_live)
            )
        else:
            from sordino.rt.io.audiofile import tags

            source_tags = tags.read_for(source, path)
            codec = choose(path, format, source_tags.codec)
            if codec.name == "vorbis":
                from sordino.rt.io.audiofile import vorbis_writer

                writer = stack.enter_context(vorbis_writer.open_writer(file, path, codec.format))
            else:
                from sordino.rt.io.audiofile import coded_writer

                writer = stack.enter_context(coded_writer.open_writer(file, path, codec, source_tags, is_live=is_live))
        yield stack.enter_context(adapted(writer, format, codec, path))
    muxer = MUXERS.get(suffix)
    if muxer in ("aiff", "flac", "ipod", "mp3", "ogg") or (muxer == "mp4" and not source_tags.has_picture):
        tags.write(source_tags, Path(file.name), path)


def _wav_metadata(source: Path, path: Path) -> bytes:
    chunks = wav.read_metadata(source)
    if chunks is not None and not any(kind.lower() == b"id3 " for kind, _ in chunks):
        return b"".join(wav.chunk(*each) for each in chunks)
    from sordino.rt.io.audiofile import tags

    if chunks is not None:
        return b"".join(
            wav.chunk(kind, tags.fresh_id3(body) if kind.lower() == b"id3 " else body) for kind, body in chunks
        )
    return tags.wav_chunks(tags.read_for(source, path))


@contextmanager
def _open_wav(file: BinaryIO, format: AudioFormat, metadata: bytes, *, rf64: bool, is_live: bool) -> Iterator[Writer]:
    data_bytes = 0

    def put_header(trailer_bytes: int = 0) -> None:
        file.seek(0)
        file.seek(write_whole(file, wav.file_header(format, data_bytes, trailer_bytes, rf64=rf64)) + data_bytes)

    def write(block: Audio) -> None:
        nonlocal data_bytes
        _put(file, block, format)
        data_bytes += len(block) * pcm.frame_bytes(format)
        if is_live:
            put_header()

    put_header()
    yield Writer(write, format.subtype in FLOAT_SUBTYPES)
    put_header(write_whole(file, bytes(data_bytes % 2) + metadata))


def _put(file: BinaryIO, block: Audio, format: AudioFormat) -> None:
    write_whole(file, pcm.encode(block, format.subtype).reshape(-1).view(np.uint8).data)


@contextmanager
def _open_stream(stream: BinaryIO, name: Path | str, format: AudioFormat, raw: bool) -> Iterator[Writer]:
    if stream.isatty():
        raise UsageError(f"{name}: is a terminal; pipe the audio to a program, or name a file")
    codec = choose(_ANY_WAV, format, "")
    if not raw:
        stream.write(wav.stream_header(codec.format))
        stream.flush()

    def write(block: Audio) -> None:
        _put(stream, block, codec.format)
        stream.flush()

    with adapted(Writer(write, codec.format.subtype in FLOAT_SUBTYPES), format, codec, name) as writer:
        yield writer
