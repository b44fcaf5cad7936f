"""The key in which a recording is played, and the parts that are written in another than the rest."""

from collections.abc import Iterator

import numpy as np

from sordino.kernels.following.chords import UNPITCHED
from sordino.kernels.following.listening import SOUNDING
from sordino.kernels.following.parts import WIDEST_SHIFT
from sordino.kernels.following.search import KEYS, LOWEST_KEY
from sordino.kernels.jit import Ints, Matrix
from sordino.kernels.units import PITCHES
from sordino.rt.music.score import Score
from sordino.rt.tasks.music.aligning.hearing import Hearing
from sordino.rt.tasks.music.aligning.path import Path, find_path, sampled_gain

TRIED_KEYS = 4  # Beside the written one.
CLEAR_FIT = 0.2  # Only what a pitch has above this counts in the recording's profile.
KEY_RATIO, PART_RATIO = 1.2, 1.02  # A transposition must gain so many times what the written notes do ...
LEAST_GAIN = 20.0  # ... and this much more.
TRIED_SHIFTS, RIVAL_RATIO = 3, 1.2  # For a part: those that fit so many times as well as its present notes.
POOR_LEAD, SUSPECTS = 0.2, 2  # If the path fits worse, so many of the faintest parts are tried at the usual shifts.
USUAL_SHIFTS = 2, 3, 7, 9, 14  # Of instruments in B flat, A, F and E flat, and of the low ones in B flat.
ABSENT_SHARE = 0.36  # Of the fit of the part that is heard best.


def path_in_key(hearing: Hearing, score: Score) -> Path:
    """Transpose `hearing` to what is played, and return the best path then."""
    written = hearing.shifts
    _choose(hearing, score, [written + key for key in _likely_keys(hearing, score)], KEY_RATIO)
    path, shared = find_path(hearing, score), hearing.shifts
    if len(score.parts) == 1:
        return path
    for part, shifts in _likely_shifts(hearing, path):
        is_part = np.arange(len(shared)) == part
        _choose(hearing, score, [hearing.shifts + shift * is_part for shift in (0, *shifts)], PART_RATIO)
    if np.array_equal(hearing.shifts, shared):
        return path
    # A part that nobody plays also gains, by moving onto the others' partials. It has none of its own there.
    moved_path, moved = find_path(hearing, score), hearing.shifts
    fits = _part_fits(hearing, moved_path)[:, WIDEST_SHIFT]
    hearing.transpose(np.where(fits < ABSENT_SHARE * fits.max(), shared, moved))
    return moved_path if np.array_equal(hearing.shifts, moved) else find_path(hearing, score)


def _part_fits(hearing: Hearing, path: Path) -> Matrix:
    played = np.zeros(hearing.rows.frames, np.int64)
    for take in path.takes:
        for chord, start, end in take[["chord", "start", "end"]].tolist():
            played[int(start) : int(end)] = chord
    return hearing.part_fits(played)


def _choose(hearing: Hearing, score: Score, options: list[Ints], ratio: float) -> None:
    """Transpose by the first of the `options`, unless another gains `ratio` times as much."""
    gains = []
    for shifts in options:
        hearing.transpose(shifts)
        gains.append(sampled_gain(hearing, score))
    gains[0] = ratio * gains[0] + LEAST_GAIN
    hearing.transpose(options[np.argmax(gains)])


def _likely_keys(hearing: Hearing, score: Score) -> list[int]:
    """Return the written key, and those in which the score uses the pitches that the recording has most of."""
    if score.fixed_parts:  # Only the tuning is left to find.
        return [0, -1, 1]
    heard = np.zeros(PITCHES)
    for rows in hearing.rows.blocks():
        heard += np.sum(np.maximum(rows[:, SOUNDING : SOUNDING + PITCHES] - CLEAR_FIT, 0) ** 2, axis=0)
    notes = score.notes[~score.notes["is_drum"]]
    written = np.bincount(notes["pitch"].clip(0, PITCHES - 1), notes["end_s"] - notes["start_s"], PITCHES)
    written[UNPITCHED] = 0
    keys = np.setdiff1d(LOWEST_KEY + np.arange(KEYS), [0])
    likeness = np.correlate(np.sqrt(heard), np.sqrt(written), "full")[PITCHES - 1 + keys]
    return [0, *keys[np.argsort(-likeness)[:TRIED_KEYS]].tolist()]


def _likely_shifts(hearing: Hearing, path: Path) -> Iterator[tuple[int, set[int]]]:
    """Yield each part that may be written in another key, and the shifts to try for it."""
    part_fits = _part_fits(hearing, path)
    present = part_fits[:, WIDEST_SHIFT]
    # A wrong part of two or three bends the path to itself, and may then be heard best at its wrong pitches.
    is_poor = not path.takes or np.median(np.concatenate(path.takes)["lead"]) < POOR_LEAD
    suspects = [part for part in np.argsort(present) if is_poor and part_fits[part].any()][:SUSPECTS]
    for part in np.argsort(present).tolist():
        fits = part_fits[part]
        best = np.argsort(-fits)[:TRIED_SHIFTS]
        shifts = set((best[fits[best] > RIVAL_RATIO * max(present[part], 0)] - WIDEST_SHIFT).tolist())
        if part in suspects:
            shifts |= {sign * shift for shift in USUAL_SHIFTS for sign in (-1, 1)}
        if shifts:
            yield part, shifts
