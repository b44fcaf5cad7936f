"""The score follower: it listens to players, and sends the written notes as they reach them."""

from typing import Any, Self

import numpy as np

from sordino.kernels.following.chords import (
    LEGATO_SHARE,
    MOST_MEMBERS,
    SILENT_FIT,
    UNPITCHED,
    Chords,
    contains,
    find_chords,
)
from sordino.kernels.following.cursor import Cursor
from sordino.kernels.following.filter import ChordFilter
from sordino.kernels.following.spectrum import HOP_S, BandMeter, PitchEvidence
from sordino.kernels.jit import Arena, Doubles, Ints, Struct
from sordino.kernels.units import PITCHES
from sordino.rt.contract.events import DRUM_HIT, NOTE_BEND, NOTE_END, NOTE_START
from sordino.rt.contract.plugin import Block, Plugin
from sordino.rt.music.score import Score
from sordino.rt.plugins.mono import MonoHop

PAUSE_S = 1.0  # For so long the chord may go unheard before the players count as stopped.
LINGER_S = 0.04  # Players do not move quite together, so a note ends this long after the next chord starts.
SHORTEST_NOTE_S = 0.01  # In an alignment, the length of a note that was skipped.
MOST_BENDS_A_HOP = 64


class Notes(Struct):
    """The score's notes, those of them that sound, and when each first did. Frames count from the first one heard."""

    parts: Ints
    pitches: Ints
    velocities: Ints
    is_drum: Ints
    written_ends_s: Doubles
    reached: int  # How many notes have a start frame.
    start_frames: Ints
    end_frames: Ints  # 0 until the note has ended.
    due_frames: Ints  # When a sounding note is to end, or 0 while it is held.
    sounding: Ints
    sounding_count: int

    def layout(self, arena: Arena, count: int) -> None:
        self.parts, self.pitches, self.velocities = arena.ints(count), arena.ints(count), arena.ints(count)
        self.is_drum, self.written_ends_s = arena.ints(count), arena.doubles(count)
        self.start_frames, self.end_frames, self.due_frames = arena.ints(count), arena.ints(count), arena.ints(count)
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

    def send_ends(self, block: Block, frame: int, now_frame: int) -> None:
        kept = 0
        for note in self.sounding[: self.sounding_count]:
            if 0 < self.due_frames[note] <= now_frame:
                block.send_event(frame, NOTE_END, self.pitches[note], 0, self.parts[note])
                self.end_frames[note] = self.end_frames[note] or now_frame
            else:
                self.sounding[kept] = note
                kept += 1
        self.sounding_count = kept

    def send_starts(self, block: Block, frame: int, now_frame: int, chord: int, chords: Chords) -> None:
        """Start what `chord` holds and is not yet sounding."""
        self.start_frames[self.reached : chords.first_notes[chord + 1]] = now_frame
        self.reached = max(self.reached, chords.first_notes[chord + 1])
        for member in chords.members(chord):
            note = chords.notes[member]
            if self.is_drum[note]:
                if note >= chords.first_notes[chord]:
                    block.send_event(frame, DRUM_HIT, self.pitches[note], self.velocities[note], self.parts[note])
            elif not contains(self.sounding[: self.sounding_count], note):
                block.send_event(frame, NOTE_START, self.pitches[note], self.velocities[note], self.parts[note])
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

    def send(self, block: Block, frame: int, chord: int, position_s: float) -> None:
        for bend in range(self.sent, min(self.sent + MOST_BENDS_A_HOP, self.firsts[chord + 1])):
            if self.times_s[bend] > position_s:
                break
            block.send_event(frame, NOTE_BEND, self.pitches[bend], self.cents[bend], self.parts[bend])
            self.sent += 1


