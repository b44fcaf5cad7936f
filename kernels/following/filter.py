"""Where the players are: a forward filter over the chords, with a model of their lengths.

Each chord is two states, beginning and held. A state carries its probability, the time since the chord began, and a
Kalman estimate of the tempo on the paths that lead to it. Paths that meet are merged by their means.
"""

import math

from sordino.kernels.following.chords import Chords
from sordino.kernels.following.spectrum import HOP_S, PitchEvidence
from sordino.kernels.jit import Arena, Doubles, Ints, Struct, kernel

MOST_FOLLOWED = 48  # Only so many chords have any probability, so a long score costs no more than a short one.
LEAST_LOG_MASS = -25.0
BEGINNING_S = 0.024  # On average.
START_CHANCE = 4.4e-6  # At each hop of the wait.
SLIP_CHORDS = 3  # Players may slip so far either way ...
SLIP_LOG_CHANCE = -25.0  # ... at each hop.
OTHER_WAY_CHANCE = 0.4  # Of each optional jump, against the written way.

FIRST_SPREAD = 0.25  # All spreads are standard deviations of the logarithm of a length.
TEMPO_DRIFT = 0.023  # In a second.
LENGTH_SPREAD = 0.066
ONSET_JITTER_S = 0.023
FREE_CHANCE = 0.051  # Of a length that ignores the tempo: a breath, a stumble ...
FERMATA_CHANCE = 0.11  # ... or, where the chord invites it, a fermata.
MARKED_FERMATA_CHANCE = 0.9
FREE_STRETCH = 1.2  # Such lengths are mostly longer than written, by this logarithm.
FREE_SPREAD = 0.96
SURPRISE_SPREAD = 0.063  # What such a length adds to the doubt about the tempo.
MOST_STRETCH = 1.6
LOGISTIC_SCALE = math.sqrt(3) / math.pi


@kernel
def logistic(deviation: float, spread: float) -> tuple[float, float]:
    """Return the density of a logistic distribution, and the probability of a larger deviation."""
    scale = LOGISTIC_SCALE * spread
    survival = 1 / (1 + math.exp(min(deviation / scale, 50.0)))
    return survival * (1 - survival) / scale, survival


class Course(Struct):
    """What the printed score says of the way through the chords."""

    first_sequels: Ints  # Of each chord, and one more for the end.
    sequels: Ints  # The chords that may come next.
    has_fermata: Ints

    def layout(self, arena: Arena, chords: int, sequels: int) -> None:
        self.first_sequels, self.sequels = arena.ints(chords + 1), arena.ints(sequels)
        self.has_fermata = arena.ints(chords)

    def after(self, chord: int) -> Ints:
        return self.sequels[self.first_sequels[chord] : self.first_sequels[chord + 1]]


