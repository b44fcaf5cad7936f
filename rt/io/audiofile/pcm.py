"""Little-endian PCM bytes to and from float32.

Both directions scale by the same power of two, so samples of up to 24 bits come back bit for bit.
"""

from functools import cache
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sordino.rt.base.samples import quantise, scaled
from sordino.rt.io.audiofile.formats import Audio, AudioFormat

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
            return scaled(samples.astype(np.int16) - 128, 8)
        case "PCM_16" | "PCM_32":
            return scaled(samples, 8 * samples.itemsize)
        case "PCM_24":
            return scaled(samples["high"].astype(np.int32) << 16 | samples["low"], 24)
        case "ULAW" | "ALAW":
            return _g711_tables(subtype)[0].take(samples)
    with np.errstate(over="ignore", invalid="ignore"):  # Doubles out of range become infinite, which callers clean.
        return samples.astype(np.float32, copy=False)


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
