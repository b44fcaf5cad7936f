"""The one process of `sordino mic`. It holds a locked file, which tells its PID."""

import contextlib
import os
import signal
import time
from collections.abc import Iterator
from typing import IO

from sordino.rt.base.errors import SordinoError
from sordino.rt.base.runtime_folder import runtime_folder
from sordino.rt.base.system import try_lock

POLL_S = 0.02
LOOKS = 10  # `pid` takes the lock for a moment too.
STOPPING_S = 15


def _open_lock() -> IO[str]:
    return (runtime_folder() / "mic.lock").open("a+")


@contextlib.contextmanager
def holding() -> Iterator[None]:
    """Be that process. An error that ends the block is published."""
    with _open_lock() as file:
        for _ in range(LOOKS):
            if try_lock(file):
                break
            time.sleep(POLL_S)
        else:
            raise SordinoError("the microphone is on already; `sordino mic off` stops it")
        file.truncate(0)
        print(os.getpid(), file=file, flush=True)
        publish_trouble("")
        try:
            yield
        except SordinoError as error:
            publish_trouble(str(error))
            raise


def pid() -> int | None:
    while True:
        with _open_lock() as file:
            if try_lock(file):
                file.truncate(0)  # Or the next process could be taken for the last one.
                return None
            file.seek(0)
            if (line := file.read()).endswith("\n"):
                return int(line)
        time.sleep(POLL_S)


def publish_trouble(line: str) -> None:
    (runtime_folder() / "mic.trouble").write_bytes(os.fsencode(line))


def trouble() -> str:
    """Return why the process waits or has ended, or else nothing."""
    with contextlib.suppress(FileNotFoundError):
        return os.fsdecode((runtime_folder() / "mic.trouble").read_bytes())
    return ""


def stop() -> bool:
    """End the process and wait for that. Return whether there was one."""
    if (running := pid()) is None:
        return False
    with contextlib.suppress(ProcessLookupError):
        os.kill(running, signal.SIGTERM)
    deadline_s = time.monotonic() + STOPPING_S
    while pid():
        if time.monotonic() > deadline_s:
            raise SordinoError(f"the microphone's process, PID {running}, does not end; it may be suspended")
        time.sleep(POLL_S)
    return True
