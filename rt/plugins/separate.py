"""The `separate` plugin, and what it finds out about its notes, as errors and remarks for the user."""

import ctypes
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from sordino.kernels.harmonic.corrector import VERSION
from sordino.kernels.harmonic.separator import Separator
from sordino.kernels.jit import Arena, f32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.jit.struct import specialised, unspecialised
from sordino.kernels.pitch.features import hop_frames_at
from sordino.kernels.vectors import add_scaled
from sordino.rt.base.errors import MisfitError, UsageError
from sordino.rt.base.limits import MAX_BARS, MAX_PARTS, MAX_SCORE_S
from sordino.rt.base.remarks import remark
from sordino.rt.base.weights import fill_fields
from sordino.rt.contract.events import DRUM_HIT, EVENTS_LOST, LOG_EVENTS, NOTE_BEND, NOTE_END, NOTE_START, Event
from sordino.rt.contract.parameters import choice, number, python_only, switch
from sordino.rt.contract.plugin import Block, Judging, Plugin
from sordino.rt.io.midi.reader import read_score
from sordino.rt.music import note_network
from sordino.rt.music.part_names import safe_part_names
from sordino.rt.music.score import Score, parse_transpositions
from sordino.rt.plugins import speech_weights
from sordino.rt.plugins.follower import NO_BAR, Follower, bar_parameter
from sordino.rt.plugins.midi_notes import PARTS_EXAMPLE, MidiNotes, parse_parts
from sordino.rt.plugins.mono import MonoHop
from sordino.rt.plugins.remix import RESIDUAL, Mixing
from sordino.rt.plugins.score_player import STARTS, ScorePlayer

CORRECTOR = note_network.ENSEMBLE.with_name("corrector.npz")
REMIX = "*"  # The port's name, which no part can have.
LOWEST_RATE_HZ = 8000
LONGEST_DELAY_MS = 30  # The masks need the rest of their window for the past.
UNMET_S = 5  # A shorter run may simply have ended before the music began.
EVENTS, PLAYER, FOLLOWER, PORT = range(4)  # Where the notes come from.
AUTO = len(STARTS)


class Advice(NamedTuple):
    """The two errors of `require_fit`, in the terms of whoever gave the notes."""

    notes: str = "the notes"
    to_lower: str = "move them with Score.fitted(transpose=-12)"
    to_fit: str = "pass follow=True, or move them with Score.fitted"


def _as_given(label: str, value: object) -> object:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _score_of(score: object) -> Score:
    if not isinstance(score, Score | str | os.PathLike):
        raise UsageError(f"separate.score must be a MIDI or MusicXML file or a Score, not {score!r}")
    if isinstance(score, Score):
        return score.sustained()
    return read_score(os.path.expanduser(score))  # noqa: PTH111 - Path's would raise.


def _others_beside(parts: Sequence[str], name: object) -> tuple[str, ...]:
    """Return the name of the others' stem, if they have one."""
    if not name:
        return ()
    if not isinstance(name, str):
        raise UsageError(f"separate.others must be a name, such as voice, not {name!r}")
    (safe,) = safe_part_names([name], reserved=(), fallbacks=["others"])
    if safe.casefold() in (part.casefold() for part in (*parts, RESIDUAL)):
        raise UsageError(f"the others need a name of their own, and {name!r} is taken")
    return (safe,)


class NoFollower(Plugin):
    """Takes the follower's place where nothing is followed, so that none of it is compiled."""

    bar: float = bar_parameter()

    def process(self, block: Block) -> None:
        pass


