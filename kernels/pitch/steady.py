"""From a voice's wavering pitch to the notes that a listener would write down."""

from sordino.kernels.jit import Arena, Floats, Ints, Matrix, Struct, f32, kernel
from sordino.kernels.jit.primitives import copy
from sordino.kernels.pitch.voices import BRIDGED_HOPS, nearest_key
from sordino.kernels.vectors import largest, total

SETTLING_HOPS, SETTLED_SEMITONES = 6, f32(0.5)  # A pitch has settled once it has kept so long within this range.
# A crest of vibrato keeps within that range too. So where it might be one, a new note must be flatter still.
SWING_SEMITONES, FLAT_SEMITONES = f32(2.2), f32(0.2)
PATIENT_HOPS = 18  # One cycle of vibrato, whose mean is the note.
SLACK_SEMITONES = f32(0.5)  # Half of the smallest step.
LEAVING_AREA = f32(2.5)  # In semitones times hops. A step of one semitone gathers it in the time to settle.
CENTRE_HOPS = 50
# The notes of a run are over before they settle. But they begin with a leap, which only the widest vibrato makes.
QUICK_HOPS, LEAP_HOPS, LEAP_SEMITONES = 4, 2, f32(0.75)


@kernel
def range_of(pitches: Floats) -> f32:
    lowest = highest = pitches[0]
    for pitch in pitches:
        lowest, highest = min(lowest, pitch), max(highest, pitch)
    return f32(highest - lowest)


class SteadyNotes(Struct):
    """Starts a note once a pitch has settled, and ends it by Page's cumulative sum of departures from its mean.

    So scoops, vibrato and drift stay within one note. Each array has an entry for each voice.
    """

    keys: Ints  # 0 while the voice rests.
    pitches: Floats  # What the note is to be bent to.
    ages_hops: Ints  # How long ago the latest change of key truly happened.
    recent: Matrix  # The latest pitches, newest last.
    centres: Floats
    note_hops: Ints
    departures: Floats  # The sum, which is negative below the centre.
    away_hops: Ints  # Since the pitch left the note, or the rest.
    missed_hops: Ints

    def layout(self, arena: Arena, count: int) -> None:
        self.keys, self.pitches, self.ages_hops = arena.ints(count), arena.floats(count), arena.ints(count)
        self.recent, self.centres = arena.matrix(count, PATIENT_HOPS), arena.floats(count)
        self.note_hops, self.departures = arena.ints(count), arena.floats(count)
        self.away_hops, self.missed_hops = arena.ints(count), arena.ints(count)

    def step(self, voice: int, pitch: f32) -> None:
        """Take one hop's pitch, or 0 for none. [audio-thread]"""
        if not pitch:
            self.missed_hops[voice] = min(self.missed_hops[voice] + 1, BRIDGED_HOPS + 1)
            if self.missed_hops[voice] > BRIDGED_HOPS or not self.keys[voice]:
                self.end(voice, BRIDGED_HOPS)
            return
        recent = self.recent[voice]
        if self.missed_hops[voice] == 1 and self.keys[voice]:  # Or the steep side of a vibrato would look like a leap.
            copy(recent[1:], recent)
            recent[PATIENT_HOPS - 1] = f32(0.5) * (recent[PATIENT_HOPS - 2] + pitch)
        copy(recent[1:], recent)
        recent[PATIENT_HOPS - 1], self.missed_hops[voice] = pitch, 0
        self.away_hops[voice] += 1
        if self.keys[voice]:
            self.follow(voice, pitch)
        if self.has_leapt(voice):
            self.start(voice, QUICK_HOPS, min(self.away_hops[voice], QUICK_HOPS + LEAP_HOPS))
        elif not self.keys[voice] or abs(self.departures[voice]) > LEAVING_AREA:
            self.start_if_settled(voice)

    def end(self, voice: int, age_hops: int) -> None:
        self.keys[voice], self.ages_hops[voice], self.away_hops[voice], self.departures[voice] = 0, age_hops, 0, 0

    def follow(self, voice: int, pitch: f32) -> None:
        before, offset = self.departures[voice], pitch - self.centres[voice]
        above = max(max(before, f32(0)) + offset - SLACK_SEMITONES, f32(0))
        below = max(max(-before, f32(0)) - offset - SLACK_SEMITONES, f32(0))
        is_near = abs(offset) < SLACK_SEMITONES
        self.departures[voice] = 0 if is_near else above - below
        if abs(self.departures[voice]) <= LEAVING_AREA:
            self.pitches[voice] = pitch
        if self.departures[voice] * before <= 0:  # It is back, so the whole swing belongs to the note.
            for earlier in self.recent[voice][max(PATIENT_HOPS - self.away_hops[voice], 0) :]:
                if abs(earlier - self.centres[voice]) < SWING_SEMITONES:
                    self.note_hops[voice] = min(self.note_hops[voice] + 1, CENTRE_HOPS)
                    self.centres[voice] += (earlier - self.centres[voice]) / self.note_hops[voice]
            self.away_hops[voice] = 0

    def has_leapt(self, voice: int) -> bool:
        recent, first = self.recent[voice], PATIENT_HOPS - QUICK_HOPS
        if self.away_hops[voice] < QUICK_HOPS:
            return False
        leap = abs(recent[first] - recent[first - LEAP_HOPS])
        is_away = not self.keys[voice] or abs(recent[first] - self.centres[voice]) > LEAP_SEMITONES
        return bool(is_away and leap > LEAP_SEMITONES and range_of(recent[first:]) < FLAT_SEMITONES)

    def start_if_settled(self, voice: int) -> None:
        latest, away_hops = self.recent[voice][PATIENT_HOPS - SETTLING_HOPS :], self.away_hops[voice]
        may_swing = self.keys[voice] > 0 and abs(largest(latest, f32(0)) - self.centres[voice]) < SWING_SEMITONES
        widest = FLAT_SEMITONES if may_swing else SETTLED_SEMITONES
        is_settled = away_hops >= SETTLING_HOPS and range_of(latest) < widest
        if is_settled or away_hops >= PATIENT_HOPS:
            self.start(voice, SETTLING_HOPS if is_settled else PATIENT_HOPS, away_hops)

    def start(self, voice: int, hops: int, away_hops: int) -> None:
        """Start a note at the mean of the latest `hops` pitches."""
        centre = total(self.recent[voice][PATIENT_HOPS - hops :]) / f32(hops)
        self.end(voice, away_hops - int(not self.keys[voice]))
        self.keys[voice], self.note_hops[voice] = nearest_key(float(centre)), hops
        self.centres[voice] = self.pitches[voice] = centre
