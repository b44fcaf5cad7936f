"""A picture at the foot of the terminal, redrawn in place. Rich only paints its lines, and each of them once.

Rich's own live display lays everything out again for each picture, which costs many times what the audio does.
"""

import contextlib
import functools
import io
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import TextIO, TypeAlias

from rich.console import Console
from rich.text import Span, Text

Line: TypeAlias = Text | str  # A `str` holds its terminal codes already, and fits the width.
ERASE_LINE, ERASE_BELOW, PLAIN = "\x1b[K", "\x1b[J", "\x1b[0m"
NO_WRAP, WRAP = "\x1b[?7l", "\x1b[?7h"  # A line that wrapped would put the count of lines out.


@functools.cache
def console() -> Console:
    """It knows the terminal's size, and which colours it has."""
    return Console(file=sys.stderr)


@functools.cache
def style_code(style: str) -> str:
    """Return what turns any style into this one."""
    return PLAIN + _painted("\0", style, (), 1).partition("\0")[0]


def painted(line: Line, width: int) -> str:
    return line if isinstance(line, str) else _painted(line.plain, str(line.style), tuple(line.spans), width)


@functools.lru_cache(256)
def _painted(plain: str, style: str, spans: tuple[Span, ...], width: int) -> str:
    with console().capture() as capture:
        console().print(Text(plain, style, spans=list(spans)), end="", width=width, no_wrap=True, overflow="crop")
    return capture.get()


class Screen(io.TextIOBase):
    """Stands in for `sys.stderr`, so that what any thread prints comes out above the picture. [thread-safe]"""

    def __init__(self, terminal: TextIO) -> None:
        self._terminal, self._lock = terminal, threading.RLock()
        self._shown: Sequence[str] = ()
        self._unfinished = ""

    def show(self, lines: Sequence[str], above: str = "") -> None:
        with self._lock:
            if above or lines != self._shown:
                up = f"\x1b[{len(self._shown)}A" if self._shown else ""
                picture = "".join(f"{ERASE_LINE}{line}\n" for line in lines)
                self._shown = lines
                self._terminal.write(f"\r{up}{above and ERASE_BELOW}{above}{NO_WRAP}{picture}{WRAP}{ERASE_BELOW}")
                self._terminal.flush()

    def write(self, text: str) -> int:
        with self._lock:
            whole, newline, self._unfinished = (self._unfinished + text).rpartition("\n")
            self.show(self._shown, whole + newline)
        return len(text)

    def isatty(self) -> bool:
        return True


@contextlib.contextmanager
def open_screen() -> Iterator[Screen]:
    screen = Screen(sys.stderr)
    console().show_cursor(False)
    try:
        with contextlib.redirect_stderr(screen):
            yield screen
    finally:
        screen.show(())
        console().show_cursor(True)
