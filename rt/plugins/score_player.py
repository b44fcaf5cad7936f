"""The plugin that plays a score as note events."""

import functools
from typing import Any, ClassVar, Self

import numpy as np

from sordino.kernels.jit import Arena, Ints
from sordino.kernels.units import PITCHES
from sordino.rt.contract.events import (
    DRUM_HIT,
    FRAMES_MISSED,
    NOTE_BEND,
    NOTE_END,
    NOTE_START,
    TRANSPORT_ROLLS,
    TRANSPORT_STOPS,
)
from sordino.rt.contract.parameters import choice, number
from sordino.rt.contract.plugin import Block, Plugin
from sordino.rt.music.first_sound import FirstSound
from sordino.rt.music.score import Score, key_of

STARTS = ("now", "sound", "key", "transport")
NOW, SOUND, KEY, TRANSPORT = range(len(STARTS))
CHORD_S = 0.05  # Notes this close to the first are expected in the first sound.


class ScorePlayer(Plugin):
    """Send a score's notes as note events, each at its exact frame. It listens to its audio only to start."""

    audio_outputs = ()
    sends_events: ClassVar[bool] = True

    start: int = choice("now", STARTS, "at once, on the first sound, when `go` is set, or with JACK's transport")
    go: float = number(0, 0, 1, "", "1 starts a player that waits for a key or a sound")

    position_s: float  # These two are for the view.
    is_playing: bool

    part_count: int
    cue_count: int
    cue_frames: Ints  # A cue is a note event at a frame of the score.
    cue_statuses: Ints
    cue_keys: Ints
    cue_values: Ints
    next_cue: int
    position_frames: int
    velocities: Ints  # Of each key, as the cues before `next_cue` leave it: 0 is silent.
    cents: Ints
    first_sound: FirstSound

    def __init__(self, score: Score, start: str = "now", go: float = 0) -> None:
        super().__init__(start=start, go=go)
        self.score, self.follows_transport = score, self.settings["start"] == "transport"
        self.part_count = len(score.parts)
        self.cue_count = len(score.notes) + int(np.sum(~score.notes["is_drum"])) + len(score.bends)

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), self.score, **self.settings), ()

    def layout(self, arena: Arena) -> None:
        self.cue_frames = arena.ints(self.cue_count)
        self.cue_statuses = arena.ints(self.cue_count)
        self.cue_keys = arena.ints(self.cue_count)
        self.cue_values = arena.ints(self.cue_count)
        self.velocities = arena.ints(self.part_count * PITCHES)
        self.cents = arena.ints(self.part_count * PITCHES)
        self.first_sound.layout(arena, self.channels, self.rate_hz)

    def load(self, state: Self) -> None:
        times_s, *columns = _cues_of(self.score)
        state.cue_frames[:] = np.rint(times_s * state.rate_hz)
        state.cue_statuses[:], state.cue_keys[:], state.cue_values[:] = columns

    def init(self) -> None:
        self.is_playing = self.start == NOW
        self.first_sound.init(self.rate_hz)
        for cue in range(self.cue_count):
            if self.cue_frames[cue] > self.cue_frames[0] + CHORD_S * self.rate_hz:
                break
            if self.cue_statuses[cue] == NOTE_START:
                self.first_sound.spectrum.expect(self.cue_keys[cue] % PITCHES)
            elif self.cue_statuses[cue] == DRUM_HIT:
                self.first_sound.expects_drums = True

    def process(self, block: Block) -> None:
        done = 0
        if self.start == TRANSPORT:
            done = self.follow_transport(block)
        elif self.is_playing:
            self.catch_up(block)
        elif self.go >= 0.5:
            self.is_playing = True
        elif self.start == SOUND:
            done = self.await_sound(block)
        self.play(block, done, block.frames)
        self.position_s = self.position_frames / self.rate_hz

    def catch_up(self, block: Block) -> None:
        """The players went on during a dropout, so the score does too."""
        while block.next_raw_event():
            if block.event.status == FRAMES_MISSED:
                self.position_frames += block.event.data2

    def await_sound(self, block: Block) -> int:
        """Return how many frames passed in waiting. Notes that fell due while the sound was in doubt come late."""
        for frame in range(block.frames if self.cue_count else 0):
            sounded_frames = self.first_sound.hear(block, frame, self.channels)
            if sounded_frames:
                self.is_playing, self.position_frames = True, self.cue_frames[0] + sounded_frames - 1
                return frame
        return block.frames

    def follow_transport(self, block: Block) -> int:
        """Play up to the block's last change of the transport, and return its frame."""
        event, done = block.event, 0
        while block.next_raw_event():
            if event.status not in (TRANSPORT_ROLLS, TRANSPORT_STOPS):
                continue
            self.play(block, done, event.frame)
            done, rolls, position_frames = event.frame, event.status == TRANSPORT_ROLLS, event.data2 & 0xFFFF_FFFF
            if rolls == self.is_playing and position_frames == self.position_frames:
                continue
            if self.is_playing:
                self.send_held_notes(block, done, NOTE_END)
            self.is_playing, self.position_frames = rolls, position_frames
            if rolls:
                self.wind()
                self.send_held_notes(block, done, NOTE_START)
        return done

    def play(self, block: Block, first_frame: int, end_frame: int) -> None:
        if not self.is_playing:
            return
        origin = self.position_frames - first_frame
        self.position_frames = origin + end_frame
        while self.next_cue < self.cue_count and self.cue_frames[self.next_cue] < self.position_frames:
            cue = self.next_cue
            part, pitch = divmod(self.cue_keys[cue], PITCHES)
            frame = max(self.cue_frames[cue] - origin, first_frame)
            block.send_event(frame, self.cue_statuses[cue], pitch, self.cue_values[cue], part)
            self.pass_cue()

    def wind(self) -> None:
        """Pass in silence over the cues before the position, and over the ends of notes right at it."""
        if self.next_cue and self.cue_frames[self.next_cue - 1] >= self.position_frames:
            self.next_cue = 0
            self.velocities[:] = 0
        while self.next_cue < self.cue_count:
            is_end = self.cue_statuses[self.next_cue] == NOTE_END
            if self.cue_frames[self.next_cue] >= self.position_frames + is_end:
                return
            self.pass_cue()

    def pass_cue(self) -> None:
        cue = self.next_cue
        status, key, value = self.cue_statuses[cue], self.cue_keys[cue], self.cue_values[cue]
        if status == NOTE_BEND:
            self.cents[key] = value
        elif status != DRUM_HIT:
            self.velocities[key], self.cents[key] = value, 0
        self.next_cue += 1

    def send_held_notes(self, block: Block, frame: int, status: int) -> None:
        for key, velocity in enumerate(self.velocities):
            if velocity:
                part, pitch = divmod(key, PITCHES)
                block.send_event(frame, status, pitch, velocity if status == NOTE_START else 0, part)
                if status == NOTE_START and self.cents[key]:
                    block.send_event(frame, NOTE_BEND, pitch, self.cents[key], part)


def _cues_of(score: Score) -> list[np.ndarray]:
    """Return the times, statuses, keys and values of a score's note events, in the order to send them."""
    notes, bends = score.notes, score.bends
    is_pitched, indices = ~notes["is_drum"], np.arange(len(notes))
    ends_s = np.clip(notes["end_s"], notes["start_s"], score.next_strikes_s())
    # At one time, events go in the order of their notes: an end precedes a later note's start, but never its own.
    starts = notes["start_s"], np.where(is_pitched, NOTE_START, DRUM_HIT), key_of(notes), notes["velocity"], indices
    ends = (column[is_pitched] for column in np.broadcast_arrays(ends_s, NOTE_END, key_of(notes), 0, indices))
    moves = np.broadcast_arrays(bends["time_s"], NOTE_BEND, key_of(bends), bends["cents"], len(notes))
    times_s, statuses, keys, values, ranks = map(np.concatenate, zip(starts, ends, moves, strict=True))
    order = np.lexsort((ranks, times_s))
    return [times_s[order], statuses[order], keys[order], values[order]]
