"""Wiener filters that share out what the Kalman filter leaves: high and weak partials, reverberation, noise, drums."""

import math

from sordino.kernels.harmonic.atoms import Atoms
from sordino.kernels.harmonic.drums import CYMBAL_S, CYMBAL_SWELL, OVER_S, RING_S, Drums
from sordino.kernels.harmonic.notes import FREE, HELD, Notes
from sordino.kernels.harmonic.room import Room
from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32, kernel
from sordino.kernels.matrices import flat
from sordino.kernels.vectors import add_scaled, divide, fill, total

UNEXPLAINED_OVER, UNEXPLAINED_RATE = f32(2), f32(0.3)  # A bin this far over the model is nobody's note.
UNEXPLAINED_WEIGHT = f32(0.5)
TOP_SHARE = 4  # Above the model, every bin is shared like its top quarter.
RESTING_S = 2.0  # So long after its last note, a part is silent in any room.


@kernel
def sum_rows(rows: Matrix, sums: Floats) -> None:
    fill(sums, f32(0))
    for row in rows:
        add_scaled(sums, row, f32(1))


@kernel
def normalise(rows: Matrix, sums: Floats) -> None:
    """Make each column sum to 1."""
    sum_rows(rows, sums)
    for row in rows:
        divide(row, sums, row)


class Masks(Struct):
    """Each matrix has a row for each part, then one for the others, and last one for the residual's noise."""

    shares: Matrix  # Of the expected power in each bin. The last column stands for every bin above.
    held: Matrix  # Magnitudes: of the notes that are held,
    tails: Matrix  # of those that were released,
    strokes: Matrix  # and of drums.
    ceilings: Matrix  # The most that drums can still be ringing.
    direct: Matrix  # Each row's part of the spectrum, without its reverberation.
    awake_s: Floats  # By row: how much longer it may sound.
    unexplained: Floats
    voiced: Floats  # The share of each bin that is a voice. The owner fills it.
    sums: Floats
    is_backwards: bool  # Then the audio tells nothing of the room or the drums, which the owner has set.
    room: Room
    drums: Drums

    def layout(self, arena: Arena, rows: int, atoms: Atoms) -> None:
        bins = len(atoms.magnitudes)
        self.shares, self.sums = arena.matrix(rows, bins + 1), arena.floats(bins + 1)
        self.held, self.tails = arena.matrix(rows, bins), arena.matrix(rows, bins)
        self.strokes, self.direct = arena.matrix(rows, bins), arena.matrix(rows, bins)
        self.ceilings = arena.matrix(rows, bins)
        self.awake_s, self.unexplained, self.voiced = arena.floats(rows), arena.floats(bins), arena.floats(bins)
        self.room.layout(arena, rows, bins, atoms.bin_hz)
        self.drums.layout(arena, bins)

    def hit_drum(self, atoms: Atoms, part: int, key: int) -> None:
        """[audio-thread]"""
        self.drums.hit(part, key, atoms.magnitudes, atoms.floor)
        self.awake_s[part] = OVER_S

    def is_awake(self, row: int) -> bool:
        return bool(self.awake_s[row] > 0 or row >= len(self.shares) - 2)

    def draw(self, atoms: Atoms, notes: Notes) -> None:
        """[audio-thread]"""
        for rows in (self.held, self.tails, self.strokes, self.ceilings):
            fill(flat(rows), f32(0))
        for note in range(notes.end):
            if notes.phases[note] != FREE:
                part = notes.parts[note]
                atoms.draw(notes, note, self.held[part] if notes.phases[note] == HELD else self.tails[part])
                self.awake_s[part] = max(self.awake_s[part], f32(RESTING_S))
        self.drums.draw(RING_S, 1.0, self.strokes)
        self.drums.draw(CYMBAL_S, CYMBAL_SWELL, self.ceilings)
        magnitudes, model = atoms.magnitudes, atoms.model
        for row in range(len(self.strokes)):  # What no note explains may be a long ring, up to the drum's own spectrum.
            strokes, ceilings = self.strokes[row], self.ceilings[row]
            for k in range(len(strokes)):
                strokes[k] = max(strokes[k], min(ceilings[k], magnitudes[k] - UNEXPLAINED_OVER * model[k]))

    def follow(self, atoms: Atoms) -> None:
        """Take in a newly fitted and drawn frame. [audio-thread]"""
        unexplained, magnitudes, model, late = self.unexplained, atoms.magnitudes, atoms.model, self.room.all_late
        sums = self.sums[: len(magnitudes)]
        sum_rows(self.strokes, sums)
        for k in range(len(sums)):
            explained = model[k] + sums[k] + f32(math.sqrt(late[k]))
            excess = max(magnitudes[k] - UNEXPLAINED_OVER * explained, f32(0))
            unexplained[k] += UNEXPLAINED_RATE * (excess - unexplained[k])
        for row in range(len(self.shares)):
            self.awake_s[row] = max(self.awake_s[row] - atoms.frame_s, 0.0)
            direct, held, strokes = self.direct[row], self.held[row], self.strokes[row]
            for k in range(len(sums)):
                direct[k] = (held[k] + strokes[k]) * min(magnitudes[k] / (model[k] + sums[k] + atoms.floor), f32(2))
        self.drums.advance(atoms.frame_s)
        if not self.is_backwards:
            sum_rows(self.held, sums)
            self.room.learn(magnitudes, sums, atoms.frame_s)
            self.drums.learn(magnitudes, atoms.frame_s)
        self.room.ring(self.direct, atoms.frame_s)

    def expect_powers(self, floor: f32) -> None:
        """Fill `shares` with the model's powers, which `normalise` then turns into shares. [audio-thread]"""
        unexplained, voiced, bins, others = self.unexplained, self.voiced, len(self.voiced), len(self.shares) - 2
        for row in range(len(self.shares)):
            powers, held, tails, strokes = self.shares[row], self.held[row], self.tails[row], self.strokes[row]
            late = self.room.late[row]
            for k in range(bins):
                share = voiced[k] if row == others else f32(1) - voiced[k]
                loose = UNEXPLAINED_WEIGHT * share * (unexplained[k] + floor) if row >= others else f32(0)
                powers[k] = (held[k] + tails[k] + strokes[k] + loose) ** 2 + late[k]
            powers[bins] = total(powers[bins - bins // TOP_SHARE : bins])
            if not self.is_awake(row):
                fill(powers, f32(0))
