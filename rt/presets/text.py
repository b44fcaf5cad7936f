"""A preset's bytes as TOML tables, or the reason why they are none."""

import codecs
import re
import tomllib
from pathlib import Path
from typing import Any

from sordino.rt.base.errors import UsageError
from sordino.rt.base.limits import MAX_PRESET_BYTES

MOST_DOTS = 100  # In one key. The parser's time grows with their square, and no preset's key has half as many.
LONG_KEY = re.compile(rf"""^[ \t\[]*+(?:(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){{{MOST_DOTS}}}""", re.M)
WINDOWS_PATH = re.compile(r'^[^#"\'\n]*+"[^"\n]*?(?<!\\)\\[^\\"\n][^"\n]*\.\w{1,5}"', re.M)
HINTS = {
    r"^\s*```": "delete the lines of backticks",
    r"[“”„‘’]": "use straight quotes, not curly ones",  # noqa: RUF001
    r"[\u2212\u2013\u2014]": "use a plain - as the minus sign",
    r"[\u00a0\u202f\u200b\ufeff]": "it holds an invisible or no-break space; type the line again",
    r"=\s*[-+]?\d+,\d": "write decimals with a point, not a comma",
    r"(?i)=\s*(true|false|on|off|yes|no)\s*(#|$)": "a switch is true or false, in lower case",
    r"=\s*[-+]?[\d.]+\s*[A-Za-z%]": "leave out the unit",
    r"=\s*[-+]?\.\d": "write a 0 before the point",
    r"=\s*[A-Za-z]": "put text in quotes",
}


def read_tables(path: Path) -> dict[str, Any]:
    text = _read_text(path)
    if LONG_KEY.search(text):
        raise UsageError("is nested too deeply")
    if match := WINDOWS_PATH.search(text):  # Or "takes\noise.wav" would hold a line break.
        number = text.count("\n", 0, match.start()) + 1
        raise UsageError(f"line {number}: a backslash in double quotes is an escape; write paths with /")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"is not valid TOML: {error}{_hint(text, str(error))}") from None
    except RecursionError:
        raise UsageError("is nested too deeply") from None
    except ValueError:  # Python's own limit on an integer's digits.
        raise UsageError("holds a number that is too long") from None


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_PRESET_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot be read ({error.strerror})") from None
    if len(content) > MAX_PRESET_BYTES:
        raise UsageError(f"is larger than a preset may be, {MAX_PRESET_BYTES >> 20} MiB")
    try:
        text = content.decode("utf-16" if content[:2] in (codecs.BOM_LE, codecs.BOM_BE) else "utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise UsageError("is not UTF-8 text; save it as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _hint(text: str, complaint: str) -> str:
    place = re.search(r"at line (\d+)", complaint)
    line = text.split("\n")[int(place[1]) - 1 if place else -1][:200]
    return next((f"; {hint}" for pattern, hint in HINTS.items() if re.search(pattern, line)), "")
