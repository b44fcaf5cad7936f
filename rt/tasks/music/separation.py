"""Music split into its parts along a score, or by ear: the graph that does it, and its run over a recording."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sordino.kernels.jit import Matrix
from sordino.kernels.pitch.voices import VoiceRun
from sordino.rt.base.errors import UsageError
from sordino.rt.base.remarks import remark
from sordino.rt.compiled.native import new_run
from sordino.rt.engine.running_graph import RunningGraph
from sordino.rt.engine.stream import Audio
from sordino.rt.graphs.chain import Chain, Item
from sordino.rt.graphs.graph import Graph
from sordino.rt.io.midi.reader import read_score
from sordino.rt.music.alignment import Alignment
from sordino.rt.music.note_network import hop_s_at
from sordino.rt.music.score import BEND, NOTE, Score
from sordino.rt.plugins.midi_notes import MidiNotes
from sordino.rt.plugins.mono import Centred, Mono
from sordino.rt.plugins.pitch import LEAST_BEND_SEMITONES, VELOCITY, Pitch, require_rate
from sordino.rt.plugins.remix import Remix
from sordino.rt.plugins.separate import (
    Advice,
    Separate,
    remark_on_dropped,
    remark_on_fit,
    require_fit,
)
from sordino.rt.tasks.music.aligning.aligner import align_spool
from sordino.rt.tasks.music.passes import separate_offline, set_aside_pauses
from sordino.rt.tasks.music.pitches import History, hear_late, in_pieces, require_voice_count
from sordino.rt.tasks.music.spool import open_spool, require_offline_length, within_offline_limit

LATENCY_MS = float(Separate.parameters["latency_ms"].default)
VOICES_LATENCY_MS = 72.0  # Lets the pitches arrive in time.
NO_PITCH = "no pitch was heard, so all is in the residual"
Progress = Callable[[int], None]  # Hears how many of the recording's frames are done.


class Separation:
    """The `separate` plugin with these `settings`, or a number of `voices` by ear, and effects on its stems.

    The outputs of `graph` are the remix, and then each stem. Several effects on one stem run in a row.
    """

    def __init__(
        self,
        *,
        voices: int | None = None,
        offline: bool = False,
        latency_ms: float | None = None,
        on: Iterable[tuple[str, Item]] = (),
        solo: Iterable[str] = (),
        mute: Iterable[str] = (),
        gains_db: Iterable[tuple[str, float]] = (),
        advice: Advice | None = None,
        **settings: Any,
    ) -> None:
        self.score: Score | None = settings.get("score")
        self.is_offline, self.is_followed = offline, bool(settings.get("follow"))
        parts = Separate.class_for(settings).stems[:-1] if voices is None else voice_names(voices)
        if voices is not None and settings.get("others"):
            raise UsageError("by ear no part has notes, so there are no others; leave them out, or give the notes")
        mixer, tracks = Remix.for_parts(parts), self.score.track_names if self.score else ()
        levels: dict[str, Any] = mixer.switched_on("solo", solo, tracks) | mixer.switched_on("mute", mute, tracks)
        for name, gain_db in gains_db:
            key = f"{mixer.keys[mixer.stem_named(name, tracks)]}_db"
            levels[key] = mixer.parameters[key].encode(mixer.parameters[key].about, gain_db)
        self.stems, self.remix, self.effects = mixer.stems, mixer(**levels), dict[str, Chain]()
        for name, effect in on:
            stem = mixer.stem_named(name, tracks)
            self.effects[stem] = Chain(*self.effects.get(stem, Chain()).items, effect)

        self.graph = graph = Graph()
        has_remix = voices is None and not self.effects  # Otherwise the plugin's own is of no use.
        if voices is None:
            plugin = Separate(latency_ms=LATENCY_MS if latency_ms is None else latency_ms, **settings, **levels)
            ports = graph.add(plugin, graph.input)
        else:  # The masks get their usual delay first, and the pitches the rest.
            most_ms = VOICES_LATENCY_MS if latency_ms is None else latency_ms
            plugin = Separate(parts, latency_ms=min(most_ms, LATENCY_MS))
            heard = graph.add(Pitch(voices=voices, latency_ms=most_ms - plugin.latency_ms), graph.input)
            notes = graph.add(MidiNotes(range(voices)), graph.input, events=heard)
            ports = graph.add(plugin, graph.input, events=notes)
        self.advice = plugin.advice = advice or plugin.advice
        stems = [
            graph.add_chain(self.effects.get(name, Chain()), ports[name], prefix=f"{name}.") for name in self.stems
        ]
        graph.output(ports if has_remix else graph.add(self.remix, *stems), *stems)
        self.remix_name = plugin.name if has_remix else Remix.name  # Of the plugin that makes the remix.

    @property
    def factors(self) -> list[float]:
        """Those of the stems in the remix, at the start."""
        return [self.remix.faders.factor(stem) for stem in range(len(self.stems))]

    def remark_on_voices(self, running: RunningGraph) -> None:
        if not (state := running.state_of(Separate)).stems:
            remark_on_dropped(state.separator)
            remark(*[NO_PITCH] * (not state.separator.judge.heard_s))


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
    others: str = "",
) -> dict[str, Audio]:
    """Return each part of `midi` by name, and "residual" for what has no note: arrays like `audio` that sum to it.

    `audio` is shaped (frames,) or (frames, channels). With `follow`, `midi` is the written score and the players keep
    their own tempo; without it, notes that plainly do not fit raise `SordinoError`. `offline` looks at the whole
    recording, and follows as `align` does. Otherwise the live method looks at most `latency_ms` ahead. `on` gives parts
    a plugin or a chain each, whose delay is removed. With a number of `voices` in place of `midi`, the parts are
    "voice1" and so on, from high to low, by the pitches that are heard. `latency_ms` is 12, or 72 for voices.
    `others` names a stem for the players, singers and talkers who have no notes. It gets much of the noise too.

    >>> stems = separate(audio, 48_000, "quartet.mid")
    >>> play_along = audio - stems["violin"]
    """
    if (midi is None) == (voices is None) or (follow and midi is None):
        raise UsageError("give either midi, which can be followed, or a number of voices")
    score = midi.sustained() if isinstance(midi, Score) else None if midi is None else read_score(midi)
    separation = Separation(
        score=score,
        voices=voices,
        follow=bool(follow),
        offline=offline,
        latency_ms=latency_ms,
        on=(on or {}).items(),
        others=others,
    )
    samples = np.atleast_1d(audio)
    channels = samples.shape[1] if samples.ndim > 1 else 1
    separator = Separator(separation, rate_hz, channels)
    if offline:
        require_offline_length(len(samples), rate_hz)
    stems, done = {name: np.empty(samples.shape, np.float32) for name in separation.stems}, 0
    for remix, *blocks in separator.split(in_pieces([samples], rate_hz)):
        for stem, block in zip(stems.values(), blocks, strict=True):
            stem.reshape(-1, channels)[done : done + len(block)] = block
        done += len(remix)
    return stems


class Separator:
    """Splits one recording, in memory that does not grow with it unless the offline method has no `scratch` folder.

    With no `score` the parts are voices, and `played` knows their notes only if it `keeps_notes`.
    """

    def __init__(
        self,
        separation: Separation,
        rate_hz: float,
        channels: int,
        *,
        keeps_notes: bool = False,
        scratch: Path | None = None,
    ) -> None:
        self._separation, self._score, self._stems = separation, separation.score, separation.stems
        self._keeps_notes, self._scratch = keeps_notes, scratch
        self._heard: list[Matrix] = []
        self.alignment: Alignment | None = None  # Of a score that is followed offline, once the recording is read.
        graph = Graph() if separation.is_offline else separation.graph  # Offline, it only cleans the input.
        self.stream = graph.open(rate_hz, channels)

    def split(self, blocks: Iterable[ArrayLike], on_progress: Progress = lambda frames: None) -> Iterator[list[Audio]]:
        """Yield blocks of the remix and of each stem, shaped (frames, channels), with the delay removed."""
        return (self._split_offline if self._separation.is_offline else self._split_online)(blocks, on_progress)

    def played(self) -> Score:
        """Return the notes at their times in the recording, once it is split."""
        if self._score is None:
            return score_of_voices(np.concatenate(self._heard), hop_s_at(self.stream.rate_hz), len(self._stems) - 1)
        if not self._separation.is_followed:
            return self._score
        if self.alignment:
            return self.alignment.played
        return self.stream.state_of(Separate).follower.alignment(self._score)

    def _split_online(self, blocks: Iterable[ArrayLike], on_progress: Progress) -> Iterator[list[Audio]]:
        frames_done = 0
        history = History(self.stream.state_of(Pitch)) if self._keeps_notes and not self._score else None
        for block in self.stream.aligned(in_pieces(blocks, self.stream.rate_hz) if history else blocks):
            if history:
                self._heard.append(history.new_rows())
            on_progress(frames_done := frames_done + len(block))
            yield np.hsplit(block, 1 + len(self._stems))
        self._separation.remark_on_voices(self.stream)

    def _split_offline(self, blocks: Iterable[ArrayLike], on_progress: Progress) -> Iterator[list[Audio]]:
        rate_hz, channels = self.stream.rate_hz, self.stream.channels
        with ExitStack() as stack:
            audio = stack.enter_context(open_spool(self._scratch, channels))
            stems = [stack.enter_context(open_spool(self._scratch, channels)) for _ in self._stems]
            audio.fill(within_offline_limit(self.stream.aligned(blocks), rate_hz))
            if self._score is None:
                require_rate(rate_hz)
                centred = Chain(Mono(), Centred()).open(rate_hz, channels).aligned(audio.blocks())
                self._heard = list(hear_late(centred, rate_hz))
                if not any(rows.any() for rows in self._heard):
                    remark(NO_PITCH)
            elif self._separation.is_followed:
                self.alignment = align_spool(audio, rate_hz, self._score, self._scratch, self._separation.advice.notes)
                remark(*self.alignment.findings())
                set_aside_pauses(audio, rate_hz, self.alignment.played, stems[len(self._score.parts)])
            for number, state in enumerate(separate_offline(audio, rate_hz, self.played(), stems, on_progress)):
                if self._score and number == 0:  # This pass hears the recording as the live method does.
                    if not self._separation.is_followed:
                        require_fit(state.separator, self._separation.advice, has_ended=True)
                    remark_on_fit(state.separator, self._stems[:-1], self._separation.is_followed)
            remark_on_dropped(state.separator)
            for name, stem in zip(self._stems, stems, strict=True):
                if name in self._separation.effects:
                    stem.fill(self._separation.effects[name].open(rate_hz, channels).aligned(stem.blocks()))
            factors = np.array(self._separation.factors, np.float32)
            for parts in zip(*(stem.blocks() for stem in stems), strict=True):
                yield [np.sum([factor * part for factor, part in zip(factors, parts, strict=True)], axis=0), *parts]


def voice_names(count: int) -> tuple[str, ...]:
    require_voice_count(count)
    return tuple(f"voice{number}" for number in range(1, count + 1))


def score_of_voices(rows: Matrix, hop_s: float, count: int) -> Score:
    """Deal out a row of pitches a hop, as the `pitch` plugin does."""
    run, library = new_run(VoiceRun, count)
    run.heard = rows
    run.keys, run.pitches = np.zeros((2, len(rows), count), np.float32)
    library.functions["run"](run.address)
    notes, bends = [], []
    for voice, (keys, pitches) in enumerate(zip(run.keys.T.astype(int), run.pitches.T, strict=True)):
        changes = np.flatnonzero(np.diff(keys, prepend=0, append=0)).tolist()
        for start, end in itertools.pairwise(changes):
            if key := keys[start]:
                notes.append((start * hop_s, end * hop_s, voice, key, VELOCITY, False))
                sent = 0.0
                for hop, pitch in enumerate(pitches[start:end].tolist(), start):
                    if abs(pitch - sent) >= LEAST_BEND_SEMITONES:
                        bends.append((hop * hop_s, voice, key, round(100 * (pitch - key))))
                        sent = pitch
    return Score(voice_names(count), np.sort(np.array(notes, NOTE)), np.sort(np.array(bends, BEND)))
