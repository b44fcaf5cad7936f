"""What the live measurements run on: the user's devices, or a stand-in where there are none."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from sordino.kernels.jit import Floats, Pointer, Struct, i32
from sordino.kernels.jit.audit import CALL_BY_ADDRESS, CLOCK_CALLS, SLEEP_CALLS
from sordino.kernels.jit.primitives import address_of, load_acquire, monotonic_ns, sleep_us
from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.compiled.native import load_functions
from sordino.rt.contract.jobs import StopFlag
from sordino.rt.contract.parameters import look_up
from sordino.rt.engine.callback import Engine
from sordino.rt.engine.controller import Controller
from sordino.rt.graphs.chain import Chain
from sordino.rt.graphs.graph import Graph
from sordino.rt.io.device import Request, first_available
from sordino.rt.io.jack.backend import JackDevice
from sordino.rt.io.midi.inbox import Inbox, load_inbox, new_inbox
from sordino.rt.io.portaudio import PortAudioDevice
from sordino.rt.live.live import Live
from sordino.rt.live.workers import Workers
from sordino.rt.plugins.gain import SILENT_DB, Gain
from sordino.rt.tools.latency import jack_server
from sordino.rt.tools.latency.report import BACKENDS

USUAL_RATE_HZ, USUAL_BLOCK_FRAMES = 48_000, 128
TRACE_S = 10  # How long Python may stall before it misses callbacks.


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


@dataclass(frozen=True)
class Wiring:
    """The devices that the user named, or with `loop`, a JACK connection from our output to our input."""

    input: str | None = None
    output: str | None = None
    monitor: bool = False
    loop: bool = False

    @property
    def plays(self) -> bool:
        return self.monitor or self.output is not None

    @property
    def names_devices(self) -> bool:
        return self.plays or self.input is not None


@dataclass(frozen=True)
class TracedRun:
    """A graph whose callbacks are coming, and are traced."""

    controller: Controller
    inbox: Inbox
    wait: Callable[[float], object]  # For so many seconds. It raises if the device has gone.
    route: str = ""
    reported_latency_s: float | None = None
    is_realtime: bool | None = None
    is_memory_locked: bool | None = None

    def send_midi(self, message: bytes) -> int:
        """Hand over a message as the reader of a MIDI port does, and return when, in nanoseconds."""
        post = load_inbox().functions["post"]
        post(self.inbox.address, now_ns := time.perf_counter_ns(), *message)
        return now_ns


@dataclass(frozen=True)
class Testbed:
    backend: str
    rate_hz: int
    block_frames: int  # What it uses when no size is asked for.
    wiring: Wiring

    @property
    def is_jack(self) -> bool:
        return self.backend in ("jack", "dummy")

    @contextlib.contextmanager
    def run(self, graph: Graph, block_frames: int, *, through_loop: bool = False) -> Iterator[TracedRun]:
        """Run a mono `graph`. Unless `through_loop`, nothing is played, and JACK patches only a named input."""
        with contextlib.ExitStack() as stack:
            if self.backend == "simulated":
                running = TracedRun(Controller(graph, self.rate_hz, 1, is_live=True), new_inbox(), time.sleep)
                stack.enter_context(simulated_clock(running.controller, running.inbox, block_frames))
            else:
                wiring = self.wiring if through_loop else Wiring(self.wiring.input)
                running = self._start_live(graph, block_frames, wiring, stack)
            running.controller.start_trace(TRACE_S * self.rate_hz // block_frames + 2)
            yield running

    def check_loop(self) -> None:
        """Open the loop in silence, so that a wrong name is refused before the timing and not after it."""
        with self.run(Chain(Gain(db=SILENT_DB)), self.block_frames, through_loop=True):
            pass

    def _start_live(self, graph: Graph, block_frames: int, wiring: Wiring, stack: contextlib.ExitStack) -> TracedRun:
        live = Live(
            graph,
            input=wiring.input,
            output=wiring.output,
            monitor=wiring.monitor,
            backend="jack" if self.is_jack else self.backend,
            connect=wiring.names_devices or not self.is_jack,
            rate_hz=self.rate_hz,
            block_frames=block_frames,
        )
        device = stack.enter_context(live).device
        route = device.description
        reported_s: float | None = device.reported_latency_s
        if isinstance(device, JackDevice) and not wiring.plays:  # Unpatched ports report nothing.
            frames = jack_server.hardware_latency_frames()
            reported_s = None if frames is None else frames / self.rate_hz
            if wiring.loop:
                jack_server.connect(f"{device.name}:out_1", f"{device.name}:in_1")
                route = f"{device.name}:out_1 -> {device.name}:in_1, patched by sordino: no sound card is in this loop"

        def wait(seconds: float) -> None:
            live.wait(seconds)
            if live.outages:
                raise SordinoError("the JACK server stopped during the measurement; start it, then measure again")

        return TracedRun(live.controller, live.inbox, wait, route, reported_s, live.is_realtime, live.is_memory_locked)


@contextlib.contextmanager
def open_testbed(backend: str | None, rate_hz: int | None, wiring: Wiring) -> Iterator[Testbed]:
    """Yield the named back end, or else the first that this machine has and that can be wired so."""
    if wiring.loop and wiring.names_devices:
        raise UsageError("a loop is either our own JACK ports or goes through devices; ask for one or the other")
    able = ["jack", "dummy"] if wiring.loop else ["jack", "portaudio"] if wiring.names_devices else list(BACKENDS)
    if backend is not None and (backend := look_up("back end", backend, BACKENDS)) not in able:
        raise UsageError(f"the {backend} back end cannot make that loop; use {' or '.join(able)}")
    with contextlib.ExitStack() as stack:
        names = able if backend is None else [backend]
        yield first_available(names, lambda name: Testbed(name, *_open(name, rate_hz, wiring, stack), wiring))


def _open(backend: str, rate_hz: int | None, wiring: Wiring, stack: contextlib.ExitStack) -> tuple[int, int]:
    """Return the back end's rate and block size, or raise `Unavailable`."""
    if backend == "jack":
        servers_rate_hz, block_frames = jack_server.rate_and_block()
        return rate_hz or servers_rate_hz, block_frames
    if backend == "portaudio":
        request = Request(wiring.input, wiring.output, wiring.monitor, True, 1, rate_hz, None)
        return PortAudioDevice(request).rate_hz, USUAL_BLOCK_FRAMES
    if backend == "dummy":
        stack.enter_context(jack_server.dummy_jack_server(rate_hz or USUAL_RATE_HZ, USUAL_BLOCK_FRAMES))
    return rate_hz or USUAL_RATE_HZ, USUAL_BLOCK_FRAMES
