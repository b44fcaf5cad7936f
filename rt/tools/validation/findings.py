"""What the child process tells its parent."""

import enum
from typing import NamedTuple

from sordino.rt.tools.validation.checks import CHECKS, EXTREMES, SAFE_CODE, TIME

LOADS, INDICES = "loads", "indices"
ROWS = (LOADS, *(check for check in CHECKS if check != TIME), INDICES, TIME)
COMPILING_FACTOR = 10


class Verdict(enum.StrEnum):
    PASS = "pass"
    FAIL = "FAIL"
    NOT_APPLICABLE = "n/a"
    NOT_RUN = "not run"
    BEGUN = "begun"
    WRONG_CALL = "wrong call"


class Finding(NamedTuple):
    verdict: Verdict
    detail: str


def limit_of(check: str, limit_s: float) -> float:
    """Return the seconds that a check may take: more if it has to compile the plugin, or a choice of it."""
    return limit_s * (COMPILING_FACTOR if check in (LOADS, SAFE_CODE, EXTREMES, TIME) else 1)