class Separate(Mixing, Judging):
    """Split music into its parts along a score, and remix them. Each has a live PART_db, PART_mute and PART_solo.

    The first output is the remix. Each part has another, and so has "residual": those sum to the input.
    With a list of names for `parts` there is no remix, and the notes are the events of a `ScorePlayer`, a `Follower`
    or `MidiNotes`.
    """

    score: Any = python_only("", _as_given, "a MIDI or MusicXML file", "the notes of each part", is_file=True)
    parts: Any = python_only("", _as_given, "NAME=CHANNEL,...", "in place of a score: the parts of the incoming MIDI")
    others: str = python_only("", _as_given, "NAME", "a stem for the players, singers and talkers who have no notes")
    follow: bool = switch("the score is as written: follow the players' tempo", live=False)
    mute: str = python_only("", lambda label, value: "", "PART,...", "turn on PART_mute for these parts")
    solo: str = python_only("", lambda label, value: "", "PART,...", "turn on PART_solo for these parts")
    offset_s: float = number(0, -MAX_SCORE_S, MAX_SCORE_S, "s", "play the score this much later", live=False)
    from_bar: float = number(0, 0, MAX_BARS, "", "start the score at this bar; 0 is all of it", live=False)
    transpose: float = number(0, -127, 127, "", "shift the score by semitones", live=False)
    transpose_parts: str = python_only("", _as_given, "PART=N,...", "shift these parts by semitones, too")
    start: int = choice("auto", (*STARTS, "auto"), "when the score starts; auto is sound live, and otherwise now")
    go: float = switch("start a score that waits for a key or a sound")
    bar: float = bar_parameter()
    latency_ms: float = number(12, 3, 1000, "ms", "the most delay that it may add", live=False)

    part_count: int
    named_count: int  # The parts, and the others if they have a stem.
    source: int
    separator: Separator
    mono: MonoHop
    player: ScorePlayer
    follower: Follower
    port: MidiNotes

    @classmethod
    def class_for(cls, settings: Mapping[str, Any]) -> type[Self]:
        given = {key.lower(): value for key, value in settings.items()}
        score, parts = given.get("score"), given.get("parts")
        if bool(score) == bool(parts):
            raise UsageError(
                f"separate needs either a score, as in score=quartet.mid, or a MIDI port's parts={PARTS_EXAMPLE}"
            )
        cls = unspecialised(cls)
        if not cls.parameters["follow"].encode("separate.follow", given.get("follow", False)):
            cls = specialised(cls, follower=NoFollower)
        if not (score or isinstance(parts, str)):
            return cls
        named = _score_of(score).parts if score else tuple(parse_parts(str(parts)))
        return cls.for_parts(named + _others_beside(named, given.get("others", "")))

    def __new__(cls, parts: Sequence[str] | None = None, **settings: Any) -> Self:
        return object.__new__(cls if cls.stems else cls.class_for(settings | {"parts": parts}))

    def __init__(self, parts: Sequence[str] | None = None, **settings: Any) -> None:
        score = _score_of(settings["score"]) if settings.get("score") else None
        settings = {self.parameter_name(key): value for key, value in settings.items()}
        for key in ("mute", "solo"):
            names = settings.get(key) or []
            names = names if isinstance(names, list | tuple | set) else str(names).split(",")
            settings |= self.switched_on(key, names, score.track_names if score else ())
        super().__init__(parts=parts or "", **settings)
        if settings.get("solo") and settings.get("mute") and not any(map(self.faders.factor, range(len(self.stems)))):
            raise UsageError("separate.solo and separate.mute leave nothing to hear; drop one of them")
        if self.stems:
            self.audio_outputs = (REMIX, *self.stems)
        else:
            self.audio_outputs = (*self.parts, *_others_beside(self.parts, self.others), RESIDUAL)
        self.named_count = len(self.stems or self.audio_outputs) - 1
        self.part_count = self.named_count - bool(self.others)
        if not 1 <= self.part_count <= MAX_PARTS:
            raise UsageError(f"separate takes a list of 1 to {MAX_PARTS} parts")
        if len({name.lower() for name in self.audio_outputs}) != len(self.audio_outputs):
            raise UsageError(f"parts need distinct names, other than {RESIDUAL!r}")
        self.fitted_score = score and self._fitted(score)
        self.source, self._sender = self._source_of_notes()
        self.check_change("bar", self.bar)
        self.advice = self._advice()
        self.follows_transport = self.settings["start"] == "transport"
        if self._sender:
            ctypes.memmove(self.sender().address, self._sender.address, self._sender.header_bytes)

    def _fitted(self, score: Score) -> Score:
        if self.from_bar % 1 or self.transpose % 1:
            raise UsageError("separate.from_bar and separate.transpose must be whole numbers")
        semitones, by_part = parse_transpositions(filter(None, str(self.transpose_parts).split(",")))
        if semitones:
            raise UsageError("separate.transpose_parts takes parts and semitones, such as clarinet=-2,horn=-7")
        score = score.fitted(transpose=by_part)
        return score.fitted(offset_s=self.offset_s, from_bar=int(self.from_bar) or None, transpose=int(self.transpose))

    def _source_of_notes(self) -> tuple[int, Plugin | None]:
        start = self.settings["start"]
        if self.fitted_score and not self.follow:
            return PLAYER, ScorePlayer(self.fitted_score, "sound" if start == "auto" else start)
        if start != "auto":
            raise UsageError("separate.start is for a score that is not followed; leave it out")
        if self.fitted_score:
            return FOLLOWER, Follower(self.fitted_score)
        if self.follow or self.offset_s or self.from_bar or self.transpose or self.transpose_parts:
            raise UsageError("follow, offset, from_bar and transpose are for a score; leave them out, or name one")
        return (PORT, MidiNotes(list(parse_parts(self.parts).values()))) if self.stems else (EVENTS, None)

    def sender(self) -> Any:
        """Return the state of the plugin within this one that sends the notes."""
        return {PLAYER: self.player, FOLLOWER: self.follower, PORT: self.port}[self.source]

    @property
    def files(self) -> list[Path]:
        return [Path(self.score)] if self.score and isinstance(self.score, str) else []

    def _advice(self) -> Advice:
        if self.source == PORT:
            return Advice(
                "the port's notes", "send them an octave lower", "check the parts' channels, or follow a score"
            )
        fit = "add follow=on if the players keep their own tempo, or move it with offset or transpose"
        return (
            Advice(f"{self.score}: its notes", f"use transpose={self.transpose - 12:g}", fit)
            if self.files
            else Advice()
        )

    def check_change(self, name: str, value: float) -> None:
        if name == "bar" and value != NO_BAR:
            if not isinstance(self._sender, Follower):
                raise UsageError("separate.bar is for a score that is followed; add --follow or follow=on")
            self._sender.check_change(name, value)

    def verify(self, state: Self) -> None:
        if self.source in (PLAYER, PORT):
            require_fit(state.separator, self.advice)

    def conclude(self, state: Self, seconds: float) -> None:
        if self.source == EVENTS:  # Whoever sends the notes knows what they are worth.
            return
        if self.source != FOLLOWER:
            require_fit(state.separator, self.advice, has_ended=True)
        else:
            remark(*state.follower.findings(self.stems[: self.part_count]))
        remark_on_dropped(state.separator)
        if state.separator.judge.heard_s == 0 and seconds > UNMET_S:
            remark("no note met any sound, so all is in the residual; check the MIDI and where it starts")
        else:
            remark_on_fit(state.separator, self.stems[: self.part_count], self.follow)

    def check(self) -> None:
        if self.rate_hz < LOWEST_RATE_HZ:
            raise UsageError(f"separation needs a rate of {LOWEST_RATE_HZ} Hz or more, not {self.rate_hz:g} Hz")

    def layout(self, arena: Arena) -> None:
        most_delay_frames = math.floor(min(self.latency_ms, LONGEST_DELAY_MS) * self.rate_hz / 1000)
        self.separator.layout(arena, self.rate_hz, self.channels, self.part_count, most_delay_frames)
        self.hop_frames, self.latency_frames = self.separator.hop_frames, self.separator.latency_frames
        self.mono.layout(arena, self.channels, hop_frames_at(self.rate_hz), self.rate_hz)
        self.faders.layout(arena, self.hop_frames)
        self.player.rate_hz = self.follower.rate_hz = self.port.rate_hz = self.rate_hz
        self.player.channels = self.follower.channels = self.channels
        if self.source == PLAYER:
            self.player.layout(arena)
        elif self.source == FOLLOWER:
            self.follower.layout(arena)
        elif self.source == PORT:
            self.port.layout(arena)

    def load(self, state: Self) -> None:
        note_network.load_weights(state.separator.players.network, note_network.ENSEMBLE)
        speech_weights.load_weights(state.separator.talkers.enhancer)
        fill_fields(state.separator.corrector, CORRECTOR, VERSION)
        if self._sender:
            self._sender.load(state.sender())

    def init(self) -> None:
        self.separator.init(self.rate_hz)
        self.faders.init(self.rate_hz)
        if self.source == PLAYER:
            self.player.init()
        elif self.source == FOLLOWER:
            self.follower.init()
        elif self.source == PORT:
            self.port.init()

    def process(self, block: Block) -> None:
        self.take_notes(block)
        separator, stems = self.separator, len(self.faders.ends)
        first = min(stems, 1)  # The first part's port.
        for channel in range(self.channels):
            separator.hear(channel, block.input(channel))
        done = 0
        while done < block.frames:
            done = self.mono.gather(block, done)
            if self.mono.is_full():
                separator.listen_for_others(self.mono.samples)
        separator.update()
        for channel in range(self.channels):
            residual = block.output(channel, first + self.named_count)
            copy(separator.due_input(channel), residual)
            for part in range(self.named_count):
                separator.write_part(part, channel, block.output(channel, first + part))
                add_scaled(residual, block.output(channel, first + part), f32(-1))
        if stems:
            self.faders.begin(block, self.channels)
        for stem in range(stems):
            for channel in range(self.channels):
                self.faders.add(stem, block.output(channel, first + stem), block.output(channel))

    def take_notes(self, block: Block) -> None:
        """A plugin within this one runs on the same block, and what it sends is read back."""
        sent = block._events_out
        first = sent.written
        if self.source == PLAYER:
            if self.go or (self.start == AUTO and not block._is_live):
                self.player.go, self.go = 1.0, 0.0  # Like a button, so that no preset holds it.
            self.player.process(block)
        elif self.source == FOLLOWER:
            if self.bar > NO_BAR:
                self.follower.bar, self.bar = self.bar, NO_BAR
            self.follower.process(block)
        elif self.source == PORT:
            self.port.process(block)
        while block.next_raw_event():
            if self.source == EVENTS:
                self.obey(block.event)
        if sent.written - first > LOG_EVENTS:
            self.separator.notes.release_all()
        for position in range(max(first, sent.written - LOG_EVENTS), sent.written):
            sent.unpack(position, block.event)
            self.obey(block.event)

    def obey(self, event: Event) -> None:
        separator = self.separator
        if event.status == EVENTS_LOST:  # Their ends may be among those.
            separator.notes.release_all()
        elif not 0 <= event.part < self.part_count:
            return
        elif event.status == NOTE_START:
            separator.notes.start(event.part, event.data1)
        elif event.status == NOTE_END:
            separator.notes.release(event.part, event.data1)
        elif event.status == NOTE_BEND:
            separator.notes.bend(event.part, event.data1, event.data2)
        elif event.status == DRUM_HIT:
            separator.masks.hit_drum(separator.atoms, event.part, event.data1)
            separator.judge.heard_s += separator.hop_s
        separator.has_news |= event.status in (NOTE_START, DRUM_HIT)