class ChordFilter(Struct):
    course: Course
    likeliest: int
    followed: Ints  # The chords that have any probability.
    count: int
    is_followed: Ints
    befores: Ints  # The chord that each was last reached from.
    masses: Doubles  # State 2 * chord is the beginning, and the next is the hold.
    ages_s: Doubles
    stretches: Doubles  # The logarithm of played over written time.
    variances: Doubles
    leaving: Doubles  # For each followed chord, the mass that ends now, with its stretch and variance.

    def layout(self, arena: Arena, chords: int, sequels: int) -> None:
        self.course.layout(arena, chords, sequels)
        self.followed, self.leaving = arena.ints(MOST_FOLLOWED), arena.doubles(3 * MOST_FOLLOWED)
        self.is_followed, self.befores = arena.ints(chords), arena.ints(chords)
        self.masses, self.ages_s = arena.doubles(2 * chords), arena.doubles(2 * chords)
        self.stretches, self.variances = arena.doubles(2 * chords), arena.doubles(2 * chords)

    def restart(self, chord: int, age_s: float, stretch: float) -> None:
        """Forget all else, and believe that this chord is being held. [audio-thread]"""
        self.drop_under(math.inf)
        self.likeliest = chord
        self.follow(chord, chord - 1)
        self.pour(2 * chord + 1, 1.0, age_s, stretch, FIRST_SPREAD**2)

    def wait_after(self, chord: int, chords: Chords) -> None:
        """Believe that this chord's time is up, and that the next has not begun. [audio-thread]"""
        stretch, variance = self.stretch(), self.variances[self.leader()]
        self.restart(chord, chords.length_s(chord) * math.exp(stretch), stretch)
        self.variances[2 * chord + 1] = variance + SURPRISE_SPREAD**2

    def mass(self, chord: int) -> float:
        return float(self.masses[2 * chord] + self.masses[2 * chord + 1])

    def mass_between(self, first: int, stop: int) -> float:
        result = 0.0
        for chord in range(first, min(stop, len(self.befores))):
            result += self.mass(chord)
        return result

    def leader(self) -> int:
        """Return the likelier state of the likeliest chord."""
        beginning = 2 * self.likeliest
        return beginning + int(self.masses[beginning + 1] > self.masses[beginning])

    def stretch(self) -> float:
        return float(self.stretches[self.leader()])

    def update(self, chords: Chords, evidence: PitchEvidence) -> None:
        """Move on by one hop. [audio-thread]"""
        count = self.count
        for place in range(count):
            self.grow_older(place, chords)
        for place in range(count):
            self.pass_on(place)
        if self.likeliest > 0:
            stretch, variance = self.stretch(), self.variances[self.leader()] + SURPRISE_SPREAD**2
            for chord in range(
                max(self.likeliest - SLIP_CHORDS, 1), min(self.likeliest + SLIP_CHORDS + 1, chords.count)
            ):
                if self.is_followed[chord] or self.follow(chord, chord - 1):
                    self.pour(2 * chord, math.exp(SLIP_LOG_CHANCE), 0.0, stretch, variance)
        self.correct(chords, evidence)

    def follow(self, chord: int, before: int) -> bool:
        """Give a chord a place among the followed, if there is one."""
        if not self.is_followed[chord] and self.count < MOST_FOLLOWED:
            self.followed[self.count], self.is_followed[chord] = chord, 1
            self.count += 1
        self.befores[chord] = max(before, 0)
        return bool(self.is_followed[chord])

    def grow_older(self, place: int, chords: Chords) -> None:
        chord = self.followed[place]
        beginning, hold = 2 * chord, 2 * chord + 1
        self.ages_s[beginning] += HOP_S
        self.ages_s[hold] += HOP_S
        self.leave(place, chord, chords)
        settled = self.masses[beginning] * HOP_S / BEGINNING_S
        self.masses[beginning] -= settled
        self.pour(hold, settled, self.ages_s[beginning], self.stretches[beginning], self.variances[beginning])

    def leave(self, place: int, chord: int, chords: Chords) -> None:
        """Set aside the share of a chord that ends now, with what its length says of the tempo."""
        hold = 2 * chord + 1
        age_s, stretch, variance, chance = self.ages_s[hold], self.stretches[hold], self.variances[hold], START_CHANCE
        if chord > 0:
            free_chance = FERMATA_CHANCE if chords.invites_fermata(chord) else FREE_CHANCE
            free_chance = MARKED_FERMATA_CHANCE if self.course.has_fermata[chord] else free_chance
            expected_s = chords.length_s(chord) * math.exp(stretch)
            deviation = math.log(age_s / expected_s)
            doubt = variance + LENGTH_SPREAD**2 + (ONSET_JITTER_S / expected_s) ** 2
            strict, strict_survival = logistic(deviation, math.sqrt(doubt))
            free, free_survival = logistic(deviation - FREE_STRETCH, FREE_SPREAD)
            density = (1 - free_chance) * strict + free_chance * free
            survival = (1 - free_chance) * strict_survival + free_chance * free_survival
            chance = min(density / survival * HOP_S / age_s, 0.5)
            in_time = (1 - free_chance) * strict / max(density, 1e-30)
            gain = in_time * variance / doubt
            stretch = min(max(stretch + gain * deviation, -MOST_STRETCH), MOST_STRETCH)
            variance += TEMPO_DRIFT**2 * expected_s + (1 - in_time) * SURPRISE_SPREAD**2 - gain * variance
        leaving = chance * self.masses[hold] if len(self.course.after(chord)) else 0.0
        self.masses[hold] -= leaving
        self.leaving[3 * place], self.leaving[3 * place + 1] = leaving, stretch
        self.leaving[3 * place + 2] = min(variance, FIRST_SPREAD**2)

    def pass_on(self, place: int) -> None:
        chord, mass = self.followed[place], self.leaving[3 * place]
        for sequel in self.course.after(chord):
            share = mass if chord == 0 or sequel == chord + 1 else OTHER_WAY_CHANCE * mass
            if self.follow(sequel, chord if share > self.masses[2 * sequel] else self.befores[sequel]):
                self.pour(2 * sequel, share, 0.0, self.leaving[3 * place + 1], self.leaving[3 * place + 2])

    def pour(self, state: int, mass: float, age_s: float, stretch: float, variance: float) -> None:
        self.masses[state] += mass
        share = mass / max(self.masses[state], 1e-300)
        self.ages_s[state] += share * (age_s - self.ages_s[state])
        self.stretches[state] += share * (stretch - self.stretches[state])
        self.variances[state] += share * (variance - self.variances[state])

    def correct(self, chords: Chords, evidence: PitchEvidence) -> None:
        masses, total, most = self.masses, 0.0, 0.0
        for chord in self.followed[: self.count]:
            beginning, held = chords.likelihoods(chord, self.befores[chord], self.ages_s[2 * chord + 1], evidence)
            masses[2 * chord] *= beginning
            masses[2 * chord + 1] *= held
            total += self.mass(chord)
            if self.mass(chord) > most:
                most, self.likeliest = self.mass(chord), chord
        for chord in self.followed[: self.count]:
            masses[2 * chord] /= total
            masses[2 * chord + 1] /= total
        is_crowded = self.count == MOST_FOLLOWED
        self.drop_under(math.exp(LEAST_LOG_MASS / 4 if is_crowded else LEAST_LOG_MASS))

    def drop_under(self, least_mass: float) -> None:
        kept = 0
        for chord in self.followed[: self.count]:
            if self.mass(chord) < least_mass:
                self.masses[2 * chord] = self.masses[2 * chord + 1] = self.is_followed[chord] = 0
            else:
                self.followed[kept] = chord
                kept += 1
        self.count = kept
