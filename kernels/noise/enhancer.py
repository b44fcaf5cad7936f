"""The statistical enhancer: a gain for each band, the same for all channels.

The noise and the steady part of the prior SNR are updated about every 10 ms, and the gains at every hop. Every decision
rests on ratios, so the input's level does not matter. The default estimator and gain rule were tuned together.
"""

from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32
from sordino.kernels.noise.estimators import SEED_S, Estimator
from sordino.kernels.noise.rules.gain_rule import GainRule
from sordino.kernels.noise.rules.reduction import Reduction
from sordino.kernels.noise.trackers.tracker import LEAST_POWER
from sordino.kernels.spectral.bands import Bands
from sordino.kernels.spectral.stft import Stft
from sordino.kernels.units import pole_of
from sordino.kernels.vectors import are_zeros

WINDOW_S = 0.028  # Resolves the harmonics of a low voice.
REFILL_S = 0.020  # After digital silence, statistics wait until the window is nearly full again.
TRUST_S = 0.051  # The margin fades in, since the first sound may be a word.

PROFILE_S = 0.25  # What `hold` keeps is a mean over this time: a snapshot's dips would let tones of noise through.
LEARN_S = 0.5  # Before this much has been heard there is nothing to hold.
HELD_MARGIN = f32(1.5)


class Enhancer(Struct):
    """Specialise `estimator` and `rule`."""

    profile: Floats  # The noise while it is held. The owner may fill it before `init`, and set `is_profile_given`.
    is_profile_given: bool
    is_held: bool
    keeps_music: bool  # Only the network can do otherwise.

    power: Floats
    power_scale: f32
    gains: Floats
    heard_frames: int  # Since the start, or the last hop of digital silence.
    heard_s: float
    estimator: Estimator
    rule: GainRule
    reduction: Reduction
    unbiasing: Floats
    margins: Floats
    rumble_margins: Floats
    inverse_noise: Floats  # With its margins.
    scratch: Floats
    update_s: float
    hops: int
    updates: int

    def layout(self, arena: Arena, bands: Bands, stft: Stft, hop_s: float) -> None:
        self.reserve(arena, bands, stft, hop_s)

    def init(self, bands: Bands, stft: Stft, hop_s: float) -> None:
        self.prepare(bands, stft, hop_s)

    def reserve(self, arena: Arena, bands: Bands, stft: Stft, hop_s: float) -> None:
        """This and `prepare` have names of their own for a subclass to call, as compiled code has no `super`."""
        self.estimator.reserve(arena, bands, stft, hop_s)
        self.rule.layout(arena, bands)
        self.reduction.layout(arena, bands)
        self.power = arena.floats(bands.count)
        self.gains = arena.floats(bands.count)
        self.profile = arena.floats(bands.count)
        self.unbiasing = arena.floats(bands.count)
        self.margins = arena.floats(bands.count)
        self.rumble_margins = arena.floats(bands.count)
        self.inverse_noise = arena.floats(bands.count)
        self.scratch = arena.floats(bands.count)

    def prepare(self, bands: Bands, stft: Stft, hop_s: float) -> None:
        self.update_s, self.is_held = self.estimator.hops_per_update * hop_s, self.is_profile_given
        self.estimator.init(bands, stft)
        self.rule.init(bands, hop_s, self.update_s)
        self.reduction.init(bands, self.update_s)
        for band in range(bands.count):
            hz, is_fine = max(bands.first_bin(band), 0.5) * bands.bin_hz, band < bands.fine_count
            bias = self.estimator.bias if is_fine else 1.0  # A group's power is too steady to cause any.
            self.unbiasing[band] = 1 / bias
            self.margins[band] = self.rule.margin(hz, is_fine) / bias
            self.rumble_margins[band] = self.margins[band] * self.rule.rumble_margin(hz)

    def enhance(self, bands: Bands, stft: Stft, reduce_db: float, hold: bool) -> None:
        """Change the transform's spectra. Digital silence leaves the state as it is, ready for more. [audio-thread]"""
        if self.hear(bands, stft, 0, len(stft.histories)):
            self.apply_rule(self.follow_noise(reduce_db, hold, stft.spectra))
        bands.apply(self.gains, stft.spectra)

    def hear(self, bands: Bands, stft: Stft, first: int, end: int) -> bool:
        """Measure the power of these channels, and say whether their last hop has any sound."""
        is_sound = False
        for channel in range(first, end):
            is_sound |= not are_zeros(stft.past_hop(channel, 0))
        self.heard_frames = self.heard_frames + stft.hop_frames if is_sound else 0
        if is_sound:
            self.power_scale = stft.power_scale(self.heard_frames)
            self.heard_s = self.heard_frames / (bands.bin_hz * stft.fft.size)
            bands.measure(stft.spectra[2 * first : 2 * end], self.power_scale, LEAST_POWER, self.power)
        return is_sound

    def follow_noise(self, reduce_db: float, hold: bool, spectra: Matrix) -> bool:
        """Say whether this hop is one of the updates."""
        estimator, hop = self.estimator, self.hops
        self.hops += 1
        if estimator.age_s() >= SEED_S and self.heard_s < REFILL_S:
            return False
        if not self.is_held and hop % estimator.hops_per_step == 0:
            estimator.follow(self.power, spectra, self.power_scale)
        if hop % estimator.hops_per_update:
            return False
        self.is_held = self.is_profile_given or (hold and estimator.age_s() >= LEARN_S)
        if self.is_held:
            self.use_profile(reduce_db)
        else:
            self.use_estimate(reduce_db)
        return True

    def apply_rule(self, is_update: bool) -> None:
        if is_update:
            self.rule.update_steady_part(self.posterior_snr())
        self.rule.update_gains(self.posterior_snr(), self.inverse_noise, self.reduction, self.gains)
        if self.is_held:
            self.rule.spare_strong_bands(self.posterior_snr(), self.gains)

    def use_estimate(self, reduce_db: float) -> None:
        estimator, noise = self.estimator, self.estimator.tracker.noise
        trust = f32(1 - pole_of(TRUST_S, estimator.age_s()))
        inverse_noise, margins, rumble_margins = self.inverse_noise, self.margins, self.rumble_margins
        for band in range(len(noise)):
            inverse_noise[band] = f32(1) / (noise[band] * (trust * margins[band] + rumble_margins[band]))
        self.updates += 1
        profile, unbiasing, rate = self.profile, self.unbiasing, f32(max(self.update_s / PROFILE_S, 1 / self.updates))
        for band in range(len(noise)):
            profile[band] += rate * (unbiasing[band] * noise[band] - profile[band])
        self.reduction.update(reduce_db, estimator.speech_band(self.power), estimator.speech_band(noise))

    def use_profile(self, reduce_db: float) -> None:
        """The sound may be music, so nothing is assumed of it: no tilt, no rumble, no SNR that is clean enough."""
        inverse_noise, profile = self.inverse_noise, self.profile
        for band in range(len(profile)):
            inverse_noise[band] = f32(1) / (HELD_MARGIN * profile[band])
        self.reduction.update(reduce_db, f32(0), self.estimator.speech_band(profile))

    def posterior_snr(self) -> Floats:
        result, power, inverse_noise = self.scratch, self.power, self.inverse_noise
        for band in range(len(result)):
            result[band] = power[band] * inverse_noise[band]
        return result
