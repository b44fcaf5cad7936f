"""The bars of a score against the time of its recording."""

from typing import TYPE_CHECKING

import numpy as np

from sordino.kernels.jit import Doubles
from sordino.rt.music.alignment import Alignment
from sordino.rt.music.score import Score

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_bars(panel: "Axes", alignment: Alignment, span_s: tuple[float, float]) -> None:
    """Draw each take as a line through the bars in their printed order, and shade what did not fit."""
    from matplotlib.collections import LineCollection
    from matplotlib.ticker import MaxNLocator

    score = alignment.score
    numbers = dict(zip(score.printed_bars.tolist(), score.bar_numbers.tolist(), strict=True))
    low, high = min(numbers), max(numbers) + 1
    lines = [line for take_s in alignment.takes_s for line in _lines(score, take_s)]
    panel.add_collection(LineCollection(lines, linewidths=1.6, label="played"))
    if misfits := [(start_s, end_s - start_s) for start_s, end_s in alignment.misfits_s]:
        panel.broken_barh(misfits, (low, high - low), color="tab:red", alpha=0.3, linewidth=0, label="did not fit")
    if unheard := [bar for bar, number in numbers.items() if number in alignment.unheard_bars]:
        edges, is_unheard = np.arange(low, high + 1), np.isin(np.arange(low, high + 1), unheard)
        panel.fill_betweenx(
            edges, span_s[0], np.where(is_unheard, *span_s[::-1]), step="post", color="0.88", label="not found"
        )
    panel.yaxis.set_major_locator(MaxNLocator(integer=True))
    panel.yaxis.set_major_formatter(lambda bar, _: str(numbers.get(round(bar), "")))
    panel.set(xlim=span_s, ylim=(low, high), ylabel="bar")
    panel.set_title("the way through the score", loc="left", fontsize=10)
    panel.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, borderpad=0, fontsize=9)
    panel.grid(alpha=0.3)


def _lines(score: Score, take_s: Doubles) -> list[Doubles]:
    """Return rows of (time, printed bar and fraction). A line breaks where a repeat goes back on the page."""
    times_s, score_times_s = take_s.T
    edges_s = np.append(score.bar_starts_s, max(score.notes["end_s"].max(), score.bar_starts_s[-1]))
    places = np.interp(score_times_s, edges_s, np.arange(len(edges_s)))
    bars = np.minimum(places.astype(int), len(score.printed_bars) - 1)
    bars[-1] = bars[-2]  # The end belongs to the last chord's bar.
    shifts = score.printed_bars[bars] - bars
    return np.split(np.column_stack([times_s, places + shifts]), 1 + np.flatnonzero(np.diff(shifts)))
