"""Where players may leave the unfolded score without stopping: each repeat may be taken or not."""

from bisect import bisect_right
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from sordino.rt.music.chords import chords_from
from sordino.rt.music.score import Score


def optional_jumps(score: Score) -> NDArray[np.float64]:
    """Return rows of (from_s, to_s), in time order: the end of a bar, and the start of one that may come next.

    A printed bar may be followed by whatever follows it on any pass. Of several passes that go on alike, the jump
    takes the next, or else the last.
    """
    printed, starts_s = score.printed_bars.tolist(), score.bar_starts_s
    sequels: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for bar in range(1, len(printed)):
        sequels[printed[bar - 1]][printed[bar]].append(bar)
    ends_s = np.append(starts_s[1:], max(starts_s[-1], score.notes["end_s"].max(initial=0)))
    rows = [
        (ends_s[bar], starts_s[passes[min(bisect_right(passes, bar), len(passes) - 1)]])
        for bar, page_bar in enumerate(printed)
        for sequel, passes in sequels[page_bar].items()
        if [sequel] != printed[bar + 1 : bar + 2]
    ]
    return np.array(rows, np.float64).reshape(-1, 2)


def chord_jumps(score: Score, chord_starts_s: NDArray[np.float64]) -> NDArray[np.int64]:
    """Return the optional jumps as ordered rows of (chord, next chord), for the `starts_s` of a `ChordTable`."""
    chords = chords_from(optional_jumps(score), chord_starts_s) - np.array([1, 0])
    sources, targets = chords.T
    return np.unique(chords[(sources > 0) & (targets < len(chord_starts_s) - 1) & (targets != sources + 1)], axis=0)
