"""The `transcribe` plugin."""

import os
from pathlib import Path
from typing import Any, ClassVar, Self

from sordino.kernels.jit import Arena, f32
from sordino.kernels.jit.struct import specialised
from sordino.kernels.pitch.decoders import HEARING_LAG_HOPS
from sordino.kernels.pitch.features import KEYS, LOWEST_KEY
from sordino.kernels.pitch.network.keys import NetworkKeys
from sordino.kernels.pitch.pedal import OLDEST_HOPS, PEDAL_DOWN, SHORTEST_NOTE_HOPS, Pedal
from sordino.kernels.pitch.piano.live import LivePiano
from sordino.kernels.units import amplitude_of
from sordino.rt.base.errors import UsageError
from sordino.rt.contract.events import AGE_UNIT_S
from sordino.rt.contract.midi import CONTROL, CONTROL_VALUES, NOTE_OFF, NOTE_ON, SUSTAIN
from sordino.rt.contract.parameters import choice, look_up, number, python_only, switch
from sordino.rt.contract.plugin import Block, Plugin
from sordino.rt.music.note_network import PIANO, load_weights
from sordino.rt.music.piano import Piano
from sordino.rt.plugins.effect_steps import pass_through
from sordino.rt.plugins.mono import MonoHop

NETWORK, LEARNING = METHODS = "network", "berg-kirkpatrick"
GATE_DB = -200  # Open, so that the level changes no note.
GATE_S = 0.1  # Longer than either method takes to decide on a note.


def _file_name(label: str, value: object) -> str:
    if not (value is None or isinstance(value, str | os.PathLike)):
        raise UsageError(f"{label} must be the name of a saved piano, not {value!r}")
    return os.fsdecode(value or "")


def method_for(method: object, *, needs_piano: bool) -> str:
    """Return the method that is named, or else the one that is implied."""
    name = look_up("transcribe.method", str(method or (LEARNING if needs_piano else NETWORK)), METHODS)
    if needs_piano and name != LEARNING:
        raise UsageError(f"only the method {LEARNING} learns a piano; leave out either the method or the piano")
    return name


class Transcribe(Plugin):
    """Send the notes and the pedal of a piano as MIDI, on channel 1. The sound passes unchanged."""

    sends_events: ClassVar[bool] = True

    gate_db: float = number(GATE_DB, -200, 0, "dB", "no note starts unless the sound peaks above this; -200 is off")
    method: str = choice(NETWORK, METHODS, f"{LEARNING} learns the piano while it listens")
    piano: str = python_only("", _file_name, "a file", f"a saved piano for {LEARNING} to start from", is_file=True)
    no_pedal: bool = switch("send no pedal, and hold each key for as long as its note sounds", live=False)

    ear: NetworkKeys  # Or a `LivePiano`, which has the same outputs.
    hop: MonoHop
    pedal: Pedal
    has_pedal: bool
    hops: int
    open_frames: int  # Until the gate shuts.

    def __new__(cls, **settings: Any) -> Self:
        """Pick the subclass that holds just the chosen method, so that the other is not compiled."""
        return object.__new__(specialised(cls, ear=NetworkKeys if cls._method_in(settings) == NETWORK else LivePiano))

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings | {"method": self._method_in(settings)})
        self.starting_piano, self.has_pedal = None, self.method == NETWORK and not self.no_pedal
        if self.method == LEARNING:
            self.starting_piano = Piano.load(Path(self.piano)) if self.piano else Piano.starting()

    @classmethod
    def _method_in(cls, settings: dict[str, Any]) -> str:
        given = {cls.parameter_name(key): value for key, value in settings.items()}
        return method_for(given.get("method"), needs_piano=bool(_file_name("transcribe.piano", given.get("piano"))))

    @property
    def files(self) -> list[Path]:
        return [*super().files, *([Path(self.piano)] if self.piano else [])]

    def learned_piano(self) -> Piano | None:
        """Return what this running state has learned, if its method learns. [thread-safe]"""
        ear: object = self.ear
        return Piano.learned_by(ear) if isinstance(ear, LivePiano) else None

    def layout(self, arena: Arena) -> None:
        self.ear.layout(arena, self.rate_hz)
        self.pedal.layout(arena)
        self.hop.layout(arena, self.channels, self.ear.hop_frames, self.rate_hz)

    def load(self, state: Self) -> None:
        ear: Any = state.ear
        if self.starting_piano:
            self.starting_piano.fill(ear)
        else:
            load_weights(ear.network, PIANO)

    def init(self) -> None:
        self.ear.init()

    def process(self, block: Block) -> None:
        pass_through(block, self.channels)
        done = 0
        while done < block.frames:
            done = self.hop.gather(block, done)
            if self.hop.is_full():
                self.ear.hear(self.hop.samples)
                self.work_gate()
                self.send_notes(block, done - 1)

    def work_gate(self) -> None:
        peak = f32(0)
        for sample in self.hop.samples:
            peak = max(peak, abs(sample))
        is_loud = peak > amplitude_of(self.gate_db)
        self.open_frames = round(GATE_S * self.rate_hz) if is_loud else max(self.open_frames - self.ear.hop_frames, 0)

    def send_notes(self, block: Block, frame: int) -> None:
        ear, pedal = self.ear, self.pedal
        self.hops += 1
        for key in range(KEYS):
            heard_until = self.hops - float(ear.heard_ages_hops[key])
            pedal.heard_until[key] = max(heard_until, pedal.struck_at[key] + SHORTEST_NOTE_HOPS)
            if ear.velocities[key] and self.open_frames:
                struck_at = self.hops - float(ear.ages_hops[key])
                pedal.strike(key, struck_at)
                self.send_moves(block, frame)
                block.send_event(frame, NOTE_ON, LOWEST_KEY + key, ear.velocities[key], self.age_of(struck_at))
            elif ear.released[key]:
                pedal.damp(key)
        if self.has_pedal:
            pedal.review(float(self.hops - HEARING_LAG_HOPS))
        self.send_moves(block, frame)

    def send_moves(self, block: Block, frame: int) -> None:
        pedal = self.pedal
        for index in range(pedal.move_count):
            key, age = pedal.moved_keys[index], self.age_of(pedal.moved_at[index])
            if key >= 0:
                block.send_event(frame, NOTE_OFF, LOWEST_KEY + key, 0, age)
            else:
                block.send_event(frame, CONTROL, SUSTAIN, (CONTROL_VALUES - 1) * (key == PEDAL_DOWN), age)
        pedal.move_count = 0

    def age_of(self, time: float) -> int:
        age_hops = min(max(self.hops - time, 0.0), OLDEST_HOPS + HEARING_LAG_HOPS)
        return round(age_hops * self.ear.hop_frames / self.rate_hz / AGE_UNIT_S)
