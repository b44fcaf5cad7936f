"""From what users call a plugin to its class."""

from sordino.rt.parameters import look_up
from sordino.rt.plugin import Plugin
from sordino.rt.plugins import PLUGINS


def find_plugin(reference: str) -> type[Plugin]:
    return PLUGINS[look_up("plugin", reference, PLUGINS)]
