"""Names for parts, which become the names of files and ports."""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Sequence

from sordino.rt.base.limits import MAX_PART_NAME_BYTES
from sordino.rt.contract.parameters import look_up

_UNSAFE = re.compile(r"[^\w #&'()+.-]+")
_WINDOWS_DEVICE = re.compile(r"^(con|prn|aux|nul|com\d|lpt\d)(?= *(\.|$))", re.IGNORECASE)


def safe_part_names(
    names: Iterable[str], *, reserved: Iterable[str] = ("residual",), fallbacks: Sequence[str] = ()
) -> tuple[str, ...]:
    """Return names that any system takes for files, distinct in any letter case, and none of them `reserved`.

    A name that is all of that already stays as it is. An empty one takes its place in `fallbacks`, or a number.

    >>> safe_part_names(["Violin I", "../horn", "Horn", ""])
    ('Violin I', 'horn', 'Horn_2', 'part_4')
    """
    given = list(map(_cleaned, names))
    spare = itertools.chain(fallbacks, itertools.repeat(""))
    wanted = [name or fallback or f"part_{number}" for number, name, fallback in zip(itertools.count(1), given, spare)]
    spoken_for = {name.casefold() for name in wanted}
    taken, chosen = set(reserved), list(wanted)
    for index in sorted(range(len(wanted)), key=lambda index: not given[index]):
        if (name := wanted[index]).casefold() in taken:
            numbered = (f"{name}_{number}" for number in itertools.count(2))
            chosen[index] = next(each for each in numbered if each.casefold() not in taken | spoken_for)
        taken.add(chosen[index].casefold())
    return tuple(chosen)


def parameter_keys(parts: Iterable[str]) -> tuple[str, ...]:
    """Return how each part's parameters begin: `violin_i` for "Violin I"."""
    return safe_part_names([re.sub(r"\W+", "_", part.lower()) for part in parts])


def index_of_part(name: str, parts: Sequence[str], track_names: Sequence[str] = ()) -> int:
    """A part also answers to its name in the file, to its parameters' key, and to `part_2` if it is the second."""
    wanted = _comparable(name)
    numbered = [f"part_{number}" for number, part in enumerate(parts, 1) if part != "residual"]
    for names in (parts, track_names, parameter_keys(parts), numbered):
        if wanted and wanted in (comparable := list(map(_comparable, names))):
            return comparable.index(wanted)
    return parts.index(look_up("part", name, parts))


def _comparable(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).replace("\0", " ").casefold().split())


def _cleaned(name: str) -> str:
    name = _UNSAFE.sub("_", unicodedata.normalize("NFC", name)).lstrip(" ._-")
    name = name.encode()[:MAX_PART_NAME_BYTES].decode(errors="ignore").rstrip(" ._")
    return _WINDOWS_DEVICE.sub(r"\1_", name)
