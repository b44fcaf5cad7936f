"""The notes of the takes, at their times in the recording."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from sordino.kernels.following.chords import LEGATO_SHARE, SILENT_FIT
from sordino.kernels.following.listening import SOUNDING
from sordino.kernels.jit import Doubles, Ints
from sordino.rt.music.score import BEND, Score, key_of
from sordino.rt.plugins.follower import IN_TUNE_CENTS, LINGER_S, SHORTEST_NOTE_S
from sordino.rt.tasks.music.aligning.hearing import Hearing
from sordino.rt.tasks.music.aligning.onsets import LAG_STEPS, attack_steps, expected_lengths, part_onsets
from sordino.rt.tasks.music.aligning.path import Visits

BREATH_S = 0.2  # A pause that ends no later than this after the written time is not one.


def seconds_of(hearing: Hearing, steps: Doubles) -> Doubles:
    return np.maximum(steps - LAG_STEPS, 0) * hearing.step_s


def played_notes(hearing: Hearing, score: Score, takes: list[Visits]) -> tuple[NDArray[np.void], Ints]:
    """Return a note for each time that one was played, in time order, and the index of each in the score."""
    indices, starts, ends = np.array([row for take in takes for row in _spans(hearing, score, take)]).T
    order = np.argsort(starts, kind="stable")
    indices = indices[order].astype(np.int64)
    notes = score.notes[indices]
    notes["start_s"] = seconds_of(hearing, starts[order] - attack_steps(hearing, takes))
    notes["end_s"] = np.maximum(seconds_of(hearing, ends[order]) + LINGER_S, notes["start_s"] + SHORTEST_NOTE_S)
    return notes, indices


def _spans(hearing: Hearing, score: Score, take: Visits) -> Iterator[tuple[int, float, float]]:
    """Yield each note's index, start and end."""
    chords, expected, entries = hearing.chords, expected_lengths(hearing, take), [*part_onsets(hearing, take), {}]
    due = np.maximum(take["end"], take["start"] + expected) + BREATH_S / hearing.step_s
    nexts, next_chords = np.append(take["start"][1:], np.inf), np.append(take["chord"][1:], 0)
    ends, held = np.where(nexts <= due, nexts, take["end"]), dict[int, float]()
    for index, (chord, start, end) in enumerate(zip(take["chord"], take["start"], ends, strict=True)):
        is_joined, starts, held = end == nexts[index], held, {}
        goes_on = hearing.notes[hearing.members(next_chords[index])].tolist() if is_joined else []
        for member in hearing.members(chord):
            note, part, share = int(hearing.notes[member]), int(hearing.parts[member]), chords.shares[member]
            if note not in starts and note < chords.first_notes[chord] and score.notes["is_drum"][note]:
                continue
            onset = starts.get(note, entries[index].get(part, start))
            if note in goes_on and note < chords.first_notes[next_chords[index]]:
                held[note] = onset
            elif share >= LEGATO_SHARE:
                yield note, onset, entries[index + 1].get(part, end) if is_joined else end
            else:
                yield note, onset, _release(hearing, member, min(start + share * expected[index], end), end)


def _release(hearing: Hearing, member: int, due: float, latest: float) -> float:
    """Return when a note before a rest ends: once its written time is up and it is no longer heard."""
    first = max(int(due), 0)
    fits = hearing.rows.read(first, max(int(latest), first))[:, SOUNDING + hearing.pitches[member]]
    return due + int(np.argmax(np.append(fits, 0) <= SILENT_FIT))


def played_bends(hearing: Hearing, score: Score, notes: NDArray[np.void], indices: Ints) -> NDArray[np.void]:
    """Stretch each note's bends along with it, and add the players' tuning."""

    def tuning_cents(times_s: Doubles) -> Doubles:
        cents = hearing.cents_at(times_s / hearing.step_s)
        return np.where(np.abs(cents) > IN_TUNE_CENTS, cents.round(), 0)

    detuned, keys = notes[~notes["is_drum"] & (tuning_cents(notes["start_s"]) != 0)], key_of(score.bends)
    pieces = [np.zeros(len(detuned), BEND)]
    pieces[0][["time_s", "part", "pitch"]] = detuned[["start_s", "part", "pitch"]]
    for key in np.unique(keys):
        own, is_bent = score.bends[keys == key], (key_of(notes) == key) & ~notes["is_drum"]
        for note, written in zip(notes[is_bent], score.notes[indices[is_bent]], strict=True):
            span_s = written["start_s"], written["end_s"]
            pieces.append(own[slice(*np.searchsorted(own["time_s"], span_s))].copy())
            pieces[-1]["time_s"] = np.interp(pieces[-1]["time_s"], span_s, (note["start_s"], note["end_s"]))
    bends = np.concatenate(pieces)
    bends["cents"] += tuning_cents(bends["time_s"]).astype(int)
    return bends[np.argsort(bends["time_s"], kind="stable")]


def first_passes(score: Score, played: NDArray[np.void], indices: Ints, length_s: float) -> Score:
    """Return each note once, as first played. Any other lies where the score is next played, or at the end."""
    notes, (heard, firsts) = score.notes.copy(), np.unique(indices, return_index=True)
    notes["start_s"] = np.append(played["start_s"][firsts], length_s)[np.searchsorted(heard, np.arange(len(notes)))]
    notes["end_s"] = notes["start_s"] + SHORTEST_NOTE_S
    notes[heard] = played[firsts]
    return Score(score.parts, notes[np.argsort(notes["start_s"], kind="stable")])
