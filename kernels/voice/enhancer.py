"""The enhancer that adds a speech model's opinion of each mel band to the tuned rule's evidence in each bin."""

import math

from sordino.kernels.jit import Arena, Floats, Ints, Matrix, f32
from sordino.kernels.noise.enhancer import Enhancer
from sordino.kernels.noise.gain_rule import SoftKnee
from sordino.kernels.spectral.bands import Bands
from sordino.kernels.spectral.stft import Stft
from sordino.kernels.vectors import clamp, dot, fill
from sordino.kernels.voice.environment import Environment
from sordino.kernels.voice.features import MEL_BANDS, MelFeatures, band_at
from sordino.kernels.voice.mixture import TEMPERATURE, TRACKER_VARIANCE, NoisyMixture

RULE_WEIGHT, MODEL_WEIGHT = f32(0.85), 0.33  # In the log prior SNR. Mel bands do not resolve harmonics; the rule does.
OFFSET, OFFSET_PER_BAND = -0.35, 0.0125
LEAST_GAIN, MOST_GAIN = f32(0.002), f32(0.99)  # The model is never believed further.
DEEPENING = 1.2  # With the model the rule takes noise down so many times as far, in dB, so it is asked for less.


class VoiceEnhancer(Enhancer):
    """Specialise `estimator`. While the noise is held the sound may be music, so the rule acts alone."""

    rule: SoftKnee
    features: MelFeatures
    mixture: NoisyMixture
    environment: Environment
    opinions: Floats  # The model's part of the log prior SNR, by mel band.
    lower_bands: Ints  # For each bin: the band under it ...
    upper_shares: Floats  # ... and how near it is to the next.

    def layout(self, arena: Arena, bands: Bands, stft: Stft, hop_s: float) -> None:
        self.reserve(arena, bands, stft, hop_s)
        self.features.layout(arena, bands)
        self.mixture.layout(arena)
        self.environment.layout(arena)
        self.opinions = arena.floats(MEL_BANDS)
        self.lower_bands = arena.ints(bands.fine_count)
        self.upper_shares = arena.floats(bands.fine_count)

    def init(self, bands: Bands, stft: Stft, hop_s: float) -> None:
        self.prepare(bands, stft, hop_s)
        self.features.init(bands)
        self.mixture.init()
        self.environment.init(self.update_s)
        last = self.features.count - 1
        for k in range(bands.fine_count):
            position = min(max(band_at(k * bands.bin_hz), 0.0), last)
            self.lower_bands[k] = min(int(position), last - 1)
            self.upper_shares[k] = position - self.lower_bands[k]

    def update(self, reduce_db: float, hold: bool, heard_s: float, spectra: Matrix, power_scale: f32) -> None:
        asked_db = reduce_db if self.is_held else reduce_db / DEEPENING
        is_update = self.follow_noise(asked_db, hold, heard_s, spectra, power_scale)
        if is_update and not self.is_held:
            self.rule.update_steady_part(self.posterior_snr())
            self.weigh_frame()
            self.form_opinions()
            self.revise_steady_part()
            grouped_floors = self.reduction.floors[len(self.lower_bands) :]  # The model has no say in these.
            fill(grouped_floors, f32(self.reduction.least_gain**DEEPENING))
        self.apply_rule(is_update and self.is_held)

    def weigh_frame(self) -> None:
        """Taking the channel off the input and its noise equals adding it to every mean, and costs less."""
        features, environment = self.features, self.environment
        features.measure(self)
        for band in range(features.count):
            channel = environment.channel(band)
            noise_mean = features.noise_means[band] + environment.noise_offsets[band] - channel
            noise_variance = max(features.noise_variances[band], environment.noise_variances[band]) + TRACKER_VARIANCE
            self.mixture.score_band(band, features.observed[band] - channel, noise_mean, noise_variance)
        self.mixture.weigh(TEMPERATURE)

    def form_opinions(self) -> None:
        features, mixture, environment = self.features, self.mixture, self.environment
        for band in range(features.count):
            gain = clamp(mixture.wiener_gain(band), LEAST_GAIN, MOST_GAIN)
            self.opinions[band] = MODEL_WEIGHT * math.log(gain / (1 - gain)) + OFFSET + OFFSET_PER_BAND * band
            environment.follow_noise(band, features.observed[band] - features.noise_means[band], gain)
            environment.slopes[band] = dot(mixture.posteriors, mixture.slopes[band])
        environment.follow_channel()

    def revise_steady_part(self) -> None:
        steady_part, opinions = self.rule.steady_part, self.opinions
        for k in range(len(steady_part)):
            lower, upper = opinions[self.lower_bands[k]], opinions[self.lower_bands[k] + 1]
            steady_part[k] = RULE_WEIGHT * steady_part[k] + lower + self.upper_shares[k] * (upper - lower)
