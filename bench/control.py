"""What the terminal view costs, and how soon `set` is heard: `python -m bench.control [SECONDS]`.

It needs a JACK server. Noise is played into `sordino denoise`, whose CPU time is read from /proc, on a terminal of
80 by 24 and off it. Then a steady level is played into a `gain`, and `sordino set` is timed from its start to the first
block that differs.
"""

import contextlib
import os
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import jack
import numpy as np

from .tables import header, row

SORDINO = str(Path(sys.executable).with_name("sordino"))
TRIALS = 20


@contextlib.contextmanager
def running(client: jack.Client, *arguments: str, stderr: int = subprocess.DEVNULL) -> Iterator[int]:
    devices = ["--input-device", client.name, "--output-device", client.name]
    environment = os.environ | {"TERM": "xterm-256color", "COLUMNS": "80", "LINES": "24"}
    command = [SORDINO, *arguments, *devices]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=stderr, env=environment) as process:
        try:
            while subprocess.run([SORDINO, "status", "--pid", str(process.pid)], capture_output=True).returncode:
                assert process.poll() is None
                time.sleep(0.5)
            time.sleep(1)
            yield process.pid
        finally:
            process.terminate()


def cpu_percent(pid: int, seconds: float) -> float:
    def used_s() -> float:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    before_s = used_s()
    time.sleep(seconds)
    return 100 * (used_s() - before_s) / seconds


def drain(terminal: int) -> None:
    while os.read(terminal, 65_536):
        pass


def main(seconds: float) -> None:
    client = jack.Client("bench")
    source, sink = client.outports.register("out"), client.inports.register("in")
    noise, is_steady, level, changed_s = np.random.default_rng(0), False, 0.0, list[float]()

    def process(frames: int) -> None:
        nonlocal level
        source.get_array()[:] = 0.5 if is_steady else noise.normal(0, 0.05, frames)
        if is_steady and level != (level := sink.get_array()[-1]):
            changed_s.append(time.monotonic())

    client.set_process_callback(process)
    terminal, programs_end = os.openpty()
    threading.Thread(target=drain, args=[terminal], daemon=True).start()
    header("measure", "figure")
    with client:
        percents = []
        for stderr in (subprocess.DEVNULL, programs_end):
            with running(client, "denoise", stderr=stderr) as pid:
                percents.append(cpu_percent(pid, seconds))
        row("what the terminal view adds to `denoise`", f"{percents[1] - percents[0]:.1f}% of a core")
        is_steady, delays_ms = True, []
        with running(client, "run", "gain") as pid:
            for trial in range(1, TRIALS + 1):
                changed_s.clear()
                started_s = time.monotonic()
                subprocess.run(
                    [SORDINO, "set", f"gain.db={-trial}", "--pid", str(pid)], capture_output=True, check=True
                )
                time.sleep(0.2)
                delays_ms.append(1000 * (changed_s[0] - started_s))
        row("`set`, to the change: median, longest", f"{statistics.median(delays_ms):.0f} ms, {max(delays_ms):.0f} ms")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 30)
