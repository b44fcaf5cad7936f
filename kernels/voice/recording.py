"""The enhancer's own features and mixture, run over a whole recording: for training and enrolment."""

from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.noise.enhancer import WINDOW_S, Enhancer
from sordino.kernels.noise.estimators import UPDATE_S, Tuned
from sordino.kernels.noise.gain_rule import SoftKnee
from sordino.kernels.noise.tracker import LEAST_POWER
from sordino.kernels.spectral.bands import Bands
from sordino.kernels.spectral.stft import Stft
from sordino.kernels.voice.features import MelFeatures
from sordino.kernels.voice.mixture import TRACKER_VARIANCE, NoisyMixture

ANY_REDUCTION_DB = 16.0  # No gains are made.


class TunedEnhancer(Enhancer):
    estimator: Tuned
    rule: SoftKnee


class Frames(Struct):
    """A recording, with a row for each hop. It holds no digital silence."""

    hops: Matrix
    observed: Matrix
    noise_means: Matrix
    noise_variances: Floats
    band_count: int


class Listener(Struct):
    rate_hz: float
    stft: Stft
    bands: Bands
    enhancer: TunedEnhancer
    features: MelFeatures

    def layout(self, arena: Arena) -> None:
        hop_frames = int(UPDATE_S * self.rate_hz)
        self.stft.layout(arena, 1, WINDOW_S * self.rate_hz, hop_frames, 1, 1)
        self.bands.layout(arena, self.stft.fft.size, self.rate_hz)
        self.enhancer.layout(arena, self.bands, self.stft, UPDATE_S)
        self.features.layout(arena, self.bands)

    def run(self, frames: Frames) -> None:
        """Fill in the rest of `frames` from its hops."""
        stft, enhancer, features = self.stft, self.enhancer, self.features
        stft.init()
        enhancer.init(self.bands, stft, UPDATE_S)
        features.init(self.bands)
        for frame in range(len(frames.hops)):
            stft.push(0, frames.hops[frame])
            stft.transform(0)
            scale = stft.power_scale((frame + 1) * stft.hop_frames)
            self.bands.measure(stft.spectra, scale, LEAST_POWER, enhancer.power)
            enhancer.follow_noise(ANY_REDUCTION_DB, False, (frame + 1) * UPDATE_S, stft.spectra, scale)
            features.measure(enhancer)
            copy(features.observed, frames.observed[frame])
            copy(features.noise_means, frames.noise_means[frame])
        copy(features.noise_variances, frames.noise_variances)
        frames.band_count = features.count


class Statistics(Struct):
    """Sums over a recording, weighted by the posteriors: all that a transform of the clean means depends on."""

    mixture: NoisyMixture
    temperature: f32
    slopes: Matrix
    curvatures: Matrix
    log_likelihood: float

    def layout(self, arena: Arena) -> None:
        self.mixture.layout(arena)
        bands, components = self.mixture.means.shape
        self.slopes = arena.matrix(bands, components)
        self.curvatures = arena.matrix(bands, components)

    def run(self, frames: Frames) -> None:
        mixture, posteriors = self.mixture, self.mixture.posteriors
        mixture.init()
        for frame in range(len(frames.observed)):
            observed, noise_means = frames.observed[frame], frames.noise_means[frame]
            for band in range(frames.band_count):
                noise_variance = frames.noise_variances[band] + TRACKER_VARIANCE
                mixture.score_band(band, observed[band], noise_means[band], noise_variance)
            self.log_likelihood += mixture.weigh(self.temperature)
            for band in range(frames.band_count):
                slopes, curvatures = mixture.slopes[band], mixture.curvatures[band]
                slope_sums, curvature_sums = self.slopes[band], self.curvatures[band]
                for m in range(len(posteriors)):
                    slope_sums[m] += posteriors[m] * slopes[m]
                    curvature_sums[m] += posteriors[m] * curvatures[m]
