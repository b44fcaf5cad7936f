"""Reads the first audio track of everything but plain WAV, through PyAV."""

import itertools
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from sordino.rt.base.remarks import remark
from sordino.rt.io.audiofile import extents, layouts, pcm
from sordino.rt.io.audiofile.formats import (
    BLOCK_SAMPLES,
    NO_SPEAKERS_TAG,
    Audio,
    AudioFormat,
    Reader,
    UnrecognisedError,
    check_limits,
    cut_short,
    gathered,
)
from sordino.rt.io.audiofile.media import open_media
from sordino.rt.io.audiofile.track import Track

_LOSSLESS_CODECS = ("alac", "ape", "flac", "mlp", "pcm_", "tak", "truehd", "tta", "wavpack", "wmalossless")
_SUBTYPE_OF_CODEC = {"pcm_mulaw": "ULAW", "pcm_alaw": "ALAW", "pcm_s8": "PCM_S8", "opus": "OPUS", "libopus": "OPUS"}
_SUBTYPE_OF_SAMPLES = {
    "u8": "PCM_U8",
    "s16": "PCM_16",
    "s32": "PCM_32",
    "s64": "PCM_32",
    "flt": "FLOAT",
    "dbl": "DOUBLE",
}


@contextmanager
def open_reader(path: Path) -> Iterator[Reader]:
    """Open the regular file `path`, or raise `UnrecognisedError`."""
    with open_media(path) as container:
        tracks = container.streams.audio
        if not tracks:
            raise UnrecognisedError("has no audio track; choose a file with sound")
        if not _is_decodable(container):
            raise UnrecognisedError("holds no audio that can be decoded; export it again as WAV or FLAC")
        codec, parts = tracks[0].codec_context, extents.parts_of(path, container.format.name)
        whole, faults = Track(container, path, parts[0]), _Faults()
        length_s = whole.length_s
        with closing(_pieces(whole, path, parts, faults)) as pieces:
            first = list(itertools.islice(pieces, 1))  # A header may be wrong about what the decoder gives.
            model = first[0][1] if first else codec
            is_plain = container.metadata.get(NO_SPEAKERS_TAG[0]) == NO_SPEAKERS_TAG[1]
            layout = () if is_plain else layouts.named([channel.name for channel in model.layout.channels])
            format = AudioFormat(model.sample_rate, model.layout.nb_channels, _subtype(codec), layout)
            check_limits(path, format.rate_hz, format.channels)

            def blocks() -> Iterator[Audio]:
                frames = 0
                if len(tracks) > 1:
                    remark(f"{path}: only the first of its {len(tracks)} audio tracks is used")
                for block in gathered(_conformed(itertools.chain(first, pieces), format, path)):
                    frames += len(block)
                    yield block
                if faults.damage_s:
                    at_s, *others = faults.damage_s
                    more = f" and in {len(others)} more place(s)" * bool(others)
                    remark(f"{path}: sound is missing or damaged at {at_s:.2f} s{more}; the rest is kept")
                if faults.is_cut_short:
                    remark(cut_short(path, frames, format.rate_hz))

            yield Reader(format, round(length_s * format.rate_hz) or None, blocks)


@dataclass
class _Faults:
    damage_s: list[float] = field(default_factory=list)
    is_cut_short: bool = False


def _is_decodable(container: Any) -> bool:
    codec = container.streams.audio and container.streams.audio[0].codec_context
    return bool(codec and codec.channels and codec.sample_rate)


def _pieces(whole: Track, path: Path, parts: list[range], faults: _Faults) -> Generator[tuple[float, Any], None, None]:
    """Yield the pieces of each file that `path` is joined from, and note what is wrong with them."""
    start_s = 0.0
    for part in parts:
        if faults.is_cut_short:  # The part before this one.
            faults.damage_s.append(start_s)
        faults.is_cut_short = True
        with suppress(UnrecognisedError), ExitStack() as stack:
            track = whole
            if len(parts) > 1:
                if not _is_decodable(container := stack.enter_context(open_media(path, part))):
                    continue
                track = Track(container, path, part)
            yield from track.pieces()
            faults.damage_s += [start_s + time_s for time_s in track.damage_s]
            faults.is_cut_short, start_s = track.is_cut_short, start_s + track.length_s


def _subtype(codec: Any) -> str:
    if codec.name in _SUBTYPE_OF_CODEC:
        return _SUBTYPE_OF_CODEC[codec.name]
    subtype = _SUBTYPE_OF_SAMPLES[codec.format.packed.name] if codec.format else "FLOAT"
    if not codec.name.startswith(_LOSSLESS_CODECS):
        return "PCM_16" if subtype == "PCM_16" else "FLOAT"
    if subtype in ("PCM_16", "PCM_32") and 0 < codec.bits_per_raw_sample <= 24:
        return ("PCM_S8", "PCM_16", "PCM_24")[(codec.bits_per_raw_sample - 1) // 8]
    return subtype


def _conformed(pieces: Iterable[tuple[float, Any]], format: AudioFormat, path: Path) -> Iterator[Audio]:
    """Yield the silences and the frames, all at the rate and with the channels of `format`."""
    is_told = False
    layout = None
    for shape, run in itertools.groupby(pieces, lambda piece: (piece[1].sample_rate, piece[1].layout.nb_channels)):
        resampler = None
        if shape != (format.rate_hz, format.channels):
            resampler = av.AudioResampler("flt", layout, format.rate_hz)
            if not is_told:
                remark(f"{path}: its rate or channels change on the way; all is converted to the first")
            is_told = True
        for silence_s, frame in run:
            layout = layout or frame.layout
            if silence_s:
                frames, step = round(silence_s * format.rate_hz), BLOCK_SAMPLES // format.channels
                for start in range(0, frames, step):
                    yield np.zeros((min(step, frames - start), format.channels), np.float32)
            yield from map(_samples, resampler.resample(frame) if resampler else [frame])
        if resampler:
            yield from map(_samples, resampler.resample(None))


def _samples(frame: Any) -> Audio:
    kind = frame.format.packed.name
    array: NDArray[Any]
    if kind == "s64":  # PyAV has no array for it, and floats hold no more than its upper half.
        array = np.frombuffer(frame.planes[0], np.int32, 2 * frame.samples * frame.layout.nb_channels)[1::2]
    else:
        array = frame.to_ndarray()
    return pcm.decode(
        array.T if frame.format.is_planar else array.reshape(frame.samples, -1), _SUBTYPE_OF_SAMPLES[kind]
    )
