"""The gain of a feed-forward compressor: a soft knee in decibels, then a decoupled peak detector on the cut."""

import math

from sordino.kernels.effects.ramp import Ramp
from sordino.kernels.jit import Floats, Struct, f32, kernel
from sordino.kernels.spectral.fastmath import fast_exp, fast_log
from sordino.kernels.vectors import clamp

DB_PER_NEPER = f32(20 / math.log(10))
NEPERS_PER_DB = f32(math.log(10) / 20)
SILENCE = f32(1e-15)  # Keeps the logarithm's argument normal.
NARROWEST_KNEE_DB = 1e-6


@kernel
def cuts_for_peaks(values: Floats, threshold_db: f32, slope: f32, knee_db: f32) -> None:
    """Turn each peak into the cut that it calls for, in dB: none, a parabola across the knee, then a line."""
    knee_start_db, curvature = threshold_db - f32(0.5) * knee_db, f32(0.5) / knee_db
    for frame in range(len(values)):
        over_db = DB_PER_NEPER * fast_log(values[frame] + SILENCE) - knee_start_db
        in_knee_db = clamp(over_db, f32(0), knee_db)
        past_knee_db = over_db - knee_db if over_db > knee_db else f32(0)
        values[frame] = slope * (curvature * in_knee_db * in_knee_db + past_knee_db)


class CompressorGain(Struct):
    threshold_db: Ramp
    slope: Ramp  # The share of the excess that is cut.
    knee_db: Ramp
    makeup_db: Ramp
    attack_pole: float
    release_pole: float
    held_db: float
    cut_db: float

    def init(self, threshold_db: float, ratio: float, knee_db: float, makeup_db: float, rate_hz: float) -> None:
        self.threshold_db.init(threshold_db, rate_hz)
        self.slope.init(1 - 1 / ratio, rate_hz)
        self.knee_db.init(knee_db, rate_hz)
        self.makeup_db.init(makeup_db, rate_hz)

    def aim(self, threshold_db: float, ratio: float, knee_db: float, makeup_db: float) -> None:
        self.threshold_db.aim(threshold_db)
        self.slope.aim(1 - 1 / ratio)
        self.knee_db.aim(knee_db)
        self.makeup_db.aim(makeup_db)

    def process(self, values: Floats) -> None:
        """Turn each frame's peak into its gain. [audio-thread]"""
        start = 0
        while start < len(values):
            is_gliding = max(
                self.threshold_db.steps_left, self.slope.steps_left, self.knee_db.steps_left, self.makeup_db.steps_left
            )
            end = start + 1 if is_gliding else len(values)
            self.process_steady(values[start:end])
            start = end

    def process_steady(self, values: Floats) -> None:
        knee_db = max(self.knee_db.advance(), NARROWEST_KNEE_DB)
        cuts_for_peaks(values, f32(self.threshold_db.advance()), f32(self.slope.advance()), f32(knee_db))
        held_db, cut_db, attack_pole, release_pole = self.held_db, self.cut_db, self.attack_pole, self.release_pole
        for frame in range(len(values)):
            wanted_db = 1.0 * values[frame]
            released_db = release_pole * held_db + (1 - release_pole) * wanted_db
            held_db = released_db if released_db > wanted_db else wanted_db
            cut_db = attack_pole * cut_db + (1 - attack_pole) * held_db
            values[frame] = cut_db
        self.held_db, self.cut_db = held_db, cut_db
        makeup_db = f32(self.makeup_db.advance())
        for frame in range(len(values)):
            values[frame] = fast_exp(NEPERS_PER_DB * (makeup_db - values[frame]))
