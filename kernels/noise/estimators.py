"""The two ways in which the enhancer runs a tracker: the default one, tuned with it, or any other as published."""

import math
from abc import abstractmethod

from sordino.kernels.jit import Arena, Floats, Ints, Matrix, Struct, f32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.noise.mute import MuteMemory
from sordino.kernels.noise.trackers.minimum import RecentMinimum
from sordino.kernels.noise.trackers.spp import Spp
from sordino.kernels.noise.trackers.tracker import LEAST_POWER, Framing, Tracker
from sordino.kernels.spectral.bands import GROUP_BINS, Bands
from sordino.kernels.spectral.stft import Stft
from sordino.kernels.vectors import blur, clamp, total

UPDATE_S = 0.010  # More often would add correlated frames, not information.
SPEECH_BAND_HZ = 250.0, 4000.0

# The tuned tracker, quicker than its paper's since it judges by three bins. A ceiling throws out leaked speech.
SPEECH_SNR, NOISE_S, PRESENCE_S = 9.5, 0.04, 0.45
LEVEL_S, MINIMUM_S, CEILING = 0.015, 0.63, f32(4)
SEED_S = 0.025  # For this long the estimate is simply the spectrum.

# What a single bin of white noise reads, over its true power. The enhancer divides by it: lower removes more.
TUNED_BIAS, PUBLISHED_BIAS = 0.7, 1.0
MOST_POWER = f32(1e30)


class Estimator(Struct):
    """Keeps `tracker.noise` up to date. The owner sets `window_steps`, from the tracker's class, before `reserve`."""

    tracker: Tracker
    framing: Framing
    bias: float
    window_steps: int
    hops_per_update: int  # The enhancer's slow clock ...
    hops_per_step: int  # ... and the tracker's, which may be faster.
    steps: int
    speech_from: int
    speech_to: int

    def reserve(self, arena: Arena, bands: Bands, stft: Stft, hop_s: float) -> None:
        self.hops_per_update = self.hops_per_step = max(round(UPDATE_S / hop_s), 1)
        if self.window_steps:
            self.hops_per_step = max(round(stft.window_frames / self.window_steps / stft.hop_frames), 1)
        self.speech_from = math.ceil(SPEECH_BAND_HZ[0] / bands.bin_hz)
        self.speech_to = math.ceil(SPEECH_BAND_HZ[1] / bands.bin_hz)
        framing = self.framing
        framing.bins, framing.channels = bands.count, len(stft.histories)
        framing.bin_hz, framing.step_s = bands.bin_hz, self.hops_per_step * hop_s
        self.tracker.reserve(arena, framing)
        self.layout(arena)

    @abstractmethod
    def layout(self, arena: Arena) -> None: ...

    @abstractmethod
    def init(self, bands: Bands, stft: Stft) -> None: ...

    @abstractmethod
    def follow(self, power: Floats, spectra: Matrix, power_scale: f32) -> None:
        """Take one step, on the bands' power and on the transform's own spectra. [audio-thread]"""

    def age_s(self) -> float:
        return self.steps * self.framing.step_s

    def speech_band(self, power: Floats) -> f32:
        return total(power[self.speech_from : self.speech_to])


class Tuned(Estimator):
    tracker: Spp
    minimum: RecentMinimum
    mute: MuteMemory
    blurred: Floats

    def layout(self, arena: Arena) -> None:
        self.minimum.layout(arena, self.framing.bins)
        self.mute.layout(arena, self.framing.bins)
        self.blurred = arena.floats(self.framing.bins)

    def init(self, bands: Bands, stft: Stft) -> None:
        self.bias = TUNED_BIAS
        self.tracker.tune(SPEECH_SNR, NOISE_S, PRESENCE_S)
        self.tracker.start()
        self.minimum.init(self.framing.step_s, LEVEL_S, MINIMUM_S)

    def follow(self, power: Floats, spectra: Matrix, power_scale: f32) -> None:
        noise = self.tracker.noise
        if self.mute.restore_if_back(noise, self.speech_band(noise), self.speech_band(power), self.framing.step_s):
            self.minimum.restart(noise)
        blur(power, self.blurred)
        self.minimum.smooth(self.blurred)
        self.steps += 1
        if self.age_s() < SEED_S:
            copy(self.minimum.level, noise)
        else:
            self.tracker.update_on(power, self.blurred)
            self.minimum.cap(noise, CEILING)


class Published(Estimator):
    """Specialise `tracker`. A group of bins is one bin to it, with the group's mean power and its centre's phase."""

    spectra: Matrix  # No rows unless the tracker needs them.
    centre_bins: Ints

    def layout(self, arena: Arena) -> None:
        framing = self.framing
        framing.layout(arena)
        self.spectra = arena.matrix(2 * framing.channels if self.window_steps else 0, framing.bins)
        self.centre_bins = arena.ints(framing.bins)

    def init(self, bands: Bands, stft: Stft) -> None:
        self.bias = PUBLISHED_BIAS
        for band in range(bands.count):
            self.centre_bins[band] = bands.first_bin(band) + (0 if band < bands.fine_count else GROUP_BINS // 2)
            self.framing.frequencies_hz[band] = self.centre_bins[band] * bands.bin_hz
        self.framing.correlate(stft.analysis, self.hops_per_step * stft.hop_frames)
        self.tracker.init(self.framing)

    def follow(self, power: Floats, spectra: Matrix, power_scale: f32) -> None:
        noise, centre_bins, scale = self.tracker.noise, self.centre_bins, f32(math.sqrt(power_scale))
        for row in range(len(self.spectra)):
            by_bin, by_band = spectra[row], self.spectra[row]
            for band in range(len(by_band)):
                by_band[band] = scale * by_bin[centre_bins[band]]
        self.steps += 1
        self.tracker.follow(power, self.spectra)
        for band in range(len(noise)):  # A user's tracker may give zero or NaN, which would stay in the gain rule.
            noise[band] = clamp(noise[band], LEAST_POWER, MOST_POWER)
