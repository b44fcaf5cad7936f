"""Keeps the audio thread's data in RAM. Unlike `mlockall`, this spares the interpreter and whatever it makes later."""

import ctypes
import sys
from collections.abc import Iterable, Iterator

import numpy as np

from sordino.kernels.jit import Struct

if sys.platform == "win32":
    _lock, _unlock = ctypes.windll.kernel32.VirtualLock, ctypes.windll.kernel32.VirtualUnlock
    _REFUSED = 0
else:
    _lock, _unlock = ctypes.CDLL(None).mlock, ctypes.CDLL(None).munlock
    _REFUSED = -1


class MemoryLock:
    def __init__(self) -> None:
        self.is_complete = False
        self._arrays: list[np.ndarray] = []  # Kept, so that what is unlocked is still ours.

    def hold(self, *roots: object) -> None:
        """Lock all that these structs and arrays refer to, in place of what was locked. A refusal is no error."""
        self.release()
        # Small ones first: under a tight limit, what is left out is the taps' long rings.
        self._arrays = sorted(_arrays_in(roots, set()), key=lambda array: array.nbytes)
        answers = [_lock(*_span_of(array)) for array in self._arrays]
        self.is_complete = _REFUSED not in answers

    def release(self) -> None:
        for array in self._arrays:
            _unlock(*_span_of(array))
        self._arrays, self.is_complete = [], False


def _arrays_in(values: Iterable[object], seen: set[int]) -> Iterator[np.ndarray]:
    for value in values:
        if isinstance(value, np.ndarray) and value.size:
            yield value
        elif isinstance(value, list | tuple):
            yield from _arrays_in(value, seen)
        elif isinstance(value, Struct) and id(value.keep_alive) not in seen:
            seen.add(id(value.keep_alive))
            yield from _arrays_in(value.keep_alive.values(), seen)


def _span_of(array: np.ndarray) -> tuple[ctypes.c_void_p, ctypes.c_size_t]:
    return ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(array.nbytes)
