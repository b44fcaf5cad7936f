"""The one control: how far steady noise is turned down.

A gain is a floor plus the band's share of speech. The floor leaves a natural bed of noise, which masks what flickers.
"""

import math

from sordino.kernels.jit import Arena, Floats, Struct, f32
from sordino.kernels.spectral.bands import Bands
from sordino.kernels.spectral.fastmath import fast_exp
from sordino.kernels.units import amplitude_of, pole_of
from sordino.kernels.vectors import fill

NOISE_SHARE = 0.086  # What the gain rule leaves of steady noise at a steepness of 1, measured on white noise.
STEEPNESS_PER_NEPER = 0.7  # Fitted likewise, so that the noise falls as far as asked up to about 25 dB.
# A short filter cannot cut cleanly between the lowest harmonics, so some of the reduction is given up there.
VOICE_FROM_HZ, VOICE_TO_HZ, VOICE_RELIEF = 80.0, 150.0, 0.65
RELIEVED_NEPERS = f32(2.53)  # The relief is a share of the floor's first 22 dB only.
CLEAN_SNR = 10 ** (32 / 10)  # Noise further under the speech needs that much less reduction, which spares clean speech.
SPEECH_MEMORY_S = 4.0
SYLLABLE_UPDATES = 8  # A shorter sound, such as a knock on the microphone, is not taken for the level of the speech.


class Reduction(Struct):
    steepness: f32  # For the gain rule.
    least_gain: f32  # For bands and rules that keep no share of the noise: all that is left of it.
    floors: Floats
    reliefs: Floats  # For the single bins.
    speech_level: float  # Two memories of the speech: this one is right when the noise rises,
    speech_snr: float  # and this one when the whole input is turned down. The lower counts.
    speech_pole: float
    recent_levels: Floats
    updates: int

    def layout(self, arena: Arena, bands: Bands) -> None:
        self.floors = arena.floats(bands.count)
        self.reliefs = arena.floats(bands.fine_count)
        self.recent_levels = arena.floats(SYLLABLE_UPDATES)

    def init(self, bands: Bands, update_s: float) -> None:
        self.speech_pole = pole_of(SPEECH_MEMORY_S, update_s)
        for k in range(bands.fine_count):
            hz = k * bands.bin_hz
            self.reliefs[k] = VOICE_RELIEF * (hz > VOICE_FROM_HZ) / (1 + (hz / VOICE_TO_HZ) ** 2)

    def update(self, reduce_db: float, level: float, noise_level: float) -> None:
        """Take the power of the input and of its noise, both over the speech band. [audio-thread]"""
        self.recent_levels[self.updates % SYLLABLE_UPDATES] = level
        self.updates += 1
        for recent_level in self.recent_levels:
            level = min(level, recent_level)
        self.speech_level = max(self.speech_level * self.speech_pole, level)
        self.speech_snr = max(self.speech_snr * self.speech_pole, level / noise_level)
        snr = min(self.speech_snr, self.speech_level / noise_level)

        wanted = amplitude_of(-reduce_db)
        share = min(NOISE_SHARE, 0.55 * wanted)  # The floor stays about half of what is left, to go on masking.
        self.steepness = 1 + STEEPNESS_PER_NEPER * math.log(NOISE_SHARE / share)
        log_floor = f32(math.log((wanted - share) / (1 - share)))
        log_least = min(log_floor + f32(0.5 * math.log(max(snr / CLEAN_SNR, 1))), f32(0))
        floors, reliefs, relieved = self.floors, self.reliefs, min(-log_floor, RELIEVED_NEPERS)
        for k in range(len(reliefs)):
            floors[k] = fast_exp(max(log_floor + reliefs[k] * relieved, log_least))
        self.least_gain = max(f32(wanted), fast_exp(log_least))
        fill(floors[len(reliefs) :], self.least_gain)

    def apply(self, shares: Floats, gains: Floats) -> None:
        """[audio-thread]"""
        floors = self.floors
        for band in range(len(gains)):
            gains[band] = floors[band] + (f32(1) - floors[band]) * shares[band]
