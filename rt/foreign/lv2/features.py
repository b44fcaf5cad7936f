"""What the host offers an LV2 plugin, laid out as the C structs of the specifications.

The functions that the plugin calls are compiled, since it may call them on the audio thread.
"""

import ctypes
import functools
import struct

import numpy as np

from sordino.kernels.jit import Ints, Struct, i32, u32
from sordino.kernels.jit.audit import CALL_BY_ADDRESS
from sordino.kernels.jit.primitives import address_of, call, ints_at, load_acquire, store_release
from sordino.rt.base.limits import BLOCK_FRAMES
from sordino.rt.compiled.native import Library, load_functions
from sordino.rt.foreign.lv2.lilv import CORE, EXT

QUEUE_WORDS = 8192
SUCCESS, NO_SPACE = 0, 2
MAP, UNMAP, LOG, OPTIONS = EXT + "urid#map", EXT + "urid#unmap", EXT + "log#log", EXT + "options#options"
SCHEDULE, BOUNDED = EXT + "worker#schedule", EXT + "buf-size#boundedBlockLength"
DEFAULT_STATE = EXT + "state#loadDefaultState"
MAP_PATH, FREE_PATH = EXT + "state#mapPath", EXT + "state#freePath"
WITHOUT_DATA = [BOUNDED, DEFAULT_STATE, EXT + "state#threadSafeRestore"]


class UriTable(Struct):
    """Numbers for URIs, from 1 on. It only grows, so finding a known URI takes no lock."""

    count: int
    names: Ints  # The address of each, in `text`.
    prints: Ints  # A fingerprint of each, to spare most comparisons.
    text: Ints
    text_bytes: int
    mutex: Ints
    strlen: int  # These five are the C library's functions.
    strcmp: int
    memcpy: int
    lock: int
    unlock: int

    def find(self, uri: int, fingerprint: int) -> int:
        prints = self.prints
        for index in range(load_acquire(address_of(self, "count"))):
            if prints[index] == fingerprint and i32(call(self.strcmp, self.names[index], uri)) == 0:
                return index + 1
        return 0


def map_uri(table: UriTable, uri: int) -> int:
    """Return a URI's number, or 0 if the table is full. [thread-safe]"""
    if uri == 0:
        return 0
    size = call(table.strlen, uri) + 1
    fingerprint = size + (ints_at(uri + size - 8, 1)[0] if size >= 8 else 0)
    number = table.find(uri, fingerprint)
    if number:
        return number
    call(table.lock, address_of(table.mutex))
    number = table.find(uri, fingerprint)
    if number == 0 and table.count < len(table.names) and table.text_bytes + size <= 8 * len(table.text):
        table.names[table.count] = call(table.memcpy, address_of(table.text) + table.text_bytes, uri, size)
        table.prints[table.count] = fingerprint
        table.text_bytes += size
        number = table.count + 1
        store_release(address_of(table, "count"), number)
    call(table.unlock, address_of(table.mutex))
    return number


def unmap_uri(table: UriTable, number: u32) -> int:
    return table.names[number - 1] if 0 < number <= load_acquire(address_of(table, "count")) else 0


def drop_log_line() -> int:
    """Stands for both `printf` and `vprintf`. Without a log, plugins would print from the audio thread."""
    return 0


def call_on_path(function: int, path: int) -> int:
    """With `strdup` as its handle it maps a path to itself, and with `free` it frees one."""
    return call(function, path)


class Queue(Struct):
    """Messages from one thread to another: each a size in bytes, then the bytes, padded to words.

    `words` is twice `QUEUE_WORDS` long. A message that would wrap runs on into the second half, in one piece.
    """

    written: int  # In words.
    read: int
    words: Ints
    memcpy: int

    def is_waiting(self) -> bool:
        return load_acquire(address_of(self, "read")) != load_acquire(address_of(self, "written"))

    def size(self) -> int:
        return int(self.words[self.read % QUEUE_WORDS])

    def data(self) -> int:
        return address_of(self.words) + 8 * (self.read % QUEUE_WORDS + 1)

    def drop(self) -> None:
        store_release(address_of(self, "read"), self.read + 1 + (self.size() + 7) // 8)


def enqueue(queue: Queue, size: u32, data: int) -> int:
    """Serves as the worker's `schedule_work` and as its `respond`."""
    end, place = queue.written + 1 + (size + 7) // 8, queue.written % QUEUE_WORDS
    if end - load_acquire(address_of(queue, "read")) > QUEUE_WORDS:
        return NO_SPACE
    queue.words[place] = size
    call(queue.memcpy, address_of(queue.words) + 8 * (place + 1), data, size)
    store_release(address_of(queue, "written"), end)
    return SUCCESS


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
