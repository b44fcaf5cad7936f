"""Dropouts beside other Python hosts, idle and while a thread holds the GIL: python -m bench.hosts

Each host runs a high-pass filter and a gain on a private JACK server at 128 frames, in a process of its own. Another
client counts the server's xruns. The empty host is sordino with no plugin, and shows the machine's own.
"""

import contextlib
import ctypes
import multiprocessing
import time
from collections.abc import Callable, Iterator
from multiprocessing.synchronize import Event
from typing import Any

import numpy as np

import sordino
from sordino.rt.tools.latency.jack_server import dummy_jack_server

from .speed import RATE_HZ
from .tables import header, row

SECONDS = 10
HOLD_US = 50_000  # As long as a large garbage collection, or one call into a library that keeps the GIL.
CUTOFF_HZ, GAIN_DB = 80, -6


def empty() -> sordino.Live:
    return sordino.Live(sordino.Chain(), monitor=True)


def ours() -> sordino.Live:
    return sordino.Live(sordino.Chain(sordino.Highpass(cutoff_hz=CUTOFF_HZ), sordino.Gain(db=GAIN_DB)), monitor=True)


def python_callback(process: Callable[[np.ndarray], np.ndarray]) -> Any:
    import sounddevice

    def callback(source: np.ndarray, sink: np.ndarray, *_: object) -> None:
        sink[:, 0] = process(source[:, 0])

    return sounddevice.Stream(device="system", channels=1, dtype="float32", latency="low", callback=callback)


def scipy_in_sounddevice() -> Any:
    import scipy.signal

    numerator, denominator = scipy.signal.butter(2, CUTOFF_HZ, "high", fs=RATE_HZ)
    state = np.zeros(2)

    def process(block: np.ndarray) -> np.ndarray:
        filtered, state[:] = scipy.signal.lfilter(numerator, denominator, block, zi=state)
        return np.asarray(filtered * 10 ** (GAIN_DB / 20))

    return python_callback(process)


def pedalboard_in_sounddevice() -> Any:
    """pedalboard's own `AudioStream` has no JACK back end."""
    import pedalboard

    board = pedalboard.Pedalboard([pedalboard.HighpassFilter(CUTOFF_HZ), pedalboard.Gain(GAIN_DB)])
    return python_callback(lambda block: board.process(block, RATE_HZ, reset=False))


@contextlib.contextmanager
def pyo_server() -> Iterator[object]:
    with contextlib.redirect_stdout(None):
        import pyo

    server = pyo.Server(sr=RATE_HZ, nchnls=1, buffersize=128, audio="jack", verbosity=1)
    server.deactivateMidi()
    server.boot().start()
    yield pyo.ButHP(pyo.Input(), CUTOFF_HZ, mul=10 ** (GAIN_DB / 20)).out()
    server.stop()
    server.shutdown()


HOSTS: dict[str, Callable[[], Any]] = {
    "an empty callback": empty,
    "sordino": ours,
    "SciPy in a sounddevice callback": scipy_in_sounddevice,
    "pedalboard in a sounddevice callback": pedalboard_in_sounddevice,
    "pyo": pyo_server,
}


def run_host(name: str, holds_gil: bool, started: Event, stop: Event) -> None:
    sleep_us = (ctypes.PyDLL if holds_gil else ctypes.CDLL)(None).usleep
    with HOSTS[name]():
        started.set()
        while not stop.is_set():
            sleep_us(HOLD_US)


def xruns(observer: sordino.Live, name: str, holds_gil: bool) -> int:
    context = multiprocessing.get_context("spawn")
    started, stop = context.Event(), context.Event()
    process = context.Process(target=run_host, args=(name, holds_gil, started, stop), daemon=True)
    process.start()
    if not started.wait(60):
        raise SystemExit(f"{name} did not start")
    time.sleep(0.5)
    before = observer.statistics.xruns
    time.sleep(SECONDS)
    count = observer.statistics.xruns - before
    stop.set()
    process.join(10)
    return count


def main() -> None:
    header(f"xruns in {SECONDS} s", "idle", "GIL held")
    with dummy_jack_server(RATE_HZ, 128), sordino.Live(sordino.Chain(), connect=False) as observer:
        for name in HOSTS:
            row(name, xruns(observer, name, False), xruns(observer, name, True))


if __name__ == "__main__":
    main()
