"""The `pitch` plugin."""

from pathlib import Path
from typing import Any, ClassVar, Self

from sordino.kernels.effects.delay import DelayLine
from sordino.kernels.jit import Arena, Floats, Ints, Matrix, Struct, f32
from sordino.kernels.jit.primitives import address_of, copy, store_release
from sordino.kernels.jit.struct import specialised
from sordino.kernels.pitch.duan_zhang.estimator import LIVE_AHEAD_HOPS, OFFLINE_AHEAD_HOPS, DuanZhang
from sordino.kernels.pitch.duan_zhang.likelihood import VERSION
from sordino.kernels.pitch.network.pitches import NetworkPitches
from sordino.kernels.pitch.steady import SteadyNotes
from sordino.kernels.pitch.voices import BRIDGED_HOPS, CONFIRMING_HOPS, MOST_PITCHES, MOST_VOICES, Keyboard, Voices
from sordino.kernels.units import PITCHES
from sordino.kernels.vectors import clamp, fill
from sordino.rt.base.errors import UsageError
from sordino.rt.base.weights import fill_fields
from sordino.rt.contract.events import AGE_UNIT_S
from sordino.rt.contract.midi import BEND_STEPS, CENTRE, NOTE_OFF, NOTE_ON, PITCH_WHEEL
from sordino.rt.contract.parameters import choice, look_up, number, switch
from sordino.rt.contract.plugin import Block, Plugin
from sordino.rt.music.note_network import ENSEMBLE, load_weights
from sordino.rt.plugins.mono import MonoHop

NETWORK, DUAN_ZHANG, DUAN_ZHANG_2007 = METHODS = "network", "duan-zhang", "duan-zhang-2007"
LOWEST_RATE_HZ = 8000
HISTORY_HOPS = 1024
VELOCITY = 80
LEAST_BEND_SEMITONES = 0.1

TABLES = ENSEMBLE.with_name("duan_zhang.npz")


def require_rate(rate_hz: float) -> None:
    if rate_hz < LOWEST_RATE_HZ:
        raise UsageError(f"hearing pitches needs a rate of {LOWEST_RATE_HZ} Hz or more, not {rate_hz:g} Hz")


