"""Writes everything but WAV and Vorbis, through PyAV."""

import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO, Literal

import av
import numpy as np

from sordino.rt.base.errors import SordinoError
from sordino.rt.base.samples import quantise
from sordino.rt.io.audiofile import pcm
from sordino.rt.io.audiofile.codec import Codec
from sordino.rt.io.audiofile.companions import Companions
from sordino.rt.io.audiofile.formats import (
    BLOCK_SAMPLES,
    FLOAT_SUBTYPES,
    MP4_MUXERS,
    MUXERS,
    NO_SPEAKERS_TAG,
    Audio,
    Writer,
)
from sordino.rt.io.audiofile.media import open_media, url
from sordino.rt.io.audiofile.tags import COMMON, Tags

AIFF_MAX_BYTES = 2**32 - 2**26  # Its sizes have 32 bits, and the tags need room too.

# A take reaches the disk four times a second, in pieces that play without the end of the file.
_LIVE_OPTIONS = {
    "ogg": {"page_duration": "250000"},
    **{muxer: {"cluster_time_limit": "250"} for muxer in ("matroska", "webm")},
    **{muxer: {"movflags": "hybrid_fragmented+delay_moov", "frag_duration": "250000"} for muxer in MP4_MUXERS},
}
# The samples that the encoder is given, and how many of their upper bits count.
_SAMPLES = {
    **dict.fromkeys(("PCM_S8", "PCM_U8"), ("u8", 8)),
    **dict.fromkeys(("PCM_16", "ULAW", "ALAW"), ("s16", 16)),
    "PCM_24": ("s32", 24),
    "PCM_32": ("s32", 32),
    "FLOAT": ("flt", 0),
    "DOUBLE": ("dbl", 0),
}
_HEADER_BYTES = 1024
_FLAC_LENGTH = slice(21, 26)  # In STREAMINFO. The length is the low 36 bits.


@contextmanager
def open_writer(file: BinaryIO, path: Path, codec: Codec, tags: Tags, *, is_live: bool) -> Iterator[Writer]:
    """Write to the unbuffered `file` what will be named `path`, with the picture of the source of `tags`."""
    muxer, format = MUXERS[path.suffix.lower()], codec.format
    options = {"flush_packets": "1", **_LIVE_OPTIONS.get(muxer, {})} if is_live else {}
    if muxer in MP4_MUXERS:  # The edit list then states the length in samples, not milliseconds.
        options["movie_timescale"] = str(format.rate_hz)
    if muxer == "mp3":  # mutagen writes the tags.
        options["id3v2_version"] = "0"
    layout = "+".join(format.layout) or {1: "mono", 2: "stereo"}.get(format.channels, f"{format.channels}C")
    kind, bits = _SAMPLES[format.subtype]
    frames = muxed_frames = 0

    def mux(packets: list[Any]) -> None:
        nonlocal muxed_frames
        for packet in packets:
            muxed_frames += packet.duration or 0
            output.mux(packet)

    def write(block: Audio) -> None:
        nonlocal frames
        if muxer == "aiff" and file.seek(0, 2) + 2 * block.nbytes > AIFF_MAX_BYTES:
            raise SordinoError(f"{path}: AIFF cannot hold more than 4 GiB; write .wav, .caf or .flac instead")
        step_frames = min(BLOCK_SAMPLES // format.channels, format.rate_hz // 2)
        with _encoding(path):
            for start in range(0, len(block), step_frames):
                samples = _converted(block[start : start + step_frames], format.subtype, bits)
                frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), kind, layout)
                frame.sample_rate, frame.time_base, frame.pts = format.rate_hz, tick_s, first_frame + frames
                frames += len(samples)
                if companions:
                    companions.copy_until((first_frame + frames) / format.rate_hz)
                mux(audio.encode(frame))
        if is_live:
            _restate(file, muxer, muxed_frames)

    with ExitStack() as stack:
        with _encoding(path):
            output = av.open(url(Path(file.name)), "w", muxer, container_options=options)
            stack.callback(_abandon, output)
            companions = None
            if tags.source and tags.codec:
                companions = Companions(stack.enter_context(open_media(tags.source)), tags.source, output, path)
            tick_s = Fraction(1, format.rate_hz)
            audio = output.add_stream(codec.name, format.rate_hz, codec.options, time_base=tick_s)
            encoder = audio.codec_context
            encoder.layout = layout
            encoder.format = kind if kind in [each.name for each in encoder.codec.audio_formats] else f"{kind}p"
            first_frame = round(companions.audio_start_s * format.rate_hz) if companions else 0
            if companions:
                companions.describe(audio)
            if muxer not in ("flac", "mp3", "ogg"):
                output.metadata.update({COMMON[key][2]: text.replace("\0", "") for key, text in tags.text.items()})
            if muxer == "aiff" and "artist" in output.metadata:
                output.metadata["author"] = output.metadata["artist"]
            if codec.name == "flac" and format.channels > 2 and not format.layout:
                output.metadata.update([NO_SPEAKERS_TAG])
            output.start_encoding()
        yield Writer(write, format.subtype in FLOAT_SUBTYPES)
        if not frames and muxer not in ("aiff", "caf", "flac"):
            raise SordinoError(f"{path}: {path.suffix} cannot hold audio of no length; write .wav instead")
        with _encoding(path):
            mux(audio.encode(None))
            if companions:
                companions.copy_until(math.inf)
            output.close()
    if muxer == "w64":  # FFmpeg counts the padding as samples.
        file.seek(0)
        file.truncate(file.read(_HEADER_BYTES).index(b"data") + 24 + frames * pcm.frame_bytes(format))
        _restate(file, muxer, frames)


def _converted(block: Audio, subtype: str, bits: int) -> Any:
    if bits <= 8:
        return pcm.encode(block, "PCM_U8" if bits else subtype)
    steps = quantise(block, bits)
    return np.ascontiguousarray(steps << 8 * steps.itemsize - bits)


def _abandon(output: Any) -> None:
    with suppress(av.FFmpegError):  # What went wrong first is on its way up.
        output.close()


@contextmanager
def _encoding(path: Path) -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        if isinstance(error, OSError):
            raise
        raise SordinoError(f"{path}: cannot be written ({error.strerror}); write .mkv or .wav instead") from error


def _restate(file: BinaryIO, muxer: str, frames: int) -> None:
    """Make the header of `file` agree with the `frames` that it holds."""
    if muxer not in ("aiff", "caf", "flac", "w64"):
        return
    file_bytes = file.seek(0, os.SEEK_END)
    file.seek(0)
    header = file.read(_HEADER_BYTES)

    def put(offset: int, value: int, size: int, order: Literal["big", "little"] = "big") -> None:
        file.seek(offset)
        file.write(value.to_bytes(size, order))

    if muxer == "flac":
        put(_FLAC_LENGTH.start, int.from_bytes(header[_FLAC_LENGTH], "big") >> 36 << 36 | frames, 5)
    elif muxer == "aiff":
        sound = header.index(b"SSND") + 8
        put(4, file_bytes - 8, 4)
        put(sound - 4, file_bytes - sound, 4)
        put(header.index(b"COMM") + 10, frames, 4)
    elif muxer == "caf":
        sound = header.index(b"data") + 12
        put(sound - 8, file_bytes - sound, 8)
    else:  # W64 names a chunk by a GUID of 16 bytes, and counts the chunk's head in its size.
        sound = header.index(b"data") + 24
        put(16, file_bytes, 8, "little")
        put(sound - 8, 24 + file_bytes - sound, 8, "little")
