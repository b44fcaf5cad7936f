"""Chooses the codec for each container, and brings blocks to the rate and the speakers that it can write."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from sordino.rt.base.errors import SordinoError
from sordino.rt.base.remarks import remark
from sordino.rt.io.audiofile import layouts
from sordino.rt.io.audiofile.formats import (
    MP4_MUXERS,
    MUXERS,
    WAV_SUFFIXES,
    Audio,
    AudioFormat,
    Writer,
    nearest_subtype,
)
from sordino.rt.io.audiofile.layouts import Layout, parse

_PCM = {"PCM_16": "s16", "PCM_24": "s24", "PCM_32": "s32", "FLOAT": "f32", "DOUBLE": "f64"}
_G711 = {"ULAW": "pcm_mulaw", "ALAW": "pcm_alaw"}
_BIG_ENDIAN = {subtype: f"pcm_{name}be" for subtype, name in _PCM.items()} | _G711 | {"PCM_S8": "pcm_s8"}
_LITTLE_ENDIAN = {subtype: f"pcm_{name}le" for subtype, name in _PCM.items()} | _G711 | {"PCM_U8": "pcm_u8"}
_MP3_RATES_HZ = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
_VORBIS_MAX_RATE_HZ = 192_000  # Not far beyond, libsndfile opens the file and then crashes.
# The first layout of each size stands in for plain tracks. In AAC it has no subwoofer, whose treble would be lost.
_AAC_LAYOUTS = [
    *parse("FL FR FC", "FL FR BL BR", "FL FR FC BL BR", "FL FR FC BL BR BC", "FL FR FC BL BR SL SR"),
    *parse("FL FR FC BL BR BC SL SR", "FL FR LFE", "FL FR BC", "FL FR FC LFE", "FL FR FC BC", "FL FR FC LFE BC"),
    *parse("FL FR FC LFE BL BR", "FL FR FC LFE BL BR BC", "FL FR FC LFE BL BR SL SR", "FL FR FC LFE BL BR FLC FRC"),
]
_ALAC_LAYOUTS = [
    *parse("FL FR FC", "FL FR FC BC", "FL FR FC BL BR"),
    *parse("FL FR FC LFE BL BR", "FL FR FC LFE BL BR BC", "FL FR FC LFE BL BR FLC FRC"),
]
SUBWOOFER_HZ = 250  # Lossy codecs keep about this much of its channel.


@dataclass(frozen=True)
class Codec:
    """An encoder by FFmpeg's name, the stream that it is to be given, and how that is made of the caller's."""

    name: str
    format: AudioFormat
    order: list[int] | None = None  # The caller's channel for each place.
    options: dict[str, str] = field(default_factory=dict)
    cuts_subwoofer: bool = False
    keeps_speakers: bool = True


def choose(path: Path, format: AudioFormat, source_codec: str) -> Codec:
    """Return how to write `format` under the name `path`. Lossless audio stays lossless where the container allows."""
    suffix, channels = path.suffix.lower(), format.channels
    muxer = "wav" if suffix in WAV_SUFFIXES else MUXERS[suffix]
    integer = nearest_subtype(format.subtype, ("PCM_16", "PCM_24"))

    def codec(
        name: str,
        subtype: str = "FLOAT",
        *,
        most_channels: int = 512,
        rates_hz: Sequence[int] = (format.rate_hz,),
        offered: Sequence[Layout] | None = None,
        needs_layout: bool = False,
        cuts_subwoofer: bool = False,
        **options: str,
    ) -> Codec:
        if channels > most_channels:
            raise SordinoError(f"{path}: {suffix} cannot hold {channels} channels; write .wav instead")
        layout, order = layouts.place(format.layout, offered)
        keeps_speakers = bool(layout) and format.layout not in layouts.AMBIGUOUS
        if needs_layout and not layout:
            layout = next((each for each in offered or () if len(each) == channels), ())
        rate_hz = next((each for each in rates_hz if each >= format.rate_hz), rates_hz[-1])
        return Codec(
            name, AudioFormat(rate_hz, channels, subtype, layout), order, options, cuts_subwoofer, keeps_speakers
        )

    if muxer in ("wav", "w64", "aiff", "caf"):
        names = _BIG_ENDIAN if muxer in ("aiff", "caf") else _LITTLE_ENDIAN
        subtype = nearest_subtype(format.subtype, names)
        return codec(names[subtype], subtype, most_channels=channels if muxer == "wav" else 512)
    if muxer == "flac" or (muxer == "matroska" and channels <= 8):  # Matroska would not record AAC's delay and padding.
        return codec("flac", integer, most_channels=8)
    if muxer in ("avi", "matroska"):
        return codec(_LITTLE_ENDIAN[integer], integer)
    if muxer == "mov" and (source_codec.startswith("pcm_") or channels > 8):  # It names the speakers in any order.
        return Codec(_LITTLE_ENDIAN[integer], AudioFormat(format.rate_hz, channels, integer, format.layout))
    if muxer in MP4_MUXERS and muxer != "3gp" and source_codec == "alac":
        return codec("alac", integer, most_channels=8, offered=_ALAC_LAYOUTS, needs_layout=True)
    # LAME's V1, Vorbis quality 7, and generous rates for Opus and AAC: this is often a second lossy generation.
    if muxer == "mp3":
        return codec("libmp3lame", most_channels=2, rates_hz=_MP3_RATES_HZ, flags="+qscale", global_quality="118")
    if muxer in ("ogg", "webm"):
        is_named = bool(layouts.place(format.layout, layouts.XIPH)[0])
        # Vorbis takes any six channels for 5.1, and keeps only the bass of one.
        suits_vorbis = is_named or not (format.layout or channels == 6)
        if muxer == "ogg" and suffix != ".opus" and format.subtype != "OPUS" and suits_vorbis:
            rates_hz = [min(format.rate_hz, _VORBIS_MAX_RATE_HZ)]
            return codec(
                "vorbis",
                most_channels=255,
                rates_hz=rates_hz,
                offered=layouts.XIPH,
                needs_layout=True,
                cuts_subwoofer=channels == 6,
            )
        # Family 255 is plain tracks. FFmpeg's default keeps the subwoofer's treble, but puts 5.0 and 6.1 out of order.
        family = "255" if channels > 2 and not is_named else "1" if channels in (5, 7) else "-1"
        return codec(
            "libopus",
            most_channels=255,
            rates_hz=(8000, 12000, 16000, 24000, 48000),
            offered=layouts.XIPH,
            cuts_subwoofer=family == "1",
            b=str(96_000 * channels),
            mapping_family=family,
        )
    return codec(
        "aac",
        most_channels=8,
        rates_hz=(7350, *_MP3_RATES_HZ, 64000, 88200, 96000),
        offered=_AAC_LAYOUTS,
        needs_layout=True,
        cuts_subwoofer=True,
        b=str(128_000 * channels),
    )


@contextmanager
def adapted(writer: Writer, format: AudioFormat, codec: Codec, path: Path | str) -> Iterator[Writer]:
    """Yield a writer that takes `format`, and hands it on to `writer` as `codec` needs it."""
    written, resampler = codec.format, None
    if written.rate_hz != format.rate_hz:
        import soxr

        resampler = soxr.ResampleStream(format.rate_hz, written.rate_hz, format.channels, quality="VHQ")
        remark(f"{path}: cannot hold {format.rate_hz} Hz, so it was converted to {written.rate_hz} Hz")
    if format.layout and not codec.keeps_speakers:
        remark(f"{path}: cannot name the speakers {' '.join(format.layout)}; the channels keep their order")
    subwoofer = written.layout.index("LFE") if codec.cuts_subwoofer and "LFE" in written.layout else None
    energy = slope_energy = 0.0

    def write(block: Audio) -> None:
        nonlocal energy, slope_energy
        if codec.order:
            block = block.take(codec.order, axis=1)
        if subwoofer is not None:
            energy += float(np.square(block[:, subwoofer]).sum())
            slope_energy += float(np.square(np.diff(block[:, subwoofer])).sum())
        writer.write(resampler.resample_chunk(np.ascontiguousarray(block)) if resampler else block)

    yield replace(writer, write=write)
    if resampler:
        writer.write(resampler.resample_chunk(np.zeros((0, format.channels), np.float32), last=True))
    # Whether the channel's RMS frequency is higher.
    if slope_energy > energy * (2 * np.pi * SUBWOOFER_HZ / format.rate_hz) ** 2:
        remark(f"{path}: keeps only the bass of the subwoofer's channel; write .flac or .wav for all of it")
