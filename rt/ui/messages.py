"""One-line messages on stderr."""

import sys


def tell(*lines: str) -> None:
    for line in lines:
        print("sordino:", printable(line), file=sys.stderr)


def printable(text: str) -> str:
    """A file's name may hold line breaks or terminal codes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
