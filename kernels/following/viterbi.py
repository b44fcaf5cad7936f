"""The likeliest path of a whole recording through a score, by Viterbi's algorithm.

Each chord is two states: sounding, and a pause after it, in which anything else may be heard. A path goes on to the
next chord, takes or skips a repeat, or jumps anywhere. A jump goes through the one best state, so a frame costs the
same for each chord. Gains are counted against a pause, which therefore gains nothing.
"""

from sordino.kernels.following.chords import DRUM_WEIGHT, Chords
from sordino.kernels.following.listening import BURST, FALLING, RISING, SOUNDING, STEP_S
from sordino.kernels.jit import Floats, Ints, Matrix, Struct, f32, kernel
from sordino.kernels.jit.language import Pointer
from sordino.kernels.vectors import largest

FRAME_STEPS = 2
FRAME_S = FRAME_STEPS * STEP_S
IMPOSSIBLE = f32(-1e9)

# Gains and costs are log likelihoods.
RISE_WEIGHT, FALL_WEIGHT, BEGINNING_COST = f32(16), f32(1.5), f32(0.7)
FIT_WEIGHT = f32(4.8)  # Of a chord's fit over a pause's, ...
LEAST_PAUSE_FIT, PAUSE_SHARE = f32(0.13), f32(0.38)  # ... which lies so far from this towards the score's best fit.
MOST_LOSS = f32(0.35)  # Of a held chord in a frame, so that a breath is no pause.
LEAST_BURST = f32(0.25)  # Of a drum.
PAUSE_COST, REPEAT_COST = f32(6), f32(2)
FASTEST, HASTE_COST = f32(2.3), f32(7)  # Leaving a chord sooner than at this times the tempo costs up to this.
SLOWEST, FERMATA_FRAMES = f32(4), f32(2 / FRAME_S)  # A chord that is held for longer than both loses, as tuning does.


@kernel
def haste_cost(age: f32, length: f32) -> f32:
    return HASTE_COST * max(f32(1) - FASTEST * age / length, f32(0))


class PathSearch(Struct):
    """Python sets every field. State 2 * chord is the sounding chord, and the next is its pause."""

    chords: Pointer[Chords]
    is_backwards: bool  # Whether the chords are taken in reverse, to see what chance gains.
    lengths: Floats  # Of each chord as written, in frames.
    jump_costs: Floats  # Into each chord.
    repeats_from: Ints  # Pairs of chords that may follow each other, though they do not in the score.
    repeats_to: Ints
    has_stroke: Ints  # Whether a drum is struck with each chord.
    drum_chords: Ints  # They have no pitch, so holding one is as likely as a pause.
    totals: Floats  # Of the best path to each state, less the best of all.
    gain: float  # That best.
    ages: Floats  # Of each chord on that path, in frames.
    heard: Matrix  # These three have a row a frame.
    sources: Matrix  # The state before, on the best path to each state.
    pause_fits: Floats
    fits: Floats  # These four are scratch, with an entry a chord.
    onsets: Floats
    offers: Floats
    offer_sources: Floats

    def run(self) -> None:
        for frame in range(len(self.heard)):
            self.pause_fits[frame] = self.compare(self.heard[frame])
            self.offer()
            self.advance(self.pause_fits[frame], self.sources[frame])

    def compare(self, row: Floats) -> f32:
        """Find how well each chord is held and begun, and return the fit that a chord must beat to be the music."""
        chords, fits, onsets = self.chords, self.fits, self.onsets
        sounding, rising, falling = row[SOUNDING:], row[RISING:], row[FALLING:]
        pitches, firsts = chords.pitches, chords.first_members
        held_weights, start_weights, end_weights = chords.held_weights, chords.start_weights, chords.end_weights
        has_stroke, drum_onset = self.has_stroke, f32(DRUM_WEIGHT) * (row[BURST] - LEAST_BURST)
        last_fall = f32(0)
        for chord in range(1, len(fits)):
            fit, rise, fall = f32(0), f32(0), f32(0)
            written = len(fits) - chord if self.is_backwards else chord
            for member in range(firsts[written], firsts[written + 1]):
                pitch = pitches[member]
                fit += held_weights[member] * sounding[pitch]
                rise += start_weights[member] * rising[pitch]
                fall += end_weights[member] * falling[pitch]
            fits[chord], onsets[chord] = fit, RISE_WEIGHT * rise + FALL_WEIGHT * last_fall - BEGINNING_COST
            last_fall = fall
            if has_stroke[written]:
                onsets[chord] += drum_onset
        pause_fit = LEAST_PAUSE_FIT + PAUSE_SHARE * (largest(fits, LEAST_PAUSE_FIT) - LEAST_PAUSE_FIT)
        for chord in self.drum_chords:
            fits[len(fits) - chord if self.is_backwards else chord] = pause_fit
        return pause_fit

    def offer(self) -> None:
        """Find the best way into each chord."""
        totals, ages, lengths, offers, sources = self.totals, self.ages, self.lengths, self.offers, self.offer_sources
        best, best_source = IMPOSSIBLE, f32(0)
        for chord in range(len(lengths)):  # The offers have a spare entry for the last one.
            leaving = totals[2 * chord] - haste_cost(ages[chord], lengths[chord])
            paused = totals[2 * chord + 1]
            offers[chord + 1], sources[chord + 1] = max(leaving, paused), f32(2 * chord + (paused > leaving))
            if offers[chord + 1] > best:
                best, best_source = offers[chord + 1], sources[chord + 1]
        for repeat in range(len(self.repeats_to)):
            after, chord = self.repeats_from[repeat] + 1, self.repeats_to[repeat]
            if offers[after] - REPEAT_COST > offers[chord]:
                offers[chord], sources[chord] = offers[after] - REPEAT_COST, sources[after]
        jump_costs = self.jump_costs
        for chord in range(1, len(lengths)):
            jumping = best - jump_costs[chord]
            sources[chord] = best_source if jumping > offers[chord] else sources[chord]
            offers[chord] = max(jumping, offers[chord])

    def advance(self, pause_fit: f32, sources: Floats) -> None:
        totals, ages, lengths, fits, onsets = self.totals, self.ages, self.lengths, self.fits, self.onsets
        offers, offer_sources = self.offers, self.offer_sources
        sources[1] = 1
        for chord in range(1, len(lengths)):
            sounding, paused, age = totals[2 * chord], totals[2 * chord + 1], ages[chord]
            stopping = sounding - PAUSE_COST - haste_cost(age, lengths[chord])
            totals[2 * chord + 1], sources[2 * chord + 1] = max(stopping, paused), f32(2 * chord + (paused >= stopping))
            gain = FIT_WEIGHT * (fits[chord] - pause_fit)
            held = max(gain, -MOST_LOSS) if age < SLOWEST * lengths[chord] + FERMATA_FRAMES else min(gain, -MOST_LOSS)
            staying, beginning = sounding + held, offers[chord] + gain + onsets[chord]
            is_new = beginning > staying
            totals[2 * chord], ages[chord] = max(beginning, staying), f32(1) if is_new else age + f32(1)
            sources[2 * chord] = offer_sources[chord] if is_new else f32(2 * chord)
        best = largest(totals, IMPOSSIBLE)
        self.gain += best
        for state in range(len(totals)):
            totals[state] -= best
