"""The process that plugins may crash. It reads its orders as JSON, and writes a line of JSON for each finding."""

import json
import os
import sys
from typing import NoReturn

from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.base.system import crash_quietly, end_after
from sordino.rt.compiled.objects import on_bad_index
from sordino.rt.contract.plugin import Block, Plugin
from sordino.rt.engine.node import Hosted
from sordino.rt.graphs.graph import Graph
from sordino.rt.presets.chain_text import parse_chain
from sordino.rt.tools.validation.checks import CHECKS, RATE_HZ, SAFE_CODE, TIME, Failure, NotApplicable
from sordino.rt.tools.validation.validate import INDICES, LOADS, Verdict, limit_of


class Examiner:
    def __init__(self, limit_s: float) -> None:
        self._limit_s, self._text = limit_s, ""
        self._findings = os.fdopen(os.dup(sys.stdout.fileno()), "w")
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Plugins print.

    def examine(self, text: str, *, is_timing: bool) -> None:
        """Time a plugin, or else make all the other checks."""
        self._text = text
        self._begin(TIME if is_timing else LOADS)
        try:
            plugin = _one_plugin(text)
        except SordinoError as error:
            self._tell(LOADS, Verdict.WRONG_CALL if isinstance(error, UsageError) else Verdict.FAIL, str(error))
            return
        if is_timing:
            self._run(TIME, plugin)
            return
        self._tell(LOADS, Verdict.PASS, plugin.reference)
        for check in (check for check in CHECKS if check != TIME):
            if self._run(check, plugin) == Verdict.FAIL and check == SAFE_CODE:
                return
        if isinstance(plugin, Hosted):
            self._tell(INDICES, Verdict.NOT_APPLICABLE, "its machine code cannot be checked")
        else:
            self._tell(INDICES, Verdict.PASS, "none was out of bounds in these checks")

    def stop_at_index(self, place: bytes, index: int, size: int) -> NoReturn:
        where = place.decode(errors="replace")
        fault = f"index {index} is outside an array of {size} ({where})"
        if where.startswith(Block.input.__code__.co_filename):
            fault = "block.input or block.output asks for a missing channel or port; loop over range(self.channels)"
        self._tell(INDICES, Verdict.FAIL, fault)
        os._exit(0)

    def _run(self, check: str, plugin: Plugin) -> Verdict:
        self._begin(check)
        try:
            verdict, detail = Verdict.PASS, CHECKS[check](plugin)
        except NotApplicable as reason:
            verdict, detail = Verdict.NOT_APPLICABLE, str(reason)
        except (Failure, SordinoError) as error:
            verdict, detail = Verdict.FAIL, str(error)
        self._tell(check, verdict, detail)
        return verdict

    def _begin(self, check: str) -> None:
        self._tell(check, Verdict.BEGUN, "")
        end_after(limit_of(check, self._limit_s))

    def _tell(self, check: str, verdict: Verdict, detail: str) -> None:
        print(json.dumps([self._text, check, verdict, detail]), file=self._findings, flush=True)


def _one_plugin(text: str) -> Plugin:
    plugins = list(parse_chain(text))
    if len(plugins) != 1:
        raise UsageError(f"validate takes one plugin in each argument, not the chain {text!r}")
    return plugins[0]


def main() -> None:
    texts, is_timing, limit_s = json.load(sys.stdin)
    crash_quietly()
    examiner = Examiner(limit_s)
    Graph().open(RATE_HZ)  # The engine itself is the one that always runs, without checks.
    if not is_timing:
        on_bad_index(examiner.stop_at_index)
    for text in texts:
        examiner.examine(text, is_timing=is_timing)


if __name__ == "__main__":
    main()
