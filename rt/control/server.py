"""The run's end of the control channel. Its thread sleeps in the kernel until a request comes."""

import contextlib
import json
import os
import select
import socket
import threading
from collections.abc import Callable, Iterator

from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.base.remarks import log
from sordino.rt.control.client import HAS_CHANNEL, PATIENCE_S, Message, line_of, new_socket, socket_path

MAX_REQUEST_BYTES = 1 << 20


@contextlib.contextmanager
def serving(obey: Callable[[Message], Message]) -> Iterator[None]:
    """Answer each request with what `obey` returns or raises. Without a channel the run goes on, and says so."""
    with contextlib.ExitStack() as stack:
        try:
            if HAS_CHANNEL:
                _open(stack, obey)
        except (OSError, SordinoError) as error:
            log.warning("`sordino status`, `set` and `mute` cannot reach this run: %s", error)
        yield


def _open(stack: contextlib.ExitStack, obey: Callable[[Message], Message]) -> None:
    path, listener = socket_path(os.getpid()), stack.enter_context(new_socket())
    early = path.with_suffix(".early")  # A client removes a socket that does not listen yet.
    early.unlink(missing_ok=True)
    listener.bind(str(early))
    early.chmod(0o600)
    listener.listen()
    early.replace(path)
    stopper, stopped = map(stack.enter_context, socket.socketpair())

    def accept() -> None:
        answering: list[threading.Thread] = []
        while stopped not in select.select([listener, stopped], [], [])[0]:
            with contextlib.suppress(ConnectionError):
                thread = threading.Thread(target=_answer, args=[listener.accept()[0], obey], daemon=True)
                answering = [*(each for each in answering if each.is_alive()), thread]
                thread.start()
        for thread in answering:  # None may change a run that is being closed.
            thread.join()

    accepting = threading.Thread(target=accept, daemon=True)
    accepting.start()
    stack.callback(accepting.join, 1.0)
    stack.callback(stopper.close)
    stack.callback(path.unlink, missing_ok=True)


def _answer(connection: socket.socket, obey: Callable[[Message], Message]) -> None:
    connection.settimeout(PATIENCE_S)
    with contextlib.suppress(OSError), connection, connection.makefile("rb") as lines:
        line = lines.readline(MAX_REQUEST_BYTES)
        connection.sendall(b" ")  # Fails if the asker gave up while we were suspended, and was told so.
        try:
            answer = line_of(obey(_request_in(line)))
        except Exception as error:  # Whatever a request does wrong, the audio goes on.
            answer = line_of({"error": str(error) or repr(error), "is_wrong_call": isinstance(error, UsageError)})
        connection.sendall(answer)


def _request_in(line: bytes) -> Message:
    with contextlib.suppress(ValueError, RecursionError):
        if line.endswith(b"\n") and isinstance(request := json.loads(line), dict):
            return request
    raise UsageError(f"a request is a JSON object on one line of at most {MAX_REQUEST_BYTES} bytes")
