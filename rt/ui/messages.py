"""One-line messages, and the texts in them."""

import sys
import unicodedata
from collections.abc import Mapping

LONGEST_VALUE = 80


def tell(*lines: str) -> None:
    for line in lines:
        print("sordino:", printable(line), file=sys.stderr)


def printable(text: str) -> str:
    """A file's name may hold line breaks or terminal codes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def one_line(text: str) -> str:
    """Like `printable`, but keep the joiners and wide spaces that some languages are spelled with."""
    return "".join(c if c in "\u200c\u200d" or unicodedata.category(c) == "Zs" else printable(c) for c in text)


def level_text(level_db: float) -> str:
    return f"{level_db:.0f} dBFS" if level_db > -150 else "silent"


def settings_text(settings: Mapping[str, object]) -> str:
    """Return them as `sordino set` takes them, but for texts that are too long to read, such as a plugin's state."""
    return one_line(" ".join(f"{name}={_value_text(value)}" for name, value in settings.items()))


def _value_text(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    text = f"{value:g}" if isinstance(value, float) else "" if value is None else str(value)
    return text if len(text) <= LONGEST_VALUE else f"...{text[-LONGEST_VALUE:]}"
