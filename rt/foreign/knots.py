"""The curve from the values that a plugin shows to the raw ones that it takes, as knots with lines between them."""

import math

import numpy as np

from sordino.kernels.jit import Doubles, kernel
from sordino.rt.foreign.description import Control

Knot = tuple[float, float]  # A shown value and its raw one. They are sorted by the first.
LIST_STEPS = 512  # A list's entries are found to one part in so many of the raw range.
RAW_TOLERANCE = 1e-6


@kernel
def raw_value(knots: Doubles, is_geometric: bool, value: float) -> float:
    """`knots` is flat. Without any, the value is raw already."""
    if len(knots) == 0:
        return value
    at = 0
    while at + 4 < len(knots) and value >= knots[at + 2]:
        at += 2
    low, high = knots[at], knots[at + 2]
    value = min(max(value, low), high)
    share = math.log(value / low) / math.log(high / low) if is_geometric and low > 0 else (value - low) / (high - low)
    return float((1 - share) * knots[at + 1] + share * knots[at + 3])


def shown_value(control: Control, raw: float) -> float:
    """Return the value of `control` that is nearest to `raw`."""
    value = raw
    if control.knots and control.is_enumeration:
        reached = [knot for knot in control.knots if knot[1] <= raw + 1 / LIST_STEPS] or control.knots[:1]
        value = max(reached, key=lambda knot: knot[1])[0]
    elif control.knots:
        values, raws = zip(*sorted(control.knots, key=lambda knot: knot[1]), strict=True)
        place = float(np.interp(raw, raws, range(len(raws))))
        at = min(int(place), len(raws) - 2)
        first, second, share = values[at], values[at + 1], place - at
        is_geometric = control.is_geometric and min(first, second) > 0
        value = first * (second / first) ** share if is_geometric else round(first + (second - first) * share, 5)
        value = round(value) if control.is_integer else float(f"{value:.5g}")  # Raw values are often 32-bit.
    elif control.is_integer:
        value = math.trunc(raw)
    return float(min(max(value, control.low), control.high))


def fewest_knots(knots: list[Knot], is_geometric: bool) -> list[Knot]:
    """Leave out those that lie on the line between others."""
    ends = np.ravel([knots[0], knots[-1]])
    errors = [abs(raw_value(ends, is_geometric, value) - raw) for value, raw in knots]
    if max(errors) <= RAW_TOLERANCE:
        return [knots[0], knots[-1]]
    middle = len(knots) // 2
    return fewest_knots(knots[: middle + 1], is_geometric) + fewest_knots(knots[middle:], is_geometric)[1:]
