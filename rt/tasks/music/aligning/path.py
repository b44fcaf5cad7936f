"""Which chords were played, in which order, and roughly when."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sordino.kernels.following.listening import BURST, ROW, SOUNDING, UNREST
from sordino.kernels.following.viterbi import FRAME_S, FRAME_STEPS, IMPOSSIBLE, LEAST_BURST, PathSearch
from sordino.kernels.jit import Floats, Ints, Matrix
from sordino.rt.compiled.native import load_methods
from sordino.rt.music.chords import chords_from
from sordino.rt.music.jumps import chord_jumps
from sordino.rt.music.score import Score
from sordino.rt.tasks.music.aligning.hearing import Hearing

# A chord from its onset to the next or to a pause, in steps. Its lead is by how much it fits better than a pause.
VISIT = np.dtype([("chord", "i8"), ("start", "f8"), ("end", "f8"), ("lead", "f8"), ("unrest", "f8")])
Visits = NDArray[np.void]  # Those of a take have no jump between them, but for repeats.

JUMP_COST, BAR_JUMP_COST, TOP_JUMP_COST = 45, 40, 25  # To any chord, to a bar's first, and to the score's first.
JUDGED_FRAMES = 30  # Of a chord, which may die away after them.
SAMPLE_FRAMES = 250  # Keys are compared on stretches of this length: ...
LEAST_SAMPLES, SAMPLED_SHARE = 4, 0.15  # ... so many, or this share of the recording.


class Path(NamedTuple):
    takes: list[Visits]
    gain: float  # Its log likelihood over that of one long pause.


def find_path(hearing: Hearing, score: Score) -> Path:
    """Return the best path.

    The choices of all frames would not fit in memory. So the search saves its state now and then on the way forwards,
    and runs each stretch again on the way back.
    """
    search, frames = _new_search(hearing, score), hearing.rows.frames // FRAME_STEPS
    stretch = math.isqrt(frames) + 1
    states, pause_fits, saved = np.zeros(frames, np.int64), np.zeros(frames, np.float32), []

    for first in range(0, frames, stretch):
        saved.append((first, search.totals.copy(), search.ages.copy()))
        _run(search, hearing, first, stretch)
    state, gain = int(search.totals.argmax()), search.gain
    for first, search.totals, search.ages in reversed(saved):
        sources = _run(search, hearing, first, stretch)
        pause_fits[first : first + stretch] = search.pause_fits
        for frame in reversed(range(len(sources))):
            states[first + frame], state = state, int(sources[frame, state])

    visits, count = _visits(hearing, states, pause_fits), hearing.chords.count
    lasts, chords = visits["chord"][:-1], visits["chord"][1:]
    is_repeat = np.isin(lasts * count + chords, search.repeats_from * count + search.repeats_to)
    takes = np.split(visits, 1 + np.flatnonzero((chords != lasts + 1) & ~is_repeat))
    return Path(takes if len(visits) else [], gain)


def sampled_gain(hearing: Hearing, score: Score) -> float:
    """Return the gain of the best path through stretches from all over the recording."""
    search, firsts = _new_search(hearing, score), range(0, hearing.rows.frames // FRAME_STEPS, SAMPLE_FRAMES)
    count = min(max(LEAST_SAMPLES, round(SAMPLED_SHARE * len(firsts))), len(firsts))
    for index in range(count):
        _run(search, hearing, firsts[(2 * index + 1) * len(firsts) // (2 * count)], SAMPLE_FRAMES)
    return search.gain


def chance_gain(hearing: Hearing, score: Score) -> float:
    """Return the gain of the score played backwards, which has the same chords and is another piece."""
    search = _new_search(hearing, score)
    search.is_backwards, search.lengths[1:] = True, search.lengths[:0:-1]
    for first in range(0, hearing.rows.frames // FRAME_STEPS, SAMPLE_FRAMES):
        _run(search, hearing, first, SAMPLE_FRAMES)
    return search.gain


def _run(search: PathSearch, hearing: Hearing, first: int, frames: int) -> Matrix:
    """Search so many more frames, and return their sources."""
    frames = min(frames, hearing.rows.frames // FRAME_STEPS - first)
    rows = hearing.rows.read(first * FRAME_STEPS, (first + frames) * FRAME_STEPS)
    search.heard, search.pause_fits = rows.reshape(-1, FRAME_STEPS, ROW).mean(axis=1), np.zeros(frames, np.float32)
    if len(search.sources) < frames:
        search.sources = np.zeros((frames, len(search.totals)), np.float32)
    load_methods(PathSearch, ["run"]).functions["run"](search.address)
    return search.sources[:frames]


def _new_search(hearing: Hearing, score: Score) -> PathSearch:
    search, count, starts_s = PathSearch(), hearing.chords.count, hearing.chords.starts_s
    search.chords = hearing.chords
    search.lengths = np.maximum(np.diff(starts_s) / FRAME_S, 1, dtype=np.float32)
    search.jump_costs = np.full(count, JUMP_COST, np.float32)
    bar_chords = chords_from(score.bar_starts_s, starts_s)
    search.jump_costs[bar_chords[bar_chords < count]] = BAR_JUMP_COST
    search.jump_costs[1:2] = TOP_JUMP_COST
    search.repeats_from, search.repeats_to = chord_jumps(score, starts_s).T
    search.has_stroke, search.drum_chords = hearing.has_stroke.astype(int), np.flatnonzero(hearing.has_only_drums)[1:]
    search.totals = np.where(np.arange(2 * count) == 1, 0, IMPOSSIBLE)  # All start in the pause before the music.
    search.ages, search.fits, search.onsets = np.zeros((3, count), np.float32)
    search.offers, search.offer_sources = np.zeros((2, count + 1), np.float32)
    return search


def _visits(hearing: Hearing, states: Ints, pause_fits: Floats) -> Visits:
    edges = np.flatnonzero(np.diff(states, prepend=-1, append=-1))
    is_sounding = states[edges[:-1]] % 2 == 0
    starts, ends = edges[:-1][is_sounding], edges[1:][is_sounding]
    visits = np.zeros(len(starts), VISIT)
    visits["chord"], visits["start"], visits["end"] = states[starts] // 2, starts * FRAME_STEPS, ends * FRAME_STEPS
    for visit, start, end in zip(visits, starts, np.minimum(ends, starts + JUDGED_FRAMES), strict=True):
        rows = hearing.rows.read(start * FRAME_STEPS, end * FRAME_STEPS)
        fits = hearing.correlation(hearing.members(visit["chord"]), hearing.chords.held_weights, rows, SOUNDING)
        visit["lead"], visit["unrest"] = fits.mean() - pause_fits[start:end].mean(), rows[:, UNREST].mean()
        if hearing.has_only_drums[visit["chord"]]:
            visit["lead"], visit["unrest"] = rows[: 2 * FRAME_STEPS, BURST].max() - LEAST_BURST, 0
    return visits
