"""The score follower: it listens to players, and sends the written notes as they reach them."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from sordino.kernels.following.chords import (
    LEGATO_SHARE,
    MOST_MEMBERS,
    SILENT_FIT,
    TOGETHER_S,
    Chords,
    contains,
    midi_pitch,
)
from sordino.kernels.following.place import SURE_S, Place
from sordino.kernels.following.spectrum import BandMeter
from sordino.kernels.jit import Arena, Doubles, Ints, Struct, kernel
from sordino.rt.base.errors import UsageError
from sordino.rt.base.limits import MAX_BARS
from sordino.rt.contract.events import DRUM_HIT, NOTE_BEND, NOTE_END, NOTE_START
from sordino.rt.contract.parameters import number
from sordino.rt.contract.plugin import Block, Plugin
from sordino.rt.music.chords import chord_table, chords_from
from sordino.rt.music.jumps import chord_jumps
from sordino.rt.music.pitching import Pitching
from sordino.rt.music.score import Score
from sordino.rt.plugins.mono import MonoHop

LINGER_S = 0.04  # Players do not move quite together, so a note ends this long after the next chord starts.
SHORTEST_NOTE_S = 0.01  # In an alignment, the length of a note that was skipped.
MOST_BENDS_A_HOP = 64
IN_TUNE_CENTS = 12  # Up to here no bend is sent for the tuning, and from twice this all of it.
NO_BAR = -1
LONG_JUMP_S = 5.0
LEAST_MISSED_S = 3.0  # Less is not worth a remark.


@kernel
def sent_pitch(place: Place, part: int, pitch: int) -> int:
    return midi_pitch(pitch + place.chords.key + place.part_keys.shifts[part])


@kernel
def sent_cents(place: Place) -> int:
    return round(place.cents * min(max(abs(place.cents) / IN_TUNE_CENTS - 1, 0.0), 1.0))


class Notes(Struct):
    """The score's notes, those of them that sound, and when each first did. Frames count from the first one heard."""

    parts: Ints
    pitches: Ints
    sent_pitches: Ints
    velocities: Ints
    is_drum: Ints
    written_ends_s: Doubles
    reached: int  # How many notes have a start frame.
    surely_reached: int  # The same, when a take was last sure.
    take_first: int  # The note that the take began with.
    gap_first: int  # The notes that the last long jump left out.
    gap_stop: int
    start_frames: Ints
    end_frames: Ints  # 0 until the note has ended.
    due_frames: Ints  # When a sounding note is to end, or 0 while it is held.
    sounding: Ints
    sounding_count: int

    def layout(self, arena: Arena, count: int) -> None:
        self.parts, self.pitches, self.velocities = arena.ints(count), arena.ints(count), arena.ints(count)
        self.is_drum, self.written_ends_s = arena.ints(count), arena.doubles(count)
        self.start_frames, self.end_frames, self.due_frames = arena.ints(count), arena.ints(count), arena.ints(count)
        self.sent_pitches = arena.ints(count)
        self.sounding = arena.ints(2 * MOST_MEMBERS)  # One chord, and what lingers of the one before.

    def load(self, score: Score) -> None:
        """Plain Python. [main-thread]"""
        notes = score.notes
        self.parts[:], self.pitches[:], self.velocities[:] = notes["part"], notes["pitch"], notes["velocity"]
        self.is_drum[:], self.written_ends_s[:] = notes["is_drum"], notes["end_s"]

    def leave_for(self, chord: int, chords: Chords, now_frame: int, linger_frames: int) -> None:
        """Set an end for each sounding note that `chord` does not hold."""
        for note in self.sounding[: self.sounding_count]:
            if self.due_frames[note]:
                self.due_frames[note] = now_frame
            elif not chords.holds(chord, note):
                self.due_frames[note] = now_frame + linger_frames
                for member in chords.members(chord):  # A repeated note must end before it starts again.
                    other = chords.notes[member]
                    if self.pitches[other] == self.pitches[note] and self.parts[other] == self.parts[note]:
                        self.due_frames[note] = now_frame

    def trust(self, note: int) -> None:
        """The take is sure, and at this note. If a jump left that out, it may have gone to an equal passage."""
        first = self.surely_reached
        if first < self.take_first and self.written_ends_s[self.take_first] - self.written_ends_s[first] > LONG_JUMP_S:
            self.gap_first, self.gap_stop = first, self.take_first
        elif self.gap_first <= note < self.gap_stop:
            self.reached, self.gap_stop, self.take_first = self.gap_first, 0, 0
        self.surely_reached = self.reached

    def take_back(self, chord: int, before: int, chords: Chords) -> None:
        """Forget a step that was wrong, unless the players have been further already."""
        if self.reached == chords.first_notes[chord + 1]:
            self.reached = min(self.reached, chords.first_notes[before + 1])
            for member in chords.members(before):
                self.end_frames[chords.notes[member]] = 0

    def leave_all(self, now_frame: int) -> None:
        for note in self.sounding[: self.sounding_count]:
            self.due_frames[note] = now_frame

    def send_ends(self, block: Block, frame: int, now_frame: int) -> None:
        kept = 0
        for note in self.sounding[: self.sounding_count]:
            if 0 < self.due_frames[note] <= now_frame:
                block.send_event(frame, NOTE_END, self.sent_pitches[note], 0, self.parts[note])
                self.end_frames[note] = self.end_frames[note] or now_frame
            else:
                self.sounding[kept] = note
                kept += 1
        self.sounding_count = kept

    def send_starts(self, block: Block, frame: int, now_frame: int, place: Place) -> None:
        """Start what the cursor's chord holds and is not yet sounding."""
        chord, chords, cents = place.cursor.chord, place.chords, sent_cents(place)
        self.end_frames[self.reached : chords.first_notes[chord + 1]] = 0
        self.start_frames[self.reached : chords.first_notes[chord + 1]] = now_frame
        self.reached = max(self.reached, chords.first_notes[chord + 1])
        for member in chords.members(chord):
            note = chords.notes[member]
            if self.is_drum[note]:
                if note >= chords.first_notes[chord] and place.cursor.position_s < chords.starts_s[chord + 1]:
                    block.send_event(frame, DRUM_HIT, self.pitches[note], self.velocities[note], self.parts[note])
            elif not contains(self.sounding[: self.sounding_count], note):
                pitch = self.sent_pitches[note] = sent_pitch(place, self.parts[note], self.pitches[note])
                block.send_event(frame, NOTE_START, pitch, self.velocities[note], self.parts[note])
                if cents:
                    block.send_event(frame, NOTE_BEND, pitch, cents, self.parts[note])
                self.sounding[self.sounding_count], self.due_frames[note] = note, 0
                self.sounding_count += 1


