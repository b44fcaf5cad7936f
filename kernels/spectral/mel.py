"""The mel scale, on which the word models' triangular bands lie."""

import math

from sordino.kernels.jit import kernel

KNEE_HZ = 700.0


@kernel
def mel_position(hz: float, lowest_hz: float, highest_hz: float, bands: int) -> float:
    """Return a frequency in bands: band b peaks at b, and reaches one band to each side."""
    span = math.log((highest_hz + KNEE_HZ) / (lowest_hz + KNEE_HZ))
    return (bands + 1) * math.log((hz + KNEE_HZ) / (lowest_hz + KNEE_HZ)) / span - 1
