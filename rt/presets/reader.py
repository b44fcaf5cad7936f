"""From a preset to a chain. The format is described in docs/presets.md."""

import codecs
import itertools
import os
import re
import reprlib
import tomllib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.base.limits import MAX_MAPPINGS, MAX_PLUGINS, MAX_PRESET_BYTES
from sordino.rt.base.remarks import held_remarks, remark
from sordino.rt.catalog import find_plugin
from sordino.rt.contract.parameters import SWITCH_WORDS, Parameter, PythonOnly, look_up
from sordino.rt.contract.plugin import Plugin
from sordino.rt.foreign.controls import AUTO, ControlPort, shown_value
from sordino.rt.foreign.formats import FOREIGN_PREFIXES
from sordino.rt.graphs.chain import MAX_BRANCHES, MAX_NESTING, Chain, Insert, Item, Parallel
from sordino.rt.graphs.mapping import Mapping, live_parameter
from sordino.rt.plugins import PLUGINS
from sordino.rt.presets.chain_text import parse_setting, put_once
from sordino.rt.presets.paths import built_in_presets, folder_of, read_from
from sordino.rt.presets.trust import check_reference, check_state

VERSION = 2
CONTENTS, OF_THE_PLACE = ("plugin", "chain", "branches"), ("name", "mix", "bypass")
Table = dict[str, Any]
MOST_DOTS = 100  # In one key. The parser's time grows with their square, and no preset's key has half as many.
LONG_KEY = re.compile(rf"""^[ \t\[]*+(?:(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){{{MOST_DOTS}}}""", re.M)
WINDOWS_PATH = re.compile(r'^[^#"\'\n]*+"[^"\n]*?(?<!\\)\\[^\\"\n][^"\n]*\.\w{1,5}"', re.M)
HINTS = {
    r"^\s*```": "delete the lines of backticks",
    r"[“”„‘’]": "use straight quotes, not curly ones",  # noqa: RUF001
    r"[\u2212\u2013\u2014]": "use a plain - as the minus sign",
    r"[\u00a0\u202f\u200b\ufeff]": "it holds an invisible or no-break space; type the line again",
    r"=\s*[-+]?\d+,\d": "write decimals with a point, not a comma",
    r"(?i)=\s*(true|false|on|off|yes|no)\s*(#|$)": "a switch is true or false, in lower case",
    r"=\s*[-+]?[\d.]+\s*[A-Za-z%]": "leave out the unit",
    r"=\s*[-+]?\.\d": "write a 0 before the point",
    r"=\s*[A-Za-z]": "put text in quotes",
}


class Change(NamedTuple):
    """What to set in one place."""

    of_the_plugin: Table
    of_the_place: Table


def load_preset(preset: str | os.PathLike[str], *, trust: bool = False) -> Chain:
    """Return the chain of a TOML file, or of the built-in `call`, `podcast` or `practice`, with its MIDI mappings.

    Only with `trust` may it name a `.py` file or a library, or hold a foreign plugin's state that was saved elsewhere.
    """
    return changed_preset(preset, {}, trust=trust)


def changed_preset(preset: str | os.PathLike[str], changes: dict[int, Change], *, trust: bool) -> Chain:
    """Like `load_preset`, as if the file held these `changes`. Their keys count the steps of its chain, from 0."""
    path = Path(os.path.expanduser(preset))  # noqa: PTH111 - Path's would raise.
    if isinstance(preset, str) and preset.isalnum():
        path = built_in_presets()[look_up("preset", preset, built_in_presets())]
    with _about(str(path)):
        reader = _Reader(folder_of(path), trust, changes)
        chain = reader.preset(read_tables(path))
    if not changes:  # They are worked out from a first reading, which has made the remarks.
        remark(*(f"{path}: {line}" for line in sorted(reader.remarks)))
    return chain


@contextmanager
def _about(place: str) -> Iterator[None]:
    try:
        yield
    except SordinoError as error:
        kind = UsageError if isinstance(error, UsageError) else SordinoError
        raise kind(f"{place}: {error}") from error.__cause__