class Bends(Struct):
    """The score's pitch bends, and how far they have been sent."""

    times_s: Doubles
    parts: Ints
    pitches: Ints
    cents: Ints
    firsts: Ints  # Of each chord, and one more for the end.
    sent: int

    def layout(self, arena: Arena, count: int, chords: int) -> None:
        self.times_s, self.firsts = arena.doubles(count), arena.ints(chords + 1)
        self.parts, self.pitches, self.cents = arena.ints(count), arena.ints(count), arena.ints(count)

    def load(self, score: Score, chord_starts_s: Doubles) -> None:
        """Plain Python. [main-thread]"""
        bends = score.bends
        self.times_s[:], self.firsts[:] = bends["time_s"], np.searchsorted(bends["time_s"], chord_starts_s)
        self.parts[:], self.pitches[:], self.cents[:] = bends["part"], bends["pitch"], bends["cents"]

    def send(self, block: Block, frame: int, place: Place, chord: int, position_s: float) -> None:
        for bend in range(self.sent, min(self.sent + MOST_BENDS_A_HOP, self.firsts[chord + 1])):
            if self.times_s[bend] > position_s:
                break
            pitch = sent_pitch(place, self.parts[bend], self.pitches[bend])
            block.send_event(frame, NOTE_BEND, pitch, self.cents[bend] + sent_cents(place), self.parts[bend])
            self.sent += 1


