"""The engine as a built-in function on NumPy arrays.

ctypes, and the checks in Python around it, would cost several times what a small block does. This does their work in
compiled code, with Python's stable C interface alone: the buffer protocol, and a call of `numpy.empty`. It runs on the
caller's thread, never on a device's.
"""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from sordino.kernels.jit import Ints, Pointer, Struct, i32
from sordino.kernels.jit.audit import CALL_BY_ADDRESS
from sordino.kernels.jit.primitives import address_of, call, call_named, ints_at
from sordino.rt.compiled.native import load_functions
from sordino.rt.engine.callback import Engine
from sordino.rt.engine.node import SAMPLE_BYTES

C_CALLS = "Py_DecRef Py_IncRef PyBuffer_Release PyErr_Clear PyEval_RestoreThread PyEval_SaveThread PyLong_AsVoidPtr"
C_CALLS += " PyLong_FromSsize_t PyObject_CallObject PyObject_GetBuffer PyTuple_GetItem PyTuple_New PyTuple_SetItem"
METH_O, PYBUF_WRITABLE, PYBUF_FORMAT, PYBUF_C_CONTIGUOUS = 0x8, 0x1, 0x4, 0x38
FLOAT32 = np.dtype(np.float32)


class Buffer(Struct):
    """A `Py_buffer`."""

    data: int
    owner: int
    size_bytes: int
    item_bytes: int
    is_read_only_and_rank: int  # Two C ints.
    format: int
    shape: int
    strides: int
    suboffsets: int
    internal: int

    def take(self, owner: int, flags: int) -> bool:
        return i32(call_named("PyObject_GetBuffer", owner, address_of(self), flags)) == 0

    def release(self) -> None:
        call_named("PyBuffer_Release", address_of(self))

    def rank(self) -> int:
        return self.is_read_only_and_rank >> 32


class ArrayCall(Struct):
    engine: Pointer[Engine]
    source: Buffer
    sink: Buffer
    empty: int  # These three are the addresses of objects.
    float32: int
    none: int
    float32_format: Ints  # A C string.

    def takes_source(self) -> bool:
        source, channels = self.source, len(self.engine.sources)
        if source.data % SAMPLE_BYTES or i32(call_named("strcmp", source.format, address_of(self.float32_format))):
            return False
        return channels == 1 if source.rank() == 1 else source.rank() == 2 and ints_at(source.shape, 2)[1] == channels

    def new_output(self, frames: int, rank: int) -> int:
        """Return `numpy.empty(shape, float32)`, or 0 with an exception set. A tuple takes over what is put in it."""
        shape, arguments = call_named("PyTuple_New", rank), call_named("PyTuple_New", 2)
        for axis in range(rank):
            size = call_named("PyLong_FromSsize_t", len(self.engine.sinks) if axis else frames)
            call_named("PyTuple_SetItem", shape, axis, size)
        call_named("Py_IncRef", self.float32)
        call_named("PyTuple_SetItem", arguments, 0, shape)
        call_named("PyTuple_SetItem", arguments, 1, self.float32)
        output = call_named("PyObject_CallObject", self.empty, arguments)
        call_named("Py_DecRef", arguments)
        return output

    def process(self, block: int) -> int:
        if not self.source.take(block, PYBUF_C_CONTIGUOUS | PYBUF_FORMAT):
            call_named("PyErr_Clear")
            return self.decline()
        output = self.run() if self.takes_source() else self.decline()
        self.source.release()
        return output

    def decline(self) -> int:
        call_named("Py_IncRef", self.none)
        return self.none

    def run(self) -> int:
        frames = ints_at(self.source.shape, 1)[0]
        output = self.new_output(frames, self.source.rank() if len(self.engine.sinks) == 1 else 2)
        if not (output and self.sink.take(output, PYBUF_WRITABLE)):
            call_named("Py_DecRef", output)
            return 0
        source, sink, thread = self.source.data, self.sink.data, call_named("PyEval_SaveThread")
        self.engine.run_interleaved(source, sink, frames)
        call_named("PyEval_RestoreThread", thread)
        self.sink.release()
        return output


def process_at(this: ArrayCall, block: int) -> int:
    return this.process(block)


def process_array(bound: int, block: int) -> int:
    """`bound` is a tuple that begins with the addresses of `process_at` and an `ArrayCall`, which it keeps alive."""
    function = call_named("PyLong_AsVoidPtr", call_named("PyTuple_GetItem", bound, 0))
    return call(function, call_named("PyLong_AsVoidPtr", call_named("PyTuple_GetItem", bound, 1)), block)


class MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


def array_function(engine: Engine) -> Callable[[object], Any]:
    """Return a function from a block to a new array of output. It declines, with None, all but plain float32 blocks."""
    code = load_functions(process_array, process_at, allowed=[CALL_BY_ADDRESS, *C_CALLS.split(), "strcmp"]).addresses
    this = ArrayCall(engine=engine, empty=id(np.empty), float32=id(FLOAT32), none=id(None), float32_format=[ord("f")])
    definition = MethodDefinition(b"process_array", code["process_array"], METH_O, None)
    new_function = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    function: Callable[[object], Any] = new_function(("PyCFunction_NewEx", ctypes.pythonapi))(
        ctypes.addressof(definition), (code["process_at"], this.address, this, definition), None
    )
    return function
