"""An LV2 plugin's state as one word of text: a version, then its Turtle, compressed, in Base64."""

import base64
import zlib
from pathlib import Path

from sordino.rt.errors import SordinoError, UsageError
from sordino.rt.foreign.description import Description
from sordino.rt.foreign.lilv import lilv, taken, text_of, world_of
from sordino.rt.foreign.lv2_features import Features

VERSION = "lv2.1."
TURTLE = ".ttl"
MAX_STATE_BYTES = 64 << 20
PLAIN_AND_PORTABLE = 3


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
            arguments = self._instance, features.map, *no_folders, None, None, PLAIN_AND_PORTABLE, features.array
            state = lilv("state_new_from_instance", plugin, *arguments)
            turtle = taken(
                lilv("state_to_string", world.address, features.map, features.unmap, state, b"urn:state", None)
            )
            lilv("state_free", state)
        return VERSION + base64.urlsafe_b64encode(zlib.compress(turtle)).decode()

    def restore(self, text: str) -> None:
        """Take what `save` returned, or the name of a file in which another host saved a state."""
        with world_of(self._bundle) as world:
            if not text.endswith(TURTLE):
                state = lilv("state_new_from_string", world.address, self._features.map, self._turtle_in(text))
            elif (path := Path(text).expanduser()).is_file():
                state = lilv("state_new_from_file", world.address, self._features.map, None, bytes(path.resolve()))
            else:
                raise UsageError(f"{text}: there is no such file to take the state of lv2:{self._uri} from")
            if not state or text_of(lilv("state_get_plugin_uri", state)) != self._uri:
                lilv("state_free", state)
                raise UsageError(f"this state was not saved from lv2:{self._uri}")
            self._apply(state)

    def restore_default(self) -> None:
        with world_of(self._bundle) as world:
            lilv("plugin_get_num_ports", world.plugin(self._uri))  # Makes lilv read past the manifest.
            if state := lilv("state_new_from_world", world.address, self._features.map, world.uri(self._uri)):
                self._apply(state)

    def _apply(self, state: int) -> None:
        lilv("state_restore", state, self._instance, None, None, 0, self._features.array)
        lilv("state_free", state)

    def _turtle_in(self, text: str) -> bytes:
        problem = f"the state of lv2:{self._uri} is damaged, too large, or from another version of sordino"
        inflater = zlib.decompressobj()
        try:
            turtle = inflater.decompress(base64.urlsafe_b64decode(text.removeprefix(VERSION)), MAX_STATE_BYTES)
        except (ValueError, zlib.error) as error:
            raise UsageError(problem) from error
        if not (text.startswith(VERSION) and inflater.eof):
            raise UsageError(problem)
        return turtle
