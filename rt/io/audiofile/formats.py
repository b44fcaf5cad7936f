"""What audio files hold: sample formats, the container behind each suffix, and the two ends of a stream of blocks."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sordino.rt.base.errors import SordinoError
from sordino.rt.base.limits import MAX_CHANNELS, MAX_RATE_HZ, MIN_RATE_HZ
from sordino.rt.io.audiofile.layouts import Layout

Audio = NDArray[np.float32]  # C-contiguous, shape (frames, channels), full scale at 1.0.

BLOCK_SAMPLES = 65_536  # Enough to hide Python's cost per call, and few enough to stay in the cache.

RAW_FORMATS = {"s16le": "PCM_16", "s24le": "PCM_24", "s32le": "PCM_32", "f32le": "FLOAT"}
FLOAT_SUBTYPES = ("FLOAT", "DOUBLE")

WAV_SUFFIXES = (".wav", ".wave", ".bwf", ".rf64")
MUXERS = {  # By FFmpeg's names.
    ".3gp": "3gp",
    ".aac": "adts",
    ".aif": "aiff",
    ".aifc": "aiff",
    ".aiff": "aiff",
    ".avi": "avi",
    ".caf": "caf",
    ".flac": "flac",
    ".m4a": "ipod",
    ".m4b": "ipod",
    ".m4v": "mp4",
    ".mka": "matroska",
    ".mkv": "matroska",
    ".mov": "mov",
    ".mp3": "mp3",
    ".mp4": "mp4",
    ".mts": "mpegts",
    ".oga": "ogg",
    ".ogg": "ogg",
    ".opus": "ogg",
    ".w64": "w64",
    ".webm": "webm",
}
MP4_MUXERS = ("3gp", "ipod", "mov", "mp4")
CHAPTER_MUXERS = (*MP4_MUXERS, "matroska", "webm")
VIDEO_SUFFIXES = (".3gp", ".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mts", ".webm")
AUDIO_SUFFIXES = frozenset({*WAV_SUFFIXES, *MUXERS})  # What can be written.
NO_SPEAKERS_TAG = ("WAVEFORMATEXTENSIBLE_CHANNEL_MASK", "0x0")  # How FLAC marks plain tracks (RFC 9639, section 8.6.2).

_WIDENING = ("PCM_S8", "PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")
_DECODES_TO = {"PCM_U8": "PCM_S8", "VORBIS": "FLOAT", "OPUS": "FLOAT"}


@dataclass(frozen=True)
class AudioFormat:
    """The shape of a stream. `subtype` is soundfile's name for a sample format, such as "PCM_16" or "FLOAT"."""

    rate_hz: int
    channels: int
    subtype: str
    layout: Layout = ()


@dataclass(frozen=True)
class Reader:
    """An open input.

    `frames` is the length to expect, None if unknown; a damaged or compressed file may give another.
    `blocks()` runs through the audio once, and a block is valid until the next is asked for.
    """

    format: AudioFormat
    frames: int | None
    blocks: Callable[[], Iterator[Audio]]


@dataclass(frozen=True)
class Writer:
    """An open output.

    `write` takes finite samples in blocks of any length. Unless `holds_overs`, keep them within full scale.
    """

    write: Callable[[Audio], None]
    holds_overs: bool


class UnrecognisedError(SordinoError):
    """A decoder finds no audio in a file. Until the reader names the file, the message is the bare cause."""


def check_limits(name: Path | str, rate_hz: int, channels: int) -> None:
    """Refuse a stream that no real recording has, before any memory is sized by it."""
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise SordinoError(f"{name}: its rate is {rate_hz} Hz; convert it to {MIN_RATE_HZ} to {MAX_RATE_HZ} Hz")
    if not 1 <= channels <= MAX_CHANNELS:
        raise SordinoError(f"{name}: it has {channels} channels; convert it to 1 to {MAX_CHANNELS} channels")


def nearest_subtype(wanted: str, offered: Collection[str]) -> str:
    """Return `wanted` if it is offered, else the narrowest PCM that holds it, else the widest there is."""
    if wanted in offered:
        return wanted
    # G.711 decodes to 16 bits.
    decoded = _DECODES_TO.get(wanted, wanted if wanted in _WIDENING else "PCM_16")
    start = _WIDENING.index(decoded)
    return next(subtype for subtype in (*_WIDENING[start:], *reversed(_WIDENING)) if subtype in offered)


def cut_short(name: Path | str, frames: int, rate_hz: int) -> str:
    """Return the note for an input that ended early, after `frames`. With no frames at all, refuse it."""
    if not frames:
        raise SordinoError(f"{name}: is cut short or damaged, and no sound could be read; look for a whole copy")
    return f"{name}: is cut short or damaged, and only {frames / rate_hz:.2f} s could be read; look for a whole copy"


def gathered(blocks: Iterable[Audio], least_samples: float = BLOCK_SAMPLES) -> Iterator[Audio]:
    """Join short blocks, since each call into NumPy costs more than the work on one."""
    held, samples = [], 0
    for block in blocks:
        held.append(block.copy())
        samples += block.size
        if samples >= least_samples:
            yield np.concatenate(held)
            held, samples = [], 0
    if held:
        yield np.concatenate(held)
