"""Guesses at a pianist's keys and sustain pedal from when the notes sound.

A key that rises under the pedal makes no change in its note, so this goes by how people play. Notes that pile up are
taken to be pedalled, and a finger to leave its key when the next key within its hand's reach is struck.
"""

import math

from sordino.kernels.jit import Arena, Doubles, Ints, Struct
from sordino.kernels.pitch.features import KEYS

SILENT, FINGERED, PEDALLED = range(3)
PEDAL_DOWN, PEDAL_UP = -1, -2  # In place of a key.
CHORD_HOPS = 6  # Strikes within so many hops are one chord.
OVERLAP_HOPS = 10  # Legato fingers overlap by less.
PILED_CHORDS = 3
REACH_KEYS = 12
OLDEST_HOPS = 300  # Nothing is dated back further, so that its age fits in an event.
GAP_HOPS = 0.2  # Keeps the pedal and a key in order, wherever they are sorted by time.
SHORTEST_NOTE_HOPS = 5
MOST_MOVES = 3 * KEYS
DAMP, STRIKE, REVIEW = range(3)


class Pedal(Struct):
    """Times are in hops. Calls add moves, each of a key that rose or of the pedal, which the caller then clears."""

    move_count: int
    moved_keys: Ints
    moved_at: Doubles
    heard_until: Doubles  # The caller keeps this up to date for each key that sounds.
    is_down: bool
    holds: Ints
    struck_at: Doubles
    chord_at: Doubles  # When the note's chord began.
    followed_at: Doubles  # The next strike within reach.
    latest_chord_at: float
    settled_at: float  # The pedal can neither move nor catch a note before this.
    faded: int  # The notes that have ended since the pedal went down.

    def layout(self, arena: Arena) -> None:
        self.moved_keys, self.moved_at = arena.ints(MOST_MOVES), arena.doubles(MOST_MOVES)
        self.holds, self.heard_until, self.struck_at = arena.ints(KEYS), arena.doubles(KEYS), arena.doubles(KEYS)
        self.chord_at, self.followed_at = arena.doubles(KEYS), arena.doubles(KEYS)

    def strike(self, key: int, time: float) -> None:
        """[audio-thread]"""
        if self.holds[key] == FINGERED:
            self.move(key, min(self.heard_until[key], time))
        if time > self.latest_chord_at + CHORD_HOPS:
            self.latest_chord_at = time
        for other in range(max(key - REACH_KEYS, 0), min(key + REACH_KEYS + 1, KEYS)):
            if self.struck_at[other] + CHORD_HOPS < time:
                self.followed_at[other] = min(self.followed_at[other], time)
        self.holds[key], self.struck_at[key], self.chord_at[key] = FINGERED, time, self.latest_chord_at
        self.followed_at[key] = math.inf

    def damp(self, key: int) -> None:
        """End a note where it was last heard. The pedal rises once half of its notes have ended. [audio-thread]"""
        hold, time = self.holds[key], self.heard_until[key]
        if hold == SILENT:
            return
        if hold == FINGERED:
            self.move(key, time)
        self.holds[key] = SILENT
        if not self.is_down:
            self.settled_at = max(self.settled_at, time)
            return
        self.faded += 1
        pedalled = 0
        for other in range(KEYS):
            pedalled += self.holds[other] == PEDALLED
        if self.faded >= pedalled:
            self.lift(time)

    def lift(self, time: float) -> None:
        self.is_down, self.settled_at = False, max(time, self.settled_at + 2 * GAP_HOPS)
        self.move(PEDAL_UP, self.settled_at)
        for key in range(KEYS):
            if self.holds[key] == PEDALLED:
                self.holds[key] = SILENT

    def review(self, now: float) -> None:
        """Hand notes over to the pedal. `heard_until` must be known up to `now`. [audio-thread]"""
        first_rise = math.inf
        for key in range(KEYS):
            if self.is_left(key, now):
                first_rise = min(first_rise, self.followed_at[key])
        if first_rise == math.inf or not (self.is_down or self.chords_at(now) >= PILED_CHORDS):
            return
        self.settled_at = max(self.settled_at, now - OLDEST_HOPS)
        if not self.is_down:
            self.is_down, self.faded, self.settled_at = True, 0, max(self.settled_at + GAP_HOPS, first_rise - GAP_HOPS)
            self.move(PEDAL_DOWN, self.settled_at)
        for key in range(KEYS):
            if self.is_left(key, now):
                self.holds[key] = PEDALLED
                self.move(key, max(self.followed_at[key], self.settled_at + GAP_HOPS))

    def is_left(self, key: int, now: float) -> bool:
        return bool(
            self.holds[key] == FINGERED and self.followed_at[key] + OVERLAP_HOPS <= now <= self.heard_until[key]
        )

    def chords_at(self, now: float) -> int:
        """Count the chords of which a note sounds, up to PILED_CHORDS."""
        last = -math.inf
        for count in range(PILED_CHORDS):
            following = math.inf
            for key in range(KEYS):
                sounds = self.holds[key] and self.struck_at[key] + OVERLAP_HOPS <= now <= self.heard_until[key]
                if sounds and self.chord_at[key] > last:
                    following = min(following, self.chord_at[key])
            if following == math.inf:
                return count
            last = following
        return PILED_CHORDS

    def move(self, key: int, time: float) -> None:
        self.moved_keys[self.move_count], self.moved_at[self.move_count] = key, time
        self.move_count += 1


class PedalRun(Struct):
    """A whole recording's notes in one call. Python gives `pedal` room for three moves a note."""

    pedal: Pedal
    keys: Ints  # For each note.
    ends: Doubles
    steps: Ints  # In order of time: 3 times a note's index, plus DAMP, STRIKE or REVIEW.
    times: Doubles

    def layout(self, arena: Arena) -> None:
        self.pedal.layout(arena)

    def init(self) -> None:
        self.pedal.move_count = 0

    def run(self) -> None:
        pedal = self.pedal
        for index in range(len(self.steps)):
            note, action, time = self.steps[index] // 3, self.steps[index] % 3, self.times[index]
            if action == DAMP:
                pedal.damp(self.keys[note])
            elif action == STRIKE:
                pedal.strike(self.keys[note], time)
                pedal.heard_until[self.keys[note]] = self.ends[note]
            else:
                pedal.review(time)
