"""Chains as users type them: `denoise mix=0.7 | [dry, highpass | gain db=-6] | limiter`."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any

from sordino.rt.base.errors import UsageError
from sordino.rt.catalog import find_plugin
from sordino.rt.contract.parameters import Number, Parameter, look_up
from sordino.rt.contract.plugin import Plugin
from sordino.rt.graphs.chain import Chain, Insert, Item, Parallel
from sordino.rt.graphs.wiring import Blend, host_setting

EXAMPLE = '"highpass cutoff=100 | denoise | gain db=3"'
BRANCHES_EXAMPLE = '"[dry, highpass | gain db=-6]"'
DRY = "dry"
MAX_CHARACTERS = 65_536
MAX_BRACKETS = 8  # Each can be three levels of a `Chain`.
INSERT_SETTINGS = ("name", *Blend.parameters)
QUOTED = r""""[^"]*"|'[^']*'|\u201c[^\u201d]*\u201d|\u2018[^\u2019]*\u2019"""  # Also as word processors curl them.
# Outside brackets, a comma or a bracket may be part of a file's name. A comma between digits is never a separator.
PLAIN, PLAIN_IN_BRACKETS = r"[^\s|]", r"(?:[^\s|,\]]|(?<=\d),(?=\d))"
DASHES = "[\N{MINUS SIGN}\N{EN DASH}]"
QUANTITY = re.compile(r"([-+]?(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?)\s*+(.*)")
UNIT_SIZES = (  # The units in each table convert to each other.
    {"hz": 1, "khz": 1000, "k": 1000},
    {"us": 1, "µs": 1, "ms": 10**3, "s": 10**6, "sec": 10**6, "min": 60 * 10**6},
    {"db": 1, "dbfs": 1, "dbtp": 1},
    {"lufs": 1, "lkfs": 1, "db": 1},
)
UNIT_WORDS = "|".join(unit for sizes in UNIT_SIZES for unit in sizes)

# Takes a reference and its settings as typed. Returns None if the reference is no preset.
PresetFinder = Callable[[str, list[tuple[str, str]]], Item | None]


def parse_chain(text: str, find_preset: PresetFinder = lambda reference, settings: None) -> Chain:
    """Return the chain that `text` describes. Names take any letter case, and a number may carry a unit."""
    if len(text) > MAX_CHARACTERS:
        raise UsageError(f"a chain's text has at most {MAX_CHARACTERS} characters, not {len(text)}")
    return _Reader(text, find_preset).row()


class _Reader:
    """row = place {"|" place};  place = (reference | "dry" | "[" row {"," row} "]") {key "=" value}"""

    def __init__(self, text: str, find_preset: PresetFinder) -> None:
        self._text, self._position, self._depth, self._find_preset = text, 0, 0, find_preset

    def row(self) -> Chain:
        places = [self._place()]
        while self._take(r"\|"):
            places.append(self._place())
        return Chain(*(place for place in places if place is not None))

    @property
    def _plain(self) -> str:
        return PLAIN_IN_BRACKETS if self._depth else PLAIN

    def _take(self, pattern: str) -> str:
        """Move past `pattern` and return what it matched, or stay and return nothing."""
        match = re.compile(rf"\s*+({pattern})", re.IGNORECASE).match(self._text, self._position)
        self._position = match.end() if match else self._position
        return match[1] if match else ""

    def _place(self) -> Item | None:
        if self._take(r"\["):
            return self._group()
        reference = self._take(f"(?:{QUOTED}|{self._plain})+")
        if not reference:
            example = BRANCHES_EXAMPLE if self._depth else EXAMPLE
            raise UsageError(f"the chain has an empty place; write it like {example}")
        name = re.sub(QUOTED, lambda match: match[0][1:-1], reference)
        assignments = list(self._assignments(name))
        if reference.lower() != DRY:
            preset = self._find_preset(name, assignments)
            return _plugin(find_plugin(name), assignments) if preset is None else preset
        if assignments:
            raise UsageError(f"{DRY} has no settings; for a quieter dry sound, write gain db=-6 in its place")
        return None

    def _group(self) -> Item:
        self._depth += 1
        if self._depth > MAX_BRACKETS:
            raise UsageError(f"brackets nest at most {MAX_BRACKETS} deep")
        branches = [self.row()]
        while self._take(","):
            branches.append(self.row())
        if not self._take(r"\]"):
            raise UsageError(f"the chain has a [ without its ]; write it like {BRANCHES_EXAMPLE}")
        self._depth -= 1
        settings: dict[str, str] = {}
        for key, value in self._assignments("group"):
            put_once(settings, "group", look_up("group setting", key, INSERT_SETTINGS), value)
        return inserted(Parallel(*branches) if len(branches) > 1 else branches[0], settings)

    def _assignments(self, owner: str) -> Iterator[tuple[str, str]]:
        plain = self._plain
        while key := self._take(f"{QUOTED}|(?:(?!=){plain})+|="):
            if not self._take("="):
                raise UsageError(f"{owner}: expected name=value, not {key!r}; write a chain like {EXAMPLE}")
            with_unit = rf"{plain}*\d\s+(?:(?:{UNIT_WORDS})(?!{plain}|\s*=)|%)"
            yield _unquoted(key), _unquoted(self._take(f"{QUOTED}|{with_unit}|{plain}*"))


def _plugin(plugin: type[Plugin], assignments: list[tuple[str, str]]) -> Item:
    plugin = plugin.class_for(dict(assignments))
    settings: dict[str, Any] = {}
    host_settings: dict[str, str] = {}
    for key, value in assignments:
        if host_key := host_setting(plugin, key, INSERT_SETTINGS):
            put_once(host_settings, plugin.name, host_key, value)
        else:
            name = plugin.parameter_name(key)
            put_once(settings, plugin.name, name, parse_setting(plugin.parameters[name], value))
    return inserted(plugin(**settings), host_settings)


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(QUOTED, text) else text


def put_once(settings: dict[str, Any], owner: str, key: str, value: object) -> None:
    if key in settings:
        raise UsageError(f"{owner}.{key} is set twice; keep one")
    settings[key] = value


def inserted(item: Item, texts: dict[str, str]) -> Item:
    return Insert(item, **{key: parse_host_setting(key, text) for key, text in texts.items()}) if texts else item


def parse_host_setting(key: str, text: str) -> Any:
    """Return the value for one of `INSERT_SETTINGS`."""
    return parse_setting(Blend.parameters[key], text) if key in Blend.parameters else text


def parse_setting(parameter: Parameter, text: str) -> float | str:
    """Return the number in the parameter's own unit, or else `text`: the plugin takes or refuses that itself."""
    match = QUANTITY.fullmatch(re.sub(DASHES, "-", text.strip().lower()))
    if not (match and isinstance(parameter, Number)):
        return text
    value, unit, own_unit = float(match[1]), match[2], parameter.unit.lower()
    if unit in ("", own_unit):
        return value
    with contextlib.suppress(UsageError):  # A foreign plugin may have 4:1 or 1k as the label of another value.
        parameter.encode("", text)
        return text
    if unit == "k" and own_unit != "khz":
        return 1000 * value
    if not own_unit and (unit == ":1" or (unit == "%" and parameter.high <= 1)):
        return value / 100 if unit == "%" else value
    sizes = next((sizes for sizes in UNIT_SIZES if {unit, own_unit} <= sizes.keys()), None)
    return value * sizes[unit] / sizes[own_unit] if sizes else text