class _Reader:
    def __init__(self, folder: Path, is_trusted: bool, changes: dict[int, Change]) -> None:
        self._folder, self._is_trusted, self._places = folder, is_trusted, 0
        self._changes = (changes.get(step, Change({}, {})) for step in itertools.count())
        self._version = VERSION
        self.remarks: set[str] = set()

    def preset(self, table: Table) -> Chain:
        version = next((value for key, value in table.items() if key.lower() == "version"), None)
        if type(version) is int and version > VERSION:  # Before the keys, which a later version may add to.
            raise UsageError(f"is a version {version} preset, and this sordino reads up to {VERSION}; upgrade sordino")
        table = _spelled(table, ("version", "about", "chain", "midi"))
        if type(version) is not int or version < 1:
            raise UsageError(f"a preset begins with the line `version = {VERSION}`, without quotes")
        if "chain" not in table:
            raise UsageError("has no [[chain]]")
        self._version = version
        chain = self._row(table["chain"], 0)
        for place, entry in _tables("midi", table.get("midi", []), MAX_MAPPINGS):
            with _about(place):
                entry = _spelled(entry, ("cc", "parameter", "channel", "range"))
                if not {"cc", "parameter"} <= entry.keys():
                    raise UsageError("a mapping needs cc and parameter")
                mapping = Mapping(**entry)
                chain = chain.mapped(mapping_from_version_1(mapping, chain) if version == 1 else mapping)
        return chain

    def _row(self, entries: object, depth: int) -> Chain:
        if depth > MAX_NESTING:
            raise UsageError(f"a chain nests at most {MAX_NESTING} deep")
        items = []
        for place, entry in _tables("chain", entries, MAX_PLUGINS):
            with _about(place):
                items.append(self._place(entry, depth))
        return Chain(*items)

    def _place(self, table: Table, depth: int) -> Item:
        self._places += 1
        if self._places > MAX_PLUGINS:
            raise UsageError(f"a preset holds at most {MAX_PLUGINS} plugins")
        table = _spelled(table, (*CONTENTS, "settings", *OF_THE_PLACE), "a plugin's settings go under [chain.settings]")
        if sum(key in table for key in CONTENTS) != 1 or ("settings" in table and "plugin" not in table):
            raise UsageError("a place holds either a plugin and its settings, or a chain, or branches")
        item: Item
        if "chain" in table:
            item = self._row(table["chain"], depth + 1)
        elif "branches" in table:
            branches = []
            for place, branch in _tables("branches", table["branches"], MAX_BRANCHES):
                with _about(place):
                    branches.append(self._row(_spelled(branch, ["chain"]).get("chain", []), depth + 1))
            item = Parallel(*branches)
        change = next(self._changes)  # A group's step comes after those within it.
        if "plugin" in table:
            item = self._plugin(table["plugin"], table.get("settings", {}), change.of_the_plugin)
        given = {key: _plain(key, table[key]) for key in OF_THE_PLACE if key in table}
        return Insert(item, **given | change.of_the_place)

    def _plugin(self, reference: object, table: object, changes: Table) -> Plugin:
        if not isinstance(reference, str) or "\0" in reference:
            raise UsageError(f"plugin must be a name in quotes, not {reprlib.repr(reference)}")
        if not isinstance(table, dict):
            raise UsageError("settings must be a table, such as [chain.settings]")
        if not self._is_trusted:
            check_reference(reference)
        is_file = reference.lower().endswith(".py") and not reference.lower().startswith(FOREIGN_PREFIXES)
        plugin = find_plugin(read_from(self._folder, reference) if is_file else reference)
        if self._version == 1:
            with held_remarks() as remarks:
                table = from_version_1(plugin, table)
            self.remarks.update(remarks)
        files = {key for key, each in plugin.parameters.items() if each.is_file}
        located = {key: read_from(self._folder, str(_plain(key, table[key]))) for key in table if key.lower() in files}
        plugin = plugin.class_for(table | located | changes)
        settings: Table = {}
        for key, value in table.items():
            name = plugin.parameter_name(key)
            value = _plain(key, value)
            if self._version == 1:
                value = value_from_version_1(plugin.parameters[name], value)
            with _about(key):
                value = self._setting(plugin, plugin.parameters[name], value)
            put_once(settings, plugin.name, name, value)
        return plugin(**settings | changes)

    def _setting(self, plugin: type[Plugin], parameter: Parameter, value: object) -> object:
        if parameter.is_file and isinstance(value, str):
            return read_from(self._folder, value)
        if isinstance(parameter, PythonOnly) and plugin.reference.startswith(FOREIGN_PREFIXES) and not self._is_trusted:
            check_state(plugin.reference, str(value))
        return parse_setting(parameter, value) if isinstance(value, str) else value


