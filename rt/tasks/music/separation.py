"""Music split into its parts along a score, or by ear: the graph that does it, and its run over a recording."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from sordino.kernels.jit import Matrix
from sordino.rt.base.errors import UsageError
from sordino.rt.contract.plugin import Plugin
from sordino.rt.engine.stream import Audio
from sordino.rt.graphs.chain import Chain, Item
from sordino.rt.graphs.graph import Graph
from sordino.rt.io.midi.reader import read_score
from sordino.rt.music.note_network import hop_s_at
from sordino.rt.music.score import Score
from sordino.rt.plugins.centred import Centred
from sordino.rt.plugins.follower import Follower
from sordino.rt.plugins.gain import Gain
from sordino.rt.plugins.midi_notes import MidiNotes
from sordino.rt.plugins.mono import Mono
from sordino.rt.plugins.pitch import Pitch, require_rate
from sordino.rt.plugins.score_player import ScorePlayer
from sordino.rt.plugins.separate import Separate
from sordino.rt.tasks.music.findings import (
    NO_PITCH,
    check_fit,
    remarks_on_dropped,
    remarks_on_fit,
    remarks_on_notes,
    require_fit,
)
from sordino.rt.tasks.music.length_limit import require_offline_length, within_offline_limit
from sordino.rt.tasks.music.mix import Mix
from sordino.rt.tasks.music.offline import separate_offline
from sordino.rt.tasks.music.pitches import History, hear_late, in_pieces
from sordino.rt.tasks.music.spool import open_spool
from sordino.rt.tasks.music.voices import score_of_voices, voice_names

LATENCY_MS = float(Separate.parameters["latency_ms"].default)
VOICES_LATENCY_MS = 72.0  # Lets the pitches arrive in time.
Progress = Callable[[int], None]  # Hears how many of the recording's frames are done.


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
        parts, track_names = score.parts, score.track_names
    elif midi is None and voices is not None and not follow:
        score, parts, track_names = None, voice_names(voices), ()
    else:
        raise UsageError("give either midi, which can be followed, or a number of voices")
    samples = np.atleast_1d(audio)
    mix = Mix(parts, track_names, effects=(on or {}).items())
    channels = samples.shape[1] if samples.ndim > 1 else 1
    separator = Separator(score, mix, Method(follow, offline, latency_ms), rate_hz, channels)
    if offline:
        require_offline_length(len(samples), rate_hz)
    stems, done = {name: np.empty(samples.shape, np.float32) for name in mix.stems}, 0
    for remix, *blocks in separator.split(in_pieces([samples], rate_hz)):
        for stem, block in zip(stems.values(), blocks, strict=True):
            stem.reshape(-1, channels)[done : done + len(block)] = block
        done += len(remix)
    for remark in separator.remarks:
        logging.getLogger("sordino").warning(remark)
    return stems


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


class Separator:
    """Splits one recording, in memory that does not grow with it unless the offline method has no `scratch` folder.

    With no `score` the parts are voices, and `played` knows their notes only if it `keeps_notes`.
    """

    def __init__(
        self,
        score: Score | None,
        mix: Mix,
        method: Method,
        rate_hz: float,
        channels: int,
        *,
        keeps_notes: bool = False,
        scratch: Path | None = None,
    ) -> None:
        self._score, self._mix, self._method = score, mix, method
        self._keeps_notes, self._scratch = keeps_notes, scratch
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
            return score_of_voices(np.concatenate(self._heard), hop_s_at(self.stream.rate_hz), len(self._mix.stems) - 1)
        if self._method.follow:
            return self.stream.state_of(Follower).alignment(self._score)
        return self._score

    def _split_online(self, blocks: Iterable[ArrayLike], on_progress: Progress) -> Iterator[list[Audio]]:
        frames_done = 0
        history = History(self.stream.state_of(Pitch)) if self._keeps_notes and not self._score else None
        for block in self.stream.aligned(in_pieces(blocks, self.stream.rate_hz) if history else blocks):
            if history:
                self._heard.append(history.new_rows())
            check_fit(self.stream)
            on_progress(frames_done := frames_done + len(block))
            yield self._ports_of(block)
        self.remarks += remarks_on_notes(self.stream, self._mix.stems)

    def _split_offline(self, blocks: Iterable[ArrayLike], on_progress: Progress) -> Iterator[list[Audio]]:
        rate_hz, channels = self.stream.rate_hz, self.stream.channels
        with ExitStack() as stack:
            audio = stack.enter_context(open_spool(self._scratch, channels))
            stems = [stack.enter_context(open_spool(self._scratch, channels)) for _ in self._mix.stems]
            audio.fill(within_offline_limit(self.stream.aligned(blocks), rate_hz))
            if self._score is None:
                require_rate(rate_hz)
                centred = Chain(Mono(), Centred()).open(rate_hz, channels).aligned(audio.blocks())
                self._heard = list(hear_late(centred, rate_hz))
                self.remarks += [NO_PITCH] * (not any(rows.any() for rows in self._heard))
            for number, state in enumerate(separate_offline(audio, rate_hz, self.played(), stems, on_progress)):
                if self._score and number == 0:  # This pass hears the recording as the live method does.
                    if not self._method.follow:
                        require_fit(state)
                    self.remarks += remarks_on_fit(state, self._mix.stems, self._method.follow)
            self.remarks += remarks_on_dropped(state)
            for name, stem in zip(self._mix.stems, stems, strict=True):
                if name in self._mix.effects:
                    stem.fill(self._mix.effects[name].open(rate_hz, channels).aligned(stem.blocks()))
            faders = [Chain(Gain(db=db)).open(rate_hz, channels) for db in self._mix.faders_db().values()]
            for parts in zip(*(stem.blocks() for stem in stems), strict=True):
                yield [np.sum([fader.process(part) for fader, part in zip(faders, parts, strict=True)], axis=0), *parts]

    def _ports_of(self, block: Audio) -> list[Audio]:
        return np.hsplit(block, block.shape[1] // self.stream.channels)
