"""Validation as its caller sees it, from what a child process reports: no plugin's code runs in this one."""

import enum
import json
import subprocess
import sys
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.base.system import TIMED_OUT, crash_of
from sordino.rt.tools.validation.checks import CHECKS, EXTREMES, SAFE_CODE, TIME

LOADS, INDICES = "loads", "indices"
ROWS = (LOADS, *(check for check in CHECKS if check != TIME), INDICES, TIME)
COMPILING_FACTOR = 10
LONGEST_LIMIT_S = 86_400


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


Report: TypeAlias = dict[str, Finding]  # By check.


def limit_of(check: str, limit_s: float) -> float:
    """Return the seconds that a check may take: more if it has to compile the plugin, or a choice of it."""
    return limit_s * (COMPILING_FACTOR if check in (LOADS, SAFE_CODE, EXTREMES, TIME) else 1)


def validate(plugins: Iterable[str], limit_s: float) -> dict[str, Report]:
    """Check each of `plugins`, written as in a chain, and give each check `limit_s`.

    A first child checks every index. A second one times the code as it really runs, of those that came through.
    """
    if not 0 < limit_s <= LONGEST_LIMIT_S:
        raise UsageError(f"the time limit must be more than 0 and at most {LONGEST_LIMIT_S} s, not {limit_s:g}")
    reports: dict[str, Report] = {text: {} for text in plugins}
    _examine(reports, list(reports), limit_s, is_timing=False)
    whole = [text for text, report in reports.items() if INDICES in report and report[INDICES].verdict != Verdict.FAIL]
    _examine(reports, whole, limit_s, is_timing=True)
    not_run = Finding(Verdict.NOT_RUN, "")
    return {text: {check: report.get(check, not_run) for check in ROWS} for text, report in reports.items()}


def _examine(reports: dict[str, Report], waiting: list[str], limit_s: float, *, is_timing: bool) -> None:
    """Fill in `reports`, with a new child for the rest whenever a plugin has ended one."""
    while waiting:
        command = [sys.executable, "-P", "-m", "sordino.rt.tools.validation.child"]  # -P: no imports from here.
        orders = json.dumps([waiting, is_timing, limit_s])
        child = subprocess.run(command, input=orders, capture_output=True, text=True, errors="replace", check=False)
        last_words = "".join(child.stderr.strip().splitlines()[-1:])
        if not child.stdout:
            raise SordinoError(f"the checks could not start: {last_words or child.returncode}")
        for text, check, verdict, detail in map(json.loads, child.stdout.splitlines()):
            if verdict == Verdict.WRONG_CALL:
                raise UsageError(detail)
            if verdict != Verdict.BEGUN:
                reports[text][check] = Finding(Verdict(verdict), detail)
        if verdict == Verdict.BEGUN:
            reports[text][check] = Finding(Verdict.FAIL, _end(child.returncode, limit_of(check, limit_s), last_words))
        waiting = waiting[waiting.index(text) + 1 :]


def _end(status: int, limit_s: float, last_words: str) -> str:
    if status == TIMED_OUT:
        return f"it hangs: no end after {limit_s:g} s"
    if crash := crash_of(status):
        return f"it crashes: {crash}"
    return f"it ends the process with status {status}. {last_words}".strip()