class Pitch(Plugin):
    """Hear which pitches sound, and send them as MIDI notes. The audio waits for them, unchanged."""

    sends_events: ClassVar[bool] = True

    method: str = choice(NETWORK, METHODS, "the estimator")
    voices: float = number(0, 0, MOST_VOICES, "", "at most so many pitches, with a MIDI channel each", live=False)
    steady: bool = switch("start a voice's note only once its pitch has settled, as a solo's always does", live=False)
    latency_ms: float = number(1000, 0, 1000, "ms", "the most that the audio waits for its notes", live=False)

    hops: int  # Written by the audio thread, after the hop's row.
    history: Matrix  # A ring with a row a hop: its pitches as rising MIDI numbers, and then zeros.
    line: DelayLine
    hop: MonoHop
    keyboard: Keyboard
    choir: Voices
    notes: SteadyNotes
    sends_line: bool  # Without `voices`: a solo goes out as the first voice, and not by the keyboard.
    is_sent: Ints  # For each key.
    sent_keys: Ints  # For each voice.
    sent_pitches: Floats
    estimator: NetworkPitches

    def __new__(cls, **settings: Any) -> Self:
        """Pick the subclass that holds just the chosen estimator, so that no other is compiled."""
        given = {cls.parameter_name(key): value for key, value in settings.items()}
        method = look_up(f"{cls.name}.method", str(given.get("method", NETWORK)), METHODS)
        return object.__new__(specialised(cls, estimator=NetworkPitches if method == NETWORK else DuanZhang))

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        if self.voices % 1:
            raise UsageError(f"pitch.voices must be a whole number, not {self.voices:g}")
        self.estimator.most_pitches = int(self.voices)
        estimator: Struct = self.estimator
        if isinstance(estimator, DuanZhang):
            estimator.is_2007, estimator.ahead_hops = self.method == DUAN_ZHANG_2007, LIVE_AHEAD_HOPS
        else:
            self.estimator.finds_solos = not self.voices

    def look_further_ahead(self) -> Self:
        """Make it the offline method, which decides later and better. [main-thread]"""
        estimator: Struct = self.estimator
        if isinstance(estimator, DuanZhang):
            estimator.ahead_hops = OFFLINE_AHEAD_HOPS
        else:
            self.estimator.is_late = True
        return self

    def check(self) -> None:
        require_rate(self.rate_hz)

    def layout(self, arena: Arena) -> None:
        self.estimator.layout(arena, self.rate_hz)
        hop_frames = self.estimator.hop_frames
        self.latency_frames = min(self.estimator.lag_hops * hop_frames, int(self.latency_ms * self.rate_hz / 1000))
        self.line.layout(arena, self.channels, self.latency_frames)
        self.history = arena.matrix(HISTORY_HOPS, MOST_PITCHES)
        self.hop.layout(arena, self.channels, hop_frames, self.rate_hz)
        self.keyboard.layout(arena)
        self.choir.layout(arena, int(self.voices))
        self.notes.layout(arena, MOST_VOICES)
        self.is_sent = arena.ints(PITCHES)
        self.sent_keys, self.sent_pitches = arena.ints(MOST_VOICES), arena.floats(MOST_VOICES)

    def load(self, state: Self) -> None:
        estimator: Struct = state.estimator
        if isinstance(estimator, DuanZhang):
            load_tables(estimator)
        else:
            load_weights(state.estimator.network, ENSEMBLE)

    def init(self) -> None:
        self.estimator.init()
        self.choir.init()

    def process(self, block: Block) -> None:
        for channel in range(self.channels):
            if self.latency_frames:
                self.line.process(channel, block.input(channel), block.output(channel))
            else:
                copy(block.input(channel), block.output(channel))
        done = 0
        while done < block.frames:
            done = self.hop.gather(block, done)
            if self.hop.is_full():
                self.hear_hop(block, done)

    def hear_hop(self, block: Block, frame: int) -> None:
        count = min(self.estimator.hear(self.hop.samples), MOST_PITCHES)
        pitches, row = self.estimator.pitches[:count], self.history[self.hops % HISTORY_HOPS]
        fill(row, f32(0))
        copy(pitches, row)
        store_release(address_of(self, "hops"), self.hops + 1)
        if self.voices:
            self.choir.step(pitches)
            for voice in range(len(self.choir.keys)):
                key, pitch = self.choir.keys[voice], self.choir.pitches[voice]
                if self.steady:
                    self.send_steady(block, frame, voice, pitch if key else f32(0))
                else:
                    self.send_voice(block, frame, voice, key, pitch, 0)
        else:
            self.keyboard.step(pitches)
            self.choose_sender(block, frame)
            self.send_keys(block, frame)
            if self.sends_line:
                self.send_steady(block, frame, 0, row[0])

    def choose_sender(self, block: Block, frame: int) -> None:
        """Change between the line and the keyboard without striking a held note again."""
        if self.sends_line and not self.estimator.is_solo:
            if self.sent_keys[0]:
                self.is_sent[self.sent_keys[0]] = 1
            self.sends_line, self.sent_keys[0] = False, 0
            self.notes.end(0, 0)
            self.send_bend(block, frame, 0, f32(0), 0)
        elif self.estimator.is_solo and not self.sends_line:
            self.sends_line = True
            for key in range(PITCHES):
                if self.is_sent[key] and not self.keyboard.missed_hops[key]:
                    self.sends_line = False

    def send_keys(self, block: Block, frame: int) -> None:
        for key in range(PITCHES):
            is_down = self.keyboard.is_down(key) and not self.sends_line
            if is_down != self.is_sent[key]:
                self.is_sent[key] = is_down
                waited_hops = CONFIRMING_HOPS if is_down else min(self.keyboard.missed_hops[key], BRIDGED_HOPS + 1)
                age = self.age_after(max(waited_hops - 1, 0))
                block.send_event(frame, NOTE_ON if is_down else NOTE_OFF, key, VELOCITY * is_down, age)

    def send_steady(self, block: Block, frame: int, voice: int, pitch: f32) -> None:
        notes = self.notes
        notes.step(voice, pitch)
        self.send_voice(block, frame, voice, notes.keys[voice], notes.pitches[voice], notes.ages_hops[voice])

    def send_voice(self, block: Block, frame: int, voice: int, key: int, pitch: f32, waited_hops: int) -> None:
        """A change of key happened `waited_hops` ago."""
        old_key = self.sent_keys[voice]
        if old_key and key != old_key:
            block.send_event(frame, NOTE_OFF + voice, old_key, 0, self.age_after(waited_hops))
        if key and (key != old_key or abs(pitch - self.sent_pitches[voice]) >= LEAST_BEND_SEMITONES):
            self.send_bend(block, frame, voice, pitch - f32(key), waited_hops if key != old_key else 0)
            self.sent_pitches[voice] = pitch
        if key and key != old_key:
            block.send_event(frame, NOTE_ON + voice, key, VELOCITY, self.age_after(waited_hops))
        self.sent_keys[voice] = key

    def send_bend(self, block: Block, frame: int, voice: int, semitones: f32, waited_hops: int) -> None:
        bend = CENTRE + int(clamp(f32(BEND_STEPS) * semitones, f32(-CENTRE), f32(CENTRE - 1)))
        block.send_event(frame, PITCH_WHEEL + voice, bend & 0x7F, bend >> 7, self.age_after(waited_hops))

    def age_after(self, waited_hops: int) -> int:
        """Return how much later than its place in the delayed audio a message goes out."""
        late_frames = (self.estimator.lag_hops + waited_hops) * len(self.hop.samples) - self.latency_frames
        return round(late_frames / self.rate_hz / AGE_UNIT_S)


def load_tables(method: DuanZhang, path: Path = TABLES) -> None:
    fill_fields(method.search.likelihood, path, VERSION)
