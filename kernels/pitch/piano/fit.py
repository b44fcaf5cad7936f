"""The piano model's spectrogram: each frame is a sum of key spectra, under the beta divergence at 1/2.

A key's loudness is the square root of its activation. Events, envelopes and the pull are all in terms of loudness.
"""

import math

from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32, kernel
from sordino.kernels.pitch.features import KEYS
from sordino.kernels.pitch.piano.spectrum import BANDS
from sordino.kernels.vectors import add_scaled, clamp, dot, fill, largest, total

ATOMS = KEYS + 8  # The rest are smooth, for hammers and the room.
FLOOR = f32(7e-4)  # Of the level. Added to what is heard and to the model alike.
LEAST_ACTIVATION = f32(1e-6)
FRESH_ACTIVATION = f32(3e-3)  # Multiplying is slow to wake a key, so each frame starts from no less.
STEPS = 12
PRIOR = f32(20)  # What a starting spectrum weighs, in frames at full level.
MUSIC_SHARE, NOISE_SHARE = f32(0.8), f32(0.88)  # Of the smooth atoms against the strongest key.


@kernel
def clarity(activations: Floats) -> f32:
    """Return 1 for a frame of music, and 0 for one of noise, whose random peaks would pass for notes."""
    smooth = total(activations[KEYS:])
    share = smooth / (smooth + largest(activations[:KEYS], LEAST_ACTIVATION))
    return clamp((NOISE_SHARE - share) / (NOISE_SHARE - MUSIC_SHARE), f32(0), f32(1))


@kernel
def measure(activations: Floats, gain: f32, loudness: Floats) -> None:
    for key in range(KEYS):
        loudness[key] = gain * math.sqrt(activations[key])


class PianoFit(Struct):
    spectra: Matrix  # Of unit length.
    starting_spectra: Matrix
    heard_sums: Matrix
    weight_sums: Matrix
    rise_activations: Floats
    observed: Floats
    ratios: Floats  # The gradient's negative part ...
    weights: Floats  # ... and its positive part.

    def layout(self, arena: Arena, bands: int) -> None:
        self.spectra, self.starting_spectra = arena.matrix(ATOMS, BANDS), arena.matrix(KEYS, BANDS)
        self.heard_sums, self.weight_sums = arena.matrix(KEYS, BANDS), arena.matrix(KEYS, BANDS)
        self.rise_activations = arena.floats(ATOMS)
        self.observed, self.ratios, self.weights = arena.floats(bands), arena.floats(bands), arena.floats(bands)

    def observe(self, magnitudes: Floats, level: f32) -> None:
        observed = self.observed
        for band in range(len(observed)):
            observed[band] = magnitudes[band] / level + FLOOR

    def compare(self, activations: Floats) -> None:
        observed, ratios, weights, spectra = self.observed, self.ratios, self.weights, self.spectra
        fill(weights, FLOOR)
        for atom in range(ATOMS):
            if activations[atom] > LEAST_ACTIVATION:
                add_scaled(weights, spectra[atom][: len(weights)], activations[atom])
        for band in range(len(weights)):
            weight = f32(1) / math.sqrt(weights[band])
            weights[band], ratios[band] = weight, observed[band] * weight * weight * weight

    def improve(self, activations: Floats, expected: Floats, pull: f32, steps: int) -> None:
        """Lower the divergence plus `pull` times each key's squared distance from its `expected` loudness."""
        ratios, weights, spectra = self.ratios, self.weights, self.spectra
        for _ in range(steps):
            self.compare(activations)
            for atom in range(ATOMS):
                if activations[atom] > LEAST_ACTIVATION:
                    up, down = dot(ratios, spectra[atom]), dot(weights, spectra[atom]) + LEAST_ACTIVATION
                    if atom < KEYS:
                        up, down = up + pull * expected[atom] / math.sqrt(activations[atom]), down + pull
                    activations[atom] *= up / down

    def follow(self, activations: Floats, loudness: Floats) -> None:
        """Fit the frame observed from the last one's activations, with no regard to events. [audio-thread]"""
        for atom in range(ATOMS):
            activations[atom] = max(activations[atom], FRESH_ACTIVATION)
        self.improve(activations, loudness, f32(0), STEPS)
        measure(activations, clarity(activations), loudness)

    def find_rises(self, magnitudes: Floats, earlier: Floats, level: f32, activations: Floats, rises: Floats) -> None:
        """Write each key's loudness in what a frame adds to an earlier one: ringing strings do not confuse that."""
        observed, added = self.observed, self.rise_activations
        for band in range(len(observed)):
            observed[band] = max(magnitudes[band] - earlier[band], f32(0)) / level + FLOOR
        fill(added, FRESH_ACTIVATION)
        self.improve(added, rises, f32(0), STEPS)
        measure(added, clarity(activations), rises)

    def gather(self, key: int, activation: f32, kept: f32) -> None:
        """Add the frame last compared to the evidence for a key's spectrum, of which a share is `kept`."""
        heard, weight, spectrum = self.heard_sums[key], self.weight_sums[key], self.spectra[key]
        ratios, weights = self.ratios, self.weights
        for band in range(len(ratios)):
            heard[band] = kept * heard[band] + activation * spectrum[band] * ratios[band]
            weight[band] = kept * weight[band] + activation * weights[band]

    def learn(self, key: int) -> None:
        """Update a key's spectrum. With no evidence, it is the starting one."""
        heard, weight, spectrum = self.heard_sums[key], self.weight_sums[key], self.spectra[key]
        start = self.starting_spectra[key]
        for band in range(BANDS):
            prior_weight = PRIOR / math.sqrt(start[band] + FLOOR)
            spectrum[band] = (heard[band] + prior_weight * start[band]) / (weight[band] + prior_weight)
        length = math.sqrt(dot(spectrum, spectrum))
        for band in range(BANDS):
            spectrum[band] /= length
