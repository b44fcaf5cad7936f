"""A score as a row of chords, and how well each one fits what is heard.

A chord lasts from one onset to the next, and its members are all the notes that sound in it. Chord 0 has none: it is
the wait before the first note.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sordino.kernels.following.spectrum import PitchEvidence
from sordino.kernels.jit import Arena, Doubles, Floats, Ints, Struct, kernel
from sordino.kernels.units import PITCHES
from sordino.kernels.vectors import dot

TOGETHER_S = 0.035  # Onsets this close are one chord, as is a note's end with the next onset.
MOST_MEMBERS = 64  # Past this, a chord drops its oldest notes.
LEAST_SHARE = 0.1  # Even the shortest note rings for a while.
LEGATO_SHARE = 0.75  # A note that fills so much of its last chord is held to the next, as through a fermata.
UNPITCHED = 0  # The pitch that drums are listed under.

# The log likelihood of a hop is a weighted sum of correlations. The fit weighs little, since hops overlap.
FIT_WEIGHT = 1.5
SILENT_FIT = 0.23  # No held chord does worse than this, since players may breathe or stop in any of them.
WAITING_FIT = 0.4  # What the wait scores: more than the noises of a room do by chance.
NEW_SHARE = 0.96  # Of a beginning's fit. The rest is that of the chord before, which still rings.
RING_SHARE = 0.26  # The same for a held chord, at first ...
RING_S = 0.084  # ... and for about this long.
MISFIT_WEIGHT = 1.9  # Against beginning a chord that is not heard at all.
RISE_WEIGHT = 11.0  # For the notes that start ...
FALL_WEIGHT = 3.0  # ... and those that end.
GROWTH_WEIGHT = 0.52  # The same two, over a longer time.
DECAY_WEIGHT = 1.4
SWELL_WEIGHT = 1.1  # Against the old chord's rising, which is vibrato or a crescendo ...
FADE_WEIGHT = 3.5  # ... and the new one's falling, which is a breath.
ATTACK_WEIGHT = 2.5  # For a rise of any kind.
DRUM_WEIGHT = 20.0  # For a burst where only drums start, since nothing else shows of them.
BEGINNING_COST = 1.1


class ChordTable(NamedTuple):
    """What `Chords` is loaded with: see its fields."""

    starts_s: NDArray[np.float64]
    first_notes: NDArray[np.int64]
    first_members: NDArray[np.int64]
    notes: NDArray[np.int64]
    pitches: NDArray[np.int64]
    shares: NDArray[np.float64]


def find_chords(starts_s: NDArray[np.float64], ends_s: NDArray[np.float64], pitches: NDArray[np.int64]) -> ChordTable:
    """Group notes that are in time order. [main-thread]"""
    first_notes, note = [0], 0
    while note < len(starts_s):
        first_notes.append(note)
        note = int(np.searchsorted(starts_s, starts_s[note] + TOGETHER_S))
    onsets_s = starts_s[first_notes[1:]]
    edges_s = np.concatenate([[0], onsets_s, [max(ends_s.max(initial=0), onsets_s.max(initial=0) + TOGETHER_S)]])
    first_notes.append(len(starts_s))

    members, counts = [np.zeros(0, np.int64)], [0, 0]
    for chord, onset_s in enumerate(onsets_s, 1):
        held = members[-1][ends_s[members[-1]] > onset_s + TOGETHER_S]
        members.append(np.append(held, np.arange(first_notes[chord], first_notes[chord + 1]))[-MOST_MEMBERS:])
        counts.append(len(members[-1]))
    notes, chords = np.concatenate(members), np.repeat(np.arange(len(members)), counts[1:])
    shares = np.clip((ends_s[notes] - edges_s[chords]) / np.diff(edges_s)[chords], LEAST_SHARE, 1)
    return ChordTable(edges_s, np.array(first_notes), np.cumsum(counts), notes, pitches[notes], shares)


@kernel
def midi_pitch(pitch: int) -> int:
    return min(max(pitch, 0), PITCHES - 1)


@kernel
def contains(values: Ints, wanted: int) -> bool:
    for value in values:  # noqa: SIM110 (compiled code has no generators)
        if value == wanted:
            return True
    return False


class Chords(Struct):
    count: int
    key: int  # Semitones that all pitches are heard above those listed.
    starts_s: Doubles  # These three have one more entry, for the end of the last chord.
    first_notes: Ints  # Of those that start with the chord.
    first_members: Ints
    starts_pitch: Ints  # 0 where only drums start.
    notes: Ints  # These six have an entry for each member.
    pitches: Ints
    shares: Floats  # Of the chord's length.
    held_weights: Floats  # In the template of the whole chord,
    start_weights: Floats  # of the notes that start with it,
    end_weights: Floats  # and of those that end as the next begins.
    template: Floats

    def layout(self, arena: Arena, count: int, members: int, bands: int) -> None:
        self.count = count
        self.starts_s = arena.doubles(count + 1)
        self.first_notes, self.first_members = arena.ints(count + 1), arena.ints(count + 1)
        self.notes, self.pitches, self.shares = arena.ints(members), arena.ints(members), arena.floats(members)
        self.starts_pitch = arena.ints(count)
        self.held_weights = arena.floats(members)
        self.start_weights, self.end_weights = arena.floats(members), arena.floats(members)
        self.template = arena.floats(bands)

    def load(self, table: ChordTable) -> None:
        """Plain Python. [main-thread]"""
        for name, values in table._asdict().items():
            getattr(self, name)[:] = values

    def init(self, evidence: PitchEvidence) -> None:
        for chord in range(self.count):
            for member in self.members(chord):
                note, is_pitched = self.notes[member], self.pitches[member] != UNPITCHED
                self.held_weights[member] = is_pitched * self.shares[member]
                self.start_weights[member] = is_pitched and note >= self.first_notes[chord]
                is_legato = self.shares[member] >= LEGATO_SHARE
                self.end_weights[member] = is_pitched and is_legato and not self.holds(chord + 1, note)
                self.starts_pitch[chord] |= self.start_weights[member] > 0
            self.normalise(chord, self.held_weights, evidence)
            self.normalise(chord, self.start_weights, evidence)
            self.normalise(chord, self.end_weights, evidence)

    def members(self, chord: int) -> range:
        return range(self.first_members[chord], self.first_members[chord + 1])

    def holds(self, chord: int, note: int) -> bool:
        firsts = self.first_members
        return chord < self.count and contains(self.notes[firsts[chord] : firsts[chord + 1]], note)

    def invites_fermata(self, chord: int) -> bool:
        """Tell whether all of a chord's notes start with it, and it is no shorter than the one before."""
        starting = int(self.first_notes[chord + 1] - self.first_notes[chord])
        return starting == len(self.members(chord)) and self.length_s(chord) > self.length_s(chord - 1) - TOGETHER_S

    def length_s(self, chord: int) -> float:
        return float(self.starts_s[chord + 1] - self.starts_s[chord])

    def normalise(self, chord: int, weights: Floats, evidence: PitchEvidence) -> None:
        """Scale the weights so that the sum of the members' templates has length 1."""
        template = self.template
        template[:] = 0
        for member in self.members(chord):
            pitch_template = evidence.templates[self.pitches[member]]
            for band in range(len(template)):
                template[band] += weights[member] * pitch_template[band]
        length = math.sqrt(dot(template, template))
        for member in self.members(chord):
            weights[member] = weights[member] / length if length > 0 else 0

    def correlation(self, chord: int, weights: Floats, by_pitch: Floats) -> float:
        result, pitches, key = 0.0, self.pitches, self.key
        for member in self.members(chord):
            result += weights[member] * by_pitch[midi_pitch(pitches[member] + key)]
        return result

    def fit(self, chord: int, evidence: PitchEvidence) -> float:
        """Return the cosine between the chord's partials and the spectrum's peaks."""
        return self.correlation(chord, self.held_weights, evidence.sounding)

    def likelihoods(self, chord: int, before: int, age_s: float, evidence: PitchEvidence) -> tuple[float, float]:
        """Return the likelihood of this hop if the chord is just beginning after `before`, and if it is being held."""
        if chord == 0:
            return 0.0, math.exp(FIT_WEIGHT * (WAITING_FIT - SILENT_FIT))
        fit, old_fit = self.fit(chord, evidence) - SILENT_FIT, self.fit(before, evidence) - SILENT_FIT
        ringing = RING_SHARE * math.exp(-age_s / RING_S) * max(old_fit - fit, 0.0)
        held = FIT_WEIGHT * max(fit + ringing, 0.0)
        if not self.starts_pitch[chord]:
            return math.exp(held + DRUM_WEIGHT * (evidence.burst - 0.5)), math.exp(held)
        beginning = (
            FIT_WEIGHT * (NEW_SHARE * fit + (1 - NEW_SHARE) * max(old_fit, 0.0))
            + MISFIT_WEIGHT * min(fit, 0.0)
            + RISE_WEIGHT * self.correlation(chord, self.start_weights, evidence.rising)
            + FALL_WEIGHT * self.correlation(before, self.end_weights, evidence.falling)
            - SWELL_WEIGHT * self.correlation(before, self.held_weights, evidence.rising)
            - FADE_WEIGHT * self.correlation(chord, self.held_weights, evidence.falling)
            + GROWTH_WEIGHT * self.correlation(chord, self.start_weights, evidence.growing)
            - DECAY_WEIGHT * self.correlation(before, self.end_weights, evidence.growing)
            + ATTACK_WEIGHT * evidence.attack
        )
        return math.exp(beginning - BEGINNING_COST), math.exp(held)
