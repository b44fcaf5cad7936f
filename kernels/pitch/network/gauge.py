"""Measures what the networks only guess at: a note's exact pitch, and how hard it was struck."""

import math

import numpy as np

from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32, kernel
from sordino.kernels.jit.primitives import copy
from sordino.kernels.pitch.decoders import LEAST_CHANCE
from sordino.kernels.pitch.features import (
    BANDS,
    BANDS_PER_KEY,
    BANDS_PER_NEPER,
    FLOOR,
    KEYS,
    LOG_SCALE,
    MEDIUM,
    SHARP,
    SHORT,
    NoteFeatures,
)
from sordino.kernels.pitch.network.wiring import LATE_LAG_HOPS
from sordino.kernels.spectral.fastmath import fast_exp, fast_log
from sordino.kernels.vectors import clamp, largest

PARTIAL_BANDS = (1 + BANDS_PER_NEPER * np.log(np.arange(1, 5))).astype(np.float32)  # Those of the lowest key.
WINDOW_LAG_HOPS = 3  # From the middle of the medium window to its end.
ATTACK_HOPS = 5  # By then the attack fills that window.
TREBLE_BAND = 200  # 1.3 kHz. A harder blow is brighter, which tells more than its level does.
LEAST_TREBLE = f32(1e-3)  # Of the planes' floor, and well over the error of undoing their logarithm.
PER_DB = 10 / math.log(10) / 127  # A step of velocity for each decibel, where levels are natural logarithms of power.
PER_TREBLE, PER_PARTIALS = f32(1.0 * PER_DB), f32(0.4 * PER_DB)
PER_KEY = f32(0.55 / 127)  # The same touch gives a higher key weaker partials.


@kernel
def power_of(value: f32) -> f32:
    """Undo a plane's logarithm. The unit is its floor, which hangs from the running peak."""
    return fast_exp(value / LOG_SCALE) - f32(1)


@kernel
def treble_level(plane: Floats) -> f32:
    """Return the treble's mean log power. Its floor hangs from this hop's peak, so a dull note shows its level too."""
    floor, level = FLOOR * power_of(largest(plane, f32(0))) + LEAST_TREBLE, f32(0)
    for value in plane[TREBLE_BAND:]:
        level += fast_log(power_of(value) + floor)
    return level / f32(BANDS - TREBLE_BAND)


@kernel
def measure_touch(plane: Floats, peak: f32, touch: Floats) -> None:
    """Weigh the level of the treble, and that of each key's first partials, on the scale of the network's velocity."""
    shared = PER_TREBLE * treble_level(plane) + (PER_TREBLE + PER_PARTIALS) * fast_log(peak)
    for key in range(KEYS):
        level, partials = f32(0), 0
        for place in PARTIAL_BANDS:
            band = BANDS_PER_KEY * key + int(place + f32(0.5))
            if band < BANDS:
                level, partials = level + plane[band], partials + 1
        touch[key] = shared + PER_PARTIALS * level / (LOG_SCALE * f32(partials)) + PER_KEY * f32(key)


@kernel
def measured_detune(sharp: Floats, key: int, guess: f32) -> f32:
    """Move `guess` to the centre of the power around its first partials."""
    moment, weight = f32(0), f32(1e-9)
    for partial_band in PARTIAL_BANDS:
        place = partial_band + f32(BANDS_PER_KEY) * (f32(key) + guess)
        for band in range(max(int(place) - 1, 0), min(int(place) + 3, BANDS)):
            power = power_of(sharp[band])
            moment, weight = moment + power * (f32(band) - place), weight + power
    return guess + moment / (f32(BANDS_PER_KEY) * weight)


class Gauge(Struct):
    """Corrects outputs in place. It keeps the recent past, which is what they describe."""

    sharps: Matrix  # Two rings, with a row a hop.
    touches: Matrix
    touch_now: Floats
    newest: int

    def layout(self, arena: Arena) -> None:
        self.sharps, self.touches = arena.matrix(LATE_LAG_HOPS, BANDS), arena.matrix(LATE_LAG_HOPS, KEYS)
        self.touch_now = arena.floats(KEYS)

    def hear(self, features: NoteFeatures) -> None:
        """[audio-thread]"""
        self.newest = (self.newest + 1) % LATE_LAG_HOPS
        copy(features.planes[SHARP], self.sharps[self.newest])
        measure_touch(features.planes[MEDIUM], features.peak, self.touches[self.newest])
        measure_touch(features.planes[SHORT], features.peak, self.touch_now)

    def late_touch(self) -> Floats:
        touch: Floats = self.touches[(self.newest - LATE_LAG_HOPS + ATTACK_HOPS) % LATE_LAG_HOPS]
        return touch

    def sharp_at(self, lag_hops: int) -> Floats:
        sharp: Floats = self.sharps[(self.newest - lag_hops + WINDOW_LAG_HOPS) % LATE_LAG_HOPS]
        return sharp

    def tune(self, sounding: Floats, detune: Floats, lag_hops: int) -> None:
        """[audio-thread]"""
        sharp = self.sharp_at(lag_hops)
        for key in range(KEYS):
            if sounding[key] > LEAST_CHANCE:
                detune[key] = measured_detune(sharp, key, clamp(detune[key], f32(-1), f32(1)))
