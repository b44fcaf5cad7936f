"""All channels as one, for whatever only listens.

It is their mean, but a channel that would cancel the ones before it, as a microphone in the wrong polarity does, is
turned over first. Lone wild samples are left out: listeners measure sound against its recent peak, and would go deaf.
"""

import math

from sordino.kernels.jit import Arena, Doubles, Floats, Matrix, Struct, f32, i32
from sordino.kernels.jit.language import reduction
from sordino.kernels.jit.primitives import copy

MEMORY_S = 3.0  # Longer than a note: between spaced microphones, single notes are out of phase by chance.
TURN_UNDER, TURN_BACK_OVER = -0.4, -0.1  # The share of their power that two signals gain by being added.
MOST_GROWTH = 3.0  # Of the remembered energy in one hop, so that a knock cannot fill the memory.
MOST_WILD_SAMPLES, WILD_RATIO = 4, f32(30)  # Against all other samples of the hop.
LEAST_WILD = f32(1e-3)  # Where a recording fades in, its first steps stand alone too.


@reduction
def remove_wild_samples(hop: Floats) -> None:
    peak, count = f32(0), 0
    for n in range(len(hop)):
        peak = abs(hop[n]) if abs(hop[n]) > peak else peak
    limit = peak / WILD_RATIO
    for n in range(len(hop)):
        count += abs(hop[n]) > limit
    for n in range(len(hop) if count <= MOST_WILD_SAMPLES and peak > LEAST_WILD else 0):
        hop[n] = f32(0) if abs(hop[n]) > limit else hop[n]


@reduction
def energy_and_gain(first: Floats, second: Floats) -> tuple[float, float]:
    """Return the energy of two signals without their DC offsets, and what their sum has more than that."""
    first_sum = second_sum = squares = products = 0.0
    for n in range(len(first)):
        a, b = 1.0 * first[n] - first[0], 1.0 * second[n] - second[0]
        first_sum, second_sum, squares, products = (
            first_sum + a,
            second_sum + b,
            squares + a * a + b * b,
            products + a * b,
        )
    energy = squares - (first_sum * first_sum + second_sum * second_sum) / len(first)
    return energy, 2 * (products - first_sum * second_sum / len(first))


class Downmix(Struct):
    hops: Matrix  # The caller fills in a row for each channel.
    pole: float
    energies: Doubles  # These four are by channel.
    agreements: Doubles
    signs: Doubles
    weights: Doubles  # They glide to the signs.

    def layout(self, arena: Arena, channels: int, hop_frames: int, rate_hz: float) -> None:
        self.hops, self.pole = arena.matrix(channels, hop_frames), math.exp(-hop_frames / (MEMORY_S * rate_hz))
        self.energies, self.agreements = arena.doubles(channels), arena.doubles(channels)
        self.signs, self.weights = arena.doubles(channels), arena.doubles(channels)

    def mix(self, result: Floats) -> None:
        """[audio-thread]"""
        for channel in range(len(self.hops)):
            remove_wild_samples(self.hops[channel])
        copy(self.hops[0], result)
        for channel in range(1, len(self.hops)):
            hop, share = self.hops[channel], self.listen(channel, result)
            # A turn is slow under sound that goes on, where it would pass for an onset, and at once for new sound.
            sign, start = self.signs[channel] or 1.0, self.weights[channel]
            start = sign if share > 0.5 or start == 0 else start
            end = self.weights[channel] = min(max(start + 4 * share * sign, -1.0), 1.0)
            weight, slope = f32(start), f32((end - start) / len(hop))
            for n in range(len(hop)):
                result[n] += (weight + slope * f32(i32(n))) * hop[n]
        scale = f32(1 / len(self.hops))
        for n in range(len(result)):
            result[n] *= scale

    def listen(self, channel: int, others: Floats) -> float:
        """Choose the channel's sign, and return this hop's share of all that is remembered."""
        energy, gain = energy_and_gain(others, self.hops[channel])
        if not 0 < energy < math.inf:
            return 0.0
        remembered = self.pole * self.energies[channel]
        counted = min(energy, MOST_GROWTH * remembered) if remembered else energy
        share, self.energies[channel] = counted / (remembered + counted), remembered + counted
        self.agreements[channel] += share * (gain / energy - self.agreements[channel])
        if self.agreements[channel] < TURN_UNDER:
            self.signs[channel] = -1.0
        elif self.agreements[channel] > TURN_BACK_OVER:
            self.signs[channel] = 1.0
        return float(share)