class Follower(Plugin):
    """Follow players through `score`, and send its notes as they play them. It has no audio output and no latency."""

    audio_outputs = ()
    sends_events = True

    position_s: float  # In the score's time.
    is_playing: bool  # False before the first note, in a long pause and after the end.

    note_count: int
    bend_count: int
    chord_count: int
    member_count: int
    heard_frames: int
    unheard_s: float
    hop: MonoHop
    meter: BandMeter
    evidence: PitchEvidence
    chords: Chords
    belief: ChordFilter
    cursor: Cursor
    notes: Notes
    bends: Bends

    def __init__(self, score: Score) -> None:
        super().__init__()
        notes = score.notes
        pitches = np.where(notes["is_drum"], UNPITCHED, notes["pitch"].clip(0, PITCHES - 1))
        self._score, self._table = score, find_chords(notes["start_s"].copy(), notes["end_s"], pitches)
        self.note_count, self.bend_count = len(notes), len(score.bends)
        self.chord_count, self.member_count = len(self._table.starts_s) - 1, len(self._table.notes)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._score,)

    def layout(self, arena: Arena) -> None:
        self.meter.layout(arena, self.rate_hz)
        self.hop.layout(arena, self.channels, self.meter.hop_frames, self.rate_hz)
        self.evidence.layout(arena, len(self.meter.magnitudes))
        self.chords.layout(arena, self.chord_count, self.member_count, len(self.meter.magnitudes))
        self.belief.layout(arena, self.chord_count)
        self.notes.layout(arena, self.note_count)
        self.bends.layout(arena, self.bend_count, self.chord_count)

    def load(self, state: Self) -> None:
        state.chords.load(self._table)
        state.notes.load(self._score)
        state.bends.load(self._score, self._table.starts_s)

    def init(self) -> None:
        self.meter.init(self.rate_hz)
        self.evidence.init()
        self.chords.init(self.evidence)
        self.belief.init()

    def process(self, block: Block) -> None:
        done = 0
        while done < block.frames:
            first, done = done, self.hop.gather(block, done)
            self.heard_frames += done - first
            if self.hop.is_full():
                self.follow(block, done - 1)

    def follow(self, block: Block, frame: int) -> None:
        """Analyse the hop that ends with this frame of the block, and send what it changes."""
        cursor, chords, notes, last_chord = self.cursor, self.chords, self.notes, self.cursor.chord
        self.meter.measure(self.hop.samples)
        self.evidence.update(self.meter.magnitudes)
        self.belief.update(chords, self.evidence)
        cursor.update(self.belief, chords)
        chord, now_frame = cursor.chord, self.heard_frames - 1
        is_heard = chord != last_chord or chords.fit(chord, self.evidence) > SILENT_FIT
        self.unheard_s = 0.0 if is_heard else self.unheard_s + HOP_S
        self.position_s, self.is_playing = cursor.position_s, chord > 0 and self.unheard_s < PAUSE_S

        if chord == last_chord:
            self.release_before_rests(now_frame)
            notes.send_ends(block, frame, now_frame)
        else:
            self.bends.send(block, frame, last_chord, chords.starts_s[last_chord + 1])
            self.bends.sent = self.bends.firsts[chord]
            notes.leave_for(chord, chords, now_frame, int(LINGER_S * self.rate_hz))
            notes.send_ends(block, frame, now_frame)
            notes.send_starts(block, frame, now_frame, chord, chords)
        self.bends.send(block, frame, chord, self.position_s)

    def release_before_rests(self, now_frame: int) -> None:
        """Set an end for the notes whose written time is up, if the ear agrees: no onset will come to end them."""
        chords, notes = self.chords, self.notes
        for member in chords.members(self.cursor.chord):
            note, is_heard = chords.notes[member], self.evidence.sounding[chords.pitches[member]] > SILENT_FIT
            has_stopped = not self.is_playing or (chords.shares[member] < LEGATO_SHARE and not is_heard)
            if has_stopped and self.position_s >= notes.written_ends_s[note]:
                notes.due_frames[note] = now_frame

    def alignment(self, score: Score) -> Score:
        """Return `score`, which this follower was made with, at the times when each note was first reached.

        A skipped note lies at the jump over it, and one never reached at the end of the audio. [main-thread]
        """
        state, notes = self.notes, score.notes.copy()
        start_frames, end_frames = state.start_frames.copy(), state.end_frames.copy()
        start_frames[state.reached :] = self.heard_frames
        sounding = state.sounding[: state.sounding_count]
        end_frames[sounding[end_frames[sounding] == 0]] = self.heard_frames
        notes["start_s"] = start_frames / self.rate_hz
        notes["end_s"] = np.maximum(end_frames / self.rate_hz, notes["start_s"] + SHORTEST_NOTE_S)
        return Score(score.parts, notes)
