"""Keeps what plugins print out of audio that is piped to standard output."""

import os
import sys


def reserve_stdout() -> None:
    """Move `sys.stdout` to a descriptor of its own, and send descriptor 1, where C prints, to standard error.

    It lasts, because a plugin may print until the process ends. Call it before any plugin is loaded.
    """
    if sys.stdout is not None and sys.stdout is sys.__stdout__:
        sys.stdout.flush()
        sys.stdout = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors=sys.stdout.errors)
        os.dup2(2, 1)
