"""Remarks: what a user should know of a job that goes on or has succeeded.

Each is one line, and a warning of the logger `sordino`. Python shows those by default, as does the command line.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger("sordino")
_held: ContextVar[list[str] | None] = ContextVar("held remarks", default=None)


def remark(*lines: str) -> None:
    held = _held.get()
    for line in lines:
        if held is None:
            log.warning(line)
        elif line not in held:
            held.append(line)


@contextmanager
def held_remarks() -> Iterator[list[str]]:
    """Gather this thread's remarks, each once, in place of showing them: for work that may be abandoned."""
    token = _held.set(lines := list[str]())
    try:
        yield lines
    finally:
        _held.reset(token)
