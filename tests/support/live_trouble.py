"""Tools for the tests of what a live run survives."""

import contextlib
import re
import signal
import subprocess
import sys

import numpy as np
from helpers import SUPPORT, wait_until
from live_runs import jack_lsp

from sordino.rt.contract.parameters import number
from sordino.rt.contract.plugin import Plugin

STOPPED, BACK = "the JACK server has stopped; waiting to connect again", "connected to JACK again"


class Tone(Plugin):
    """100 Hz at any rate, from phase zero."""

    level: float = number(0.5, 0, 1)

    def process(self, block):
        for frame in range(block.frames):
            block.output(0)[frame] = self.level * np.sin(2 * np.pi * 100 * (block.start_frame + frame) / self.rate_hz)


@contextlib.contextmanager
def keyboard():
    """Yield a function that has tests/support/midi_peer.py carry out a command."""
    command = [sys.executable, SUPPORT / "midi_peer.py"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def tell(line):
            print(line, file=process.stdin, flush=True)
            assert process.stdout.read(1) == "."

        assert process.stdout.readline() == "ready\n"
        yield tell


def news(caplog):
    """What the user was told, apart from what a busy machine may add."""
    return [line for line in caplog.messages if not re.search("compiling|has stalled|runs again", line)]


def connections(port):
    return set(jack_lsp("--connections", port).split()[1:])


def plays_on(live, seconds=0.1):
    end_s = live.statistics.seconds + seconds
    wait_until(lambda: live.statistics.seconds > end_s)


def kill(server, stop=None):
    server.send_signal(stop or signal.SIGKILL)
    server.wait(30)
