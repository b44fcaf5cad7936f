"""Real-time safety as a checked fact: what optimised code still calls outside itself."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from llvmlite.binding import ModuleRef

CALL_BY_ADDRESS = "a function by its address"
MARK = "sordino.mark."  # Then a serial number and, in hexadecimal, the user's line that a fault comes from.
INDEX_FAULT = "sordino_index_fault"  # Only code with checked indices calls it.
_MATHS = "acos acosh asin asinh atan atan2 atanh cbrt ceil cos cosh erf erfc exp exp10 exp2 expm1 fabs floor fmod hypot"
_MATHS += " ldexp log log10 log1p log2 pow rint round sin sinh sqrt tan tanh trunc"
_MATHS += " __exp10 _hypot"  # As macOS and Windows spell them.
SAFE_CALLS = frozenset(name + suffix for name in _MATHS.split() for suffix in ("", "f")) | {"memset_pattern16"}
CLOCK_CALLS = "clock_gettime", "QueryPerformanceCounter", "QueryPerformanceFrequency"  # Behind `monotonic_ns`.
SLEEP_CALLS = "usleep", "Sleep"  # Behind `sleep_us`.
# In order of blame: code that allocates may raise too, and numba reports whatever is raised under the GIL.
FAULTS = (
    (r"NRT_|alloc|^free$", "allocates memory"),
    (r"^PySys_|printf|^puts$", "prints, which takes the GIL"),
    (r"^_?Py|^numba_(gil|unpickle|do_raise)", "takes the GIL, to run Python or to raise an exception"),
)


class UnsafeCode(Exception):
    """Code that may not run on the audio thread. The message completes the sentence "it ..."."""


def audit(module: "ModuleRef", allowed: frozenset[str]) -> None:
    """Raise `UnsafeCode` unless `module` calls only itself, LLVM's intrinsics, libm and what is `allowed`."""
    calls = {function.name for function in module.functions if function.is_declaration}
    if re.search(r"\b(call|invoke) [^@\n]*?[%)][\w.\"]*\(", str(module)):
        calls.add(CALL_BY_ADDRESS)
    unsafe = sorted(name for name in calls - SAFE_CALLS - allowed if not name.startswith(("llvm.", MARK)))
    marks = sorted(name for name in calls if name.startswith(MARK))
    place = f" ({bytes.fromhex(marks[0].rpartition('.')[2]).decode()})" if marks else ""
    for pattern, fault in FAULTS:
        if any(re.search(pattern, name) for name in unsafe):
            raise UnsafeCode(fault + place)
    if unsafe:
        raise UnsafeCode(f"calls {unsafe[0]}, which may block{place}")
    if marks:
        raise UnsafeCode(f"may raise an exception{place}")
