"""Chains as users type them: `denoise mix=0.7 | [dry, highpass | gain db=-6] | limiter`."""

import re
from collections.abc import Iterator
from typing import Any

from sordino.rt.catalog import find_plugin
from sordino.rt.errors import UsageError
from sordino.rt.graphs.chain import Chain, Insert, Item, Parallel
from sordino.rt.graphs.wiring import Blend, host_setting
from sordino.rt.parameters import Number, Parameter, look_up
from sordino.rt.plugin import Plugin

EXAMPLE = '"highpass cutoff=100 | denoise | gain db=3"'
BRANCHES_EXAMPLE = '"[dry, highpass | gain db=-6]"'
DRY = "dry"
MAX_CHARACTERS = 65_536
MAX_BRACKETS = 8  # Each can be three levels of a `Chain`.
INSERT_SETTINGS = ("name", *Blend.parameters)
QUOTED = r""""[^"]*"|'[^']*'"""
# Outside brackets, a comma or a bracket may be part of a file's name. A comma between digits is never a separator.
PLAIN, PLAIN_IN_BRACKETS = r"[^\s|]", r"(?:[^\s|,\]]|(?<=\d),(?=\d))"


def parse_chain(text: str) -> Chain:
    """Return the chain that `text` describes. Names take any letter case, and a number may carry its unit."""
    if len(text) > MAX_CHARACTERS:
        raise UsageError(f"a chain's text has at most {MAX_CHARACTERS} characters, not {len(text)}")
    return _Reader(text).row()


class _Reader:
    """row = place {"|" place};  place = (reference | "dry" | "[" row {"," row} "]") {key "=" value}"""

    def __init__(self, text: str) -> None:
        self._text, self._position, self._depth = text, 0, 0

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
        if reference.lower() != DRY:
            return self._plugin(find_plugin(re.sub(QUOTED, lambda match: match[0][1:-1], reference)))
        if any(self._assignments(DRY)):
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
            _put(settings, "group", look_up("group setting", key, INSERT_SETTINGS), value)
        return _inserted(Parallel(*branches) if len(branches) > 1 else branches[0], settings)

    def _plugin(self, plugin: type[Plugin]) -> Item:
        settings: dict[str, Any] = {}
        host_settings: dict[str, str] = {}
        for key, value in self._assignments(plugin.name):
            if host_key := host_setting(plugin, key, INSERT_SETTINGS):
                _put(host_settings, plugin.name, host_key, value)
            else:
                name = plugin.parameter_name(key)
                _put(settings, plugin.name, name, parse_setting(plugin.parameters[name], value))
        return _inserted(plugin(**settings), host_settings)

    def _assignments(self, owner: str) -> Iterator[tuple[str, str]]:
        plain = self._plain
        while key := self._take(f"{QUOTED}|(?:(?!=){plain})+|="):
            if not self._take("="):
                raise UsageError(f"{owner}: expected name=value, not {key!r}; write a chain like {EXAMPLE}")
            with_unit = rf"{plain}*\d\s+(?:(?:db|hz|ms|lufs)\b(?!\s*=)|%)"
            yield _unquoted(key), _unquoted(self._take(f"{QUOTED}|{with_unit}|{plain}*"))


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(QUOTED, text) else text


def _put(settings: dict[str, Any], owner: str, key: str, value: object) -> None:
    if key in settings:
        raise UsageError(f"{owner}.{key} is set twice; keep one")
    settings[key] = value


def _inserted(item: Item, texts: dict[str, str]) -> Item:
    settings: dict[str, Any] = dict(texts)
    if "mix" in texts:
        share = _parse_number(texts["mix"], "%")
        settings["mix"] = share / 100 if isinstance(share, float) and texts["mix"].endswith("%") else share
    return Insert(item, **settings) if settings else item


def parse_setting(parameter: Parameter, text: str) -> float | str:
    return _parse_number(text, parameter.unit) if isinstance(parameter, Number) else text


def _parse_number(text: str, unit: str) -> float | str:
    """Return `text` itself if it is no number: the plugin then refuses it, with the range that it takes."""
    try:
        return float(text.lower().removesuffix(unit.lower()).replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return text
