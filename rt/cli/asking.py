"""What the verbs `status`, `set`, `mute` and `unmute` share."""

import argparse
from collections.abc import Iterator

from sordino.rt.base.errors import SordinoError
from sordino.rt.control.client import PATIENCE_S, Connection, Message, connect
from sordino.rt.ui.messages import one_line


def add_pid_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--pid", type=int, help="only the run with this process ID, which `status` shows")


def reach(pid: int | None) -> list[Connection]:
    if connections := connect(pid):
        return connections
    if pid is not None:
        raise SordinoError(f"no live sordino of yours has the PID {pid}; `sordino status` lists them")
    from sordino.rt.control import mic_process

    if mic_process.pid():
        raise SordinoError(f"the microphone is on, but does not run yet: {mic_process.trouble() or 'it is starting'}")
    raise SordinoError("no sordino is running live; start one, as with `sordino mic on`")


def answers(connections: list[Connection], request: Message, patience_s: float = PATIENCE_S) -> Iterator[Message]:
    """Yield those of all runs that answer, and only then raise if one has not."""
    for connection in connections:
        connection.send(request)
    failures = []
    for connection in connections:
        try:
            yield connection.answer(patience_s)
        except SordinoError as error:
            failures.append(error)
    if failures:
        raise type(failures[0])("; ".join(map(str, failures)))


def title_of(answer: Message) -> str:
    return one_line(f"{answer['command']} (PID {answer['pid']})")


def set_mute(options: argparse.Namespace, is_muted: bool) -> None:
    for answer in answers(reach(options.pid), {"do": "set", "settings": {"mute": is_muted}}):
        print(f"{'muted' if is_muted else 'unmuted'}: {title_of(answer)}")
