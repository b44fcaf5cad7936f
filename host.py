"""The command line's entry point: it hands each verb to `rt`, and turns how that ends into an exit status."""

import argparse
import logging
import os
import sys

from sordino.rt.cli.parser import WRONG_CALL, parse
from sordino.rt.cli.signals import on_stop_signals
from sordino.rt.errors import SordinoError, UsageError
from sordino.rt.ui.file_jobs import tell

DONE, FAILED, KILLED_BY_SIGNAL = 0, 1, 128


class Teller(logging.Handler):
    """Prints on whatever `sys.stderr` is now: the live view puts one there that keeps lines clear of its picture."""

    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


def dispatch(options: argparse.Namespace) -> None:
    """Each verb imports what only it needs, since start-up time counts."""
    if options.version:
        from importlib.metadata import version

        print("sordino", version("sordino"))
    elif options.verb == "demo":
        from sordino.rt.demo.run import run_demo

        print(run_demo(options.target))
    elif options.verb in ("plugins", "devices"):
        from sordino.rt.ui.listings import devices_text, plugins_text

        print(plugins_text(options.wanted) if options.verb == "plugins" else devices_text())
    elif options.verb == "latency":
        from sordino.rt.cli.latency import run_latency

        run_latency(options)
    elif options.verb == "evaluate":
        from sordino.rt.cli.evaluate import run_evaluate

        run_evaluate(options)
    elif options.verb == "export":
        from sordino.rt.cli.export import run_export

        run_export(options)
    elif options.verb == "validate":
        from sordino.rt.cli.validate import run_validate

        run_validate(options)
    elif options.verb == "noise":
        from sordino.rt.cli.noise import run_noise

        run_noise(options)
    elif options.verb == "separate":
        from sordino.rt.cli.separate import run_separate

        run_separate(options)
    else:
        from sordino.rt.cli.chains import run_chain

        run_chain(options)


def main(argv: list[str] | None = None) -> int:
    log = logging.getLogger("sordino")
    log.addHandler(Teller())
    log.setLevel(logging.INFO)
    on_stop_signals(lambda number: sys.exit(KILLED_BY_SIGNAL + number))  # Unwinding removes any half-written file.
    try:
        dispatch(parse(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except SordinoError as error:
        tell(str(error))
        return WRONG_CALL if isinstance(error, UsageError) else FAILED
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            tell(f"{error.filename or 'standard output'}: {error.strerror or error}")
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or Python's last flush would complain.
        return FAILED
    return DONE


if __name__ == "__main__":
    sys.exit(main())
