"""The command line's entry point: it hands each verb to `rt`, and turns how that ends into an exit status."""

import argparse
import gc
import io
import logging
import os
import sys

from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.base.remarks import log
from sordino.rt.cli.parser import WRONG_CALL, parse
from sordino.rt.cli.signals import on_stop_signals
from sordino.rt.ui.messages import tell

DONE, FAILED, KILLED_BY_SIGNAL = 0, 1, 128


class Teller(logging.Handler):
    """Prints on whatever `sys.stderr` is now: the live view puts one there that keeps lines clear of its picture."""

    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


TELLER = Teller()


def parse_own_arguments() -> argparse.Namespace:
    """Parsing imports the verb. What that makes lives to the end, so the garbage collector need never search it."""
    gc.disable()
    try:
        return parse(sys.argv[1:])
    finally:
        gc.freeze()
        gc.enable()


def dispatch(options: argparse.Namespace) -> None:
    if options.version:
        from importlib.metadata import version

        print("sordino", version("sordino"))
    else:
        options.run(options)


def main(argv: list[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # On Windows a pipe or file gets a code page that lacks most letters.
        sys.stdout.reconfigure(encoding="utf-8" if sys.platform == "win32" else None, errors="backslashreplace")
    log.addHandler(TELLER)
    log.setLevel(logging.INFO)
    on_stop_signals(lambda number: sys.exit(KILLED_BY_SIGNAL + number))  # Unwinding removes any half-written file.
    try:
        dispatch(parse_own_arguments() if argv is None else parse(argv))
        sys.stdout.flush()
    except SordinoError as error:
        tell(str(error))
        return WRONG_CALL if isinstance(error, UsageError) else FAILED
    except MemoryError:
        tell("there is not enough memory; close other programs, or give a shorter recording or fewer channels")
        return FAILED
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            tell(f"{error.filename or 'standard output'}: {error.strerror or error}")
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or Python's last flush would complain.
        return FAILED
    return DONE


if __name__ == "__main__":
    sys.exit(main())
