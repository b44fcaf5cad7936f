"""What Linux, macOS and Windows each do their own way, where more than one module needs it."""

import contextlib
import ctypes
import sys
from typing import IO, Any

# For `Popen`: a child that misses the terminal's Ctrl-C. The flag is CREATE_NEW_PROCESS_GROUP.
OWN_SESSION: dict[str, Any] = {"creationflags": 0x200} if sys.platform == "win32" else {"start_new_session": True}


def c_library() -> ctypes.CDLL:
    return ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)


def try_lock(file: IO[str]) -> bool:
    """Take an open file for this process until it is closed, unless another process has it."""
    if sys.platform == "win32":
        import msvcrt

        with contextlib.suppress(PermissionError):
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
            return True
    else:
        import fcntl

        with contextlib.suppress(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
    return False