def require_fit(separator: Separator, advice: Advice, *, has_ended: bool = False) -> None:
    if separator.judge.are_all_octave_high():
        raise MisfitError(f"{advice.notes} are an octave above the audio; {advice.to_lower}")
    if separator.judge.misfits(has_ended):
        raise MisfitError(f"{advice.notes} do not fit the audio; {advice.to_fit}")


def remark_on_fit(separator: Separator, parts: Sequence[str], is_followed: bool) -> None:
    """For a run that a misfit does not stop."""
    judge = separator.judge
    if high := ", ".join(name for part, name in enumerate(parts) if judge.is_octave_high(part)):
        remark(f"{high}: heard an octave below the notes; unless another player doubles them, lower them in the MIDI")
    remedy = "follow the written score (--follow, follow=on)"
    if judge.drift_s and not is_followed:  # Whoever follows knows better where the score was lost.
        minutes, seconds = divmod(round(judge.drift_s), 60)
        remark(f"the notes stop fitting the audio at {minutes}:{seconds:02}, so later parts are unreliable; {remedy}")
    elif judge.is_in_doubt() and is_followed:
        remark("the score could not be followed, so the parts are unreliable; check that it is this piece's")
    elif judge.is_in_doubt():
        remark(f"few of the notes were heard; unless other sound covers them, {remedy}")


def remark_on_dropped(separator: Separator) -> None:
    if dropped := separator.notes.dropped:
        remark(f"too many notes sounded at once, so {dropped} of them were not separated")
