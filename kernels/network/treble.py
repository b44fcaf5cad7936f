"""The share of wanted sound in each band above about 8 kHz, from its own level and from what was found below it."""

from sordino.kernels.activations import squash
from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.network.cells import CELLS
from sordino.kernels.network.features import LATEST_SNR, LEAST_SNR, LOG_SCALE, LOUDNESS, NEWS, Features
from sordino.kernels.network.layers import Perceptron
from sordino.kernels.noise.trackers.gaps import mean_of_three
from sordino.kernels.noise.trackers.smoothing import smooth
from sordino.kernels.noise.trackers.tracker import LEAST_POWER
from sordino.kernels.spectral.fastmath import fast_log
from sordino.kernels.vectors import fill, total

BANDS = 32  # Up to about 24 kHz. Any above follow the last.
REGION_CELLS = 0, 64, 96, 112, CELLS  # The edges of the regions below: about 2, 4, 6 and 8 kHz.
TOP = REGION_CELLS[-2]
# The rows of a band's own features: its SNR, and that around it; its power against the top region's, against its last
# values, and against what this voice has so far had here for such a top region. The regions' features follow.
SNR, WIDE_SNR, TILT, RISE, EXCESS, OWN_INPUTS = 0, 1, 2, 3, 4, 5
INPUTS = OWN_INPUTS + 2 * (len(REGION_CELLS) - 1) + 2
TOP_SHARE = INPUTS - 4  # The row of the top region's share, which no band above it exceeds.
SLOPES = 3  # As for the cells, the layers predict a logistic rule on the first rows.
RISE_S, VOICE_S = 0.03, 3.0
MOST_FEATURE = f32(4)


class Treble(Struct):
    layers: Perceptron
    scratch: Floats
    recent_power: Floats
    voice_power: Floats  # The mean of what stands over the noise while the top region is kept ...
    voice_top_power: f32  # ... and of what is kept there.
    rise_rate: f32
    voice_rate: f32

    def layout_weights(self, arena: Arena) -> None:
        self.layers.layout_weights(arena, INPUTS, SLOPES + 1, BANDS)

    def layout(self, arena: Arena) -> None:
        self.layers.layout(arena)
        self.recent_power, self.voice_power = arena.floats(BANDS), arena.floats(BANDS)
        self.scratch = arena.floats(BANDS)

    def init(self, hop_s: float) -> None:
        self.rise_rate, self.voice_rate = f32(hop_s / RISE_S), f32(hop_s / VOICE_S)

    def update(self, power: Floats, noise: Floats, features: Features, cell_shares: Floats, shares: Floats) -> None:
        """Take the power and the noise of the bands, and write their shares. [audio-thread]"""
        inputs = self.layers.inputs()
        self.measure(power[:BANDS], noise, features.power[TOP:], cell_shares[TOP:], inputs)
        self.describe_regions(features.rows, cell_shares, inputs[OWN_INPUTS:])
        rule = self.layers.run()
        odds = rule[SLOPES]
        for row in range(SLOPES):
            slopes, values = rule[row], inputs[row]
            for band in range(BANDS):
                odds[band] += slopes[band] * values[band]
        squash(odds)
        for band in range(BANDS):
            odds[band] *= inputs[TOP_SHARE, band]
        copy(odds, shares)
        fill(shares[BANDS:], odds[BANDS - 1])

    def measure(self, power: Floats, noise: Floats, top_power: Floats, top_shares: Floats, inputs: Matrix) -> None:
        top, top_share = total(top_power) / f32(CELLS - TOP), total(top_shares) / f32(CELLS - TOP)
        weight, least = top_share * top_share, f32(1e-6) * top + LEAST_POWER
        recent, voice, rate = self.recent_power, self.voice_power, self.voice_rate
        self.voice_top_power += rate * (weight * top - self.voice_top_power)
        expected = weight * top / (self.voice_top_power + LEAST_POWER)
        for band in range(len(power)):
            now, floor = power[band] + least, noise[band] + least
            voice[band] += rate * (weight * max(now - floor, f32(0)) - voice[band])
            inputs[SNR, band], inputs[TILT, band] = now / floor + LEAST_SNR, now / (top + least)
            inputs[RISE, band] = now / (recent[band] + least)
            inputs[EXCESS, band] = now / (expected * voice[band] + floor)
        smooth(recent[: len(power)], power, self.rise_rate)
        for row in SNR, TILT, RISE, EXCESS:
            values = inputs[row][: len(power)]
            for band in range(len(values)):
                values[band] = min(LOG_SCALE * fast_log(values[band]), MOST_FEATURE)
        mean_of_three(inputs[SNR], 1, self.scratch)
        mean_of_three(self.scratch, 3, inputs[WIDE_SNR])

    def describe_regions(self, features: Matrix, cell_shares: Floats, inputs: Matrix) -> None:
        for region in range(len(REGION_CELLS) - 1):
            first, end = REGION_CELLS[region], REGION_CELLS[region + 1]
            fill(inputs[2 * region], total(cell_shares[first:end]) / f32(end - first))
            fill(inputs[2 * region + 1], total(features[LOUDNESS][first:end]) / f32(end - first))
        fill(inputs[len(inputs) - 2], total(features[LATEST_SNR][TOP:]) / f32(CELLS - TOP))
        fill(inputs[len(inputs) - 1], total(features[NEWS][TOP:]) / f32(CELLS - TOP))
