"""The statistical speech enhancer: band powers in, band gains out.

The noise and the steady part of the prior SNR are updated about every 10 ms, and the gains at every hop. Every decision
rests on ratios, so the input's level does not matter. The constants here and in the gain rule were tuned together.
"""

import math

from sordino.kernels.jit import Arena, Floats, Struct, f32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.noise.gain_rule import GainRule, log_frequency
from sordino.kernels.noise.minimum import RecentMinimum
from sordino.kernels.noise.mute import MuteMemory
from sordino.kernels.noise.reduction import Reduction
from sordino.kernels.noise.spp import Spp
from sordino.kernels.noise.tracker import Framing
from sordino.kernels.spectral.bands import Bands
from sordino.kernels.units import pole_of
from sordino.kernels.vectors import blur, total

WINDOW_S = 0.028  # Resolves the harmonics of a low voice.
UPDATE_S = 0.010  # More often would add correlated frames, not information.
SPEECH_BAND_HZ = 250.0, 4000.0

# The tracker, quicker than its paper's since it judges by three bins. A ceiling throws out speech that has leaked in.
SPEECH_SNR, NOISE_S, PRESENCE_S = 9.5, 0.04, 0.45
LEVEL_S, MINIMUM_S, CEILING = 0.015, 0.63, f32(4)
SEED_S = 0.025  # For this long the estimate is simply the spectrum.
REFILL_S = 0.020  # After digital silence, statistics wait until the window is nearly full again.

# What the estimate is multiplied by before use.
MARGIN, MARGIN_TILT = 1.5, 0.39  # At 1 kHz, and its power of frequency: speech leaks into the low bins most.
GROUP_MARGIN = 2.0
RUMBLE_HZ = 120.0  # Little below this is speech.
TRUST_S = 0.051  # The margin fades in, since the first sound may be a word.


class Enhancer(Struct):
    power: Floats  # The input: the owner fills it before each `update`.
    gains: Floats  # The output.

    framing: Framing
    tracker: Spp
    minimum: RecentMinimum
    mute: MuteMemory
    rule: GainRule
    reduction: Reduction
    margins: Floats
    rumble_margins: Floats
    inverse_noise: Floats  # With its margins.
    scratch: Floats
    speech_from: int
    speech_to: int
    update_s: float
    hops_per_update: int
    hops: int

    def layout(self, arena: Arena, bands: Bands) -> None:
        self.framing.bins = bands.count
        self.tracker.reserve(arena, self.framing)
        self.minimum.layout(arena, bands.count)
        self.mute.layout(arena, bands.count)
        self.rule.layout(arena, bands)
        self.reduction.layout(arena, bands)
        self.power = arena.floats(bands.count)
        self.gains = arena.floats(bands.count)
        self.margins = arena.floats(bands.count)
        self.rumble_margins = arena.floats(bands.count)
        self.inverse_noise = arena.floats(bands.count)
        self.scratch = arena.floats(bands.count)

    def init(self, bands: Bands, hop_s: float) -> None:
        self.hops_per_update = max(round(UPDATE_S / hop_s), 1)
        self.update_s = self.hops_per_update * hop_s
        self.tracker.step_s = self.update_s
        self.tracker.tune(SPEECH_SNR, NOISE_S, PRESENCE_S)
        self.tracker.start()
        self.minimum.init(self.update_s, LEVEL_S, MINIMUM_S)
        self.rule.init(bands, hop_s, self.update_s)
        self.reduction.init(bands, self.update_s)
        self.speech_from = math.ceil(SPEECH_BAND_HZ[0] / bands.bin_hz)
        self.speech_to = math.ceil(SPEECH_BAND_HZ[1] / bands.bin_hz)
        for band in range(bands.count):
            hz = max(bands.first_bin(band), 0.5) * bands.bin_hz
            is_fine = band < bands.fine_count
            self.margins[band] = MARGIN * math.exp(MARGIN_TILT * log_frequency(hz)) if is_fine else GROUP_MARGIN
            self.rumble_margins[band] = self.margins[band] * (RUMBLE_HZ / hz) ** 4

    def update(self, reduce_db: float, heard_s: float) -> None:
        """Turn `power` into `gains`. `heard_s` is the time since digital silence, on which it is not called."""
        is_seeding = self.minimum.updates * self.update_s < SEED_S
        if self.hops % self.hops_per_update == 0 and (is_seeding or heard_s >= REFILL_S):
            noise, level = self.tracker.noise, self.speech_band(self.power)
            if self.mute.restore_if_back(noise, self.speech_band(noise), level, self.update_s):
                self.minimum.restart(noise)
            self.track_noise()
            self.reduction.update(reduce_db, level, self.speech_band(noise))
            self.rule.update_steady_part(self.posterior_snr())
        self.hops += 1
        self.rule.update_shares(self.posterior_snr(), self.reduction.steepness)
        self.reduction.apply(self.rule.shares, self.gains)

    def track_noise(self) -> None:
        noise, blurred = self.tracker.noise, self.scratch
        blur(self.power, blurred)
        self.minimum.smooth(blurred)
        age_s = self.minimum.updates * self.update_s
        if age_s < SEED_S:
            copy(self.minimum.level, noise)
        else:
            self.tracker.update_on(self.power, blurred)
            self.minimum.cap(noise, CEILING)
        trust = f32(1 - pole_of(TRUST_S, age_s))
        inverse_noise, margins, rumble_margins = self.inverse_noise, self.margins, self.rumble_margins
        for band in range(len(noise)):
            inverse_noise[band] = f32(1) / (noise[band] * (trust * margins[band] + rumble_margins[band]))

    def posterior_snr(self) -> Floats:
        result, power, inverse_noise = self.scratch, self.power, self.inverse_noise
        for band in range(len(result)):
            result[band] = power[band] * inverse_noise[band]
        return result

    def speech_band(self, power: Floats) -> f32:
        return total(power[self.speech_from : self.speech_to])
