"""What a musician reads into a score's signs: where movements start, and where a minuet ends after its trio."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

from sordino.rt.music.repeats import CODA, DA_CAPO, DAL_SEGNO, FINE, TO_CODA, Signs

TRIO = "trio"  # The heading of any middle section, after which the first is played again.
LANDMARKS = {FINE, TO_CODA, CODA, TRIO}
WORDS_REACH_BARS = 3


@dataclass
class Printed(Signs):
    """A bar's signs, with what else on the page shows the form."""

    has_metre: bool = False
    has_double_line: bool = False
    has_final_line: bool = False
    played_marks: set[str] = field(default_factory=set)  # Those that the file marks for playback, and not only prints.


def complete(bars: Sequence[Printed]) -> None:
    """Add the signs that are implied, and move words to the bar line at which they act."""
    _move_words(bars)
    _open_sections(bars)
    _open_first_endings(bars)
    for index, bar in enumerate(bars):
        if DA_CAPO in bar.marks:
            _shape_da_capo(bars, index)


def _move_words(bars: Sequence[Printed]) -> None:
    """Words such as "Menuetto da capo" start some bars ahead of the end of their section."""
    ends_section = [
        bar.has_double_line or bar.times or following.opens_repeat or following.has_metre or CODA in following.marks
        for bar, following in itertools.pairwise(bars)
    ] + [True]
    for index, bar in enumerate(bars):
        for mark in bar.marks.keys() & {DA_CAPO, DAL_SEGNO} - bar.played_marks:
            end = next((end for end in range(index, index + WORDS_REACH_BARS + 1) if ends_section[end]), index)
            bars[end].marks.setdefault(mark, bar.marks.pop(mark))


def _open_sections(bars: Sequence[Printed]) -> None:
    """A movement or a trio is repeated from its start without a sign."""
    is_in_repeat = False
    for before, bar in itertools.pairwise(bars):
        is_in_repeat = (is_in_repeat or before.opens_repeat) and not before.times
        counts_anew = bar.number < min(before.number, 2)
        bar.opens_movement = counts_anew or (bar.has_metre and before.has_final_line and not before.times)
        is_trio = TRIO in bar.marks and before.has_double_line and not is_in_repeat
        bar.opens_repeat |= (bar.opens_movement or is_trio) and not bar.ending


def _open_first_endings(bars: Sequence[Printed]) -> None:
    """Finale can lose the start of a first ending that is one bar long, as the second is."""
    latest = frozenset[int]()
    for bar, following in itertools.pairwise(bars):
        latest = bar.ending or latest
        if bar.times and bar.closes_ending and 1 not in latest and following.closes_ending and following.ending == {2}:
            bar.ending = frozenset([1])


def _shape_da_capo(bars: Sequence[Printed], jump: int) -> None:
    """The part that is played again ends at a fine, at a leap to the coda, or else before the trio."""
    tops = [0, *(index for index in range(1, jump + 1) if bars[index].opens_movement)]
    earliest = tops[-2:][0]  # A trio can look like a movement of its own.
    marked = (index for index in range(jump, earliest - 1, -1) if bars[index].marks.keys() & LANDMARKS)
    if (last := next(marked, None)) is None:
        return
    if is_trio := last > earliest and bars[last].marks.keys() & LANDMARKS == {TRIO}:
        last -= 1
        bars[last].marks.setdefault(FINE, "")
    for bar in bars[last + 1 : jump + 1]:
        bar.opens_movement = False
    is_followed = jump + 1 < len(bars) and bars[jump + 1].has_metre
    if (is_trio or is_followed) and not any(0 < top <= last for top in tops):
        # Where movements run on with plain bar lines, only the time signature shows the start of one.
        bars[next((top for top in range(last, 0, -1) if bars[top].has_metre), 0)].opens_movement = True
