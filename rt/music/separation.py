"""Music split into its parts along a score, or by ear: the graph that does it, and its run over a recording."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sordino.kernels.jit import Matrix
from sordino.kernels.pitch.features import hop_frames_at
from sordino.rt.engine.control import Controller
from sordino.rt.errors import SordinoError, UsageError
from sordino.rt.graphs.chain import Chain, Item
from sordino.rt.graphs.graph import Graph
from sordino.rt.io.audiofile.formats import BLOCK_SAMPLES
from sordino.rt.io.midi.reader import read_score
from sordino.rt.music.mix import Mix
from sordino.rt.music.pitches import History, hear_late, in_pieces
from sordino.rt.music.score import Score
from sordino.rt.music.voices import score_of_voices, voice_names
from sordino.rt.plugin import Plugin
from sordino.rt.plugins.follower import Follower
from sordino.rt.plugins.gain import Gain
from sordino.rt.plugins.midi_notes import MidiNotes
from sordino.rt.plugins.pitch import Pitch, require_rate
from sordino.rt.plugins.score_player import ScorePlayer
from sordino.rt.plugins.separate import Separate
from sordino.rt.stream import Audio

LATENCY_MS = float(Separate.parameters["latency_ms"].default)
VOICES_LATENCY_MS = 72.0  # Lets the pitches arrive in time.
UNMET_S = 5  # A shorter run may simply have ended before the music began.
NO_PITCH = "no pitch was heard, so all is in the residual"
Progress = Callable[[int], None]  # Hears how many of the recording's frames are done.


class MisfitError(SordinoError):
    """The notes plainly are not what the audio plays."""

    def __init__(self) -> None:
        super().__init__("the notes do not fit the audio; pass follow=True, or move them with Score.fitted")


@dataclass(frozen=True)
class Method:
    """How to separate a recording."""

    follow: bool = False
    offline: bool = False
    latency_ms: float | None = None


def separate(
    audio: ArrayLike,
    rate_hz: float,
    midi: Score | str | os.PathLike[str] | None = None,
    *,
    voices: int | None = None,
    follow: bool = False,
    offline: bool = False,
    latency_ms: float | None = None,
    on: Mapping[str, Item] | None = None,
) -> dict[str, Audio]:
    """Return each part of `midi` by name, and "residual" for what has no note: arrays like `audio` that sum to it.

    `audio` is shaped (frames,) or (frames, channels). With `follow`, `midi` is the written score and the players keep
    their own tempo; without it, notes that plainly do not fit raise `SordinoError`. `offline` looks at the whole
    recording, and otherwise the live method looks at most `latency_ms` ahead. `on` gives parts a plugin or a
    chain each, whose delay is removed. With a number of `voices` in place of `midi`, the parts are "voice1" and so
    on, from high to low, by the pitches that are heard. `latency_ms` is 12 by default, and 72 for voices.

    >>> stems = separate(audio, 48_000, "quartet.mid")
    >>> play_along = audio - stems["violin"]
    """
    if midi is not None and voices is None:
        score = midi if isinstance(midi, Score) else read_score(midi)
        parts = score.parts
    elif midi is None and voices is not None and not follow:
        score, parts = None, voice_names(voices)
    else:
        raise UsageError("give either midi, which can be followed, or a number of voices")
    samples = np.asarray(audio)
    mix, channels = Mix(parts, effects=(on or {}).items()), samples.shape[1] if samples.ndim > 1 else 1
    separator = Separator(score, mix, Method(follow, offline, latency_ms), rate_hz, channels)
    _, *stems = zip(*separator.split([samples]), strict=True)
    return {name: np.concatenate(blocks).reshape(samples.shape) for name, blocks in zip(mix.stems, stems, strict=True)}


def separation_graph(notes: Plugin | None, mix: Mix, latency_ms: float | None) -> Graph:
    """Return a graph that separates along the events of `notes`, or with none by the pitches that it hears.

    Its outputs are the remix, and then each stem.
    """
    graph = Graph()
    if notes is None:  # The masks get their usual delay first, and the pitches the rest.
        most_ms, voices = VOICES_LATENCY_MS if latency_ms is None else latency_ms, len(mix.stems) - 1
        latency_ms = min(most_ms, LATENCY_MS)
        heard = graph.add(Pitch(voices=voices, latency_ms=most_ms - latency_ms), graph.input)
        events = graph.add(MidiNotes(range(voices)), graph.input, events=heard)
    else:
        latency_ms = LATENCY_MS if latency_ms is None else latency_ms
        events = graph.add(notes, graph.input)
    ports = graph.add(Separate(mix.stems[:-1], latency_ms=latency_ms), graph.input, events=events)
    stems = [graph.add_chain(mix.effects.get(name, Chain()), ports[name], prefix=f"{name}.") for name in mix.stems]
    faders = zip(stems, mix.faders_db().items(), strict=True)
    graph.output([graph.add(Gain(db=db), stem, name=name) for stem, (name, db) in faders], *stems)
    return graph


def check_fit(controller: Controller) -> None:
    """Raise `MisfitError` once a running separation has found that its notes are not what is played."""
    listens = {Follower.name, Pitch.name} & set(controller.plan.instances)
    if not listens and controller.state_of(Separate).misfits():
        raise MisfitError


def remarks_on_notes(controller: Controller) -> list[str]:
    """Return what the user should know about a separation that has run."""
    state = controller.state_of(Separate)
    remarks = _remarks_on(state.dropped_notes)
    if Pitch.name in controller.plan.instances:
        remarks += [NO_PITCH] * (state.heard_s == 0)
    elif state.heard_s == 0 and controller.statistics.seconds > UNMET_S:
        remarks.append("no note met any sound, so all is in the residual; check the MIDI and where it starts")
    elif Follower.name in controller.plan.instances and state.misfits():
        remarks.append("the score could not be followed, so the parts are unreliable; check that it is this piece's")
    return remarks


def _remarks_on(dropped: int) -> list[str]:
    return [f"too many notes sounded at once, so {dropped} of them were not separated"] if dropped else []


class Separator:
    """One pass over a recording. Only the offline method holds all of it in memory.

    With no `score` the parts are voices, and `played` knows their notes only if it `keeps_notes`.
    """

    def __init__(
        self, score: Score | None, mix: Mix, method: Method, rate_hz: float, channels: int, *, keeps_notes: bool = False
    ) -> None:
        self._score, self._mix, self._method, self._keeps_notes = score, mix, method, keeps_notes
        self._heard: list[Matrix] = []
        self.remarks: list[str] = []
        if method.offline:  # The engine only cleans the input, and follows it.
            graph = Graph()
            if score and method.follow:
                graph.add(Follower(score), graph.input)
        else:
            notes = None if score is None else Follower(score) if method.follow else ScorePlayer(score)
            graph = separation_graph(notes, mix, method.latency_ms)
        self.stream = graph.open(rate_hz, channels)

    def split(self, blocks: Iterable[ArrayLike], on_progress: Progress = lambda frames: None) -> Iterator[list[Audio]]:
        """Yield blocks of the remix and of each stem, shaped (frames, channels), with the delay removed."""
        return (self._split_offline if self._method.offline else self._split_online)(blocks, on_progress)

    def played(self) -> Score:
        """Return the notes at their times in the recording, once it is split."""
        if self._score is None:
            hop_s = hop_frames_at(self.stream.rate_hz) / self.stream.rate_hz
            return score_of_voices(np.concatenate(self._heard), hop_s, len(self._mix.stems) - 1)
        if self._method.follow:
            return self.stream.controller.state_of(Follower).alignment(self._score)
        return self._score

    def _split_online(self, blocks: Iterable[ArrayLike], on_progress: Progress) -> Iterator[list[Audio]]:
        frames_done = 0
        history = History(self.stream.controller.state_of(Pitch)) if self._keeps_notes and not self._score else None
        for block in self.stream.aligned(in_pieces(blocks, self.stream.rate_hz) if history else blocks):
            if history:
                self._heard.append(history.new_rows())
            check_fit(self.stream.controller)
            on_progress(frames_done := frames_done + len(block))
            yield self._ports_of(block)
        self.remarks += remarks_on_notes(self.stream.controller)

    def _split_offline(self, blocks: Iterable[ArrayLike], on_progress: Progress) -> Iterator[list[Audio]]:
        from sordino.rt.music.offline import separate_offline

        rate_hz, channels = self.stream.rate_hz, self.stream.channels
        cleaned = (block.reshape(-1, channels) for block in self.stream.aligned(blocks))
        audio = np.concatenate([np.zeros((0, channels), np.float32), *cleaned])
        if self._score is None:
            require_rate(rate_hz)
            self._heard = [hear_late(np.array_split(audio, audio.size // BLOCK_SAMPLES + 1), rate_hz)[0]]
            self.remarks += [NO_PITCH] * (not self._heard[0].any())
        result = separate_offline(audio, rate_hz, self.played(), lambda share: on_progress(round(share * len(audio))))
        if result.misfits and self._score and not self._method.follow:
            raise MisfitError
        self.remarks += _remarks_on(result.dropped_notes)
        for name, stem in zip(self._mix.stems, np.hsplit(result.audio, len(self._mix.stems)), strict=True):
            if name in self._mix.effects:
                stem[:] = self._mix.effects[name].render(stem, rate_hz)
        faders = [Chain(Gain(db=db)).open(rate_hz, channels) for db in self._mix.faders_db().values()]
        for block in np.array_split(result.audio, audio.size // BLOCK_SAMPLES + 1):
            stems = self._ports_of(block)
            yield [np.sum([fader.process(stem) for fader, stem in zip(faders, stems, strict=True)], axis=0), *stems]

    def _ports_of(self, block: Audio) -> list[Audio]:
        return [np.ascontiguousarray(port) for port in np.hsplit(block, block.shape[1] // self.stream.channels)]
