"""How a recording goes through its score."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sordino.rt.music.pitching import Pitching
from sordino.rt.music.score import Score

MOST_NAMED_RANGES = 12


@dataclass(frozen=True, eq=False)
class Alignment:
    """What `align` returns. The times of `played` and `first_passes` are the recording's."""

    score: Score  # As it was given.
    played: Score  # Each note as often as it was played.
    first_passes: Score  # Each note once. One that was not played is 10 ms long, and lies where the score goes on.
    pitching: Pitching  # The two scores above have the pitches that sounded.
    takes_s: list[NDArray[np.float64]]  # For each stretch without a jump, rows of (recording's time, score's time).
    misfits_s: NDArray[np.float64]  # Rows of (start, end), of the bars that were passed through and did not fit.
    misfit_bars: list[int]  # These two hold printed numbers.
    unheard_bars: list[int]

    def findings(self) -> list[str]:
        """Return sentences on the tuning and the keys, and on the bars that did not fit or were not found."""
        found = self.pitching.findings(self.score.parts)
        if self.misfit_bars:
            found.append(f"{name_bars(self.misfit_bars)} did not fit the recording, so the parts are unreliable there")
        if self.unheard_bars:
            found.append(f"{name_bars(self.unheard_bars)} could not be found in the recording")
        return found


def name_bars(numbers: Iterable[int]) -> str:
    """Return words such as "bars 3, 9-12"."""
    bars = np.unique(list(numbers))
    runs = np.split(bars, 1 + np.flatnonzero(np.diff(bars) > 1))
    names = [f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs[:MOST_NAMED_RANGES]]
    more = sum(map(len, runs[MOST_NAMED_RANGES:]))
    return f"bar{'s' * (len(bars) > 1)} {', '.join(names)}{f' and {more} more' * (more > 0)}"
