"""The players' tuning within a semitone: where the spectrum's peaks lie between equal-tempered pitches."""

import math

from sordino.kernels.jit import Matrix, Struct

LOWEST_HZ, HIGHEST_HZ = 180.0, 2000.0  # Lower peaks are too wide, and higher ones are mostly of untempered partials.
MEMORY = 150  # In spectra.
WIDEST_CENTS = 70.0  # Past half a semitone, so that a tuning near there does not flip between two keys.


class Tuner(Struct):
    """A mean on the circle of 100 cents. Talk and noise have peaks all round it, which cancel."""

    cosine: float
    sine: float
    weight: float

    def hear(self, spectrum: Matrix, bin_hz: float, level: float) -> None:
        """Weigh each peak by its magnitude over the recent `level`. [audio-thread]"""
        real, imaginary, first = spectrum[0], spectrum[1], int(LOWEST_HZ / bin_hz)
        cosine, sine, below, power = 0.0, 0.0, math.inf, math.inf
        for k in range(first, min(int(HIGHEST_HZ / bin_hz), len(real))):
            above = float(real[k]) ** 2 + float(imaginary[k]) ** 2
            if max(below, above, level**2) < power < math.inf and min(below, above) > 0:
                rise, fall = math.log(power / below), math.log(power / above)
                angle = 24 * math.pi * math.log2((k - 1 + 0.5 * (rise - fall) / (rise + fall)) * bin_hz / 440)
                cosine += math.sqrt(power) * math.cos(angle)
                sine += math.sqrt(power) * math.sin(angle)
            below, power = power, above
        kept = min(1 - 1 / MEMORY, MEMORY * level / max(self.weight, 1e-30))  # A knock is forgotten as its level is.
        self.cosine, self.sine, self.weight = (
            kept * self.cosine + cosine,
            kept * self.sine + sine,
            kept * self.weight + level,
        )

    def cents(self, near: float) -> float:
        """Of the readings that lie a semitone apart, return the one that is nearest."""
        cents = 50 / math.pi * math.atan2(self.sine, self.cosine)
        other = cents - math.copysign(100.0, cents)
        return other if abs(other) < WIDEST_CENTS and abs(other - near) < abs(cents - near) else cents
