"""The part of lilv that we use: it reads LV2's Turtle, and turns a plugin's state into Turtle and back."""

import ctypes
import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_bool, c_char_p, c_float, c_uint32, c_void_p
from typing import Any

from sordino.rt.foreign.base import FormatUnavailable

CORE, EXT = "http://lv2plug.in/ns/lv2core#", "http://lv2plug.in/ns/ext/"
TYPES: dict[str, Any] = {"p": c_void_p, "s": c_char_p, "u": c_uint32, "b": c_bool, "f": c_float, "v": None}
SIGNATURES = {  # The result, then the arguments.
    "free": "vp", "world_new": "p", "world_free": "vp", "world_load_bundle": "vpp", "world_get_all_plugins": "pp",
    "world_get": "ppppp", "new_uri": "pps", "new_file_uri": "ppss", "file_uri_parse": "psp", "node_free": "vp",
    "node_as_string": "sp", "node_as_float": "fp", "node_is_int": "bp", "node_is_float": "bp",
    "plugins_get_by_uri": "ppp", "plugin_get_uri": "pp", "plugin_get_name": "pp", "plugin_get_library_uri": "pp",
    "plugin_get_required_features": "pp", "plugin_has_feature": "bpp", "plugin_has_extension_data": "bpp",
    "plugin_get_num_ports": "up", "plugin_get_port_by_index": "ppu", "port_is_a": "bppp", "port_get": "pppp",
    "port_has_property": "bppp", "port_supports_event": "bppp", "port_get_symbol": "ppp", "port_get_name": "ppp",
    "port_get_scale_points": "ppp", "scale_point_get_label": "pp", "scale_point_get_value": "pp",
    "state_new_from_world": "pppp", "state_new_from_string": "ppps", "state_new_from_instance": "ppppssssppup",
    "state_to_string": "pppppss", "state_restore": "vppppup", "state_free": "vp", "state_get_plugin_uri": "pp",
    "state_new_from_file": "pppps", "state_emit_port_values": "vppp",
} | {
    f"{collection}_{name}": signature
    for collection in ("plugins", "nodes", "scale_points")
    for name, signature in (("begin", "pp"), ("get", "ppp"), ("next", "ppp"), ("is_end", "bpp"))
}  # fmt: skip


@functools.cache
def _function(name: str) -> Any:
    try:
        function = ctypes.CDLL("liblilv-0.so.0")[f"lilv_{name}"]
    except OSError as error:
        raise FormatUnavailable("LV2 plugins need the library lilv: install liblilv-0-0, or lilv") from error
    function.restype, *arguments = (TYPES[letter] for letter in SIGNATURES[name])
    function.argtypes = arguments
    return function


def lilv(name: str, *arguments: object) -> Any:
    return _function(name)(*arguments)


def each(kind: str, collection: int | None) -> Iterator[int]:
    place = lilv(f"{kind}_begin", collection)
    while not lilv(f"{kind}_is_end", collection, place):
        yield lilv(f"{kind}_get", collection, place)
        place = lilv(f"{kind}_next", collection, place)


def text_of(node: int | None) -> str:
    return str(lilv("node_as_string", node).decode(errors="replace")) if node else ""


def number_of(node: int | None, otherwise: float) -> float:
    return float(lilv("node_as_float", node)) if lilv("node_is_float", node) or lilv("node_is_int", node) else otherwise


def taken(string: int | None) -> bytes:
    """Return a string that lilv has handed over, and free it."""
    content = ctypes.string_at(string) if string else b""
    lilv("free", string)
    return content


class World:
    """What one bundle says. Only its manifest is read until more is asked."""

    def __init__(self, bundle: str) -> None:
        self.address: int = lilv("world_new")
        self.nodes = {bundle: lilv("new_file_uri", self.address, None, os.fsencode(bundle + os.sep))}
        lilv("world_load_bundle", self.address, self.nodes[bundle])
        self.plugins: int = lilv("world_get_all_plugins", self.address)

    def uri(self, text: str) -> int:
        if text not in self.nodes:
            self.nodes[text] = lilv("new_uri", self.address, text.encode())
        return int(self.nodes[text])

    def plugin(self, uri: str) -> int | None:
        found: int | None = lilv("plugins_get_by_uri", self.plugins, self.uri(uri))
        return found


@contextmanager
def world_of(bundle: str) -> Iterator[World]:
    world = World(bundle)
    try:
        yield world
    finally:
        for node in world.nodes.values():
            lilv("node_free", node)
        lilv("world_free", world.address)
