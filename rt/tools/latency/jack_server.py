"""A JACK server of our own with no sound card."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from sordino.rt.base.system import OWN_SESSION, try_lock
from sordino.rt.io.device import Unavailable
from sordino.rt.io.jack import libjack
from sordino.rt.io.jack.client import JackClient

SERVER_VARIABLE = "JACK_DEFAULT_SERVER"
# Few and fixed: JACK has room for eight servers, and takes a dead one's place back only by its name.
SERVER_NAMES = ("sordino-dummy-1", "sordino-dummy-2", "sordino-dummy-3")
START_S, STOP_S, POLL_S = 10, 5, 0.02


@contextlib.contextmanager
def dummy_jack_server(rate_hz: int, block_frames: int) -> Iterator[None]:
    """Start a private server, and send this process and its children to it for the length of the block."""
    libjack.library()
    if not shutil.which("jackd"):
        raise Unavailable("jackd is not installed (on Debian or Ubuntu: apt install jackd2)")
    for name in SERVER_NAMES:
        with contextlib.ExitStack() as stack:
            if SERVER_VARIABLE in os.environ:
                stack.callback(os.environ.update, {SERVER_VARIABLE: os.environ[SERVER_VARIABLE]})
            os.environ[SERVER_VARIABLE] = name
            stack.callback(os.environ.pop, SERVER_VARIABLE)
            if _claim(name, stack) and not _is_running() and _start(name, rate_hz, block_frames, stack):
                yield
                return
    raise Unavailable(f"no private jackd would start at {rate_hz} Hz; stop other JACK servers, or try another rate")


def _claim(name: str, stack: contextlib.ExitStack) -> bool:
    """Of two runs that start together, the second would otherwise take the first one's server for its own."""
    if sys.platform != "win32":  # There each user has a folder.
        name += f"-{os.getuid()}"
    return try_lock(stack.enter_context(Path(tempfile.gettempdir(), f"{name}.lock").open("a")))


def _start(name: str, rate_hz: int, block_frames: int, stack: contextlib.ExitStack) -> bool:
    """A temporary server leaves with its last client. We stay one, so that it goes even if we are killed."""
    command = ["jackd", "--temporary", "-n", name, "-d", "dummy", "-r", str(rate_hz), "-p", str(block_frames)]
    # In a session of its own, or Ctrl-C would stop it under its clients.
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **OWN_SESSION)
    stack.callback(_stop, server)
    deadline_s = time.monotonic() + START_S
    while server.poll() is None and time.monotonic() < deadline_s:
        with contextlib.suppress(Unavailable):
            stack.enter_context(visitor())
            return server.poll() is None
        time.sleep(POLL_S)
    return False


def _stop(server: subprocess.Popen[bytes]) -> None:
    server.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        server.wait(STOP_S)
    server.kill()
    server.wait()


def visitor() -> contextlib.closing[JackClient]:
    """Return a client that has no ports and is never activated, so the server's graph stays as it is."""
    return contextlib.closing(JackClient("sordino-latency"))


def _is_running() -> bool:
    with contextlib.suppress(Unavailable), visitor():
        return True
    return False
