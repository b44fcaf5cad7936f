"""The offline separation: the live one, forwards and backwards over a whole recording, and averaged."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from sordino.kernels.harmonic.corrector import VERSION
from sordino.kernels.jit import Struct
from sordino.kernels.jit.struct import ArrayField
from sordino.rt.base.weights import fill_fields
from sordino.rt.engine.stream import Stream
from sordino.rt.graphs.graph import Graph
from sordino.rt.music.score import BEND, Score, key_of
from sordino.rt.plugins.score_player import ScorePlayer
from sordino.rt.plugins.separate import CORRECTOR, LONGEST_DELAY_MS, Separate
from sordino.rt.tasks.music.spool import Spool

BACKWARDS_CORRECTOR = CORRECTOR.with_stem("corrector_backwards")
RING_S, DRUM_RING_S = 0.02, 0.06  # How long a note outlasts its end, and a drum its stroke, besides the room's decay.
EARLY_S, HALL_S, FADE_S = 0.05, 0.8, 0.1  # A pause ends so long before a note, begins so long after one, and fades.
PASSES = (False, 0.15), (True, 0.4), (False, 0.45)  # Whether each runs backwards, and its weight.


def separate_offline(
    audio: Spool, rate_hz: float, score: Score, stems: Sequence[Spool], on_progress: Callable[[int], None]
) -> Iterator[Separate]:
    """Split `audio` into `stems`, for the parts, any others, and the residual. Yield the state after each pass.

    A first pass mostly learns each part's timbre, tuning and place. Two more, backwards in time and forwards, start
    from that and are averaged: going backwards, a note is known before its onset, so the errors differ.
    """
    frames, earlier, has_others = audio.frames, None, len(stems) > len(score.parts) + 1
    drummers = np.setdiff1d(score.notes["part"], score.notes["part"][~score.notes["is_drum"]]).tolist()
    for number, (is_backwards, weight) in enumerate(PASSES):
        notes, turned_s, blocks = score, None, audio.blocks()
        if is_backwards:  # A stroke's ring would come before its note, so the drums stay as the first pass has them.
            notes, turned_s = (
                replace(score, notes=score.notes[~np.isin(score.notes["part"], drummers)]),
                frames / rate_hz,
            )
            drums = (stems[part].blocks(backwards=True) for part in drummers)
            blocks = (
                block - sum(parts) / PASSES[0][1]
                for block, *parts in zip(audio.blocks(backwards=True), *drums, strict=True)
            )
        stream, done = open_pass(notes, rate_hz, audio.channels, earlier, turned_s, has_others=has_others), 0
        for block in stream.aligned(blocks):
            start, in_order = (frames - done - len(block), block[::-1]) if is_backwards else (done, block)
            for part, share in enumerate(np.hsplit(np.float32(weight) * in_order, len(stems))):
                kept = 1 + weight / PASSES[0][1] if is_backwards and part in drummers else 1
                stems[part].write(start, kept * stems[part].read(start, start + len(block)) + share)
            done += len(block)
            on_progress((number * frames + done) // len(PASSES))
        yield (earlier := stream.state_of(Separate))


def set_aside_pauses(audio: Spool, rate_hz: float, score: Score, others: Spool) -> None:
    """Move what lies far from any note to the `others`. The separator would take tuning for a player of its own."""
    starts_s, ends_s = score.notes["start_s"], np.maximum.accumulate(score.notes["end_s"])
    starts_s, ends_s, done = np.append(starts_s, np.inf), np.append(-np.inf, ends_s), 0
    for block in audio.blocks():
        times_s = (done + np.arange(len(block))) / rate_hz
        nexts = np.searchsorted(starts_s, times_s)
        distances_s = np.minimum(starts_s[nexts] - EARLY_S - times_s, times_s - ends_s[nexts] - HALL_S)
        aside = block * (distances_s / FADE_S).clip(0, 1).astype(np.float32)[:, None]
        others.write(done, aside)
        audio.write(done, block - aside)
        done += len(block)


def backwards(score: Score, length_s: float, decay_s: float) -> Score:
    """Return the score of the recording played from its end, in a room whose power has this time constant."""
    forwards = score.notes[score.notes["start_s"] < length_s]
    ends_s = np.minimum(forwards["end_s"], score.next_strikes_s()[score.notes["start_s"] < length_s])
    sounding_until_s = np.where(forwards["is_drum"], forwards["start_s"] + DRUM_RING_S, ends_s + RING_S + decay_s)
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


def open_pass(
    score: Score, rate_hz: float, channels: int, earlier: Separate | None, turned_s: float | None, *, has_others: bool
) -> Stream:
    """Start from what an `earlier` pass has learnt. With `turned_s`, the audio comes backwards from that time."""
    if earlier and turned_s is not None:
        score = backwards(score, turned_s, earlier.separator.masks.room.decay_s())
    graph, names = Graph(), [f"part{part}" for part in range(len(score.parts))]
    plugin = Separate(names, others="others" * has_others, latency_ms=LONGEST_DELAY_MS)
    stems = graph.add(plugin, graph.input, events=graph.add(ScorePlayer(score), graph.input))
    graph.output(*(stems[name] for name in plugin.audio_outputs))
    stream = graph.open(rate_hz, channels)
    separator = stream.state_of(Separate).separator
    if earlier:
        _copy_arrays(earlier.separator.notes.timbres, separator.notes.timbres)
        _copy_arrays(earlier.separator.placement, separator.placement)
        separator.masks.room.decays_s[:] = earlier.separator.masks.room.decays_s
        for name in ("spectra", "strokes"):
            getattr(separator.masks.drums, name)[:] = getattr(earlier.separator.masks.drums, name)
    if turned_s is not None:
        separator.masks.is_backwards = True
        fill_fields(separator.corrector, BACKWARDS_CORRECTOR, VERSION)
    return stream


def _copy_arrays(source: Struct, target: Struct) -> None:
    for name, field in source.fields.items():
        if isinstance(field, ArrayField):
            getattr(target, name)[:] = getattr(source, name)
