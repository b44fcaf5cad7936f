"""How much of the sibilant band to take away."""

from sordino.kernels.effects.compressor import DB_PER_NEPER, NEPERS_PER_DB, SILENCE
from sordino.kernels.effects.ramp import Ramp
from sordino.kernels.jit import Floats, Struct, f32
from sordino.kernels.spectral.fastmath import fast_exp, fast_log
from sordino.kernels.units import pole_of
from sordino.kernels.vectors import clamp

SMOOTHING_S = 0.003  # Short beside an "s", long beside its waves.
STEEPNESS = f32(2)  # Decibels of cut for each over the threshold.
QUIETEST_POWER = 1e-12


class Sibilance(Struct):
    """Goes by the band's share of the power, so that a whisper and a shout are treated alike."""

    threshold_db: Ramp
    deepest_db: Ramp
    pole: float
    band_power: float
    whole_power: float

    def init(self, threshold_db: float, deepest_db: float, rate_hz: float) -> None:
        self.threshold_db.init(threshold_db, rate_hz)
        self.deepest_db.init(deepest_db, rate_hz)
        self.pole = pole_of(SMOOTHING_S, 1 / rate_hz)

    def process(self, values: Floats, whole_powers: Floats) -> None:
        """Turn each frame's power in the band into the part of the band to subtract. [audio-thread]"""
        band, whole, pole = self.band_power, self.whole_power, self.pole
        for frame in range(len(values)):
            band = pole * band + (1 - pole) * values[frame]
            whole = pole * whole + (1 - pole) * whole_powers[frame]
            values[frame] = band / (whole + QUIETEST_POWER)
        self.band_power, self.whole_power = band, whole
        start = 0
        while start < len(values):
            end = start + 1 if self.threshold_db.steps_left or self.deepest_db.steps_left else len(values)
            shares = values[start:end]
            threshold_db, deepest_db = f32(self.threshold_db.advance()), f32(self.deepest_db.advance())
            for frame in range(len(shares)):
                over_db = f32(0.5) * DB_PER_NEPER * fast_log(shares[frame] + SILENCE) - threshold_db
                shares[frame] = f32(1) - fast_exp(-NEPERS_PER_DB * clamp(STEEPNESS * over_db, f32(0), deepest_db))
            start = end
