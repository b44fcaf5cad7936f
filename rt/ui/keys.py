"""Single key presses from the terminal."""

import contextlib
import os
import re
import select
import sys
from collections.abc import Callable, Iterator

ESCAPE, TAB, BACK_TAB, PAGE_UP, PAGE_DOWN = "\x1b", "\t", "⇤", "⇞", "⇟"
ENTERS, BACKSPACES = "\r\n", "\x7f\b"
SEQUENCE = re.compile(r"\x1b[\[O]([0-9;]*[@-~])")
NAMED = {"A": "↑", "B": "↓", "C": "→", "D": "←", "Z": BACK_TAB, "5~": PAGE_UP, "6~": PAGE_DOWN}


def decode_keys(typed: bytes) -> str:
    """Return a character for each key. Other keys' sequences are dropped, or their letters would act as commands."""
    return SEQUENCE.sub(lambda match: NAMED.get(match[1], ""), typed.decode(errors="ignore"))


@contextlib.contextmanager
def key_presses() -> Iterator[Callable[[], str]]:
    """Yield a function that returns the keys pressed since its last call, each as one character."""
    import termios
    import tty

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
