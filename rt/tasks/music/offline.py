"""Separation with the whole recording in hand, on the live separator's kernels.

A first pass mostly learns each part's timbre, tuning and place. Two more, one backwards in time and one forwards, start
from that knowledge and are averaged: going backwards, a note is known before its onset, so the errors differ.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from sordino.kernels.jit import Struct
from sordino.kernels.jit.struct import ArrayField
from sordino.rt.engine.stream import Stream
from sordino.rt.graphs.graph import Graph
from sordino.rt.music.score import BEND, Score, key_of
from sordino.rt.plugins.score_player import ScorePlayer
from sordino.rt.plugins.separate import LONGEST_DELAY_MS, Separate
from sordino.rt.tasks.music.spool import Spool

RING_S, DRUM_RING_S = 0.04, 0.1  # How long a note outlasts its end, and a drum its stroke.
PASSES = (False, 0.15), (True, 0.4), (False, 0.45)  # Whether each runs backwards, and its weight.


def separate_offline(
    audio: Spool, rate_hz: float, score: Score, stems: Sequence[Spool], on_progress: Callable[[int], None]
) -> Iterator[Separate]:
    """Split `audio` into `stems`, one for each part and the residual. Yield the separator's state after each pass."""
    frames, earlier = audio.frames, None
    for number, (is_backwards, weight) in enumerate(PASSES):
        stream = _open(backwards(score, frames / rate_hz) if is_backwards else score, rate_hz, audio.channels)
        state, done = stream.state_of(Separate), 0
        if earlier:
            _copy_arrays(earlier.separator.notes.timbres, state.separator.notes.timbres)
            _copy_arrays(earlier.separator.placement, state.separator.placement)
        for block in stream.aligned(audio.blocks(backwards=is_backwards)):
            start, in_order = (frames - done - len(block), block[::-1]) if is_backwards else (done, block)
            for stem, share in zip(stems, np.hsplit(np.float32(weight) * in_order, len(stems)), strict=True):
                stem.write(start, stem.read(start, start + len(block)) + share)
            done += len(block)
            on_progress((number * frames + done) // len(PASSES))
        yield state
        earlier = state


def backwards(score: Score, length_s: float) -> Score:
    """Return the score of the recording played from its end."""
    forwards = score.notes[score.notes["start_s"] < length_s]
    ends_s = np.minimum(forwards["end_s"], score.next_strikes_s()[score.notes["start_s"] < length_s])
    sounding_until_s = np.where(forwards["is_drum"], forwards["start_s"] + DRUM_RING_S, ends_s + RING_S)
    notes = forwards.copy()
    notes["start_s"], notes["end_s"] = np.maximum(length_s - sounding_until_s, 0), length_s - forwards["start_s"]
    # Backwards, a note starts with its last bend, and each bend gives way to the one before it.
    bends = []
    for key in np.unique(key_of(score.bends)):
        own = score.bends[key_of(score.bends) == key]
        for index in np.flatnonzero((key_of(forwards) == key) & ~forwards["is_drum"]):
            first, end = np.searchsorted(own["time_s"], (forwards["start_s"][index], min(ends_s[index], length_s)))
            if end > first:
                undone = np.append(own[first:end], own[first : first + 1])
                undone["time_s"] = np.append(length_s - own["time_s"][first:end], notes["start_s"][index])
                undone["cents"] = np.append(0, own["cents"][first:end])
                bends.append(undone[undone["time_s"] < notes["end_s"][index]])
    moves = np.concatenate([np.zeros(0, BEND), *bends])
    return Score(score.parts, np.sort(notes, order="start_s"), np.sort(moves, order="time_s"))


def _open(score: Score, rate_hz: float, channels: int) -> Stream:
    graph, plugin = Graph(), Separate(score.parts, latency_ms=LONGEST_DELAY_MS)
    stems = graph.add(plugin, graph.input, events=graph.add(ScorePlayer(score), graph.input))
    graph.output(*(stems[name] for name in plugin.audio_outputs))
    return graph.open(rate_hz, channels)


def _copy_arrays(source: Struct, target: Struct) -> None:
    for name, field in source.fields.items():
        if isinstance(field, ArrayField):
            getattr(target, name)[:] = getattr(source, name)
