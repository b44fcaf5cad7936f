"""Silences what C libraries print on `stderr`: some have no quiet setting.

Redirecting descriptor 2 would also swallow what other threads print meanwhile. Python does not write
through C's `stderr` variable, so pointing that at the null device loses nothing of ours.
"""

import ctypes
import os
import platform
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

_lock = threading.Lock()
_saved_streams: list[int | None] = []  # One for each `silenced` in progress; the first is the real stream.


@contextmanager
def silenced() -> Iterator[None]:
    """Discard C's `stderr` for a while, where the C library allows it: glibc and macOS. [thread-safe]"""
    with _lock:
        stderr, null = _streams()
        _saved_streams.append(stderr.value)
        stderr.value = null
    try:
        yield
    finally:
        with _lock:
            stderr.value = _saved_streams.pop()


@cache
def _streams() -> tuple[ctypes.c_void_p, int | None]:
    """Return the `stderr` variable and a stream on the null device, or a dummy where it is a constant."""
    if sys.platform != "darwin" and platform.libc_ver()[0] != "glibc":
        return ctypes.c_void_p(), None
    libc = ctypes.CDLL(None)
    libc.fopen.restype = ctypes.c_void_p
    stderr = ctypes.c_void_p.in_dll(libc, "__stderrp" if sys.platform == "darwin" else "stderr")
    return stderr, libc.fopen(os.fsencode(os.devnull), b"w") or stderr.value
