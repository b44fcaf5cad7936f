"""From a CLAP plugin's parameters to controls. [scanning process]

Many plugins give every parameter the range 0 to 1, and tell its meaning only as text. Such a control takes the
numbers or names that the plugin shows. The audio thread may not ask for text, so the scan tabulates it as knots.
"""

import math
import re
from dataclasses import replace

import numpy as np

from sordino.rt.contract.parameters import SWITCH_WORDS
from sordino.rt.foreign.clap import abi
from sordino.rt.foreign.clap.instance import ClapInstance
from sordino.rt.foreign.controls import LIST_STEPS, Knot, fewest_knots, shown_value
from sordino.rt.foreign.description import Control, decoded

MOST_LABELS = 128
KIND_STEPS = 16
CURVE_POSITIONS = np.union1d(np.linspace(0, 1, 65), np.geomspace(1e-6, 1, 49)).tolist()  # Decibels bend most near 0.
QUANTITY = re.compile(r"([-+]?(?:inf\b|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?))\s*(\D*|:1)", re.IGNORECASE)
LARGER_UNITS = {"kHz": "Hz", "s": "ms"}  # Each is a thousand of the other, and a text may change between them.
SILENCE_DB = -200.0  # Stands for -inf.


def controls_of(instance: ClapInstance) -> list[Control]:
    controls = []
    tabulated: dict[object, Control | None] = {}  # A sampler has thousands of parameters, but of a few kinds.
    for info in instance.parameter_infos():
        name, is_stepped = decoded(info.name), bool(info.flags & abi.IS_STEPPED)
        title = f"{decoded(info.module)} {name}".strip()
        plain, shown = Control(info.id, name, title, info.low, info.high, info.default, is_integer=is_stepped), None
        if (info.low, info.high) == (0, 1):
            kind = is_stepped, *(instance.text_of(info.id, position / KIND_STEPS) for position in range(KIND_STEPS + 1))
            if kind not in tabulated:
                tabulated[kind] = _list(instance, plain) if is_stepped else _curve(instance, plain)
            shown = tabulated[kind]
        if shown:
            default = shown_value(shown, info.default)
            controls.append(replace(shown, index=info.id, symbol=name, title=title, default=default))
        else:
            controls.append(_labelled(instance, plain) if is_stepped else _with_unit(instance, plain))
    return controls


def _quantities(texts: list[str]) -> tuple[list[float], str] | None:
    """Return the numbers in `texts` and their one unit, if they are nothing else."""
    matches = [QUANTITY.fullmatch(text.replace("\N{MINUS SIGN}", "-")) for text in texts]
    found = [(float(match[1]), match[2]) for match in matches if match]
    if len({unit for _, unit in found}) > 1:
        found = [(1000 * value, LARGER_UNITS[unit]) if unit in LARGER_UNITS else (value, unit) for value, unit in found]
    values = [SILENCE_DB if value == -math.inf else value for value, _ in found]
    if len(found) < len(texts) or len({unit for _, unit in found}) != 1 or math.inf in values:
        return None
    return values, found[0][1]


def _with_unit(instance: ClapInstance, control: Control) -> Control:
    values = [(control.low + control.high) / 2, control.high]
    shown = _quantities([instance.text_of(control.index, value) for value in values])
    is_as_shown = shown and np.allclose(shown[0], values, atol=abs(control.high - control.low) / 20)
    return replace(control, unit=shown[1]) if shown and is_as_shown else control


def _labelled(instance: ClapInstance, control: Control) -> Control:
    values = range(round(control.low), round(control.high) + 1)
    texts = [instance.text_of(control.index, value) for value in values] if len(values) <= MOST_LABELS else []
    labels = {text: float(value) for text, value in zip(texts, values, strict=False) if text}
    if labels and _quantities(list(labels)) != ([*labels.values()], "") and not _are_switch_words(labels):
        return replace(control, labels=labels, is_enumeration=len(labels) == len(values))
    return replace(control, is_toggle=(control.low, control.high) == (0, 1))


def _are_switch_words(labels: dict[str, float]) -> bool:
    return all(SWITCH_WORDS.get(text.lower()) == value for text, value in labels.items())


def _raw_values(instance: ClapInstance, control: Control, positions: list[float]) -> dict[str, float]:
    """Return each text that is shown at `positions`, with the raw value that means exactly that."""
    raws: dict[str, float] = {}
    for position in positions:
        if (text := instance.text_of(control.index, position)) not in raws:
            raw = instance.value_of_text(control.index, text) if position else None
            is_sound = raw is not None and 0 <= raw <= 1 and instance.text_of(control.index, raw) == text
            raws[text] = raw if raw is not None and is_sound else position
    return raws


def _list(instance: ClapInstance, control: Control) -> Control | None:
    """Stepped from 0 to 1 should mean a switch, but some plugins spread a list or a count over that range."""
    off, middle, on = (instance.text_of(control.index, position) for position in (0, 0.5, 1))
    if middle in (off, on) or _quantities([off, on]) == ([0, 1], ""):
        return None
    raws = _raw_values(instance, control, np.linspace(0, 1, LIST_STEPS + 1).tolist())
    values, unit = _quantities(list(raws)) or (list(map(float, range(len(raws)))), None)
    knots = sorted(zip(values, raws.values(), strict=True))
    if unit is not None and (len(raws) > MOST_LABELS or set(np.diff(values)) == {1}):
        return _along(replace(control, unit=unit, is_integer=all(map(float.is_integer, values))), knots)
    labels = dict(zip(raws, values, strict=True))
    return replace(control, low=min(values), high=max(values), knots=knots, labels=labels, is_enumeration=True)


def _curve(instance: ClapInstance, control: Control) -> Control | None:
    raws = _raw_values(instance, control, CURVE_POSITIONS)
    values, unit = _quantities(list(raws)) or ([], "")
    if len(values) < 2 or np.allclose(values, list(raws.values()), atol=0.051):
        return None
    return _along(replace(control, unit=unit), sorted(dict(zip(values, raws.values(), strict=True)).items()))


def _along(control: Control, knots: list[Knot]) -> Control | None:
    if len(set(np.sign(np.diff([raw for _, raw in knots])))) != 1:
        return None
    control = replace(control, low=knots[0][0], high=knots[-1][0])
    if control.is_integer:  # A quarter into each step is safe from both truncating and rounding.
        knots = [(value - np.sign(value) / 4, raw) for value, raw in knots]
    straight, geometric = (fewest_knots(knots, is_geometric) for is_geometric in (False, True))
    is_geometric = len(geometric) < len(straight)
    return replace(control, knots=geometric if is_geometric else straight, is_geometric=is_geometric)
