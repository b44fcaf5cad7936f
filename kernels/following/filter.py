"""Where the players are: a forward filter over the chords, with a model of their lengths.

Each chord is two states, beginning and held. A state carries its probability, the time since the chord began, and a
Kalman estimate of the tempo on the paths that lead to it. Paths that meet are merged by their means.
"""

import math

from sordino.kernels.following.chords import Chords
from sordino.kernels.following.spectrum import HOP_S, PitchEvidence
from sordino.kernels.jit import Arena, Doubles, Struct, kernel

CHORDS_BEHIND, CHORDS_AHEAD = 40, 56  # Only these are followed, so a long score costs no more than a short one.
BEGINNING_S = 0.03  # On average.
START_CHANCE = 1e-5  # At each hop of the wait.
JUMP_CHANCE = 1e-12  # At each hop, over the distance in chords.

FIRST_SPREAD = 0.35  # All spreads are standard deviations of the logarithm of a length.
TEMPO_DRIFT = 0.038  # In a second.
LENGTH_SPREAD = 0.058
ONSET_JITTER_S = 0.022
FREE_CHANCE = 0.036  # Of a length that ignores the tempo: a breath, a stumble ...
FERMATA_CHANCE = 0.29  # ... or, where the chord invites it, a fermata.
FREE_STRETCH = 0.8  # Such lengths are mostly longer than written, by this logarithm.
FREE_SPREAD = 0.65
SURPRISE_SPREAD = 0.066  # What such a length adds to the doubt about the tempo.
MOST_STRETCH = math.log(2.5)
LOGISTIC_SCALE = math.sqrt(3) / math.pi


@kernel
def logistic(deviation: float, spread: float) -> tuple[float, float]:
    """Return the density of a logistic distribution, and the probability of a larger deviation."""
    scale = LOGISTIC_SCALE * spread
    survival = 1 / (1 + math.exp(min(deviation / scale, 50.0)))
    return survival * (1 - survival) / scale, survival


class ChordFilter(Struct):
    likeliest: int
    first: int  # The chords from `first` up to `stop` are followed. All others have no probability.
    stop: int
    masses: Doubles  # State 2 * chord is the beginning, and the next is the hold.
    ages_s: Doubles
    stretches: Doubles  # The logarithm of played over written time.
    variances: Doubles

    def layout(self, arena: Arena, chords: int) -> None:
        self.masses, self.ages_s = arena.doubles(2 * chords), arena.doubles(2 * chords)
        self.stretches, self.variances = arena.doubles(2 * chords), arena.doubles(2 * chords)

    def init(self) -> None:
        self.pour(1, 1.0, 0.0, 0.0, FIRST_SPREAD**2)

    def mass(self, chord: int) -> float:
        return float(self.masses[2 * chord] + self.masses[2 * chord + 1])

    def mass_between(self, first: int, stop: int) -> float:
        result = 0.0
        for chord in range(first, min(stop, self.stop)):
            result += self.mass(chord)
        return result

    def leader(self) -> int:
        """Return the likelier state of the likeliest chord."""
        beginning = 2 * self.likeliest
        return beginning + int(self.masses[beginning + 1] > self.masses[beginning])

    def speed(self) -> float:
        """Return the players' tempo over the written one."""
        return math.exp(-self.stretches[self.leader()])

    def update(self, chords: Chords, evidence: PitchEvidence) -> None:
        """Move on by one hop. [audio-thread]"""
        self.centre(chords.count)
        self.predict(chords)
        self.correct(chords, evidence)

    def centre(self, count: int) -> None:
        first, stop = max(self.likeliest - CHORDS_BEHIND, 0), min(self.likeliest + CHORDS_AHEAD, count)
        self.masses[2 * self.first : 2 * first] = 0
        self.masses[2 * stop : 2 * self.stop] = 0
        self.first, self.stop = first, stop

    def predict(self, chords: Chords) -> None:
        masses, ages_s, stretches, variances = self.masses, self.ages_s, self.stretches, self.variances
        leader = self.leader()
        stretch, variance = stretches[leader], variances[leader] + SURPRISE_SPREAD**2
        for chord in range(self.stop - 1, self.first - 1, -1):  # Backwards, so that nothing moves twice.
            beginning, hold = 2 * chord, 2 * chord + 1
            ages_s[beginning] += HOP_S
            ages_s[hold] += HOP_S
            if chord + 1 < self.stop:
                self.leave(chord, chords)
            settled = masses[beginning] * HOP_S / BEGINNING_S
            masses[beginning] -= settled
            self.pour(hold, settled, ages_s[beginning], stretches[beginning], variances[beginning])
            self.pour(beginning, JUMP_CHANCE / (1 + abs(chord - self.likeliest)), 0.0, stretch, variance)

    def leave(self, chord: int, chords: Chords) -> None:
        """Pass on to the next chord the share of this one that ends now, with what its length says of the tempo."""
        hold = 2 * chord + 1
        age_s, stretch, variance, chance = self.ages_s[hold], self.stretches[hold], self.variances[hold], START_CHANCE
        if chord > 0:
            free_chance = FERMATA_CHANCE if chords.invites_fermata(chord) else FREE_CHANCE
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
        leaving = chance * self.masses[hold]
        self.masses[hold] -= leaving
        self.pour(hold + 1, leaving, 0.0, stretch, min(variance, FIRST_SPREAD**2))

    def pour(self, state: int, mass: float, age_s: float, stretch: float, variance: float) -> None:
        self.masses[state] += mass
        share = mass / max(self.masses[state], 1e-300)
        self.ages_s[state] += share * (age_s - self.ages_s[state])
        self.stretches[state] += share * (stretch - self.stretches[state])
        self.variances[state] += share * (variance - self.variances[state])

    def correct(self, chords: Chords, evidence: PitchEvidence) -> None:
        masses, total, most = self.masses, 0.0, 0.0
        for chord in range(self.first, self.stop):
            beginning, held = chords.likelihoods(chord, evidence)
            masses[2 * chord] *= beginning
            masses[2 * chord + 1] *= held
            total += self.mass(chord)
            if self.mass(chord) > most:
                most, self.likeliest = self.mass(chord), chord
        for state in range(2 * self.first, 2 * self.stop):
            masses[state] /= total
        if self.mass(0) < JUMP_CHANCE:  # The wait fits silence best, and would come back in a pause.
            masses[1] = 0
