"""Tells talk and clatter from a piano and from a steady room: the level often falls steeply, though no key is held."""

import math

from sordino.kernels.jit import Floats, Struct, f32
from sordino.kernels.pitch.features import BANDS, HOP_S, LOG_SCALE, SHORT, NoteFeatures
from sordino.kernels.pitch.peaks import DB_PER_NEPER
from sordino.kernels.spectral.fastmath import fast_exp, fast_log
from sordino.kernels.units import pole_of
from sordino.kernels.vectors import clamp, largest

STEADY_DB, STEEPEST_DB = f32(2), f32(3)  # A fall over two hops counts from the first, and by no more than the second.
TALK_DB = f32(0.02)
FALL_POLE, HELD_POLE = f32(pole_of(1.0, HOP_S)), f32(pole_of(0.33, HOP_S))
PLAYING_POLE = f32(pole_of(0.1, HOP_S))
NO_KEY_CHANCE, SURE_KEY_CHANCE = f32(0.3), f32(0.8)


class TalkSensor(Struct):
    last_db: f32
    before_last_db: f32
    lately_held: f32  # A fading peak of the chance that some key is held, so that a damper's fall does not count.
    mean_fall_db: f32

    def init(self) -> None:
        self.last_db = self.before_last_db = f32(-math.inf)

    def hears_talk(self, features: NoteFeatures, held: Floats) -> bool:
        """Take one hop's features, and each key's chance of being held. [audio-thread]"""
        plane, power = features.planes[SHORT], f32(0)
        for band in range(BANDS):
            power += fast_exp(plane[band] / LOG_SCALE)
        level_db, chance = DB_PER_NEPER * fast_log(power * features.peak), largest(held, f32(0))
        fall_db = clamp(self.before_last_db - level_db - STEADY_DB, f32(0), STEEPEST_DB)
        self.before_last_db, self.last_db = self.last_db, level_db
        self.lately_held = max(HELD_POLE * self.lately_held, chance)
        self.mean_fall_db *= PLAYING_POLE if chance > SURE_KEY_CHANCE else FALL_POLE
        if self.lately_held < NO_KEY_CHANCE:
            self.mean_fall_db += (f32(1) - FALL_POLE) * fall_db
        return self.mean_fall_db > TALK_DB
