"""The order in which printed bars are played, from their repeat signs, endings and jumps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from sordino.rt.base.errors import Malformed
from sordino.rt.base.limits import MAX_BARS

DA_CAPO, DAL_SEGNO, SEGNO, FINE, TO_CODA, CODA = "dacapo", "dalsegno", "segno", "fine", "tocoda", "coda"


@dataclass
class Signs:
    """Those of one printed bar."""

    number: int = 0
    opens_movement: bool = False
    opens_repeat: bool = False
    times: int = 0  # How often the passage that this bar closes is played; 0 without a repeat sign.
    ending: frozenset[int] = frozenset()  # The passes that take the ending that starts here.
    closes_ending: bool = False
    marks: dict[str, str] = field(default_factory=dict)  # Each jump or target, and the name that pairs them.


def played_order(bars: Sequence[Signs]) -> list[int]:
    """Return the index of each bar as it is played. After a da capo or dal segno no repeat is taken."""
    order, endings = [], _endings(bars)
    for step, index in enumerate(_walk(bars, endings)):
        if step >= MAX_BARS:
            raise Malformed(f"has more than {MAX_BARS} bars with its repeats")
        if index is not None:
            order.append(index)
    if missed := endings.keys() - order:
        raise Malformed(f"has an ending at bar {bars[min(missed)].number} that no repeat leads to")
    return order


def _endings(bars: Sequence[Signs]) -> dict[int, range]:
    """Return the bars of each ending, by its first. It reaches to the next of its set, however short its bracket."""
    firsts, endings = [index for index, bar in enumerate(bars) if bar.ending], {}
    for first, following in zip(firsts, [*firsts[1:], len(bars)], strict=False):
        is_last = following == len(bars) or min(bars[following].ending) <= min(bars[first].ending)
        closing = (index for index in range(first, following) if bars[index].closes_ending or bars[index].times)
        endings[first] = range(first, next(closing, first) + 1 if is_last else following)
    return endings


def _outer_repeat(bars: Sequence[Signs], endings: dict[int, range]) -> int | None:
    """Return the bar whose repeat sign encloses other repeats: one with a count and no partner but the piece's start.

    Without a count, it is far more often a sign whose partner was left out.
    """
    first_sign = next((index for index, bar in enumerate(bars) if bar.opens_repeat or bar.times), 0)
    if first_sign == 0 or not bars[first_sign].opens_repeat:
        return None
    in_endings, is_open = {index for ending in endings.values() for index in ending}, False
    for index, bar in enumerate(bars):
        if index and bar.opens_movement:
            break
        if bar.times > 2 and not (is_open or bar.opens_repeat or index in in_endings):
            return index
        is_open = (is_open or bar.opens_repeat) and not bar.times
    return None


def _walk(bars: Sequence[Signs], endings: dict[int, range]) -> Iterator[int | None]:
    """Yield None for each ending that is passed over, so that the caller bounds all the work."""
    index, start, passes, ending = 0, 0, 1, range(0)
    jumped_from: int | None = None
    jumps_taken = set[int]()
    outer, outer_passes = _outer_repeat(bars, endings), 1
    while index < len(bars):
        bar = bars[index]
        if jumped_from is not None and index > jumped_from:
            jumped_from = None
        if index in endings and not (bar.opens_repeat and index == start and passes > 1):
            ending = endings[index]
            is_final = not (bars[ending[-1]].times or ending.stop in endings)
            if not (passes in bar.ending if jumped_from is None else is_final):
                yield None
                index = ending.stop
                if index not in endings:
                    start, passes = index, 1
                continue
        if bar.opens_repeat:
            start, passes, ending = index, passes if index == start else 1, range(0)
        yield index
        is_in_ending = index in ending
        if index == outer:
            if jumped_from is None and outer_passes < bar.times:
                index, start, passes, outer_passes = 0, 0, 1, outer_passes + 1
                continue
        elif bar.times and jumped_from is None and (is_in_ending or passes < bar.times):
            index, passes = start, passes + 1
            continue
        following = index + 1
        if jumped_from is not None and (target := _way_out(bars, index, jumped_from)):
            following = target
        elif bar.marks.keys() & {DA_CAPO, DAL_SEGNO} and index not in jumps_taken:
            jumps_taken.add(jumped_from := index)
            following = _segno_for(bars, index) if DAL_SEGNO in bar.marks else _top_for(bars, index)
        ends_set = is_in_ending and following == ending.stop and following not in endings
        if bar.times or ends_set or following != index + 1 or index == jumped_from:
            start, passes = following, 1
        index = following


def _way_out(bars: Sequence[Signs], index: int, jumped_from: int) -> int | None:
    """Return the bar that follows a fine or a leap to the coda. What is printed after the jump is the next movement."""
    marks = bars[index].marks
    if FINE in marks:
        return jumped_from + 1
    if TO_CODA in marks or CODA in marks:  # Scores that lack the words have the same sign at both ends.
        codas = (coda for coda in range(jumped_from + 1, len(bars)) if CODA in bars[coda].marks)
        return next(codas, jumped_from + 1 if TO_CODA in marks else None)
    return None


def _top_for(bars: Sequence[Signs], index: int) -> int:
    return next((top for top in range(index, 0, -1) if bars[top].opens_movement), 0)


def _segno_for(bars: Sequence[Signs], index: int) -> int:
    segnos = [segno for segno in range(index + 1) if SEGNO in bars[segno].marks]
    if not segnos:
        raise Malformed(f"has a dal segno at bar {bars[index].number}, and no segno before it")
    return max(segnos, key=lambda segno: (bars[segno].marks[SEGNO] == bars[index].marks[DAL_SEGNO], segno))