def _plain(key: str, value: object) -> Any:
    if not isinstance(value, str | int | float) or (abs(value) >= 2**63 if type(value) is int else "\0" in str(value)):
        raise UsageError(f"{key} must be a number, true, false or text, not {reprlib.repr(value)}")
    return value


def _spelled(table: Table, known: Collection[str], advice: str = "") -> Table:
    """Return `table` with its keys as `known` spells them."""
    try:
        spelled = {look_up("key", key[:80], known): value for key, value in table.items()}
    except UsageError as error:
        raise UsageError(f"{error}; {advice}" if advice and not str(error).endswith("?") else str(error)) from None
    if len(spelled) < len(table):
        raise UsageError("a key is given twice, in different letter cases; keep one")
    return spelled


def _tables(key: str, value: object, most: int) -> list[tuple[str, Table]]:
    """Return an array's tables, each with what a message calls it."""
    if not (isinstance(value, list) and all(isinstance(entry, dict) for entry in value)):
        raise UsageError(f"{key} must be a list of tables, each under a header in double brackets such as [[{key}]]")
    if len(value) > most:
        raise UsageError(f"{key} has {len(value)} entries, and may have {most}")
    return [(f"{key}[{number}]", entry) for number, entry in enumerate(value, 1)]


def read_tables(path: Path) -> dict[str, Any]:
    text = _read_text(path)
    if LONG_KEY.search(text):
        raise UsageError("is nested too deeply")
    if match := WINDOWS_PATH.search(text):  # Or "takes\noise.wav" would hold a line break.
        number = text.count("\n", 0, match.start()) + 1
        raise UsageError(f"line {number}: a backslash in double quotes is an escape; write paths with /")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"is not valid TOML: {error}{_hint(text, str(error))}") from None
    except RecursionError:
        raise UsageError("is nested too deeply") from None
    except ValueError:  # Python's own limit on an integer's digits.
        raise UsageError("holds a number that is too long") from None


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_PRESET_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot be read ({error.strerror})") from None
    if len(content) > MAX_PRESET_BYTES:
        raise UsageError(f"is larger than a preset may be, {MAX_PRESET_BYTES >> 20} MiB")
    try:
        text = content.decode("utf-16" if content[:2] in (codecs.BOM_LE, codecs.BOM_BE) else "utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise UsageError("is not UTF-8 text; save it as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _hint(text: str, complaint: str) -> str:
    place = re.search(r"at line (\d+)", complaint)
    line = text.split("\n")[int(place[1]) - 1 if place else -1][:200]
    return next((f"; {hint}" for pattern, hint in HINTS.items() if re.search(pattern, line)), "")


def from_version_1(plugin: type[Plugin], settings: dict[str, Any]) -> dict[str, Any]:
    """Drop the denoiser's `voice`. A profile there also chose the statistical method, which is kept."""
    keys = [key for key in settings if key.lower() == "voice"]
    if not keys or "voice" in plugin.parameters or not issubclass(plugin, PLUGINS["denoise"]):
        return settings
    others = {key: value for key, value in settings.items() if key not in keys}
    if not any(settings[key] for key in keys):
        return others
    remark("the denoiser no longer uses a voice profile; it keeps the statistical method that this preset had")
    return others | {"method": "statistical"}


def value_from_version_1(parameter: Parameter, value: Any) -> Any:
    """A foreign plugin's values were raw, and so was a default that depends on the rate."""
    if isinstance(parameter, ControlPort) and parameter.default == AUTO and value == parameter.control.default:
        return AUTO
    return _as_shown(parameter, value)


def mapping_from_version_1(mapping: Mapping, chain: Chain) -> Mapping:
    if not mapping.range:
        return mapping
    _, parameter = live_parameter(mapping.parameter, chain)
    start, end = (_as_shown(parameter, each) for each in mapping.range)
    return replace(mapping, range=(start, end))


def _as_shown(parameter: Parameter, value: Any) -> Any:
    raw = SWITCH_WORDS.get(value, value)  # Lists were taken for switches.
    if isinstance(parameter, ControlPort) and parameter.control.knots and isinstance(raw, int | float):
        return shown_value(parameter.control, float(raw)) if 0 <= raw <= 1 else value
    return value
