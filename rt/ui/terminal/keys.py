"""Single key presses from the terminal."""

import contextlib
import re
import sys
from collections.abc import Callable, Iterator

ESCAPE, TAB, BACK_TAB, PAGE_UP, PAGE_DOWN = "\x1b", "\t", "⇤", "⇞", "⇟"
ENTERS, BACKSPACES = "\r\n", "\x7f\b"
SEQUENCE = re.compile(r"\x1b[\[O]([0-9;]*[@-~])")
NAMED = {"A": "↑", "B": "↓", "C": "→", "D": "←", "Z": BACK_TAB, "5~": PAGE_UP, "6~": PAGE_DOWN}
SCAN_CODE = re.compile(r"[\0\xe0](.)|[\x80-\xff]", re.DOTALL)
SCANNED = {"H": "↑", "P": "↓", "M": "→", "K": "←", "\x0f": BACK_TAB, "I": PAGE_UP, "Q": PAGE_DOWN}


def decode_keys(typed: bytes) -> str:
    """Return a character for each key. Other keys' sequences are dropped, or their letters would act as commands."""
    return SEQUENCE.sub(lambda match: NAMED.get(match[1], ""), typed.decode(errors="ignore"))


def decode_windows_keys(typed: bytes) -> str:
    """The same for Windows' console, which sends such a key as a prefix and a scan code. ASCII only."""
    return SCAN_CODE.sub(lambda match: SCANNED.get(match[1], ""), typed.decode("latin-1"))


if sys.platform == "win32":
    import msvcrt

    @contextlib.contextmanager
    def key_presses() -> Iterator[Callable[[], str]]:
        def pressed() -> str:
            typed = b""
            while msvcrt.kbhit():
                typed += msvcrt.getch()
            return decode_windows_keys(typed)

        yield pressed if sys.stdin.isatty() else lambda: ""

else:
    import os
    import select
    import termios
    import tty

    @contextlib.contextmanager
    def key_presses() -> Iterator[Callable[[], str]]:
        """Yield a function that returns the keys pressed since its last call, each as one character."""
        # A job in the background would be stopped for touching the terminal.
        if not sys.stdin.isatty() or os.tcgetpgrp(0) != os.getpgrp():
            yield lambda: ""
            return

        def pressed() -> str:
            return decode_keys(os.read(0, 4096)) if select.select([0], [], [], 0)[0] else ""

        settings = termios.tcgetattr(0)
        try:
            tty.setcbreak(0)
            yield pressed
        finally:
            with contextlib.suppress(termios.error):  # The terminal may have been closed.
                termios.tcsetattr(0, termios.TCSAFLUSH, settings)
