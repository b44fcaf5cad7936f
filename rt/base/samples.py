"""Integer samples to and from float32, by one power of two in both directions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sordino.rt.base.errors import UsageError

PCM = np.dtype("<i2")
PCM_BITS = 8 * PCM.itemsize


def quantise(block: NDArray[np.float32], bits: int) -> NDArray[np.signedinteger]:
    """Round to the nearest step of a `bits`-bit integer, with +1.0 at the top step. No dither: silence stays zero."""
    full_scale = 2.0 ** (bits - 1)
    steps = np.multiply(block, full_scale, dtype=np.float32 if bits <= 24 else np.float64)
    steps.clip(-full_scale, full_scale - 1, out=steps)
    np.rint(steps, out=steps)
    return steps.astype("<i2" if bits <= 16 else "<i4")


def scaled(steps: NDArray[Any], bits: int) -> NDArray[np.float32]:
    block = steps.astype(np.float32)
    block *= 2.0 ** (1 - bits)
    return block


def is_pcm(block: object) -> bool:
    """Return whether it is 16-bit PCM, as an array or as bytes."""
    if isinstance(block, np.ndarray):
        return block.dtype in (PCM, PCM.newbyteorder())
    is_view_of_bytes = isinstance(block, memoryview) and block.format == "B" and is_pcm(block.obj)
    return is_view_of_bytes or isinstance(block, bytes | bytearray)


def from_pcm(block: Any, channels: int) -> NDArray[np.float32]:
    if not isinstance(block, np.ndarray):
        if len(block := bytes(block)) % (frame_bytes := channels * PCM.itemsize):
            raise UsageError(f"expected whole frames of 16-bit PCM, {frame_bytes} bytes each, not {len(block)} bytes")
        block = np.frombuffer(block, PCM).reshape((-1, channels) if channels > 1 else -1)
    return scaled(block, PCM_BITS)


def pcm_like(model: object, audio: NDArray[np.float32]) -> NDArray[np.signedinteger] | bytes:
    samples = quantise(audio, PCM_BITS)
    return samples if isinstance(model, np.ndarray) else samples.tobytes()
