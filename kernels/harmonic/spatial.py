"""The masks as filters across channels: a part gets what comes from its direction.

Stereo uses the multichannel Wiener filter of Duong, Vincent and Gribonval (2010), with one real covariance a part.
With any other number of channels, each is weighed by the parts' levels in it.
"""

import math

from sordino.kernels.harmonic.masks import Masks
from sordino.kernels.harmonic.placement import Placement
from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32, kernel
from sordino.kernels.matrices import flat
from sordino.kernels.vectors import add_scaled, fill

SPREAD = f32(0.98)  # No source is quite a point, and the inverse must exist.
POINTED_FROM = f32(0.8)  # A part that is more of a point than this counts as panned.


class SpatialFilter(Struct):
    mixture: Matrix  # The model's power in each channel by bin, then the covariance of the first two.
    weights: Floats

    def layout(self, arena: Arena, channels: int, masks: Masks) -> None:
        self.mixture = arena.matrix(channels + 1, len(masks.sums))
        self.weights = arena.floats(len(masks.sums))

    def update(self, masks: Masks, placement: Placement) -> None:
        """[audio-thread]"""
        channels = len(self.mixture) - 1
        fill(flat(self.mixture), f32(0))
        for part in range(len(masks.shares)):
            for channel in range(channels):
                add_scaled(self.mixture[channel], masks.shares[part], placement.shares[part, channel])
            add_scaled(self.mixture[channels], masks.shares[part], SPREAD * placement.cross_share(part))

    def filter(
        self, masks: Masks, placement: Placement, part: int, channel: int, spectra: Matrix, result: Matrix
    ) -> None:
        """Write one part's spectrum in one channel, from those of all channels. [audio-thread]"""
        shares, weights, own = masks.shares[part], self.weights, placement.shares[part, channel]
        fill(result[0], f32(0))
        fill(result[1], f32(0))
        if len(spectra) != 4:
            here = self.mixture[channel]
            for k in range(len(weights)):
                weights[k] = shares[k] * own / here[k]
            add_weighted(weights, spectra[2 * channel : 2 * channel + 2], result)
            return
        other, cross = 1 - channel, SPREAD * placement.cross_share(part)
        here, there, both = self.mixture[channel], self.mixture[other], self.mixture[2]
        for k in range(len(weights)):
            weights[k] = shares[k] * (own * there[k] - cross * both[k]) / (here[k] * there[k] - both[k] * both[k])
        add_weighted(weights, spectra[2 * channel : 2 * channel + 2], result)
        for k in range(len(weights)):
            weights[k] = shares[k] * (cross * here[k] - own * both[k]) / (here[k] * there[k] - both[k] * both[k])
        add_weighted(weights, spectra[2 * other : 2 * other + 2], result)


@kernel
def add_weighted(weights: Floats, source: Matrix, target: Matrix) -> None:
    """Add one spectrum to another. The last weight is for all the bins that have none of their own."""
    bins = len(weights) - 1
    for row in range(2):
        values, result = source[row], target[row]
        for k in range(bins):
            result[k] += weights[k] * values[k]
        add_scaled(result[bins:], values[bins:], weights[bins])


@kernel
def keep_direction(placement: Placement, part: int, left: Floats, right: Floats) -> None:
    """Take out of a panned part what cannot have come from its direction, for the filter to give to another."""
    left_power, right_power, cross = placement.shares[part, 0], placement.shares[part, 1], placement.cross_share(part)
    lean = f32(0.5) * (left_power - right_power)
    pointedness = f32(math.sqrt(lean * lean + cross * cross))  # 1 for a point, 0 for a diffuse sound.
    if pointedness > POINTED_FROM:
        amount = f32(0.5) * min((pointedness - POINTED_FROM) / (f32(1) - POINTED_FROM), f32(1))
        lean, cross = lean / pointedness, cross / pointedness
        for n in range(len(left)):
            stray_left, stray_right = (
                (f32(1) - lean) * left[n] - cross * right[n],
                (f32(1) + lean) * right[n] - cross * left[n],
            )
            left[n] -= amount * stray_left
            right[n] -= amount * stray_right
