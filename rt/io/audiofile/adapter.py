"""Brings blocks to the rate and the channel order that a codec takes, and says what that costs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from sordino.rt.base.remarks import remark
from sordino.rt.io.audiofile.codec import Codec
from sordino.rt.io.audiofile.formats import Audio, AudioFormat, Writer

SUBWOOFER_HZ = 250  # Lossy codecs keep about this much of its channel.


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
    if (
        slope_energy > energy * (2 * np.pi * SUBWOOFER_HZ / format.rate_hz) ** 2
    ):  # The channel's RMS frequency is higher.
        remark(f"{path}: keeps only the bass of the subwoofer's channel; write .flac or .wav for all of it")
