"""The host's functions that an LV2 plugin calls. They are compiled, since it may call them on the audio thread."""

from sordino.kernels.jit import Ints, Struct, i32, u32
from sordino.kernels.jit.primitives import address_of, call, ints_at, load_acquire, store_release

QUEUE_WORDS = 8192
SUCCESS, NO_SPACE = 0, 2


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
