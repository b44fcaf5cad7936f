"""Little-endian PCM bytes to and from float32.

Both directions scale by the same power of two, so samples of up to 24 bits come back bit for bit.
"""

from collections.abc import Iterator
from functools import cache
from io import BufferedIOBase, BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sordino.rt.io.audiofile.formats import BLOCK_SAMPLES, Audio, AudioFormat

DTYPES: dict[str, np.dtype[Any]] = {
    "PCM_U8": np.dtype("u1"),
    "PCM_16": np.dtype("<i2"),
    "PCM_24": np.dtype([("low", "<u2"), ("high", "i1")]),
    "PCM_32": np.dtype("<i4"),
    "FLOAT": np.dtype("<f4"),
    "DOUBLE": np.dtype("<f8"),
    "ULAW": np.dtype("u1"),
    "ALAW": np.dtype("u1"),
}


def frame_bytes(format: AudioFormat) -> int:
    """Return the size of one sample of every channel."""
    return format.channels * DTYPES[format.subtype].itemsize


def quantise(block: Audio, bits: int) -> NDArray[np.signedinteger]:
    """Round to the nearest step of a `bits`-bit integer, with +1.0 at the top step. No dither: silence stays zero."""
    full_scale = 2.0 ** (bits - 1)
    steps = np.multiply(block, full_scale, dtype=np.float32 if bits <= 24 else np.float64)
    steps.clip(-full_scale, full_scale - 1, out=steps)
    np.rint(steps, out=steps)
    return steps.astype("<i2" if bits <= 16 else "<i4")


def encode(block: Audio, subtype: str) -> NDArray[Any]:
    """Return a contiguous array whose bytes are `block` as `subtype`."""
    samples: NDArray[Any]
    match subtype:
        case "PCM_U8":
            samples = quantise(block, 8) + 128
        case "PCM_16" | "PCM_32":
            samples = quantise(block, 8 * DTYPES[subtype].itemsize)
        case "PCM_24":
            steps = quantise(block, 24)
            samples = np.empty(block.shape, DTYPES[subtype])
            samples["low"], samples["high"] = steps, steps >> 16
        case "ULAW" | "ALAW":
            samples = _g711_tables(subtype)[1][quantise(block, 16).view("<u2")]
        case _:
            samples = block
    return np.ascontiguousarray(samples, DTYPES[subtype])


def decode(samples: NDArray[Any], subtype: str) -> Audio:
    """Return `samples`, of type `DTYPES[subtype]`, as float32. Float32 is not copied."""
    match subtype:
        case "PCM_U8":
            return _scaled(samples.astype(np.int16) - 128, 8)
        case "PCM_16" | "PCM_32":
            return _scaled(samples, 8 * samples.itemsize)
        case "PCM_24":
            return _scaled(samples["high"].astype(np.int32) << 16 | samples["low"], 24)
        case "ULAW" | "ALAW":
            return _g711_tables(subtype)[0].take(samples)
    with np.errstate(over="ignore", invalid="ignore"):  # Doubles out of range become infinite, which callers clean.
        return samples.astype(np.float32, copy=False)


class Decoder:
    """Reads PCM from a byte stream, to its end or up to `limit_bytes`, in blocks that share one buffer."""

    def __init__(
        self, stream: BufferedIOBase, format: AudioFormat, limit_bytes: int | None, *, is_big_endian: bool
    ) -> None:
        self._is_big_endian = is_big_endian
        self._stream = stream
        self._format = format
        self._limit_bytes = limit_bytes
        self.bytes_read = 0

    def blocks(self, block_frames: int = BLOCK_SAMPLES) -> Iterator[Audio]:
        """Yield blocks of at most `block_frames`."""
        channels, subtype = self._format.channels, self._format.subtype
        samples = np.empty((min(block_frames, BLOCK_SAMPLES // channels), channels), DTYPES[subtype])
        buffer = samples.reshape(-1).view(np.uint8).data
        while True:
            left_bytes = None if self._limit_bytes is None else self._limit_bytes - self.bytes_read
            count_bytes = self._stream.readinto(buffer[:left_bytes])
            self.bytes_read += count_bytes
            if frames := count_bytes // frame_bytes(self._format):
                if self._is_big_endian:
                    each = samples.view(np.uint8).reshape(-1, samples.itemsize)
                    each[:] = each[:, ::-1]
                yield decode(samples[:frames], subtype)
            if count_bytes < len(buffer):
                return

    @property
    def frames_read(self) -> int:
        return self.bytes_read // frame_bytes(self._format)

    @property
    def ended_early(self) -> bool:
        """Whether the stream stopped before its limit or, with no limit, inside a frame."""
        if self._limit_bytes is None:
            # One byte after an odd size is a WAV file's padding.
            padded = self.bytes_read % 2 == 0
            return self.bytes_read % frame_bytes(self._format) > padded
        return self.bytes_read < self._limit_bytes


def _scaled(steps: NDArray[Any], bits: int) -> Audio:
    block = steps.astype(np.float32)
    block *= 2.0 ** (1 - bits)
    return block


@cache
def _g711_tables(law: str) -> tuple[Audio, NDArray[np.uint8]]:
    """Return libsndfile's level for each code, and its code for each 16-bit pattern."""
    import soundfile

    levels, _ = soundfile.read(
        BytesIO(bytes(range(256))), dtype="float32", samplerate=8000, channels=1, format="RAW", subtype=law
    )
    codes = BytesIO()
    soundfile.write(codes, np.arange(2**16).astype(np.int16), 8000, format="RAW", subtype=law)
    return levels, np.frombuffer(codes.getvalue(), np.uint8)
