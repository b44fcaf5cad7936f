"""An LV2 plugin's state as one word of text: a version, then its Turtle, compressed, in Base64."""

import base64
import zlib
from ctypes import CFUNCTYPE, c_char_p, c_double, c_float, c_int32, c_int64, c_uint32, c_void_p
from pathlib import Path
from typing import Any

from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.foreign.controls import as_typed
from sordino.rt.foreign.description import Description
from sordino.rt.foreign.lv2.features import Features, urid
from sordino.rt.foreign.lv2.lilv import EXT, World, lilv, taken, text_of, world_of

VERSION = "lv2.1."
TURTLE = ".ttl"
MAX_STATE_BYTES = 64 << 20
PLAIN_AND_PORTABLE = 3
NUMBER_TYPES: dict[str, Any] = {"Float": c_float, "Double": c_double, "Int": c_int32, "Bool": c_int32, "Long": c_int64}
SetPortValue = CFUNCTYPE(None, c_char_p, c_void_p, c_void_p, c_uint32, c_uint32)


class Stateful:
    """An instance whose state is to be saved or restored. [main-thread]"""

    def __init__(self, description: Description, descriptor: int, handle: int, features: Features) -> None:
        self._bundle, self._uri, self._features = description.source, description.key, features
        self._instance = features.pack("PPP", descriptor, handle, 0)  # A `LilvInstance`, whose layout is public.

    def save(self) -> str:
        features, no_folders = self._features, [None] * 4
        with world_of(self._bundle) as world:
            if not (plugin := world.plugin(self._uri)):
                raise SordinoError(f"cannot save the state of lv2:{self._uri}: it is no longer in {self._bundle}")
            arguments = self._instance, features.map, *no_folders, None, None, PLAIN_AND_PORTABLE
            state = lilv("state_new_from_instance", plugin, *arguments, features.array_for_lilv)
            turtle = taken(
                lilv("state_to_string", world.address, features.map, features.unmap, state, b"urn:state", None)
            )
            lilv("state_free", state)
        return VERSION + base64.urlsafe_b64encode(zlib.compress(turtle)).decode()

    def restore(self, text: str) -> None:
        """Take what `save` returned, or the name of a file in which another host saved a state."""
        with world_of(self._bundle) as world:
            self._apply(_read(world, self._uri, text, self._features))

    def restore_default(self) -> None:
        with world_of(self._bundle) as world:
            lilv("plugin_get_num_ports", world.plugin(self._uri))  # Makes lilv read past the manifest.
            if state := lilv("state_new_from_world", world.address, self._features.map, world.uri(self._uri)):
                self._apply(state)

    def _apply(self, state: int) -> None:
        lilv("state_restore", state, self._instance, None, None, 0, self._features.array_for_lilv)
        lilv("state_free", state)


def port_values(description: Description, text: str) -> dict[str, float]:
    """Return the values that a state holds for control ports, by their symbols."""
    numbers = {urid(f"{EXT}atom#{kind}"): layout for kind, layout in NUMBER_TYPES.items()}
    values: dict[str, float] = {}

    def take(symbol: bytes, _: int, address: int, size: int, kind: int) -> None:
        if kind in numbers:
            values[symbol.decode()] = as_typed(numbers[kind].from_address(address).value)

    with world_of(description.source) as world:
        state = _read(world, description.key, text, Features())
        lilv("state_emit_port_values", state, SetPortValue(take), None)
        lilv("state_free", state)
    return values


def _read(world: World, uri: str, text: str, features: Features) -> int:
    if not text.endswith(TURTLE):
        state = lilv("state_new_from_string", world.address, features.map, _turtle_in(uri, text))
    elif (path := Path(text).expanduser()).is_file():
        state = lilv("state_new_from_file", world.address, features.map, None, bytes(path.resolve()))
    else:
        raise UsageError(f"{text}: there is no such file to take the state of lv2:{uri} from")
    if not state or text_of(lilv("state_get_plugin_uri", state)) != uri:
        lilv("state_free", state)
        raise UsageError(f"this state was not saved from lv2:{uri}")
    return int(state)


def _turtle_in(uri: str, text: str) -> bytes:
    problem = f"the state of lv2:{uri} is damaged, too large, or from another version of sordino"
    inflater = zlib.decompressobj()
    try:
        turtle = inflater.decompress(base64.urlsafe_b64decode(text.removeprefix(VERSION)), MAX_STATE_BYTES)
    except (ValueError, zlib.error) as error:
        raise UsageError(problem) from error
    if not (text.startswith(VERSION) and inflater.eof):
        raise UsageError(problem)
    return turtle
