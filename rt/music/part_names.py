"""Names for parts, which become the names of files and ports."""

import itertools
import re
import unicodedata
from collections.abc import Iterable

from sordino.rt.base.limits import MAX_PART_NAME_BYTES

_UNSAFE = re.compile(r"[^\w #&'()+.-]+")
_WINDOWS_DEVICE = re.compile(r"^(con|prn|aux|nul|com\d|lpt\d)(?= *(\.|$))", re.IGNORECASE)


def safe_part_names(names: Iterable[str], *, reserved: Iterable[str] = ("residual",)) -> tuple[str, ...]:
    """Return names that any system takes for files, distinct in any letter case, and none of them `reserved`.

    A name that is all of that already stays as it is.

    >>> safe_part_names(["Violin I", "../horn", "Horn", ""])
    ('Violin I', 'horn', 'Horn_2', 'part_4')
    """
    wanted = [_cleaned(name) or f"part_{number}" for number, name in enumerate(names, 1)]
    spoken_for = {name.casefold() for name in wanted}
    taken, chosen = set(reserved), []
    for name in wanted:
        if name.casefold() in taken:
            numbered = (f"{name}_{number}" for number in itertools.count(2))
            name = next(each for each in numbered if each.casefold() not in taken | spoken_for)
        taken.add(name.casefold())
        chosen.append(name)
    return tuple(chosen)


def _cleaned(name: str) -> str:
    name = _UNSAFE.sub("_", unicodedata.normalize("NFC", name)).lstrip(" ._-")
    name = name.encode()[:MAX_PART_NAME_BYTES].decode(errors="ignore").rstrip(" ._")
    return _WINDOWS_DEVICE.sub(r"\1_", name)
