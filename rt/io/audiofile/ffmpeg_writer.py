"""Writes M4A and video through ffmpeg: the new audio, with the picture of the source copied untouched."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedIOBase
from pathlib import Path
from typing import cast

from sordino.rt.errors import SordinoError
from sordino.rt.io.audiofile import ffmpeg, pcm, tags
from sordino.rt.io.audiofile.formats import (
    FFMPEG_MUXERS,
    AudioFormat,
    Block,
    UnrecognisedError,
    Writer,
    nearest_subtype,
)

_AUDIO_ONLY_SUFFIXES = (".aac", ".m4a", ".m4b", ".mka")
_MP4_MUXERS = ("3gp", "ipod", "mov", "mp4")
_AAC_RATES_HZ = (7350, 8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000, 64000, 88200, 96000)
_BITS_PER_S_PER_CHANNEL = 128_000
_PCM_NAMES = {"PCM_16": "s16le", "PCM_24": "s24le", "FLOAT": "f32le"}


@contextmanager
def open_writer(partial: Path, path: Path, format: AudioFormat, source: Path | None) -> Iterator[Writer]:
    """Write to `partial` the file that will be named `path`."""
    suffix = path.suffix.lower()
    muxer = FFMPEG_MUXERS[suffix]
    if not ffmpeg.is_installed():
        raise SordinoError(f"{path}: writing {suffix} needs ffmpeg; {ffmpeg.INSTALL}, or write .wav or .flac")
    media = None
    with suppress(UnrecognisedError):  # Then it has no video, and its tags are read by other means.
        media = ffmpeg.probe(source) if source else None
    with_video = bool(media and media.has_video) and suffix not in _AUDIO_ONLY_SUFFIXES
    notes: list[str] = []
    source_tags = tags.read(source, notes)
    subtype, codec_options = _choose_codec(path, format, media.codec if media else "")

    options = ["-f", _PCM_NAMES[subtype], "-ar", str(format.rate_hz), "-ac", str(format.channels), "-i", "pipe:0"]
    if source and media:
        # Put the new audio on the clock of the source, and then start the whole at zero.
        start_s = media.start_s if with_video else media.audio_start_s
        options = ["-copyts", "-itsoffset", f"{media.audio_start_s:.6f}", *options, *ffmpeg.input_options(source)]
        options += ["-output_ts_offset", f"{-start_s:.6f}", "-map_metadata", "1"]
        if with_video:
            options += ["-map", "1:V", "-c:v", "copy", "-map_metadata:s:a:0", "1:s:a:0"]
            if source.suffix.lower() == suffix:  # Containers share few subtitle formats.
                options += ["-map", "1:s?", "-c:s", "copy"]
            if muxer in _MP4_MUXERS and any(key.startswith("com.") for key in media.tags):
                options += ["-movflags", "use_metadata_tags"]  # A phone's own keys: place, date, model.
    for key, text in source_tags.text.items():
        options += ["-metadata", f"{tags.COMMON[key][2]}={text}".replace("\0", "")]
    if muxer in _MP4_MUXERS:  # The edit list then states the length in samples, not milliseconds.
        options += ["-movie_timescale", str(format.rate_hz)]
    options += ["-map", "0:a", *codec_options, "-f", muxer, "-y", ffmpeg.url(partial)]

    with ffmpeg.run(options, stdin=subprocess.PIPE) as run:
        pipe, frames = cast(BufferedIOBase, run.process.stdin), 0

        def failure() -> SordinoError:
            cause = [*run.wait(), f"exit status {run.process.returncode}"][0].replace(ffmpeg.url(partial), "it")
            return SordinoError(f"{path}: ffmpeg cannot write it ({cause}); check the disk, or write .mkv or .wav")

        def write(block: Block) -> None:
            nonlocal frames
            frames += len(block)
            try:
                pipe.write(pcm.encode(block, subtype).data)
            except BrokenPipeError:
                raise failure() from None

        yield Writer(write, holds_overs=False, notes=notes)
        if frames == 0:
            raise SordinoError(f"{path}: {suffix} cannot hold audio of no length; write .wav instead")
        with suppress(BrokenPipeError):
            pipe.close()
        # Before version 6.1, ffmpeg exits with 0 when the disk fills during its last writes.
        unfinished = any(line.startswith(("Error writing trailer", "Error closing file")) for line in run.wait())
        if run.process.returncode or unfinished:
            raise failure()
    if muxer in ("ipod", "mp4") and not with_video:
        tags.write(source_tags, partial, path)


def _choose_codec(path: Path, format: AudioFormat, source_codec: str) -> tuple[str, list[str]]:
    """Return the sample format to send to ffmpeg, and the options that encode it. Lossless audio stays lossless."""
    muxer = FFMPEG_MUXERS[path.suffix.lower()]
    integer = nearest_subtype(format.subtype, ("PCM_16", "PCM_24"))
    bit_rate = ["-b:a", str(_BITS_PER_S_PER_CHANNEL * format.channels)]
    if muxer == "matroska":  # It would not record AAC's delay and padding.
        return integer, ["-c:a", "flac"]
    if muxer == "avi" or (muxer == "mov" and source_codec.startswith("pcm_")):
        return integer, ["-c:a", f"pcm_{_PCM_NAMES[integer]}"]
    if source_codec == "alac" and muxer in ("ipod", "mov", "mp4"):
        return integer, ["-c:a", "alac"]
    if muxer == "webm":  # Opus always decodes at 48 kHz.
        codec = ["libopus", *bit_rate] if format.rate_hz == 48000 else ["libvorbis", "-q:a", "7"]
        return "FLOAT", ["-c:a", *codec]
    if format.rate_hz not in _AAC_RATES_HZ:  # ffmpeg would resample without a word.
        raise SordinoError(f"{path}: {path.suffix} cannot hold a rate of {format.rate_hz} Hz; write .wav or .mkv")
    return "FLOAT", ["-c:a", "aac", *bit_rate]
