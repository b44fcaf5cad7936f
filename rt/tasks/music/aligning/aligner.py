"""From a recording and its written score to their `Alignment`."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from sordino.kernels.following.chords import TOGETHER_S
from sordino.kernels.jit import Doubles, Ints
from sordino.rt.base.errors import MisfitError
from sordino.rt.graphs.graph import Graph
from sordino.rt.io.midi.reader import read_score
from sordino.rt.music.alignment import Alignment
from sordino.rt.music.pitching import Pitching
from sordino.rt.music.score import Score
from sordino.rt.tasks.music.aligning.hearing import Hearing
from sordino.rt.tasks.music.aligning.keys import path_in_key
from sordino.rt.tasks.music.aligning.notes import first_passes, played_bends, played_notes, seconds_of
from sordino.rt.tasks.music.aligning.onsets import refined
from sordino.rt.tasks.music.aligning.path import Visits
from sordino.rt.tasks.music.aligning.trust import trusted_takes
from sordino.rt.tasks.music.pitches import in_pieces
from sordino.rt.tasks.music.spool import Spool, open_spool, require_offline_length

MISFIT_SHARE = 0.2  # Of the usual lead: a bar with less does not fit.


def align(audio: ArrayLike, rate_hz: float, score: Score | str | os.PathLike[str]) -> Alignment:
    """Find where each note of the written `score` is played in `audio`, shaped (frames,) or (frames, channels).

    The players may take or skip repeats, stop, talk and start again anywhere. A recording of another piece raises
    `SordinoError`.

    >>> alignment = align(audio, 48_000, "quartet.mid")
    >>> stems = separate(audio, 48_000, alignment.played, offline=True)
    """
    score, samples = score.sustained() if isinstance(score, Score) else read_score(score), np.atleast_1d(audio)
    stream = Graph().open(rate_hz, samples.shape[1] if samples.ndim > 1 else 1)  # It only cleans the input.
    require_offline_length(len(samples), rate_hz)
    with open_spool(None, stream.channels) as spool:
        spool.fill(stream.aligned(in_pieces([samples], rate_hz)))
        return align_spool(spool, rate_hz, score)


def align_spool(
    audio: Spool, rate_hz: float, score: Score, scratch: Path | None = None, notes_name: str = "the notes"
) -> Alignment:
    """What is heard is kept in the folder `scratch`, or else in memory."""
    with Hearing(score, rate_hz, scratch) as hearing:
        hearing.listen_to(audio)
        takes = [refined(hearing, take) for take in trusted_takes(hearing, score, path_in_key(hearing, score))]
        if not takes:
            advice = "check that the score is this piece's, and has the parts that are played"
            raise MisfitError(f"{notes_name} were not found in the audio; {advice}")
        pitching = Pitching.of(hearing.usual_cents, hearing.shifts.tolist())
        sounding = Pitching(0, tuple(hearing.shifts.tolist())).sounding(score)
        notes, indices = played_notes(hearing, sounding, takes)
    misfits_s, misfit_bars = _misfits(hearing, score, takes)
    return Alignment(
        score=score,
        played=Score(score.parts, notes, played_bends(hearing, sounding, notes, indices)),
        first_passes=first_passes(sounding, notes, indices, audio.frames / rate_hz),
        pitching=pitching,
        takes_s=[run for take in takes for run in _runs_s(hearing, take)],
        misfits_s=misfits_s,
        misfit_bars=misfit_bars,
        unheard_bars=_unheard_bars(hearing, score, takes),
    )


def _runs_s(hearing: Hearing, take: Visits) -> list[Doubles]:
    """Split a take where it takes or skips a repeat, and end each run with the end of its last chord."""
    return [
        np.column_stack(
            [
                seconds_of(hearing, np.append(run["start"], run["end"][-1])),
                hearing.chords.starts_s[run["chord"][0] : run["chord"][-1] + 2],
            ]
        )
        for run in np.split(take, 1 + np.flatnonzero(np.diff(take["chord"]) != 1))
    ]


def _played_bars(hearing: Hearing, score: Score, chords: Ints) -> Ints:
    return np.maximum(np.searchsorted(score.bar_starts_s, hearing.chords.starts_s[chords] + TOGETHER_S) - 1, 0)


def _misfits(hearing: Hearing, score: Score, takes: list[Visits]) -> tuple[Doubles, list[int]]:
    least_lead = MISFIT_SHARE * np.median(np.concatenate(takes)["lead"])
    spans, numbers = [], set[int]()
    for take in takes:
        bars = _played_bars(hearing, score, take["chord"])
        firsts = np.flatnonzero(np.diff(bars, prepend=-1))
        for bar, visits in zip(bars[firsts], np.split(take, firsts[1:]), strict=True):
            if visits["lead"].mean() < least_lead:
                spans.append((visits["start"][0], visits["end"][-1]))
                numbers.add(int(score.bar_numbers[bar]))
    return seconds_of(hearing, np.reshape(spans, (-1, 2))), sorted(numbers)


def _unheard_bars(hearing: Hearing, score: Score, takes: list[Visits]) -> list[int]:
    written = _played_bars(hearing, score, np.arange(1, hearing.chords.count))
    heard = _played_bars(hearing, score, np.concatenate(takes)["chord"])
    is_unheard = ~np.isin(score.printed_bars[written], score.printed_bars[heard])
    return sorted(set(score.bar_numbers[written[is_unheard]].tolist()))
