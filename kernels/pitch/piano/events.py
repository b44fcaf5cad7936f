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
GROWTH_FRAMES = 3
NEVER = f32(-1e9)
START_COST, FRAME_COST = f32(0.05), f32(0.015)
RISE_WEIGHT = f32(10)
LEAST_RISE, LEAST_LIVE_RISE = f32(0.22), f32(0.19)  # Live, a note's later frames cannot speak for it.
FALL_WEIGHT = f32(2)  # A rise lasts longer than the shortest note, and its falling side is no second strike.
TREND_SHARE = f32(0.15)
GHOST_SHARE = f32(0.1)  # Of a key's rise, which shows on the keys an octave and a twelfth above.
SPLASH_SHARE = f32(0.2)  # Of its loudness, which shows on its neighbours while the window holds only part of the note.
OCTAVE, TWELFTH = 12, 19
RISE_PER_KEY = f32(0.002)  # Higher keys have fewer partials to be told by, and need a larger rise.
MIDDLE_KEY, LOW_KEY = 40, 16


class NoteLattice(Struct):
    """Matrices have a column a key. Row n of the open notes is the one that has lasted n frames."""

    least_rise: f32  # A note gains or pays for how far its rise is from this.
    envelopes: Matrix
    onsets: Floats  # What its rise earns or costs a note that began `SHORTEST` frames ago.
    last_rises: Floats
    next_onsets: Floats  # A guess at the same for one that began a frame later.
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
        self.envelopes, self.recent = arena.matrix(ENVELOPE_FRAMES, KEYS), arena.matrix(GROWTH_FRAMES + 1, KEYS)
        self.entries, self.products = arena.matrix(AGES + 1, KEYS), arena.matrix(AGES + 1, KEYS)
        self.energies, self.scores = arena.matrix(AGES + 1, KEYS), arena.matrix(AGES + 1, KEYS)
        self.onsets, self.next_onsets, self.last_rises = arena.floats(KEYS), arena.floats(KEYS), arena.floats(KEYS)
        self.rest, self.sustain = arena.floats(KEYS), arena.floats(KEYS)
        self.sustained_frames, self.ended_frames = arena.floats(KEYS), arena.floats(KEYS)

    def init(self, least_rise: f32) -> None:
        self.least_rise = least_rise
        for age in range(1, AGES + 1):
            fill(self.entries[age], NEVER)
            fill(self.scores[age], NEVER)
        for age in range(GROWTH_FRAMES + 1):
            fill(self.recent[age], f32(0))
        fill(self.sustain, NEVER)
        fill(self.rest, f32(0))
        fill(self.last_rises, f32(0))

    def advance(self, loudness: Floats, rises: Floats) -> None:
        """Take one frame. [audio-thread]"""
        for age in range(GROWTH_FRAMES, 0, -1):
            copy(self.recent[age - 1], self.recent[age])
        copy(loudness, self.recent[0])
        self.score_onsets(loudness, rises)
        self.close()
        self.hold(loudness)
        for age in range(AGES, 0, -1):
            self.extend(age, loudness)

    def score_onsets(self, loudness: Floats, rises: Floats) -> None:
        for key in range(KEYS):
            below = (rises[key - OCTAVE] if key >= OCTAVE else 0) + (rises[key - TWELFTH] if key >= TWELFTH else 0)
            beside = max(loudness[key - 1] if key else 0, loudness[key + 1] if key + 1 < KEYS else 0)
            needed = self.least_rise + RISE_PER_KEY * (max(key, LOW_KEY) - MIDDLE_KEY)
            needed += GHOST_SHARE * below + SPLASH_SHARE * beside
            fall = max(self.last_rises[key] - rises[key], f32(0))
            onset = RISE_WEIGHT * (rises[key] - needed - FALL_WEIGHT * fall)
            self.next_onsets[key] = onset + TREND_SHARE * (onset - self.onsets[key])
            self.onsets[key], self.last_rises[key] = onset, rises[key]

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
            self.rest[key], entries[0, key], self.ended_frames[key] = 0, -START_COST, frames

    def hold(self, loudness: Floats) -> None:
        for key in range(KEYS):
            growth = max(loudness[key] - self.recent[GROWTH_FRAMES, key], f32(0))
            self.sustain[key] += loudness[key] * loudness[key] - growth * growth - FRAME_COST
            self.sustained_frames[key] += 1

    def extend(self, age: int, loudness: Floats) -> None:
        envelope, onsets = self.envelopes[age - 1], self.onsets
        entries, products, energies, scores = self.entries, self.products, self.energies, self.scores
        onset_share = f32(age == SHORTEST)
        for key in range(KEYS):
            product = products[age - 1, key] + loudness[key] * envelope[key]
            energy = energies[age - 1, key] + envelope[key] * envelope[key]
            entry = entries[age - 1, key] - FRAME_COST + onset_share * onsets[key]
            entries[age, key], products[age, key], energies[age, key] = entry, product, energy
            scores[age, key] = entry + product * product / energy

    def strength(self, age: int, key: int) -> f32:
        """Return the factor on the envelope that fits an open note best."""
        return f32(self.products[age, key] / self.energies[age, key])

    def drop(self, key: int, youngest: int, oldest: int) -> None:
        for age in range(youngest, oldest + 1):
            self.entries[age, key] = self.scores[age, key] = NEVER

    def best_held(self, key: int) -> f32:
        best: f32 = self.sustain[key]
        for age in range(SHORTEST + 1, AGES + 1):
            best = max(best, self.scores[age, key])
        return best

    def drop_held(self, key: int) -> None:
        self.drop(key, SHORTEST + 1, AGES)
        self.sustain[key] = NEVER

    def commit(self, key: int) -> bool:
        """Settle for good whether a note began `SHORTEST` frames ago, and drop the paths that disagree."""
        later = self.scores[SHORTEST - 1, key] + self.next_onsets[key]
        rival = max(self.rest[key], self.best_held(key), later)
        if self.scores[SHORTEST, key] <= rival:
            self.drop(key, SHORTEST, SHORTEST)
            return False
        self.drop(key, 1, SHORTEST - 1)
        self.drop_held(key)
        self.rest[key] = NEVER
        return True
