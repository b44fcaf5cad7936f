"""The enhancer whose gains and filter come from the network. Each channel is enhanced alone."""

from sordino.kernels.jit import Arena, Floats, Matrix, f32, kernel
from sordino.kernels.jit.primitives import address_of, copy, floats_at
from sordino.kernels.network.cells import BINS, CELLS, to_bins
from sordino.kernels.network.features import Features
from sordino.kernels.network.filter import Filter
from sordino.kernels.network.floor import RUMBLE_BINS, Floor
from sordino.kernels.network.network import Network
from sordino.kernels.network.presence import Presence
from sordino.kernels.network.treble import Treble
from sordino.kernels.noise.enhancer import Enhancer
from sordino.kernels.noise.estimators import Published
from sordino.kernels.noise.mute import MuteMemory
from sordino.kernels.noise.rules.gain_rule import SoftKnee
from sordino.kernels.noise.trackers.gaps import Gaps
from sordino.kernels.spectral.bands import FINE_BINS, Bands
from sordino.kernels.spectral.stft import Stft
from sordino.kernels.units import amplitude_of
from sordino.kernels.vectors import total


@kernel
def fill_gains(shares: Floats, depth: f32, gains: Floats) -> None:
    for band in range(len(gains)):
        gains[band] = f32(1) - depth * (f32(1) - shares[band])


class GapsEstimator(Published):
    tracker: Gaps


class NetworkEnhancer(Enhancer):
    """While the noise is held, the rule takes over from the network.

    Kernels have no arrays of structs. So each channel has its own copy of this struct's header, whose fields point to
    that channel's arrays and to the common weights, and the copies take turns in its place.
    """

    estimator: GapsEstimator
    rule: SoftKnee
    features: Features
    network: Network
    filter: Filter
    treble: Treble
    floor: Floor
    presence: Presence
    mute: MuteMemory
    shares: Floats  # By band, with room for all of the network's bins.
    depth: f32  # From the floor up to a gain of 1.
    headers: Matrix
    room: Floats  # For the arrays of all channels.
    arena: Arena

    def layout(self, arena: Arena, bands: Bands, stft: Stft, hop_s: float) -> None:
        channels = len(stft.histories)
        self.network.layout_weights(arena)
        self.filter.layout_weights(arena)
        self.treble.layout_weights(arena)
        self.presence.layout(arena, channels, hop_s)
        self.headers, self.room = arena.matrix(channels, HEADER_FLOATS), arena.floats(0)
        for _ in range(channels):
            self.layout_channel(arena, bands, stft, hop_s)

    def layout_channel(self, arena: Arena, bands: Bands, stft: Stft, hop_s: float) -> None:
        self.reserve(arena, bands, stft, hop_s)
        self.features.layout(arena, bands)
        self.network.layout(arena)
        self.filter.layout(arena, self.estimator.hops_per_update)
        self.treble.layout(arena)
        self.mute.layout(arena, bands.count)
        self.shares = arena.floats(max(bands.count, FINE_BINS))

    def init(self, bands: Bands, stft: Stft, hop_s: float) -> None:
        self.arena.start = self.arena.end = address_of(self.room)
        for channel in range(len(self.headers)):
            self.layout_channel(self.arena, bands, stft, hop_s)
            self.prepare(bands, stft, hop_s)
            self.features.init(bands, self.update_s)
            self.filter.phases.init(hop_s, bands.bin_hz)
            self.treble.init(hop_s)
            self.floor.init(hop_s)
            copy(self.header(), self.headers[channel])

    def header(self) -> Floats:
        return floats_at(address_of(self), HEADER_FLOATS)

    def enhance(self, bands: Bands, stft: Stft, reduce_db: float, hold: bool) -> None:
        headers = self.headers
        for channel in range(len(headers)):
            if len(headers) > 1:
                copy(headers[channel], self.header())
            spectrum, is_sound = stft.spectrum(channel), self.hear(bands, stft, channel, channel + 1)
            if is_sound:
                self.update_channel(reduce_db, hold, spectrum)
            bands.apply(self.gains, spectrum)
            if is_sound and not self.is_held:
                self.filter.apply(self.shares, self.depth, spectrum)
                self.presence.hear(channel, self.power[:FINE_BINS], self.shares)
            else:
                self.presence.follow(channel, 0.0)
            if len(headers) > 1:
                copy(self.header(), headers[channel])

    def update_channel(self, reduce_db: float, hold: bool, spectrum: Matrix) -> None:
        if not self.is_held and self.hops % self.estimator.hops_per_update == 0:
            self.recover_from_mute()
        is_update = self.follow_noise(reduce_db, hold, spectrum)
        if self.is_held:
            self.apply_rule(is_update)
            return
        self.update_shares(spectrum, is_update)
        self.update_floor()
        floor = max(amplitude_of(-reduce_db), self.floor.eased)
        self.depth = f32(1 - max(floor, self.floor.spared))
        fill_gains(self.shares, self.depth, self.gains[:FINE_BINS])
        fill_gains(self.shares, f32(1 - floor), self.gains[:1])  # No breath is heard in the lowest bin, or the treble.
        fill_gains(self.shares[FINE_BINS:], f32(1 - floor), self.gains[FINE_BINS:])

    def update_shares(self, spectrum: Matrix, is_update: bool) -> None:
        features, network, power, noise = self.features, self.network, self.power, self.estimator.tracker.noise
        self.update_fine_shares(spectrum, is_update)
        self.filter.phases.measure(spectrum, features.inverse_noise, self.power_scale)
        self.filter.update(features.rows, network)
        if len(power) > FINE_BINS:
            self.treble.update(power[FINE_BINS:], noise[FINE_BINS:], features, network.shares, self.shares[FINE_BINS:])

    def update_fine_shares(self, spectrum: Matrix, is_update: bool) -> None:
        features, network = self.features, self.network
        features.measure(self.power, self.estimator.tracker.noise, spectrum, self.power_scale, is_update)
        if is_update:
            network.update(features.rows, self.keeps_music)
        else:
            network.prepare()
        network.apply(features.rows)
        to_bins(network.shares, self.shares)
        self.shares[BINS] = network.shares[CELLS - 1]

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
        noise = estimator.tracker.noise
        rumble = total(noise[:RUMBLE_BINS]) / estimator.speech_band(noise)
        self.floor.update(level, removed_level, rumble, self.reduction, estimator.age_s())


HEADER_FLOATS = NetworkEnhancer.header_bytes // 4
