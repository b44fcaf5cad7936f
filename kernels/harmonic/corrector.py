"""A small network that corrects the model, bin by bin and part by part. All of them share its weights.

It says how far a part may keep the partials that the Kalman filter gave it, who gets what is not kept, and who gets
what the filter left. Whatever it says, each of those adds up to the whole.
"""

from sordino.kernels.activations import sigmoid
from sordino.kernels.harmonic.evidence import BINS, COMMON_INPUTS, OWN_INPUTS, Evidence
from sordino.kernels.harmonic.masks import Masks, normalise
from sordino.kernels.harmonic.notes import Notes
from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32
from sordino.kernels.jit.primitives import address_of, matrix_at
from sordino.kernels.network.layers import Dense, Perceptron
from sordino.kernels.network.shape import HIDDEN_UNITS
from sordino.kernels.spectral.fastmath import fast_exp
from sordino.kernels.vectors import clamp, fill

VERSION = 1
TRUSTED, TONES, REST = range(3)
OUTPUTS = 4  # The product of matrices takes no fewer.
LEAST_CLAIM, MOST_NEPERS = f32(0.01), f32(15)  # Without the first, no factor could give a part a bin that it lacks.


class Corrector(Struct):
    common: Dense  # What the first layer makes of the inputs that are the same for all parts.
    layers: Perceptron
    own_inputs: Matrix  # A row for each of the masks'. Training reads them.
    trusts: Matrix  # These two have the masks' rows, and a column for each bin.
    tone_shares: Matrix
    sums: Floats

    def layout(self, arena: Arena, rows: int) -> None:
        self.common.layout_weights(arena, COMMON_INPUTS, HIDDEN_UNITS, BINS)
        self.common.layout(arena)
        self.layers.layout_weights(arena, OWN_INPUTS, OUTPUTS, BINS)
        self.layers.layout(arena)
        self.layers.first.biases = self.common.outputs
        self.own_inputs = arena.matrix(rows, OWN_INPUTS * BINS)
        self.trusts, self.tone_shares, self.sums = (
            arena.matrix(rows, BINS),
            arena.matrix(rows, BINS),
            arena.floats(BINS),
        )

    def common_inputs(self) -> Matrix:
        return matrix_at(address_of(self.common.inputs), COMMON_INPUTS, BINS)

    def correct(self, evidence: Evidence, notes: Notes, masks: Masks) -> None:
        """Fill in the results and change the masks' shares, once the common inputs are written. [audio-thread]"""
        self.common.run()
        for row in range(len(self.trusts)):
            trusts, tone_shares, shares = self.trusts[row], self.tone_shares[row], masks.shares[row]
            if not masks.is_awake(row):
                fill(tone_shares, f32(0))
                continue
            self.layers.first.inputs = self.own_inputs[row]
            evidence.write_own(notes, row, self.layers.inputs())
            outputs = self.layers.run()
            trusted, tones, rest = outputs[TRUSTED], outputs[TONES], outputs[REST]
            for k in range(BINS):
                trusts[k] = sigmoid(trusted[k])
            for k in range(BINS):
                tone_shares[k] = (shares[k] + LEAST_CLAIM) * fast_exp(clamp(tones[k], -MOST_NEPERS, MOST_NEPERS))
            for k in range(BINS):
                shares[k] = (shares[k] + LEAST_CLAIM) * fast_exp(clamp(rest[k], -MOST_NEPERS, MOST_NEPERS))
        normalise(self.tone_shares, self.sums)
        normalise(masks.shares, masks.sums)

    def gain(self, row: int, owner: int, k: int) -> f32:
        """Return how much a row gets of a partial in this bin, which the Kalman filter gave to `owner`."""
        trust = self.trusts[owner, k]
        return f32(trust * f32(row == owner) + (f32(1) - trust) * self.tone_shares[row, k])
