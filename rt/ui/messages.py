"""One-line messages on stderr."""

import sys
import unicodedata


def tell(*lines: str) -> None:
    for line in lines:
        print("sordino:", printable(line), file=sys.stderr)


def printable(text: str) -> str:
    """A file's name may hold line breaks or terminal codes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def one_line(text: str) -> str:
    """Like `printable`, but keep the joiners and wide spaces that some languages are spelled with."""
    return "".join(c if c in "\u200c\u200d" or unicodedata.category(c) == "Zs" else printable(c) for c in text)
