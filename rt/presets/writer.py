"""From a chain, or a running one, to a preset."""

import dataclasses
import os
from pathlib import Path
from typing import Any

from sordino.kernels.jit.struct import unspecialised
from sordino.rt.base.atomic import refuse_overwriting, whole_or_nothing
from sordino.rt.base.errors import UsageError
from sordino.rt.base.limits import MAX_PRESET_BYTES
from sordino.rt.catalog import find_plugin
from sordino.rt.contract.parameters import PythonOnly
from sordino.rt.contract.plugin import Plugin
from sordino.rt.engine.running_graph import RunningGraph
from sordino.rt.foreign.controls import ControlPort
from sordino.rt.foreign.formats import FOREIGN_PREFIXES
from sordino.rt.graphs.chain import Chain, Insert, Item, Parallel
from sordino.rt.graphs.graph import Graph
from sordino.rt.graphs.wiring import HOST_PREFIX, Blend
from sordino.rt.presets.paths import BUILT_IN_FOLDER, SUFFIX, folder_of, written_from
from sordino.rt.presets.reader import VERSION, Table
from sordino.rt.presets.trust import remember_state


def save_preset(source: Chain | RunningGraph, path: str | os.PathLike[str]) -> None:
    """Write every setting and MIDI mapping of a chain to a TOML file: for a stream or a live run, as they are now."""
    import tomli_w

    chain, running = (source, None) if isinstance(source, Graph) else (source.graph, source)
    if not isinstance(chain, Chain):
        raise UsageError("a preset holds a Chain, with Parallel for its branches, and not a Graph")
    path = Path(path)
    check_target(path, chain.files)
    text = tomli_w.dumps({"version": VERSION, "chain": _Writer(chain, running, folder_of(path)).row(chain)})
    for mapping in source.mappings:
        given = {key: value for key, value in dataclasses.asdict(mapping).items() if value is not None}
        text += f"\n[[midi]]\n{tomli_w.dumps(given)}"  # As an inline array, they would forbid a [[midi]] added by hand.
    try:
        content = text.encode()
    except UnicodeEncodeError:
        raise UsageError(f"{path}: a file's name is not UTF-8, so a preset cannot hold it; rename that file") from None
    if len(content) > MAX_PRESET_BYTES:
        raise UsageError(f"{path}: the plugins' state is larger than a preset may be, {MAX_PRESET_BYTES >> 20} MiB")
    with whole_or_nothing(path) as partial:
        partial.write_bytes(content)


def check_target(path: Path, inputs: list[Path]) -> None:
    if path.suffix.lower() != SUFFIX:
        raise UsageError(f"{path}: a preset's name ends in {SUFFIX}")
    if folder_of(path) == BUILT_IN_FOLDER.resolve():
        raise UsageError(f"{path}: the built-in presets stay as they are; choose another folder")
    refuse_overwriting(path, inputs)


class _Writer:
    def __init__(self, chain: Chain, running: RunningGraph | None, folder: Path) -> None:
        self._running, self._folder = running, folder
        self._steps = iter(chain.steps.values())  # They come in the order of the places' ends.

    def row(self, item: Item) -> list[Table]:
        if isinstance(item, Chain):
            return [place for inner in item.items for place in self.row(inner)]
        return [self._place(item if isinstance(item, Insert) else Insert(item))]

    def _place(self, insert: Insert) -> Table:
        item, table = insert.item, dict[str, Any]()
        if isinstance(item, Parallel):
            table["branches"] = [{"chain": self.row(branch)} for branch in item.branches]
        elif not isinstance(item, Plugin):
            table["chain"] = self.row(item)
        step, running = next(self._steps), self._running
        if isinstance(item, Plugin):
            table["plugin"] = self._reference(item)
            settings = running.settings_of(step.name) if running else item.settings
            table["settings"] = {name: self._setting(item, name, value) for name, value in settings.items()}
        if insert.name:
            table["name"] = insert.name
        for key in Blend.parameters:
            table[key] = running.get(f"{step.name}.{HOST_PREFIX}{key}") if running else getattr(step, key)
        return table

    def _reference(self, plugin: Plugin) -> str:
        if plugin.source_file:
            return written_from(self._folder, str(plugin.source_file))
        if not (plugin.reference.startswith(FOREIGN_PREFIXES) or _is_found(plugin)):
            raise UsageError(
                f"a preset cannot name {type(plugin).__name__}: load it from a .py file, or give it an entry point"
            )
        return plugin.reference

    def _setting(self, plugin: Plugin, name: str, value: object) -> object:
        parameter = plugin.parameters[name]
        if not isinstance(value, str | int | float):
            raise UsageError(f"{plugin.name}.{name} is a Python object; a preset needs a name or a file")
        if isinstance(parameter, PythonOnly) and isinstance(value, str) and value:
            if parameter.is_file:
                return written_from(self._folder, value)
            if plugin.reference.startswith(FOREIGN_PREFIXES):
                remember_state(plugin.reference, value)
        return parameter.as_saved(value) if isinstance(parameter, ControlPort) else value


def _is_found(plugin: Plugin) -> bool:
    try:
        return find_plugin(plugin.reference) is unspecialised(type(plugin))
    except UsageError:
        return False
