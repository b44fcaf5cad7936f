"""A child process that a plugin may crash or hang, and what its exit status tells the parent."""

import signal
import sys

if sys.platform == "win32":
    import ctypes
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
