"""What the host offers an LV2 plugin, laid out as the C structs of the specifications."""

import ctypes
import functools
import struct

import numpy as np

from sordino.kernels.jit.audit import CALL_BY_ADDRESS
from sordino.rt.base.limits import BLOCK_FRAMES
from sordino.rt.compiled.native import Library, load_functions
from sordino.rt.foreign.lv2.calls import (
    QUEUE_WORDS,
    Queue,
    UriTable,
    call_on_path,
    drop_log_line,
    enqueue,
    map_uri,
    unmap_uri,
)
from sordino.rt.foreign.lv2.lilv import CORE, EXT

MAP, UNMAP, LOG, OPTIONS = EXT + "urid#map", EXT + "urid#unmap", EXT + "log#log", EXT + "options#options"
SCHEDULE, BOUNDED = EXT + "worker#schedule", EXT + "buf-size#boundedBlockLength"
DEFAULT_STATE = EXT + "state#loadDefaultState"
MAP_PATH, FREE_PATH = EXT + "state#mapPath", EXT + "state#freePath"
WITHOUT_DATA = [BOUNDED, DEFAULT_STATE, EXT + "state#threadSafeRestore"]
WITHOUT_DATA += [CORE + name for name in ("inPlaceBroken", "hardRTCapable", "isLive")]
SUPPORTED = {MAP, UNMAP, LOG, OPTIONS, SCHEDULE, MAP_PATH, FREE_PATH, *WITHOUT_DATA}

SEQUENCE_BYTES = 1 << 17  # Holds every event that an event log can.
MAX_URIS, URI_TEXT_WORDS = 1 << 15, 1 << 18


def host_calls() -> Library:
    return load_functions(map_uri, unmap_uri, drop_log_line, enqueue, call_on_path, allowed=[CALL_BY_ADDRESS])


def _c_function(name: str) -> int | None:
    return ctypes.cast(ctypes.CDLL(None)[name], ctypes.c_void_p).value


@functools.cache
def _uri_table() -> UriTable:
    """One for the process, since some plugins keep the numbers in globals. First called under the lifecycle lock."""
    sizes = {"names": MAX_URIS, "prints": MAX_URIS, "text": URI_TEXT_WORDS, "mutex": 8}
    functions = {name: name for name in ("strlen", "strcmp", "memcpy")}
    functions |= {name: f"pthread_mutex_{name}" for name in ("lock", "unlock")}
    table = UriTable(
        **{field: np.zeros(size, np.int64) for field, size in sizes.items()},
        **{field: _c_function(name) for field, name in functions.items()},
    )
    ctypes.CDLL(None).pthread_mutex_init(ctypes.c_void_p(table.mutex.ctypes.data), None)
    return table


def urid(uri: str) -> int:
    name = ctypes.create_string_buffer(uri.encode())
    return int(host_calls().functions["map_uri"](_uri_table().address, ctypes.addressof(name)))


def give_room(queue: Queue) -> None:
    queue.words, queue.memcpy = np.full(2 * QUEUE_WORDS, 0, np.int64), _c_function("memcpy") or 0


class Features:
    """The features of a library, or with a rate and a queue those of an instance. They must live as long as it does."""

    def __init__(self, rate_hz: float = 0, requests: Queue | None = None) -> None:
        self._memory: list[ctypes.Array[ctypes.c_char]] = []
        calls, table = host_calls().addresses, _uri_table().address
        self.map = self.pack("PP", table, calls["map_uri"])
        self.unmap = self.pack("PP", table, calls["unmap_uri"])
        offered = {
            MAP: self.map,
            UNMAP: self.unmap,
            LOG: self.pack("PPP", 0, calls["drop_log_line"], calls["drop_log_line"]),
        }
        if requests:
            offered |= {SCHEDULE: self.pack("PP", requests.address, calls["enqueue"]), OPTIONS: self._options(rate_hz)}
            offered |= dict.fromkeys(WITHOUT_DATA, 0)
        self.array_for_lilv = self._array(offered)  # It adds its own features for paths, to save and restore.
        offered[MAP_PATH] = self.pack("PPP", _c_function("strdup") or 0, calls["call_on_path"], calls["call_on_path"])
        offered[FREE_PATH] = self.pack("PP", _c_function("free") or 0, calls["call_on_path"])
        self.array = self._array(offered)

    def _array(self, offered: dict[str, int]) -> int:
        features = [self.pack("PP", self.keep(uri.encode()), data) for uri, data in offered.items()]
        return self.pack(f"{len(features) + 1}P", *features, 0)

    def keep(self, content: bytes) -> int:
        self._memory.append(ctypes.create_string_buffer(content, len(content) + 16))  # Past 16, it is well aligned.
        return ctypes.addressof(self._memory[-1])

    def pack(self, layout: str, *values: float) -> int:
        return self.keep(struct.pack(layout, *values))

    def _options(self, rate_hz: float) -> int:
        sizes = {"minBlockLength": 1, "maxBlockLength": BLOCK_FRAMES, "nominalBlockLength": BLOCK_FRAMES}
        sizes["sequenceSize"] = SEQUENCE_BYTES
        rows = [(f"buf-size#{name}", "Int", self.pack("i", size)) for name, size in sizes.items()]
        rows.append(("parameters#sampleRate", "Float", self.pack("f", rate_hz)))
        option = struct.Struct("5IP")  # Context, subject, key, size, type, value. One of zeros ends the list.
        options = [option.pack(0, 0, urid(EXT + key), 4, urid(f"{EXT}atom#{kind}"), at) for key, kind, at in rows]
        return self.keep(b"".join(options) + bytes(option.size))
