"""The engine as a built-in function on NumPy arrays.

ctypes, and the checks in Python around it, would cost several times what a small block does. This does their work in
compiled code, through the C interfaces of Python and NumPy. It runs on the caller's thread, never on a device's.
"""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from sordino.kernels.jit import Ints, Pointer, Struct
from sordino.kernels.jit.audit import CALL_BY_ADDRESS
from sordino.kernels.jit.primitives import address_of, call, ints_at
from sordino.rt.compiled.native import load_functions
from sordino.rt.engine.callback import Engine
from sordino.rt.errors import SordinoError

# Where NumPy's ABI puts the fields of an array, in words. Python's header ends with the type.
HEADER_WORDS = object.__basicsize__ // 8
TYPE, DATA, RANK, SHAPE, _, _, DTYPE, FLAGS = range(HEADER_WORDS - 1, HEADER_WORDS + 7)
CONTIGUOUS_AND_ALIGNED = 0x101
PYARRAY_EMPTY = 184  # Its place in NumPy's table of C functions.
METH_O = 0x8


class ArrayCall(Struct):
    engine: Pointer[Engine]
    output_shape: Ints
    array_type: int  # These three are the addresses of objects ...
    float32: int
    none: int
    new_array: int  # ... and these four of functions.
    add_reference: int
    release_gil: int
    take_gil: int

    def takes(self, block: int) -> bool:
        if ints_at(block, HEADER_WORDS)[TYPE] != self.array_type:
            return False
        fields, channels = ints_at(block, FLAGS + 1), len(self.engine.sources)
        if fields[DTYPE] != self.float32 or fields[FLAGS] & CONTIGUOUS_AND_ALIGNED != CONTIGUOUS_AND_ALIGNED:
            return False
        rank = fields[RANK] & 0xFF
        return bool((rank == 1 and channels == 1) or (rank == 2 and ints_at(fields[SHAPE], 2)[1] == channels))

    def process(self, block: int) -> int:
        if not self.takes(block):
            call(self.add_reference, self.none)
            return self.none
        fields = ints_at(block, FLAGS + 1)
        frames = self.output_shape[0] = ints_at(fields[SHAPE], 1)[0]
        call(self.add_reference, self.float32)  # The new array takes this reference.
        rank = fields[RANK] & 0xFF if self.output_shape[1] == 1 else 2
        output = call(self.new_array, rank, address_of(self.output_shape), self.float32, 0)
        if output:  # Or else NumPy has set a MemoryError.
            thread = call(self.release_gil)
            self.engine.run_interleaved(fields[DATA], ints_at(output, DATA + 1)[DATA], frames)
            call(self.take_gil, thread)
        return output


class Holder(Struct):
    """An array object whose data is an `ArrayCall`. Python passes it as the function's `self`."""

    references: int
    type: int
    data: Pointer[ArrayCall]


def process_array(holder: Holder, block: int) -> int:
    return holder.data.process(block)


class MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


def array_function(engine: Engine) -> Callable[[object], Any]:
    """Return a function from a block to a new array of output. It declines, with None, all but plain float32 blocks."""
    if Holder.fields["data"].offset != object.__basicsize__:
        raise SordinoError("this build of Python, a free-threaded or debug one, is not supported; use an ordinary one")
    python, numpy_functions = ctypes.pythonapi, np._core._multiarray_umath._ARRAY_API  # type: ignore[attr-defined]
    capsule_pointer = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_void_p), ctypes.py_object, ctypes.c_char_p)
    this = ArrayCall(
        engine=engine,
        output_shape=[0, len(engine.sinks)],
        array_type=id(np.ndarray),
        float32=id(np.dtype(np.float32)),
        none=id(None),
        new_array=capsule_pointer(("PyCapsule_GetPointer", python))(numpy_functions, None)[PYARRAY_EMPTY],
        add_reference=_address(python.Py_IncRef),
        release_gil=_address(python.PyEval_SaveThread),
        take_gil=_address(python.PyEval_RestoreThread),
    )
    compiled = load_functions(process_array, allowed=[CALL_BY_ADDRESS]).addresses["process_array"]
    definition = this.keep_alive[-1] = MethodDefinition(b"process_array", compiled, METH_O, None)
    memory: Any = ctypes.c_char.from_address(this.address)
    memory.keep_alive = this.keep_alive
    new_function = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    function: Callable[[object], Any] = new_function(("PyCFunction_NewEx", python))(
        ctypes.addressof(definition), np.frombuffer(memory, np.uint8), None
    )
    return function


def _address(c_function: Any) -> int | None:
    return ctypes.cast(c_function, ctypes.c_void_p).value
