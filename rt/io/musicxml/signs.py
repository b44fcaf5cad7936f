"""The bar numbers, repeat signs, endings and jumps of a MusicXML score."""

import itertools
import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from sordino.rt.base.errors import Malformed
from sordino.rt.base.limits import MAX_JUMPS
from sordino.rt.music.form import TRIO, Printed, complete
from sordino.rt.music.repeats import CODA, DA_CAPO, DAL_SEGNO, FINE, SEGNO, TO_CODA

NUMBER = re.compile(r"[0-9]{1,9}")
# Some programs write a jump only as the words that are printed.
WORDS = {
    DA_CAPO: re.compile(r"\b(d\. ?c\b|da capo\b)"),
    DAL_SEGNO: re.compile(r"\b(d\. ?s\b|dal segno\b)"),
    FINE: re.compile(r"^\W*fine\W*$"),
    TO_CODA: re.compile(r"^\W*(to|al|alla) coda\W*$"),
    CODA: re.compile(r"^\W*coda\W*$"),
    SEGNO: re.compile(r"^segno$"),
    TRIO: re.compile(r"^\W*(trio|alternativo|maggiore|minore|(m[ei]nuet|gavot|bourr|passepied)\w* (ii|2))\b"),
}


def signs_of(parts: Sequence[Sequence[Element]]) -> list[Printed]:
    """Return the signs of each bar, given each part's measures. A sign in any part holds for all."""
    longest = max(parts, key=len)
    bars = [Printed(number) for number in _numbers(longest)]
    for measures in parts:
        if len(measures) < len(longest) and _numbers(measures) != _numbers(longest[: len(measures)]):
            raise Malformed("has parts whose bars do not match")
        for index, measure in enumerate(measures):
            has_begun = False
            for element in measure:
                has_begun |= element.tag in ("note", "forward")
                bars[index].has_metre |= element.find("time") is not None
                if element.tag == "barline":
                    _take_barline(element, bars, index, has_begun)
                if element.tag in ("barline", "direction", "sound"):
                    _take_marks(element, bars[index])
    if sum(DA_CAPO in bar.marks or DAL_SEGNO in bar.marks for bar in bars) > MAX_JUMPS:
        raise Malformed(f"has more than {MAX_JUMPS} da capos and dal segnos")
    complete(bars)
    return bars


def _numbers(measures: Sequence[Element]) -> list[int]:
    """The second half of a bar that a repeat sign splits has the number of the first. A pick-up is 0."""
    numbers: list[int] = []
    for measure in measures:
        digits = NUMBER.match(measure.get("number", "").strip())
        is_counted = not numbers or measure.get("implicit") != "yes"
        numbers.append(int(digits[0]) if digits and is_counted else numbers[-1] if numbers else 0)
    for index, (measure, following) in enumerate(itertools.pairwise(measures)):
        if measure.get("implicit") == "yes" != following.get("implicit") and numbers[index + 1] == 1:
            numbers[index] = 0
    return numbers if any(numbers) else list(range(1, len(numbers) + 1))


def _take_barline(barline: Element, bars: list[Printed], index: int, has_begun: bool) -> None:
    bar, location = bars[index], barline.get("location")
    if location in (None, "right") and has_begun:
        bar.has_double_line |= barline.findtext("bar-style", "").strip() in ("light-light", "light-heavy")
        bar.has_final_line |= barline.findtext("bar-style", "").strip() == "light-heavy"
    for ending in barline.iterfind("ending"):
        if ending.get("type") != "start":
            bar.closes_ending = True
        elif passes := NUMBER.findall(ending.get("number", "")) or NUMBER.findall(ending.text or ""):
            bar.ending = frozenset(map(int, passes))
        else:
            raise Malformed(f"has an ending without a number at bar {bar.number}")
    for repeat in barline.iterfind("repeat"):
        if location == "middle":
            raise Malformed(f"has a repeat sign inside bar {bar.number}, which must be split there")
        if repeat.get("direction") == "backward":
            times = NUMBER.search(repeat.get("times", ""))
            bars[max(index - (location == "left"), 0)].times = max(int(times[0]), 1) if times else 2
        elif (opened := index + (has_begun and location != "left")) < len(bars):
            bars[opened].opens_repeat = True


def _take_marks(element: Element, bar: Printed) -> None:
    words = " ".join("".join(each.text or "" for each in element.iter("words")).lower().split())
    for mark, pattern in WORDS.items():
        if pattern.search(words) or element.find(f".//{mark}") is not None:
            bar.marks.setdefault(mark, "")
        for holder in (element, *element.iterfind("sound")):
            if holder.get(mark, "no") != "no":
                bar.marks[mark] = holder.attrib[mark]
                bar.played_marks.add(mark)
