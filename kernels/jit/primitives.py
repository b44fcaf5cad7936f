# mypy: disable-error-code="empty-body"
"""Machine operations for compiled code: addresses, atomics, bit patterns, the clock."""

from typing import Any

import numpy as np

from sordino.kernels.jit.language import Doubles, Floats, Ints, Matrix, f32, i32, primitive


def address_of(value: Any, field: str = "") -> int:
    """Return where a struct, the named field of one, or an array's first element lies. It works from Python too."""
    if isinstance(value, np.ndarray):
        return int(value.ctypes.data)
    return int(value.address + (value.fields[field].offset if field else 0))


@primitive
def floats_at(address: int, size: int) -> Floats:
    """Return a view of memory."""


@primitive
def doubles_at(address: int, size: int) -> Doubles:
    """Return a view of memory."""


@primitive
def ints_at(address: int, size: int) -> Ints:
    """Return a view of memory."""


@primitive
def matrix_at(address: int, rows: int, columns: int) -> Matrix:
    """Return a view of memory."""


@primitive
def copy(source: Floats, target: Floats) -> None:
    """Copy as many values as both arrays have. They may overlap. Slice assignment could allocate or raise."""


@primitive
def load_acquire(address: int) -> int:
    """Read a 64-bit word, and see all that its writer wrote before `store_release`."""


@primitive
def store_release(address: int, value: int) -> None:
    """Publish a 64-bit word after all earlier writes."""


@primitive
def bits_of(value: f32) -> i32:
    """Return the IEEE 754 pattern of `value`."""


@primitive
def from_bits(bits: i32) -> f32:
    """Return the value with this IEEE 754 pattern."""


@primitive
def call(function: int, *arguments: int) -> int:
    """Call a C function that takes and returns words. Plugins may not: the callee cannot be checked."""


@primitive
def call_named(symbol: str, *arguments: int) -> int:
    """Like `call`, for a function that the linker finds. The audit must be told to allow it."""


@primitive
def monotonic_ns() -> int:
    """Read the clock of `time.perf_counter_ns`."""


@primitive
def sleep_us(microseconds: i32) -> None:
    """Sleep. Never on the audio thread."""


@primitive
def flush_subnormals() -> int:
    """Make this thread treat subnormal floats as zero, and return its previous mode."""


@primitive
def restore_float_mode(mode: int) -> None:
    """Undo `flush_subnormals`."""
