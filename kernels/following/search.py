"""A coarse search of the whole score in every key, against the thought that what is heard is not in the score at all.

It is a Viterbi pass with a state for each chord and key, and one for being lost. A path's merit is its log likelihood.
The lost path earns a share of the best fit of any chord, so a place in the score wins only by fitting chord after
chord. A step of the search is spread over several hops, each of which does a bounded number of chords.
"""

import math

from sordino.kernels.following.chords import Chords
from sordino.kernels.following.spectrum import HOP_S, TINY, PitchEvidence
from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32, kernel
from sordino.kernels.units import PITCHES
from sordino.kernels.vectors import add_scaled, dot, fill, largest

LOWEST_KEY, KEYS = -18, 32  # In semitones: from under a tenor saxophone's to over a piccolo's.
LEAST_STEP_HOPS = 6
MOST_CHORDS_A_HOP = 1000  # A longer score gets longer steps.
NO_MERIT = f32(-1e9)

# Merits are in units of a perfect fit for one step.
NOISE_FIT = 0.17  # Noise fits no pitch better than this, and decides nothing.
TONAL_FIT = 0.3  # From here on the sound counts fully.
LOST_SHARE = 0.42
LOST_OFFSET = 0.079
UNREST_WEIGHT = 0.8  # For the lost path: talk glides more than music does.
FAMILIAR_S = 0.36  # A sound that has not changed for about so long tells nothing new, like hum or a tuning note.
STEADY_CHANGE = 0.035  # One less the cosine with that past: a step counts from here ...
NEW_CHANGE = 0.12  # ... and fully at this much more.
ONSET_WEIGHT = 1.3
MOVE_COST = 0.11  # These two are by the logarithm of a chord's length in steps ...
SKIP_COST = 0.46
STAY_COST = 0.15  # ... and this by its inverse.
SILENCE_GAIN = 0.13
LOSE_COST = 1.4
FIND_COST = 1.15
SIZE_COST = 0.12  # What that grows by, with the logarithm of the number of chords.
JUMP_COST = 1.7  # On top of that, while the players have not stopped.
LIKELY_SHARE = 0.61  # Of the cost of finding, at the top of the score and where the players were last.
FIRST_LEAD = 0.34  # Over the lost path, of a start that has only just been heard.
OCTAVE_HANDICAP = 0.027  # At each step in a key that is not the usual one: an octave fits almost as well as the note.


@kernel
def add_members(result: Floats, chord: int, chords: Chords, weights: Floats, by_pitch: Floats) -> None:
    """Add a chord's correlation in each key."""
    pitches = chords.pitches
    for member in chords.members(chord):
        if weights[member] > 0:
            add_scaled(result, by_pitch[pitches[member] : pitches[member] + KEYS], weights[member])


