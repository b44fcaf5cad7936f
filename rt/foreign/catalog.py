"""From a reference such as `ladspa:amp_mono` to a plugin class."""

import difflib
import functools
import pkgutil
import re
from collections import Counter
from pathlib import Path

from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.foreign.base import SIDE_CHAIN, Foreign, plugin_class
from sordino.rt.foreign.controls import identifier
from sordino.rt.foreign.description import Entry
from sordino.rt.foreign.formats import FOREIGN_PREFIXES, FORMATS, is_foreign
from sordino.rt.foreign.scan import describe, list_sources


def format_class(format: str) -> type[Foreign]:
    found: type[Foreign] = pkgutil.resolve_name(FORMATS[format])
    return found


def installed(format: str) -> tuple[dict[str, Entry], dict[str, str]]:
    """Return a format's plugins by reference, and the cause for each file that could not be scanned."""
    entries, failures = list_sources(format, format_class(format).sources())
    distinct: dict[str, Entry] = {}
    for entry in sorted(entries, key=lambda each: -each.version):  # The newest copy, or else the first on the path.
        distinct.setdefault(_in_full(entry), entry)
    preferred = {format_class(format).identity(entry): entry for entry in reversed(distinct.values())}
    counts = Counter(entry.key for entry in preferred.values())
    short = {entry for entry in preferred.values() if counts[entry.key] == 1}
    return {f"{format}:{entry.key if entry in short else full}": entry for full, entry in distinct.items()}, failures


def find_foreign(reference: str) -> type[Foreign]:
    """Return the plugin that `FORMAT:KEY` or `FORMAT:FILE:KEY` names. A unique title or end of a key will do."""
    if not is_foreign(reference):
        raise UsageError(f"{reference!r} must start with one of {', '.join(FOREIGN_PREFIXES)}")
    suffix = SIDE_CHAIN if reference.lower().endswith(SIDE_CHAIN) else ""
    format, _, wanted = reference[: len(reference) - len(suffix)].partition(":")
    format = format.lower()
    plugins, failures = installed(format)
    matches = _matches(wanted, plugins)
    if len({format_class(format).identity(plugins[name]) for name in matches}) == 1:
        del matches[1:]
    if len(matches) > 1:
        raise UsageError(f"{reference} could be {' or '.join(matches[:4])}; name one in full")
    if matches:
        return _class_of(format, plugins[matches[0]], matches[0] + suffix)
    for source, cause in failures.items():
        if Path(source).stem in (wanted, Path(wanted.rpartition(":")[0]).stem):
            raise SordinoError(f"{source} {cause}")
    tails = {_tail(entry.key).lower(): name for name, entry in plugins.items()}
    nearest = difflib.get_close_matches(_tail(wanted).lower(), tails, n=1)
    hint = f"did you mean {tails[nearest[0]]}?" if nearest else "`sordino plugins` lists those that are installed"
    raise UsageError(f"unknown plugin {reference!r}; {hint}")


def short_names(plugins: dict[str, Entry]) -> list[str]:
    """Return what is enough to write after the format, for each of `plugins`."""
    tails = [_tail(entry.key) for entry in plugins.values()]
    counts = Counter(tail.lower() for tail in tails)
    return [t if counts[t.lower()] == 1 else name.partition(":")[2] for name, t in zip(plugins, tails, strict=True)]


def _matches(wanted: str, plugins: dict[str, Entry]) -> list[str]:
    """Return the plugins that fit the strictest reading of `wanted` that any fits."""
    lower = wanted.lower()
    readings = (
        lambda e: wanted in (e.key, _in_full(e), f"{Path(e.source).name}:{e.key}", f"{e.source}:{e.key}"),
        lambda e: lower in (e.key.lower(), _in_full(e).lower()),
        lambda e: lower == _tail(e.key).lower(),
        lambda e: e.key.lower().endswith(tuple(mark + lower for mark in "/#:.")),
        lambda e: identifier(wanted) == identifier(e.title),
    )
    return next(filter(None, ([name for name, entry in plugins.items() if fits(entry)] for fits in readings)), [])


def _in_full(entry: Entry) -> str:
    return f"{Path(entry.source).stem}:{entry.key}"


def _tail(key: str) -> str:
    """Return the last part of a URI or of a reversed domain name."""
    return re.split(r"[/:]" if ":" in key else r"\.(?=\D)", key.rstrip("/#"))[-1]


@functools.cache
def _class_of(format: str, entry: Entry, reference: str) -> type[Foreign]:
    description = describe(format, entry)
    if reference.endswith(SIDE_CHAIN) and not description.side_chains:
        raise UsageError(f"{reference.removesuffix(SIDE_CHAIN)} has no side chain")
    name = identifier(_tail(entry.key)) or format
    return plugin_class(format_class(format), description, reference, name)
