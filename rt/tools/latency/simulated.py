"""A stand-in for a sound card: a thread that calls the engine by the system's clock."""

import contextlib
import threading
from collections.abc import Iterator

import numpy as np

from sordino.kernels.jit import Floats, Pointer, Struct, i32
from sordino.kernels.jit.audit import CALL_BY_ADDRESS, CLOCK_CALLS, SLEEP_CALLS
from sordino.kernels.jit.primitives import address_of, load_acquire, monotonic_ns, sleep_us
from sordino.rt.compiled.native import load_functions
from sordino.rt.contract.jobs import StopFlag
from sordino.rt.engine.callback import Engine
from sordino.rt.engine.controller import Controller
from sordino.rt.io.midi.inbox import Inbox
from sordino.rt.live.workers import Workers


class Clock(Struct):
    engine: Pointer[Engine]
    inbox: Pointer[Inbox]
    silence: Floats  # One block of it.
    stop: StopFlag


def run_clock(clock: Clock) -> None:
    """As with two buffers, a callback that ends after the next is due is an xrun, and the lost time stays lost."""
    engine, frames = clock.engine, len(clock.silence)
    block_ns, due_ns = round(frames * 1e9 / engine.rate_hz), monotonic_ns()
    while not load_acquire(address_of(clock.stop, "is_raised")):
        clock.inbox.begin_block(engine, frames, monotonic_ns())
        clock.inbox.deliver(engine, frames)
        engine.run_interleaved(address_of(clock.silence), 0, frames)
        due_ns += block_ns
        spare_ns = due_ns - monotonic_ns()
        if spare_ns < 0:
            engine.counters.xruns += 1
            due_ns -= spare_ns
        else:
            sleep_us(i32(spare_ns // 1000))


@contextlib.contextmanager
def simulated_clock(controller: Controller, inbox: Inbox, block_frames: int) -> Iterator[None]:
    """Run a mono engine in real time, with a worker for each plugin that has jobs."""
    run = load_functions(run_clock, allowed=(CALL_BY_ADDRESS, *CLOCK_CALLS, *SLEEP_CALLS)).functions["run_clock"]
    clock = Clock(engine=controller.engine, inbox=inbox, silence=np.zeros(block_frames))
    with contextlib.closing(Workers()) as workers:
        workers.serve(controller.plan)
        thread = threading.Thread(target=lambda: run(clock.address), daemon=True)
        thread.start()
        try:
            yield
        finally:
            clock.stop.is_raised = 1
            thread.join()
