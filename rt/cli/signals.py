"""The signals that ask a program to stop."""

import signal
from collections.abc import Callable

STOP_SIGNALS = [stop for stop in signal.Signals if stop.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]


def on_stop_signals(act: Callable[[int], None]) -> None:
    for stop in STOP_SIGNALS:
        if stop.name != "SIGHUP" or signal.getsignal(stop) is not signal.SIG_IGN:  # As under nohup.
            signal.signal(stop, lambda number, _: act(number))
