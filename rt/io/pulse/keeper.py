"""The process that looks after our sources once a run has ended, however it did, until nobody listens to them."""

import contextlib
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import IO

from sordino.rt.base.errors import SordinoError
from sordino.rt.base.system import try_lock
from sordino.rt.io.pulse.connection import Connection
from sordino.rt.io.pulse.sources import (
    LOCK_FILE,
    SILENCE_S,
    SOURCE,
    SilenceWriter,
    discard_waiting,
    listeners_of,
    opened_pipe,
    remove_sources,
    starving,
)

HANDOVER_S = 1.5  # How long a keeper may hold the lock.
LOOK_S = 2.0
GRACE_S = 1.0  # A program that changes its settings closes its stream, and opens another.
# A shell waits for the run to end, since it takes less memory than Python. A line from the run dismisses it.
AFTER_THE_RUN = """trap '' HUP INT TERM; read -r line || { "$@" & }"""


class Keeper:
    """A run's hold on the sources. While it lasts, no other run can have one, and no earlier keeper touches them."""

    def __init__(self, folder: Path) -> None:
        self._lock = _take_lock(folder)
        self._process = subprocess.Popen(
            ["sh", "-c", AFTER_THE_RUN, "sh", sys.executable, "-P", "-m", __name__, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,
        )

    def release(self, *, has_work: bool) -> None:
        self._lock.close()
        self._process.communicate(b"" if has_work else b"\n")


def _take_lock(folder: Path) -> IO[str]:
    lock = (folder / LOCK_FILE).open("w")
    deadline_s = time.monotonic() + HANDOVER_S
    while time.monotonic() < deadline_s:
        if try_lock(lock):
            return lock
        time.sleep(0.02)
    lock.close()
    raise SordinoError("another sordino already provides the Sordino microphone; stop that one first")


def keep(folder: Path) -> None:
    """Return when the sources are gone, or when another run or its keeper has them."""
    silence = SilenceWriter(folder)
    with Connection() as server:
        server.subscribe()
        survey, is_new, is_first = server.survey(), True, True
        while True:
            is_unheard = is_new and not listeners_of(SOURCE, survey)
            if is_unheard and not is_first:
                time.sleep(GRACE_S)
            with (folder / LOCK_FILE).open("w") as lock:
                if not try_lock(lock) or (is_unheard and not remove_sources(server, folder)):
                    return
                if is_first:
                    with contextlib.suppress(OSError), opened_pipe(folder / SOURCE) as descriptor:
                        discard_waiting(descriptor)  # What the run has left there is old speech by now.
                silence.write(hungry := starving(survey), survey)
            is_first, is_new = False, server.await_news(SILENCE_S if hungry else LOOK_S) or not hungry
            survey = server.survey() if is_new else survey


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    with contextlib.suppress(SordinoError):  # The sources end with their server.
        keep(Path(sys.argv[1]))
