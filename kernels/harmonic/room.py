"""Each part's reverberation: its sound, dying away as fast as the room is heard to let it in each band."""

import math

import numpy as np

from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32
from sordino.kernels.units import pole_of
from sordino.kernels.vectors import add_scaled, fill

BAND_EDGES_HZ = np.array([0, 400, 1000, 2500, 1e6])
BANDS = len(BAND_EDGES_HZ) - 1
SHORTEST_S, FIRST_S, LONGEST_S = 0.015, 0.04, 0.4  # Time constants of the power. RT60 is 13.8 times as long.
LATE_SHARE = f32(0.4)  # Of a held note's power.
CLEAR = f32(3)  # A bin tells of the decay if its reverberation is this much stronger than its held notes.
DRY_S, MOST_REVERBERANCE = 0.055, 2.7
LEARNING_S, EVIDENCE_S = 0.7, 2.0


class Room(Struct):
    late: Matrix  # The power of each part's reverberation, by bin ...
    all_late: Floats  # ... and of all.
    decays_s: Floats  # By band.
    usual_evidence: Floats
    bin_hz: float

    def layout(self, arena: Arena, parts: int, bins: int, bin_hz: float) -> None:
        self.late, self.all_late, self.bin_hz = arena.matrix(parts, bins), arena.floats(bins), bin_hz
        self.decays_s, self.usual_evidence = arena.floats(BANDS), arena.floats(BANDS)

    def init(self) -> None:
        fill(self.decays_s, f32(FIRST_S))

    def decay_s(self) -> float:
        """Return the time constant in the bands that hold most of the power of music."""
        return float(0.5 * (self.decays_s[0] + self.decays_s[1]))

    def reverberance(self) -> float:
        return min(max(self.decay_s() / DRY_S, 1.0), MOST_REVERBERANCE)

    def in_band(self, values: Floats, band: int) -> Floats:
        first = int(min(BAND_EDGES_HZ[band] / self.bin_hz, len(values)))
        return values[first : int(min(BAND_EDGES_HZ[band + 1] / self.bin_hz, len(values)))]

    def learn(self, magnitudes: Floats, held: Floats, frame_s: float) -> None:
        """Lengthen each decay if most of what notes have left behind is louder than expected. [audio-thread]

        Only the sign counts, so that a player without notes cannot pass for a long echo.
        """
        for band in range(BANDS):
            heard, direct = self.in_band(magnitudes, band), self.in_band(held, band)
            late, votes, evidence = self.in_band(self.all_late, band), f32(0), f32(1e-30)
            for k in range(len(late)):
                weight = late[k] if late[k] > CLEAR * direct[k] * direct[k] else f32(0)
                votes += weight if heard[k] * heard[k] > late[k] else -weight
                evidence += weight
            self.usual_evidence[band] += (evidence - self.usual_evidence[band]) * frame_s / EVIDENCE_S
            step = votes / max(evidence, self.usual_evidence[band]) * frame_s / LEARNING_S
            self.decays_s[band] = min(max(self.decays_s[band] * math.exp(step), SHORTEST_S), LONGEST_S)

    def ring(self, direct: Matrix, frame_s: float) -> None:
        """Take each part's magnitudes in a new frame. [audio-thread]"""
        fill(self.all_late, f32(0))
        for part in range(len(self.late)):
            for band in range(BANDS):
                late, sent = self.in_band(self.late[part], band), self.in_band(direct[part], band)
                rate = f32(1 - pole_of(self.decays_s[band], frame_s))
                for k in range(len(late)):
                    late[k] += rate * (LATE_SHARE * sent[k] * sent[k] - late[k])
            add_scaled(self.all_late, self.late[part], f32(1))
