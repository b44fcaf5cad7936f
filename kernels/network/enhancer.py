"""The enhancer whose gains come from the network."""

from sordino.kernels.jit import Arena, Floats, Matrix, f32
from sordino.kernels.network.cells import BINS, CELLS, to_bins
from sordino.kernels.network.features import Features
from sordino.kernels.network.floor import Floor
from sordino.kernels.network.network import Network
from sordino.kernels.noise.enhancer import Enhancer
from sordino.kernels.noise.estimators import Published
from sordino.kernels.noise.mute import MuteMemory
from sordino.kernels.noise.rules.gain_rule import GROUP_MARGIN, SoftKnee
from sordino.kernels.noise.trackers.gaps import Gaps
from sordino.kernels.spectral.bands import Bands
from sordino.kernels.spectral.stft import Stft
from sordino.kernels.vectors import total

TOP_CELLS = 16  # About 6 to 8 kHz. What is higher rises and falls with them.


class GapsEstimator(Published):
    tracker: Gaps


class NetworkEnhancer(Enhancer):
    """While the noise is held the sound may be music, which the network would remove: the rule takes over."""

    estimator: GapsEstimator
    rule: SoftKnee
    features: Features
    network: Network
    floor: Floor
    mute: MuteMemory
    shares: Floats  # By band, with room for all of the network's bins.

    def layout(self, arena: Arena, bands: Bands, stft: Stft, hop_s: float) -> None:
        self.reserve(arena, bands, stft, hop_s)
        self.features.layout(arena, bands)
        self.network.layout(arena)
        self.mute.layout(arena, bands.count)
        self.shares = arena.floats(max(bands.count, BINS))

    def init(self, bands: Bands, stft: Stft, hop_s: float) -> None:
        self.prepare(bands, stft, hop_s)
        self.features.init(bands, self.update_s)
        self.floor.init(hop_s)

    def update(self, reduce_db: float, hold: bool, heard_s: float, spectra: Matrix, power_scale: f32) -> None:
        if not self.is_held and self.hops % self.estimator.hops_per_update == 0:
            self.recover_from_mute()
        is_update = self.follow_noise(reduce_db, hold, heard_s, spectra, power_scale)
        if self.is_held:
            self.apply_rule(is_update)
            return
        features, network = self.features, self.network
        features.measure(self.power, self.estimator.tracker.noise, spectra, power_scale, is_update)
        if is_update:
            network.update(features.rows)
        else:
            network.prepare()
        network.apply(features.rows)
        to_bins(network.shares, self.shares)
        self.share_top_bands(total(network.shares[CELLS - TOP_CELLS :]) * f32(1 / TOP_CELLS))
        self.update_floor()
        gains, shares, floor = self.gains, self.shares, f32(self.floor.gain(reduce_db))
        for band in range(len(gains)):
            gains[band] = floor + (f32(1) - floor) * shares[band]

    def recover_from_mute(self) -> None:
        """Against a mute's faint hiss, the room's noise would pass for speech for seconds."""
        estimator, tracker = self.estimator, self.estimator.tracker
        noise_level, level = estimator.speech_band(tracker.noise), estimator.speech_band(self.power)
        if self.mute.restore_if_back(tracker.noise, noise_level, level, self.update_s):
            tracker.start()
            self.features.updates = 0  # Its running levels start afresh.

    def update_floor(self) -> None:
        estimator, removed, power, shares = self.estimator, self.scratch, self.power, self.shares
        for band in range(len(removed)):
            removed[band] = (f32(1) - shares[band]) * (f32(1) - shares[band]) * power[band]
        level, removed_level = estimator.speech_band(power), estimator.speech_band(removed)
        self.floor.update(level, removed_level, self.reduction, estimator.age_s())

    def share_top_bands(self, top_share: f32) -> None:
        """Above the network's range, take what subtraction leaves of the share just under it."""
        shares, power, noise = self.shares[BINS:], self.power[BINS:], self.estimator.tracker.noise[BINS:]
        for band in range(len(power)):
            left = max(f32(1) - f32(GROUP_MARGIN) * noise[band] / power[band], f32(0))
            shares[band] = top_share * (top_share + (f32(1) - top_share) * left)