class Search(Struct):
    step_hops: int
    hops: int  # Into this step.
    merits: Matrix  # By chord and key. After a step, that of the best path, lost or not, is `lead`.
    lead: f32
    lost_merit: f32
    best_merit: f32
    best_chord: int
    best_key: int
    salience: f32  # From 0 in silence or noise to 1.

    key_costs: Floats  # The caller sets these before a step.
    last_chord: int
    is_stopped: bool
    suspicion: float  # What the lost path earns more.

    log_lengths: Floats  # Of each chord, in steps.
    stay_costs: Floats
    heard: Matrix  # The sounding and the rising pitches, from LOWEST_KEY on: as gathered for the next step ...
    searched: Matrix  # ... and for this one.
    familiar: Floats
    steps: int
    weight: f32  # Of this step.
    unrest: f32
    searched_unrest: f32
    entries: Floats  # The rest is by key.
    handicaps: Floats
    best_fits: Floats
    fits: Floats
    rises: Floats

    def layout(self, arena: Arena, chords: int) -> None:
        self.step_hops = max(-(-chords // MOST_CHORDS_A_HOP), LEAST_STEP_HOPS)
        self.merits = arena.matrix(chords, KEYS)
        self.log_lengths, self.stay_costs = arena.floats(chords), arena.floats(chords)
        self.heard, self.searched = arena.matrix(2, PITCHES + KEYS), arena.matrix(2, PITCHES + KEYS)
        self.familiar = arena.floats(PITCHES + KEYS)
        self.key_costs, self.entries, self.handicaps = arena.floats(KEYS), arena.floats(KEYS), arena.floats(KEYS)
        self.best_fits, self.fits, self.rises = arena.floats(KEYS), arena.floats(KEYS), arena.floats(KEYS)

    def init(self, chords: Chords) -> None:
        self.best_merit = NO_MERIT
        for chord in range(chords.count):
            steps = max(chords.length_s(chord) / self.step_s(), 0.0)
            self.log_lengths[chord], self.stay_costs[chord] = math.log(1 + steps), STAY_COST / (1 + steps)
            fill(self.merits[chord], NO_MERIT)

    def step_s(self) -> float:
        return self.step_hops * HOP_S

    def update(self, chords: Chords, evidence: PitchEvidence) -> bool:
        """Do one hop's share, and say whether that completes a step. [audio-thread]"""
        share = f32(1 / self.step_hops)
        add_scaled(self.heard[0][-LOWEST_KEY:], evidence.sounding, share)
        add_scaled(self.heard[1][-LOWEST_KEY:], evidence.rising, f32(ONSET_WEIGHT) * share)
        self.unrest += share * evidence.unrest
        if self.hops == 0:
            self.begin_step(chords.count)
        each = -(-chords.count // self.step_hops)
        last = chords.count - 1 - self.hops * each
        for chord in range(last, max(last - each, 0), -1):  # Backwards, so that nothing moves twice.
            self.advance(chord, chords)
        self.hops = (self.hops + 1) % self.step_hops
        if self.hops == 0:
            self.end_step()
        return self.hops == 0

    def begin_step(self, count: int) -> None:
        self.heard, self.searched = self.searched, self.heard
        self.searched_unrest, self.unrest = self.unrest, 0
        self.heard[:] = 0
        self.weigh_step()
        find_cost = FIND_COST + SIZE_COST * math.log(count + 1)
        entry = max(self.lost_merit, self.best_merit - JUMP_COST * (not self.is_stopped)) - find_cost
        for key in range(KEYS):
            self.entries[key] = entry - self.key_costs[key]
            self.handicaps[key] = self.lead + OCTAVE_HANDICAP * self.weight * min(self.key_costs[key], 1.0)
        if count > 1:
            for chord in (1, min(max(self.last_chord, 1), count - 1)):
                merits = self.merits[chord]
                for key in range(KEYS):
                    merits[key] = max(merits[key], self.lost_merit - LIKELY_SHARE * find_cost - self.key_costs[key])
        self.lost_merit = max(self.lost_merit, self.best_merit - LOSE_COST) - self.lead
        self.best_merit = NO_MERIT
        fill(self.best_fits, f32(0))

    def weigh_step(self) -> None:
        sounding, familiar = self.searched[0], self.familiar
        self.steps += 1
        share = f32(max(self.step_s() / FAMILIAR_S, 1 / max(self.steps - 3, 1)))  # What was there at first is not new.
        for pitch in range(len(familiar)):
            familiar[pitch] += share * (sounding[pitch] - familiar[pitch]) + TINY
        cosine = dot(sounding, familiar) / (math.sqrt(dot(sounding, sounding) * dot(familiar, familiar)) + TINY)
        self.salience = min(max((largest(sounding, f32(0)) - NOISE_FIT) / (TONAL_FIT - NOISE_FIT), 0.0), 1.0)
        self.weight = self.salience * min(max((1 - cosine - STEADY_CHANGE) / NEW_CHANGE, 0.0), 1.0)

    def advance(self, chord: int, chords: Chords) -> None:
        fits, rises, best_fits, entries, handicaps = self.fits, self.rises, self.best_fits, self.entries, self.handicaps
        merits, before, earlier = self.merits[chord], self.merits[chord - 1], self.merits[max(chord - 2, 0)]
        fill(fits, f32(0))
        fill(rises, f32(0))
        add_members(fits, chord, chords, chords.held_weights, self.searched[0])
        add_members(rises, chord, chords, chords.start_weights, self.searched[1])
        weight = self.weight
        stay, move = weight * self.stay_costs[chord], f32(MOVE_COST) * self.log_lengths[chord - 1]
        skip = move + f32(SKIP_COST) * self.log_lengths[chord - 1]
        for key in range(len(merits)):
            arriving = max(before[key] - move, earlier[key] - skip, entries[key]) + weight * rises[key]
            merits[key] = max(merits[key] - stay, arriving) + weight * max(fits[key], f32(0)) - handicaps[key]
        for key in range(len(fits)):
            best_fits[key] = max(best_fits[key], fits[key])
        best = largest(merits, NO_MERIT)
        if best >= self.best_merit:  # Of equal passages, the first.
            self.best_merit, self.best_chord = best, chord

    def end_step(self) -> None:
        best_fit, merits = largest(self.best_fits, f32(0)), self.merits[self.best_chord]
        gain = LOST_SHARE * best_fit - LOST_OFFSET + UNREST_WEIGHT * self.searched_unrest + self.suspicion
        self.lost_merit += self.weight * gain
        if self.lost_merit < self.best_merit - FIRST_LEAD:  # After a silence, anything may come.
            self.lost_merit = min(self.lost_merit + SILENCE_GAIN * (1 - self.salience), self.best_merit - FIRST_LEAD)
        self.lead = max(self.lost_merit, self.best_merit)
        for key in range(KEYS):
            if merits[key] == self.best_merit:
                self.best_key = LOWEST_KEY + key

    def merit_near(self, first: int, stop: int, key: int) -> float:
        result = NO_MERIT
        for chord in range(max(first, 1), min(stop, len(self.merits))):
            result = max(result, self.merits[chord, key - LOWEST_KEY])
        return result

    def favour(self, chord: int, key: int) -> None:
        """Between steps, put a path in the lead that is known by other means."""
        self.back(chord, key, max(self.best_merit, self.lost_merit + FIRST_LEAD))

    def back(self, chord: int, key: int, merit: float) -> None:
        """Between steps, raise the path at a chord to this merit."""
        self.merits[chord, key - LOWEST_KEY] = merit
        if merit >= self.best_merit:
            self.best_merit, self.best_chord, self.best_key = merit, chord, key
            self.lead = max(self.lead, self.best_merit)

    def give_up(self) -> None:
        """Between steps, let no path so far count for anything."""
        self.lead = self.lost_merit = self.lead + f32(2 * LOSE_COST)
