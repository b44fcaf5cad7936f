"""Chains as users type them: `denoise reduce=12 | gain db=3`."""

import re

from sordino.rt.catalog import find_plugin
from sordino.rt.errors import UsageError
from sordino.rt.graph import Chain
from sordino.rt.parameters import Number
from sordino.rt.plugin import Plugin

EXAMPLE = '"highpass cutoff=100 | denoise | gain db=3"'
VALUE = r""""[^"]*"|'[^']*'|[^\s|]*\d\s+(?:db|hz|ms)\b(?!\s*=)|[^\s|]*"""  # Quoted, or with a unit, it may hold spaces.
WORD = re.compile(rf"\||[^\s|=]+\s*=\s*(?:{VALUE})|[^\s|]+", re.IGNORECASE)


def parse_chain(text: str) -> Chain:
    """Return the chain that `text` describes. Names take any letter case, and a number may carry its unit."""
    places: list[list[str]] = [[]]
    for word in WORD.findall(text):
        if word == "|":
            places.append([])
        else:
            places[-1].append(word)
    return Chain(*map(_parse_plugin, places))


def _parse_plugin(words: list[str]) -> Plugin:
    if not words:
        raise UsageError(f"the chain has an empty place; write it like {EXAMPLE}")
    name, *assignments = words
    plugin = find_plugin(name)
    settings: dict[str, float | str] = {}
    for assignment in assignments:
        key, equals, value = map(str.strip, assignment.partition("="))
        if not equals:
            raise UsageError(f"{plugin.name}: expected name=value, not {assignment!r}; write a chain like {EXAMPLE}")
        key = plugin.parameter_name(key)
        if key in settings:
            raise UsageError(f"{plugin.name}.{key} is set twice; keep one")
        parameter, value = plugin.parameters[key], re.sub(r"""^(["'])(.*)\1$""", r"\2", value)
        settings[key] = _parse_number(value, parameter.unit) if isinstance(parameter, Number) else value
    return plugin(**settings)


def _parse_number(text: str, unit: str) -> float | str:
    """Return `text` itself if it is no number: the plugin then refuses it, with the range that it takes."""
    try:
        return float(text.lower().removesuffix(unit.lower()).replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return text
