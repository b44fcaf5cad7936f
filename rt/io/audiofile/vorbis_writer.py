"""Writes Ogg Vorbis through libsndfile, since PyAV comes without libvorbis."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import soundfile

from sordino.rt.base.errors import SordinoError
from sordino.rt.io.audiofile.formats import BLOCK_SAMPLES, Audio, AudioFormat, Writer

_QUALITY = 0.7
_ORDER = ("FL", "FC", "FR", "SL", "SR", "BL", "BR", "BC", "LFE")  # Vorbis I specification, section 4.3.9.


@contextmanager
def open_writer(file: BinaryIO, path: Path, format: AudioFormat) -> Iterator[Writer]:
    """Write to the unbuffered `file` what will be named `path`."""
    order = [format.layout.index(speaker) for speaker in _ORDER if speaker in format.layout] or slice(None)
    step_frames = BLOCK_SAMPLES // format.channels  # One large write overflows the encoder's stack.

    def write(block: Audio) -> None:
        for start in range(0, len(block), step_frames):
            sound.write(block[start : start + step_frames, order])
        _check_room(file)

    try:
        with soundfile.SoundFile(
            os.dup(file.fileno()),
            "w",
            format.rate_hz,
            format.channels,
            "VORBIS",
            format="OGG",
            compression_level=1 - _QUALITY,
        ) as sound:
            yield Writer(write, holds_overs=False)
    except soundfile.LibsndfileError as error:
        _check_room(file)
        shape = f"{format.channels} channels at {format.rate_hz} Hz"
        raise SordinoError(f"{path}: cannot be written with {shape}; write .wav instead") from error
    _check_room(file)


def _check_room(file: BinaryIO) -> None:
    """Raise the system's own error, which libsndfile keeps to itself, if the file cannot grow."""
    size = file.seek(0, os.SEEK_END)
    file.write(b"\0")
    file.truncate(file.seek(size))
