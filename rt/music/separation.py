"""Music split into its parts along a score: the graph that does it, and its run over a recording."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sordino.rt.control import Controller
from sordino.rt.errors import SordinoError
from sordino.rt.graph import Chain, Graph, Item
from sordino.rt.io.audiofile.formats import BLOCK_SAMPLES
from sordino.rt.io.midi.reader import read_score
from sordino.rt.music.mix import Mix
from sordino.rt.music.score import Score
from sordino.rt.plugin import Plugin
from sordino.rt.plugins.follower import Follower
from sordino.rt.plugins.gain import Gain
from sordino.rt.plugins.score_player import ScorePlayer
from sordino.rt.plugins.separate import Separate
from sordino.rt.stream import Audio

LATENCY_MS = float(Separate.parameters["latency_ms"].default)
UNMET_S = 5  # A shorter run may simply have ended before the music began.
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
    latency_ms: float = LATENCY_MS


def separate(
    audio: ArrayLike,
    rate_hz: float,
    midi: Score | str | os.PathLike[str],
    *,
    follow: bool = False,
    offline: bool = False,
    latency_ms: float = LATENCY_MS,
    on: Mapping[str, Item] | None = None,
) -> dict[str, Audio]:
    """Return each part of `midi` by name, and "residual" for what has no note: arrays like `audio` that sum to it.

    `audio` is shaped (frames,) or (frames, channels). With `follow`, `midi` is the written score and the players keep
    their own tempo; without it, notes that plainly do not fit raise `SordinoError`. `offline` looks at the whole
    recording, and otherwise the live method looks at most `latency_ms` ahead. `on` gives parts a plugin or a
    chain each, whose delay is removed.

    >>> stems = separate(audio, 48_000, "quartet.mid")
    >>> play_along = audio - stems["violin"]
    """
    score, samples = midi if isinstance(midi, Score) else read_score(midi), np.asarray(audio)
    mix, channels = Mix(score.parts, effects=(on or {}).items()), samples.shape[1] if samples.ndim > 1 else 1
    separator = Separator(score, mix, Method(follow, offline, latency_ms), rate_hz, channels)
    _, *stems = zip(*separator.split([samples]), strict=True)
    return {name: np.concatenate(blocks).reshape(samples.shape) for name, blocks in zip(mix.stems, stems, strict=True)}


def separation_graph(notes: Plugin, mix: Mix, latency_ms: float) -> Graph:
    """Return a graph that separates along the events of `notes`. Its outputs are the remix, and then each stem."""
    graph = Graph()
    events = graph.add(notes, graph.input)
    ports = graph.add(Separate(mix.stems[:-1], latency_ms=latency_ms), graph.input, events=events)
    stems = [graph.add_chain(mix.effects.get(name, Chain()), ports[name], prefix=f"{name}.") for name in mix.stems]
    faders = zip(stems, mix.faders_db().items(), strict=True)
    graph.output([graph.add(Gain(db=db), stem, name=name) for stem, (name, db) in faders], *stems)
    return graph


def check_fit(controller: Controller) -> None:
    """Raise `MisfitError` once a running separation has found that its notes are not what is played."""
    if Follower.name not in controller.plan.instances and controller.state_of(Separate).misfits():
        raise MisfitError


def remarks_on_notes(controller: Controller) -> list[str]:
    """Return what the user should know about a separation that has run."""
    state = controller.state_of(Separate)
    remarks = _remarks_on(state.dropped_notes)
    if state.heard_s == 0 and controller.statistics.seconds > UNMET_S:
        remarks.append("no note met any sound, so all is in the residual; check the MIDI and where it starts")
    elif Follower.name in controller.plan.instances and state.misfits():
        remarks.append("the score could not be followed, so the parts are unreliable; check that it is this piece's")
    return remarks


def _remarks_on(dropped: int) -> list[str]:
    return [f"too many notes sounded at once, so {dropped} of them were not separated"] if dropped else []


class Separator:
    """One pass over a recording. Only the offline method holds all of it in memory."""

    def __init__(self, score: Score, mix: Mix, method: Method, rate_hz: float, channels: int) -> None:
        self._score, self._mix, self._method = score, mix, method
        self.remarks: list[str] = []
        if method.offline:  # The engine only cleans the input, and follows it.
            graph = Graph()
            if method.follow:
                graph.add(Follower(score), graph.input)
        else:
            graph = separation_graph(Follower(score) if method.follow else ScorePlayer(score), mix, method.latency_ms)
        self.stream = graph.open(rate_hz, channels)

    def split(self, blocks: Iterable[ArrayLike], on_progress: Progress = lambda frames: None) -> Iterator[list[Audio]]:
        """Yield blocks of the remix and of each stem, shaped (frames, channels), with the delay removed."""
        return (self._split_offline if self._method.offline else self._split_online)(blocks, on_progress)

    def played(self) -> Score:
        """Return the notes at their times in the recording, once it is split."""
        if self._method.follow:
            return self.stream.controller.state_of(Follower).alignment(self._score)
        return self._score

    def _split_online(self, blocks: Iterable[ArrayLike], on_progress: Progress) -> Iterator[list[Audio]]:
        frames_done = 0
        for block in self.stream.aligned(blocks):
            check_fit(self.stream.controller)
            on_progress(frames_done := frames_done + len(block))
            yield self._ports_of(block)
        self.remarks += remarks_on_notes(self.stream.controller)

    def _split_offline(self, blocks: Iterable[ArrayLike], on_progress: Progress) -> Iterator[list[Audio]]:
        from sordino.rt.music.offline import separate_offline

        rate_hz, channels = self.stream.rate_hz, self.stream.channels
        cleaned = (block.reshape(-1, channels) for block in self.stream.aligned(blocks))
        audio = np.concatenate([np.zeros((0, channels), np.float32), *cleaned])
        result = separate_offline(audio, rate_hz, self.played(), lambda share: on_progress(round(share * len(audio))))
        if result.misfits and not self._method.follow:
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
