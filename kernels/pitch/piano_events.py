"""Semi-Markov decoding of each key's loudness into notes, one frame at a time.

A note scales its key's envelope for at least `SHORTEST` frames. After `AGES` frames it is sustained: it may fade in
any way, and pays only for growing. Scores are savings of squared error against a rest, less the costs.
"""

from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.pitch.features import KEYS
from sordino.kernels.vectors import fill

SHORTEST, AGES = 5, 12
ENVELOPE_FRAMES = 100
NEVER = f32(-1e9)


class NoteLattice(Struct):
    """Matrices have a column a key. Row n of the open notes is the one that has lasted n frames."""

    start_cost: f32
    frame_cost: f32
    least_rise: f32  # A note whose loudness rises by less in its first frames ...
    rise_cost: f32  # ... pays this for each unit that is missing.
    envelopes: Matrix
    recent: Matrix  # Row n is the loudness n frames ago.
    entries: Matrix  # An open note's score before it began, less its costs so far.
    products: Matrix  # Sums of loudness times envelope.
    energies: Matrix  # Sums of the envelope's squares.
    scores: Matrix
    rest: Floats
    sustain: Floats
    sustained_frames: Floats
    ended_frames: Floats  # The length of the note that the best path ends with this frame, or 0 if it rests.

    def layout(self, arena: Arena) -> None:
        self.envelopes, self.recent = arena.matrix(ENVELOPE_FRAMES, KEYS), arena.matrix(SHORTEST + 1, KEYS)
        self.entries, self.products = arena.matrix(AGES + 1, KEYS), arena.matrix(AGES + 1, KEYS)
        self.energies, self.scores = arena.matrix(AGES + 1, KEYS), arena.matrix(AGES + 1, KEYS)
        self.rest, self.sustain = arena.floats(KEYS), arena.floats(KEYS)
        self.sustained_frames, self.ended_frames = arena.floats(KEYS), arena.floats(KEYS)

    def init(self) -> None:
        self.start_cost, self.frame_cost, self.least_rise, self.rise_cost = f32(0.1), f32(0.01), f32(0.2), f32(5)
        self.restart()

    def restart(self) -> None:
        for age in range(1, AGES + 1):
            fill(self.entries[age], NEVER)
            fill(self.scores[age], NEVER)
        for age in range(SHORTEST + 1):
            fill(self.recent[age], f32(0))
        fill(self.sustain, NEVER)
        fill(self.ended_frames, f32(0))
        fill(self.rest, f32(0))

    def advance(self, loudness: Floats) -> None:
        """Take one frame. [audio-thread]"""
        for age in range(SHORTEST, 0, -1):
            copy(self.recent[age - 1], self.recent[age])
        copy(loudness, self.recent[0])
        self.close()
        self.hold(loudness)
        for age in range(AGES, 0, -1):
            self.extend(age, loudness)

    def close(self) -> None:
        """Find the best path that is free to start a note now, and count all scores from it."""
        scores, entries = self.scores, self.entries
        for key in range(KEYS):
            best, frames = self.rest[key], f32(0)
            for age in range(SHORTEST, AGES + 1):
                if scores[age, key] > best:
                    best, frames = scores[age, key], f32(age)
            if self.sustain[key] > best:
                best, frames = self.sustain[key], self.sustained_frames[key]
            if scores[AGES, key] > self.sustain[key]:
                self.sustain[key], self.sustained_frames[key] = scores[AGES, key], AGES
            for age in range(1, AGES):
                entries[age, key] -= best
            self.sustain[key] -= best
            self.rest[key], entries[0, key], self.ended_frames[key] = 0, -self.start_cost, frames

    def hold(self, loudness: Floats) -> None:
        for key in range(KEYS):
            growth = max(loudness[key] - self.recent[3, key], f32(0))
            self.sustain[key] += loudness[key] * loudness[key] - growth * growth - self.frame_cost
            self.sustained_frames[key] += 1

    def extend(self, age: int, loudness: Floats) -> None:
        envelope, before = self.envelopes[age - 1], self.recent[SHORTEST]
        entries, products, energies, scores = self.entries, self.products, self.energies, self.scores
        rise_cost = self.rise_cost if age == SHORTEST else f32(0)
        for key in range(KEYS):
            product = products[age - 1, key] + loudness[key] * envelope[key]
            energy = energies[age - 1, key] + envelope[key] * envelope[key]
            missing = max(self.least_rise - (loudness[key] - before[key]), f32(0))
            entry = entries[age - 1, key] - self.frame_cost - rise_cost * missing
            entries[age, key], products[age, key], energies[age, key] = entry, product, energy
            scores[age, key] = entry + product * product / energy

    def strength(self, age: int, key: int) -> f32:
        """Return the factor on the envelope that fits an open note best."""
        return f32(self.products[age, key] / self.energies[age, key])

    def best_open(self, key: int, youngest: int, oldest: int) -> f32:
        best = NEVER
        for age in range(youngest, oldest + 1):
            best = max(best, self.scores[age, key])
        return best

    def drop(self, key: int, youngest: int, oldest: int) -> None:
        for age in range(youngest, oldest + 1):
            self.entries[age, key] = self.scores[age, key] = NEVER

    def best_held(self, key: int) -> f32:
        return f32(max(self.sustain[key], self.best_open(key, SHORTEST + 1, AGES)))

    def drop_held(self, key: int) -> None:
        self.drop(key, SHORTEST + 1, AGES)
        self.sustain[key] = NEVER

    def commit(self, key: int) -> bool:
        """Settle for good whether a note began `SHORTEST` frames ago, and drop the paths that disagree."""
        rival = max(self.rest[key], self.best_held(key), self.best_open(key, 1, SHORTEST - 1))
        if self.scores[SHORTEST, key] <= rival:
            self.drop(key, SHORTEST, SHORTEST)
            return False
        self.drop(key, 1, SHORTEST - 1)
        self.drop_held(key)
        self.rest[key] = NEVER
        return True
