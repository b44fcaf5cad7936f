"""What the live measurements run on: the user's devices, or a stand-in where there are none."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from sordino.kernels.jit import Floats, Pointer, Struct, i32
from sordino.kernels.jit.audit import CALL_BY_ADDRESS, CLOCK_CALLS, SLEEP_CALLS
from sordino.kernels.jit.primitives import address_of, load_acquire, monotonic_ns, sleep_us
from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.compiled.native import load_functions
from sordino.rt.contract.jobs import StopFlag, Worker
from sordino.rt.contract.parameters import look_up
from sordino.rt.engine.callback import Engine
from sordino.rt.engine.controller import Controller
from sordino.rt.graphs.chain import Chain
from sordino.rt.graphs.graph import Graph
from sordino.rt.io.device import Request, first_available
from sordino.rt.io.jack.backend import JackDevice
from sordino.rt.io.midi.inbox import Inbox, load_inbox, new_inbox
from sordino.rt.io.portaudio import PortAudioDevice
from sordino.rt.live.device_runner import Workers
from sordino.rt.live.live import Live
from sordino.rt.plugins.gain import SILENT_DB, Gain
from sordino.rt.tools.latency import jack_server
from sordino.rt.tools.latency.report import BACKENDS

USUAL_RATE_HZ, USUAL_BLOCK_FRAMES = 48_000, 128
TRACE_S = 10  # How long Python may stall before it misses callbacks.


class Clock(Struct):
    engine: Pointer[Engine]
    inbox: Pointer[Inbox]
    silence: Floats  # One block of it.


def run_clock(clock: Clock, stop: StopFlag) -> None:
    """As with two buffers, a callback that ends after the next is due is an xrun, and the lost time stays lost."""
    engine, frames = clock.engine, len(clock.silence)
    block_ns, due_ns = round(frames * 1e9 / engine.rate_hz), monotonic_ns()
    while not load_acquire(address_of(stop, "is_raised")):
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
    request: Request  # The devices that the user named.
    loop: bool  # In their place, a JACK connection from our output to our input.

    @property
    def is_jack(self) -> bool:
        return self.backend in ("jack", "dummy")

    @contextlib.contextmanager
    def run(self, graph: Graph, block_frames: int, *, through_loop: bool = False) -> Iterator[TracedRun]:
        """Run a mono `graph`. Unless `through_loop`, nothing is played, and JACK patches only a named input."""
        with contextlib.ExitStack() as stack:
            if self.backend == "simulated":
                running = self._start_clock(graph, block_frames, stack)
            else:
                running = self._start_live(graph, block_frames, through_loop, stack)
            running.controller.start_trace(TRACE_S * self.rate_hz // block_frames + 2)
            yield running

    def check_loop(self) -> None:
        """Open the loop in silence, so that a wrong name is refused before the timing and not after it."""
        with self.run(Chain(Gain(db=SILENT_DB)), self.block_frames, through_loop=True):
            pass

    def _start_clock(self, graph: Graph, block_frames: int, stack: contextlib.ExitStack) -> TracedRun:
        controller, inbox, workers = Controller(graph, self.rate_hz, 1, is_live=True), new_inbox(), Workers()
        run = load_functions(run_clock, allowed=(CALL_BY_ADDRESS, *CLOCK_CALLS, *SLEEP_CALLS)).functions["run_clock"]
        clock = Clock(engine=controller.engine, inbox=inbox, silence=np.zeros(block_frames))
        stack.callback(workers.serve)
        workers.serve(controller.plan)
        stack.callback(Worker(lambda stop: run(clock.address, stop.address)).stop)
        return TracedRun(controller, inbox, time.sleep)

    def _start_live(
        self, graph: Graph, block_frames: int, through_loop: bool, stack: contextlib.ExitStack
    ) -> TracedRun:
        request = self.request if through_loop else replace(self.request, output=None, monitor=False)
        live = Live(
            graph,
            input=request.input,
            output=request.output,
            monitor=request.monitor,
            backend="jack" if self.is_jack else self.backend,
            connect=_names_devices(request) or not self.is_jack,
            rate_hz=self.rate_hz,
            block_frames=block_frames,
        )
        device = stack.enter_context(live).device
        route = device.description
        reported_s: float | None = device.reported_latency_s
        if isinstance(device, JackDevice) and not request.plays:  # Unpatched ports report nothing.
            reported_s = device.hardware_latency_s()
            if self.loop and through_loop:
                device.patch_loop()
                route = f"{device.name}:out_1 -> {device.name}:in_1, patched by sordino: no sound card is in this loop"

        def wait(seconds: float) -> None:
            live.wait(seconds)
            if live.outages:
                raise SordinoError("the JACK server stopped during the measurement; start it, then measure again")

        return TracedRun(live.controller, live.inbox, wait, route, reported_s, live.is_realtime, live.is_memory_locked)


@contextlib.contextmanager
def open_testbed(backend: str | None, request: Request, loop: bool) -> Iterator[Testbed]:
    """Yield the named back end, or else the first that this machine has and that can be wired so."""
    if loop and _names_devices(request):
        raise UsageError("a loop is either our own JACK ports or goes through devices; ask for one or the other")
    able = ["jack", "dummy"] if loop else ["jack", "portaudio"] if _names_devices(request) else list(BACKENDS)
    if backend is not None and (backend := look_up("back end", backend, BACKENDS)) not in able:
        raise UsageError(f"the {backend} back end cannot make that loop; use {' or '.join(able)}")
    with contextlib.ExitStack() as stack:
        names = able if backend is None else [backend]
        yield first_available(names, lambda name: Testbed(name, *_open(name, request, stack), request, loop))


def _names_devices(request: Request) -> bool:
    return request.plays or request.input is not None


def _open(backend: str, request: Request, stack: contextlib.ExitStack) -> tuple[int, int]:
    """Return the back end's rate and block size, or raise `Unavailable`."""
    if backend == "jack":
        with jack_server.visitor() as client:
            return request.rate_hz or client.rate_hz, client.block_frames
    if backend == "portaudio":
        return PortAudioDevice(request).rate_hz, USUAL_BLOCK_FRAMES
    if backend == "dummy":
        stack.enter_context(jack_server.dummy_jack_server(request.rate_hz or USUAL_RATE_HZ, USUAL_BLOCK_FRAMES))
    return request.rate_hz or USUAL_RATE_HZ, USUAL_BLOCK_FRAMES
