"""The piano model's spectrogram: each frame is a sum of key spectra, under the beta divergence at 1/2.

A key's loudness is the square root of its activation. Events, envelopes and the pull are all in terms of loudness.
"""

import math

from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32
from sordino.kernels.pitch.features import KEYS
from sordino.kernels.pitch.piano_spectrum import BANDS
from sordino.kernels.vectors import add_scaled, dot, fill

ATOMS = KEYS + 8  # The rest are smooth, for hammers and the room.
FLOOR = f32(3e-4)  # Of the level. Added to what is heard and to the model alike.
LEAST_ACTIVATION = f32(1e-6)
FRESH_ACTIVATION = f32(3e-3)  # Multiplying is slow to wake a key, so each frame starts from no less.


class PianoFit(Struct):
    pull: f32  # Of a loudness towards what the events predict.
    prior: f32  # What a starting spectrum weighs, in frames at full level.
    noise_margin: f32
    spectra: Matrix  # Of unit length.
    starting_spectra: Matrix
    heard_sums: Matrix
    weight_sums: Matrix
    observed: Floats
    ratios: Floats  # The gradient's negative part ...
    weights: Floats  # ... and its positive part.

    def layout(self, arena: Arena, bands: int) -> None:
        self.spectra, self.starting_spectra = arena.matrix(ATOMS, BANDS), arena.matrix(KEYS, BANDS)
        self.heard_sums, self.weight_sums = arena.matrix(KEYS, BANDS), arena.matrix(KEYS, BANDS)
        self.observed, self.ratios, self.weights = arena.floats(bands), arena.floats(bands), arena.floats(bands)

    def init(self) -> None:
        self.pull, self.prior, self.noise_margin = f32(10), f32(5), f32(1)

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

    def follow(self, activations: Floats, loudness: Floats, steps: int) -> None:
        """Fit a new frame from the last one's activations, with no regard to events. [audio-thread]"""
        for atom in range(ATOMS):
            activations[atom] = max(activations[atom], FRESH_ACTIVATION)
        self.improve(activations, loudness, f32(0), steps)
        self.measure(activations, loudness)

    def measure(self, activations: Floats, loudness: Floats) -> None:
        """Write each key's loudness, less what the noise in its bands could have lent it."""
        noise, spectra = self.weights, self.spectra
        fill(noise, FLOOR)
        for atom in range(KEYS, ATOMS):
            add_scaled(noise, spectra[atom][: len(noise)], activations[atom])
        for key in range(KEYS):
            loudness[key] = math.sqrt(max(activations[key] - self.noise_margin * dot(noise, spectra[key]), f32(0)))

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
        start, prior = self.starting_spectra[key], self.prior
        for band in range(BANDS):
            prior_weight = prior / math.sqrt(start[band] + FLOOR)
            spectrum[band] = (heard[band] + prior_weight * start[band]) / (weight[band] + prior_weight)
        length = math.sqrt(dot(spectrum, spectrum))
        for band in range(BANDS):
            spectrum[band] /= length