def bar_parameter() -> Any:
    return number(NO_BAR, NO_BAR, MAX_BARS, "", "when following: wait for the players at this printed bar")


class Follower(Plugin):
    """Follow players through `score`, and send its notes as they play them. It has no audio output and no latency."""

    audio_outputs = ()
    sends_events = True

    bar: float = bar_parameter()

    position_s: float  # In the score's time. While it is lost, where it was last.
    take_start_s: float  # Where the players last started, or were found.
    is_playing: bool  # False before the first note, in a long pause, while lost and after the end.
    is_lost: bool

    part_count: int
    note_count: int
    bend_count: int
    bar_count: int
    chord_count: int
    member_count: int
    sequel_count: int
    bar_numbers: Ints  # In rising order.
    bar_chords: Ints
    heard_frames: int
    hop: MonoHop
    meter: BandMeter
    place: Place
    notes: Notes
    bends: Bends

    def __init__(self, score: Score) -> None:
        super().__init__()
        self._score, self._table, notes = score, chord_table(score), score.notes
        self.part_count, self.note_count, self.bend_count = max(len(score.parts), 1), len(notes), len(score.bends)
        self.chord_count, self.member_count = len(self._table.starts_s) - 1, len(self._table.notes)
        steps = np.arange(self.chord_count - 1)[:, None] + np.array([0, 1])
        self._ways = np.unique(np.vstack([steps, chord_jumps(score, self._table.starts_s)]), axis=0)
        self.sequel_count, self.bar_count = max(len(self._ways), 1), len(np.unique(score.bar_numbers))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._score,)

    def check_change(self, name: str, value: float) -> None:
        if value % 1:
            raise UsageError(f"a bar's number must be whole, not {value:g}")
        if value != NO_BAR:
            self._score.start_of_bar_s(int(value))

    def layout(self, arena: Arena) -> None:
        self.meter.layout(arena, self.rate_hz)
        self.hop.layout(arena, self.channels, self.meter.hop_frames, self.rate_hz)
        bands = len(self.meter.magnitudes)
        self.place.layout(arena, bands, self.chord_count, self.member_count, self.sequel_count, self.part_count)
        self.notes.layout(arena, self.note_count)
        self.bends.layout(arena, self.bend_count, self.chord_count)
        self.bar_numbers, self.bar_chords = arena.ints(self.bar_count), arena.ints(self.bar_count)

    def load(self, state: Self) -> None:
        score, table, course, part_keys = self._score, self._table, state.place.belief.course, state.place.part_keys
        state.place.chords.load(table)
        state.notes.load(score)
        state.bends.load(score, table.starts_s)
        course.first_sequels[:] = np.searchsorted(self._ways[:, 0], np.arange(self.chord_count + 1))
        course.sequels[: len(self._ways)] = self._ways[:, 1]
        course.has_fermata[np.searchsorted(table.starts_s[1:-1], score.fermatas_s + TOGETHER_S)] = 1
        part_keys.parts[:], part_keys.written[:] = score.notes["part"][table.notes], table.pitches
        part_keys.is_fixed[list(score.fixed_parts)] = 1
        state.bar_numbers[:], first_passes = np.unique(score.bar_numbers, return_index=True)
        chords = chords_from(score.bar_starts_s[first_passes], table.starts_s)
        state.bar_chords[:] = np.minimum(chords, self.chord_count - 1)

    def init(self) -> None:
        self.meter.init(self.rate_hz)
        self.place.init()

    def process(self, block: Block) -> None:
        done = 0
        while done < block.frames:
            first, done = done, self.hop.gather(block, done)
            self.heard_frames += done - first
            if self.hop.is_full():
                self.follow(block, done - 1)

    def follow(self, block: Block, frame: int) -> None:
        """Analyse the hop that ends with this frame of the block, and send what it changes."""
        place, notes, now_frame = self.place, self.notes, self.heard_frames - 1
        last_chord, last_takes, stepped_from = place.chord(), place.takes, place.cursor.stepped_from
        self.listen()
        chord = place.chord()
        self.position_s, self.is_playing, self.is_lost = place.cursor.position_s, place.is_playing(), place.is_lost()

        is_new_take = place.takes != last_takes
        if is_new_take or chord == 0:
            notes.leave_all(now_frame)
        elif chord == last_chord:
            self.release_before_rests(now_frame)
        elif last_chord > 0:
            self.bends.send(block, frame, place, last_chord, place.chords.starts_s[last_chord + 1])
            notes.leave_for(chord, place.chords, now_frame, int(LINGER_S * self.rate_hz))
        notes.send_ends(block, frame, now_frame)
        if chord > 0:
            if is_new_take:
                notes.reached, notes.take_first = notes.surely_reached, place.chords.first_notes[chord]
                self.take_start_s = self.position_s
            if chord == stepped_from and chord != last_chord and not is_new_take:
                notes.take_back(last_chord, chord, place.chords)
            if is_new_take or chord != last_chord:
                self.bends.sent = self.bends.firsts[chord]
                notes.send_starts(block, frame, now_frame, place)
            self.bends.send(block, frame, place, chord, self.position_s)
            if place.take_s > SURE_S:
                notes.trust(place.chords.first_notes[chord])

    def listen(self) -> None:
        place, meter = self.place, self.meter
        if self.bar > NO_BAR:  # Like a button, so that no preset holds it.
            bar = int(np.searchsorted(self.bar_numbers, int(self.bar)))
            place.wait_at(self.bar_chords[min(bar, self.bar_count - 1)])
            self.bar = NO_BAR
        meter.measure(self.hop.samples)
        place.evidence.update(meter.magnitudes)
        if place.search.hops == 1:
            place.tuner.hear(meter.spectrum, self.rate_hz / meter.fft.size, place.evidence.level)
        place.update()

    def release_before_rests(self, now_frame: int) -> None:
        """Set an end for the notes whose written time is up, if the ear agrees: no onset will come to end them."""
        place, chords, notes = self.place, self.place.chords, self.notes
        for member in chords.members(place.cursor.chord):
            note = chords.notes[member]
            is_heard = place.evidence.sounding[notes.sent_pitches[note]] > SILENT_FIT
            has_stopped = not self.is_playing or (chords.shares[member] < LEGATO_SHARE and not is_heard)
            if has_stopped and self.position_s >= notes.written_ends_s[note]:
                notes.due_frames[note] = now_frame

    def pitching(self) -> Pitching:
        """Return the tuning and the transpositions that have been heard so far. [main-thread]"""
        place = self.place
        return Pitching.of(place.sure_cents, (place.usual_key() + place.part_keys.shifts).tolist())

    def findings(self, parts: Sequence[str]) -> list[str]:
        """Return a sentence for each way in which what was heard departs from the score. [main-thread]"""
        place, found = self.place, self.pitching().findings(parts)
        if place.missed_s > LEAST_MISSED_S:
            share = place.missed_s / (place.missed_s + place.followed_s)
            found.append(f"about {share:.0%} of the sound was not found in the score, and is left in the residual")
        return found

    def alignment(self, score: Score) -> Score:
        """Return `score`, which this follower was made with, as it sounded when each note was first reached.

        A skipped note lies at the jump over it, and one never reached at the end of the audio. [main-thread]
        """
        state, notes = self.notes, self.pitching().sounding(score).notes
        start_frames, end_frames = state.start_frames.copy(), state.end_frames.copy()
        start_frames[state.reached :] = end_frames[state.reached :] = self.heard_frames
        sounding = state.sounding[: state.sounding_count]
        end_frames[sounding[end_frames[sounding] == 0]] = self.heard_frames
        notes["start_s"] = start_frames / self.rate_hz
        notes["end_s"] = np.maximum(end_frames / self.rate_hz, notes["start_s"] + SHORTEST_NOTE_S)
        return Score(score.parts, notes)
