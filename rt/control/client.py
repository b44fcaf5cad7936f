"""The asking end of the control channel. It imports little, since its start is most of the time that `set` takes.

A request is one line of JSON, and so is its answer. The run closes the connection after that.
"""

import contextlib
import json
import socket
import sys
from pathlib import Path
from typing import Any

from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.base.runtime_folder import runtime_folder

Message = dict[str, Any]
PATIENCE_S = 5.0
HAS_CHANNEL = sys.platform != "win32"  # There Python has no Unix sockets.


def socket_path(pid: int) -> Path:
    return runtime_folder() / f"{pid}.socket"


def new_socket() -> socket.socket:
    return socket.socket(socket.AF_UNIX)  # type: ignore[attr-defined, unused-ignore]


def line_of(message: Message) -> bytes:
    return json.dumps(message).encode() + b"\n"


class Connection:
    """To one run, for one request. Sending is a step of its own, so that a run that hangs holds up no other."""

    def __init__(self, pid: int, connected: socket.socket) -> None:
        self.pid, self._socket = pid, connected

    def send(self, request: Message) -> None:
        with contextlib.suppress(OSError):  # Then no answer comes either.
            self._socket.sendall(line_of(request))

    def answer(self, patience_s: float = PATIENCE_S) -> Message:
        self._socket.settimeout(patience_s)
        try:
            with self._socket, self._socket.makefile("rb") as lines:
                answer: Message = json.loads(lines.readline())
        except TimeoutError:
            raise SordinoError(f"the sordino with PID {self.pid} does not answer; it may be suspended") from None
        except (OSError, ValueError):
            raise SordinoError(f"the sordino with PID {self.pid} ended before it answered") from None
        if "error" in answer:
            raise (UsageError if answer["is_wrong_call"] else SordinoError)(answer["error"])
        return answer

    def close(self) -> None:
        self._socket.close()


def connect(pid: int | None = None) -> list[Connection]:
    """Return a connection to each of this user's live runs, or only to the one with that `pid`."""
    if not HAS_CHANNEL:
        raise SordinoError("on Windows a running sordino cannot be reached; use the keys in its terminal")
    connections = []
    for path in runtime_folder().glob(f"{'*' if pid is None else pid}.socket"):
        if path.stem.isdecimal():
            connected = new_socket()
            connected.settimeout(PATIENCE_S)
            try:
                connected.connect(str(path))
            except (ConnectionRefusedError, FileNotFoundError):  # Its run was killed, or has just ended.
                connected.close()
                path.unlink(missing_ok=True)
            else:
                connections.append(Connection(int(path.stem), connected))
    return sorted(connections, key=lambda connection: connection.pid)
