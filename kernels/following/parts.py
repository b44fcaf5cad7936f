"""Finds a part that is written in another key or octave than the others, once the place in the score is known.

It hides the other parts' partials, and looks in what is left for the part's notes at each transposition.
"""

import math

from sordino.kernels.following.chords import UNPITCHED, Chords, midi_pitch
from sordino.kernels.following.spectrum import PitchEvidence
from sordino.kernels.jit import Arena, Floats, Ints, Matrix, Struct, f32
from sordino.kernels.vectors import dot, largest

WIDEST_SHIFT = 24
SHIFTS = 2 * WIDEST_SHIFT + 1
HIDING_HEIGHT = 0.06  # Of a template: where it is this high, the band is hidden.
LEAST_NOTES = 8  # Of a part, before it is judged.
MEMORY = 600  # In looks at a part.
LEAST_DEVIATIONS = 3.3  # By which a transposition must stand out of them all.
CLEAR_RATIO = 2.0  # By which a new transposition must beat the present one ...
OCTAVE_UP_RATIO = 3.0  # ... where the note's even partials speak for it ...
OCTAVE_DOWN_RATIO = 1.3  # ... and where the present one has those of the new.
RIVAL_RATIO = 1.15  # By which it must beat every other.
MOST_MEMBERS_A_HOP = 4000


class PartKeys(Struct):
    shifts: Ints  # Of each part: its semitones above the others' key.
    is_fixed: Ints
    parts: Ints  # These two have an entry for each member of a chord.
    written: Ints
    rewritten: int  # How many of the members have the pitches of `shifts`.

    turn: int  # The part that was looked at last.
    fits: Matrix  # By part, and by semitones from the written notes.
    looks: Floats
    notes_heard: Ints
    last_pitches: Ints
    rest: Floats

    def layout(self, arena: Arena, parts: int, members: int, bands: int) -> None:
        self.shifts, self.is_fixed = arena.ints(parts), arena.ints(parts)
        self.parts, self.written, self.rewritten = arena.ints(members), arena.ints(members), members
        self.fits, self.looks, self.rest = arena.matrix(parts, SHIFTS), arena.floats(parts), arena.floats(bands)
        self.notes_heard, self.last_pitches = arena.ints(parts), arena.ints(parts)

    def rewrite(self, chords: Chords) -> None:
        """Bring some more of the chords up to date. [audio-thread]"""
        first, self.rewritten = self.rewritten, min(self.rewritten + MOST_MEMBERS_A_HOP, len(self.parts))
        for member in range(first, self.rewritten):
            chords.pitches[member] = midi_pitch(self.written[member] + self.shifts[self.parts[member]])

    def listen(self, chord: int, chords: Chords, evidence: PitchEvidence) -> None:
        """Look for the next part in turn. [audio-thread]"""
        part = self.turn = (self.turn + 1) % len(self.shifts)
        if self.is_fixed[part] or len(self.shifts) == 1:
            return
        self.hide_others(part, chord, chords, evidence)
        fits, pitch = self.fits[part], UNPITCHED
        for member in chords.members(chord):
            if self.parts[member] == part and chords.held_weights[member] > 0:
                pitch = self.written[member]
                self.looks[part] = min(self.looks[part] + 1, MEMORY)
                for shift in range(SHIFTS):
                    fit = dot(evidence.template(pitch + shift - WIDEST_SHIFT), self.rest)
                    fits[shift] += (fit - fits[shift]) / self.looks[part]
        if pitch not in (UNPITCHED, self.last_pitches[part]):
            self.last_pitches[part] = pitch
            self.notes_heard[part] += 1
            if self.notes_heard[part] >= LEAST_NOTES:
                self.judge(part, chords.key)

    def hide_others(self, part: int, chord: int, chords: Chords, evidence: PitchEvidence) -> None:
        rest, peaks = self.rest, evidence.peaks
        for band in range(len(rest)):
            rest[band] = peaks[band]
        for member in chords.members(chord):
            if self.parts[member] != part and chords.held_weights[member] > 0:
                template = evidence.template(chords.pitches[member] + chords.key)
                for band in range(len(rest)):
                    rest[band] *= min(max(f32(1) - template[band] / f32(HIDING_HEIGHT), f32(0)), f32(1))

    def judge(self, part: int, key: int) -> None:
        fits, now = self.fits[part], min(max(key + self.shifts[part] + WIDEST_SHIFT, 0), SHIFTS - 1)
        best, most, rival = now, largest(fits, f32(0)), f32(0)
        for shift in range(SHIFTS):
            if fits[shift] == most:
                best = shift
            elif shift != now:
                rival = max(rival, fits[shift])
        ratio = (
            OCTAVE_DOWN_RATIO if best == now - 12 else OCTAVE_UP_RATIO if best - now in (12, 19, 24) else CLEAR_RATIO
        )
        least = LEAST_DEVIATIONS * math.sqrt(dot(fits, fits) / SHIFTS)
        if best != now and most > max(least, ratio * fits[now], RIVAL_RATIO * rival):
            self.shifts[part], self.rewritten = best - WIDEST_SHIFT - key, 0
