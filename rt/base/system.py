"""What each system does its own way: the C library, locks, and a child that a plugin may crash or hang."""

import contextlib
import ctypes
import signal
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


if sys.platform == "win32":
    import os
    import threading

    TIMED_OUT = 1460  # ERROR_TIMEOUT
    _NO_DIALOGS = 0x8003  # For SetErrorMode: none for a crash, a missing library or a missing file.
    _FIRST_EXCEPTION = 0xC0000000
    _timers: list[threading.Timer] = []

    def crash_quietly() -> None:
        ctypes.windll.kernel32.SetErrorMode(_NO_DIALOGS)

    def end_after(limit_s: float) -> None:
        """Replace the deadline. The timer can run, since compiled code and plugins leave it the GIL."""
        while _timers:
            _timers.pop().cancel()
        _timers.append(timer := threading.Timer(limit_s, os._exit, [TIMED_OUT]))
        timer.daemon = True
        timer.start()

    def crash_of(status: int) -> str | None:
        return f"exception {status:#x}" if status >= _FIRST_EXCEPTION else None

else:
    import resource

    TIMED_OUT = -signal.SIGALRM

    def crash_quietly() -> None:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    def end_after(limit_s: float) -> None:
        """Replace the deadline. The alarm has no handler, so it ends even compiled code, and needs no parent."""
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, limit_s)

    def crash_of(status: int) -> str | None:
        return signal.strsignal(-status) if status < 0 else None
