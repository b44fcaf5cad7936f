"""Ways to make life hard for the audio thread."""

import contextlib
import gc
import os
import threading
from collections.abc import Callable, Iterator

from sordino.kernels.jit.primitives import address_of, load_acquire
from sordino.rt.compiled.native import load_functions
from sordino.rt.contract.jobs import StopFlag

Chore = Callable[[StopFlag], None]


def spin(stop: StopFlag) -> None:
    while not load_acquire(address_of(stop, "is_raised")):
        pass


def _busy_cores() -> list[Chore]:
    compiled = load_functions(spin).functions["spin"]
    return [lambda stop: compiled(stop.address)] * (os.cpu_count() or 1)


def _hold_the_gil(stop: StopFlag) -> None:
    while not stop.is_raised:
        sum(range(1_000_000))  # One call into C, which keeps the GIL for many blocks.


def _collect_garbage(stop: StopFlag) -> None:
    while not stop.is_raised:
        cycle: list[object] = []
        cycle += ([cycle] for _ in range(50_000))
        del cycle
        gc.collect()


LOADS: dict[str, Callable[[], list[Chore]]] = {
    "idle": list,
    "busy cores": _busy_cores,
    "held GIL": lambda: [_hold_the_gil],
    "garbage collection": lambda: [_collect_garbage],
}


@contextlib.contextmanager
def under_load(name: str) -> Iterator[None]:
    """Chores run on threads, not in processes, so that none can outlive us."""
    stop = StopFlag()
    threads = [threading.Thread(target=chore, args=[stop], daemon=True) for chore in LOADS[name]()]
    try:
        for thread in threads:
            thread.start()
        yield
    finally:
        stop.is_raised = 1
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join()
