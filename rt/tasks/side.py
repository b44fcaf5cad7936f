"""A second file, read in step with the first."""

from collections.abc import Iterator

import numpy as np

from sordino.rt.io.audiofile.formats import Audio, AudioFormat, Reader


class SideTrack:
    """Gives a reader's sound in another's format, and silence after its end. Unlike channels are mixed to one."""

    def __init__(self, reader: Reader, format: AudioFormat) -> None:
        self._blocks = _converted(reader, format)
        self._waiting = np.zeros((0, format.channels), np.float32)

    def take(self, frames: int) -> Audio:
        while len(self._waiting) < frames:
            block = next(self._blocks, None)
            more = np.zeros((frames, self._waiting.shape[1]), np.float32) if block is None else block
            self._waiting = np.concatenate([self._waiting, more])
        taken, self._waiting = self._waiting[:frames], self._waiting[frames:]
        return taken


def _converted(reader: Reader, format: AudioFormat) -> Iterator[Audio]:
    blocks = reader.blocks()
    if reader.format.channels != format.channels:
        blocks = (block.mean(axis=1, keepdims=True).repeat(format.channels, axis=1) for block in blocks)
    if reader.format.rate_hz == format.rate_hz:
        yield from blocks
        return
    import soxr

    resampler = soxr.ResampleStream(reader.format.rate_hz, format.rate_hz, format.channels)
    yield from map(resampler.resample_chunk, blocks)
    yield resampler.resample_chunk(np.zeros((0, format.channels), np.float32), last=True)
