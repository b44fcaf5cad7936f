"""The child process of `scan`: questions come on stdin, and each gets one line of JSON on stdout."""

import dataclasses
import json
import os
import sys

from sordino.rt.base.errors import SordinoError
from sordino.rt.base.system import crash_quietly, end_after
from sordino.rt.engine.hosted.open_plugins import LIBRARIES
from sordino.rt.foreign.base import Foreign, FormatUnavailable
from sordino.rt.foreign.catalog import format_class
from sordino.rt.foreign.scan import Answer


def answer(format: type[Foreign], method: str, *arguments: str) -> Answer:
    try:
        return {"result": getattr(format, method)(*arguments)}
    except FormatUnavailable as error:
        return {"unavailable": str(error)}
    except SordinoError as error:
        return {"error": str(error)}


def main(format_name: str, limit_s: str) -> None:
    format, questions = format_class(format_name), json.load(sys.stdin)
    crash_quietly()
    with os.fdopen(os.dup(1), "w", buffering=1) as answers:
        os.dup2(2, 1)  # Plugins print.
        print("ready", file=answers)
        for question in questions:
            end_after(int(limit_s))
            print(json.dumps(answer(format, *question), default=dataclasses.asdict), file=answers)
    LIBRARIES.close()
    os._exit(0)  # Without the plugins' exit handlers.


if __name__ == "__main__":
    main(*sys.argv[1:])
