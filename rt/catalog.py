"""From what users call a plugin to its class."""

import os
from typing import TYPE_CHECKING

from sordino.rt.base.errors import SordinoError
from sordino.rt.contract.parameters import look_up
from sordino.rt.contract.plugin import Plugin
from sordino.rt.contract.plugin_file import plugin_in_file
from sordino.rt.foreign.formats import is_foreign
from sordino.rt.plugins import PLUGINS

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINT_GROUP = "sordino.plugins"


def find_plugin(reference: str | os.PathLike[str]) -> type[Plugin]:
    """Return the class for a built-in or installed name, `FILE.py`, `ladspa:LABEL`, `lv2:URI` or `clap:ID`."""
    reference = os.fspath(reference)
    if reference.lower() in PLUGINS:
        built_in: type[Plugin] = PLUGINS[reference.lower()]
        return built_in
    if is_foreign(reference):
        from sordino.rt.foreign.catalog import find_foreign

        return find_foreign(reference)
    if reference.lower().endswith(".py"):
        return plugin_in_file(reference)
    installed = installed_plugins()
    return _load(installed[look_up("plugin", reference, [*PLUGINS, *installed])])


def installed_plugins() -> dict[str, "EntryPoint"]:
    """Return what packages offer, without importing any of them. None can take a built-in's name."""
    from importlib.metadata import entry_points  # Late: it reads the metadata of every package.

    return {entry.name: entry for entry in entry_points(group=ENTRY_POINT_GROUP) if entry.name.lower() not in PLUGINS}


def _load(entry: "EntryPoint") -> type[Plugin]:
    label = f"plugin {entry.name} ({entry.value})"
    try:
        plugin = entry.load()
    except Exception as error:
        raise SordinoError(f"{label} cannot be imported: {type(error).__name__}: {error}") from error
    if not (isinstance(plugin, type) and issubclass(plugin, Plugin)):
        raise SordinoError(f"{label} is no subclass of sordino.Plugin")
    if plugin not in PLUGINS.values():
        plugin.reference = entry.name
    return plugin
