"""Tells a solo from an ensemble, and finds its one line, by how much of the sound each pitch's partials hold.

The network learned mostly from ensembles, so it takes a singer's formants for further notes. Those lie on the partials
of the true note, or are faint, whereas a second player brings power of their own.
"""

import numpy as np

from sordino.kernels.jit import Arena, Floats, Struct, f32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.pitch.decoders import LEAST_CHANCE, SURE_CHANCE, VOICE_CHANCE, pitch_at
from sordino.kernels.pitch.features import BANDS, BANDS_PER_KEY, BANDS_PER_NEPER, FLOOR, HOP_S, KEYS, LOWEST_KEY
from sordino.kernels.pitch.network.gauge import power_of
from sordino.kernels.units import pole_of
from sordino.kernels.vectors import total

COMB_BANDS = (1 + BANDS_PER_NEPER * np.log(np.arange(1, 11))).astype(np.float32)  # The lowest key's partials.
LOUD_POWER = f32(0.03) / FLOOR  # Some 20 dB under the latest loud note. Below it lie breaths, echoes and headphones.
LEAST_MERIT, CLEAR_MERIT = f32(0.15), f32(0.8)  # What a loud pitch needs, and what a faint one needs.
CLEAR_CHANCE = f32(0.8)  # Noise lowers a pitch's share of the power, but hardly its chance.
CHORD_SHARE = f32(0.02)  # A hop has a chord if other sure pitches add this much to the power of the line.
ENSEMBLE_SHARE = f32(0.25)  # Of the recent hops. A soloist's notes overlap too, where the room holds them.
MEMORY_POLE = f32(pole_of(1.5, HOP_S))


class Soloist(Struct):
    pitch: f32  # The line's, or 0 while it rests.
    is_alone: bool
    powers: Floats
    unclaimed: Floats
    chord_sum: f32  # Fading sums over the hops with a loud pitch.
    hop_sum: f32
    last_peak: f32

    def layout(self, arena: Arena) -> None:
        self.powers, self.unclaimed = arena.floats(BANDS), arena.floats(BANDS)

    def hear(self, sounding: Floats, detune: Floats, sharp: Floats, peak: f32) -> None:
        """Take one hop's outputs, the sharp plane of the same moment, and the features' running peak. [audio-thread]"""
        for band in range(BANDS):
            self.powers[band] = max(power_of(sharp[band]), f32(0))
        whole, best_merit, best_key = total(self.powers) + f32(1), f32(-1), -1
        for key in range(KEYS):
            if sounding[key] > LEAST_CHANCE:
                copy(self.powers, self.unclaimed)
                merit = sounding[key] * (self.claim(pitch_at(key, detune)) / whole) ** 2
                if merit > best_merit:
                    best_merit, best_key = merit, key
        # A singer who comes in far louder than what went before is not judged by it.
        fading = MEMORY_POLE * min(self.last_peak / peak, f32(1))
        self.chord_sum, self.hop_sum, self.last_peak = fading * self.chord_sum, fading * self.hop_sum, peak
        self.pitch = f32(0)
        if best_key >= 0:
            self.judge(sounding, detune, best_key, best_merit)

    def judge(self, sounding: Floats, detune: Floats, line_key: int, merit: f32) -> None:
        copy(self.powers, self.unclaimed)
        pitch, chance = pitch_at(line_key, detune), sounding[line_key]
        own, others = self.claim(pitch), f32(0)
        is_loud = own > LOUD_POWER
        if merit > CLEAR_MERIT or (is_loud and (merit > LEAST_MERIT or chance > CLEAR_CHANCE)):
            self.pitch = pitch
        if is_loud and chance > VOICE_CHANCE:
            for key in range(KEYS):
                if sounding[key] > SURE_CHANCE:
                    others += self.claim(pitch_at(key, detune))
            self.chord_sum += f32(others > CHORD_SHARE * own)
            self.hop_sum += f32(1)
            self.is_alone = self.chord_sum < ENSEMBLE_SHARE * self.hop_sum

    def claim(self, pitch: f32) -> f32:
        """Take the power around the partials of `pitch` out of `unclaimed`, and return it."""
        unclaimed, power = self.unclaimed, f32(0)
        for partial_band in COMB_BANDS:
            place = int(partial_band + f32(BANDS_PER_KEY) * (pitch - f32(LOWEST_KEY)))
            for band in range(max(place - 1, 0), min(place + 3, BANDS)):
                power += unclaimed[band]
                unclaimed[band] = 0
        return power
