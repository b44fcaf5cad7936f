"""A graph made ready for a device, with the plugins that a live run adds, and made ready again at a new rate."""

import ctypes
import dataclasses
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from sordino.kernels.jit import Struct
from sordino.rt.base.errors import UsageError
from sordino.rt.contract.events import EventLog
from sordino.rt.contract.jobs import Worker, worker_for
from sordino.rt.engine.array_call import array_function
from sordino.rt.engine.controller import PATIENCE_S, Controller, Statistics
from sordino.rt.engine.hosted.open_plugins import set_resting
from sordino.rt.engine.node import Instance
from sordino.rt.engine.schedule import Fade, Plan
from sordino.rt.graphs.graph import Graph, Port, Source
from sordino.rt.graphs.wiring import Group, Mute
from sordino.rt.io.audio_thread import request_realtime
from sordino.rt.io.device import Device, MidiSender, Resumable
from sordino.rt.io.midi.inbox import new_inbox
from sordino.rt.io.midi.outbox import OUTBOX, Outbox
from sordino.rt.live.recording import BUFFER_S
from sordino.rt.live.tap import SteadyTap, Tap

METER_S = 1
DRAIN_CALLBACKS = 4  # One is under way, one sends, and a receiver may be a cycle behind.


if sys.platform == "win32":
    _lock, _unlock = ctypes.windll.kernel32.VirtualLock, ctypes.windll.kernel32.VirtualUnlock
    _REFUSED = 0
else:
    _lock, _unlock = ctypes.CDLL(None).mlock, ctypes.CDLL(None).munlock
    _REFUSED = -1


class MemoryLock:
    """Keeps the audio thread's data in RAM. Unlike `mlockall`, it spares the interpreter and whatever comes later."""

    def __init__(self) -> None:
        self.is_complete = False
        self._arrays: list[np.ndarray] = []  # Kept, so that what is unlocked is still ours.

    def hold(self, *roots: object) -> None:
        """Lock all that these structs and arrays refer to, in place of what was locked. A refusal is no error."""
        self.release()
        # Small ones first: under a tight limit, what is left out is the taps' long rings.
        self._arrays = sorted(_arrays_in(roots, set()), key=lambda array: array.nbytes)
        answers = [_lock(*_span_of(array)) for array in self._arrays]
        self.is_complete = _REFUSED not in answers

    def release(self) -> None:
        for array in self._arrays:
            _unlock(*_span_of(array))
        self._arrays, self.is_complete = [], False


def _arrays_in(values: Iterable[object], seen: set[int]) -> Iterator[np.ndarray]:
    for value in values:
        if isinstance(value, np.ndarray) and value.size:
            yield value
        elif isinstance(value, list | tuple):
            yield from _arrays_in(value, seen)
        elif isinstance(value, Struct) and id(value.keep_alive) not in seen:
            seen.add(id(value.keep_alive))
            yield from _arrays_in(value.keep_alive.values(), seen)


def _span_of(array: np.ndarray) -> tuple[ctypes.c_void_p, ctypes.c_size_t]:
    return ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(array.nbytes)


class Workers:
    """The threads that do a running graph's slow work."""

    def __init__(self) -> None:
        self._workers: dict[Instance, Worker] = {}

    def serve(self, *plans: Plan) -> None:
        """Have a worker for each plugin with jobs in `plans`, and for no other."""
        wanted = {each for plan in plans for each in plan.instances.values() if each.node.block._job.work}
        for instance in wanted - self._workers.keys():
            self._workers[instance] = worker_for(instance.node.block._job)
        for instance in self._workers.keys() - wanted:
            self._workers.pop(instance).stop()


class LiveWiring:
    """What a live run adds to a graph: a bypass, a mute, taps on the input and on each output, and an outbox for MIDI.

    The same plugin objects go into every graph of a run, so that they keep their state when it changes.
    """

    def __init__(self, record_paths: Sequence[Path | None], is_muted: bool) -> None:
        self.steady_taps: list[SteadyTap] = []
        self._bypass, self._input_tap, self._outbox = Group(), Tap(seconds=METER_S), Outbox(closed=is_muted)
        self._mutes = [Mute(on=is_muted) for _ in record_paths]
        self.output_taps = {
            f"_output{number if number > 1 else ''}": Tap(seconds=METER_S if path is None else BUFFER_S)
            for number, path in enumerate(record_paths, 1)
        }

    def added_to(self, graph: Graph, device_outputs: int) -> Graph:
        """Return a copy of `graph` with the wiring, and only as many outputs as the device takes."""
        if len(graph.outputs) != len(self.output_taps):
            raise UsageError("the new graph must have as many outputs as the running one")
        graph = graph.copy()
        first, *others = graph.outputs
        sources: list[Source] = [graph.add(self._bypass, graph.input, first, name="_bypass"), *others]
        outputs = [graph.add(mute, sources[index], name=f"_mute{index}") for index, mute in enumerate(self._mutes)]
        graph.add(self._input_tap, graph.input, name="_input")
        for (name, tap), output in zip(self.output_taps.items(), outputs, strict=True):
            graph.add(tap, output, name=name)
        graph.add(self._outbox, events=graph.event_output, name=OUTBOX)
        graph.output(*outputs[:device_outputs], events=graph.event_output)
        return graph

    def lags_in(self, plan: Plan) -> list[int]:
        """Return how late each output's tap is: by its own branch's delay, not by the longest."""
        return [plan.lag_of(Port(plan.graph.steps[name])) for name in self.output_taps]

    def tap(self, controller: Controller) -> None:
        """Take the running taps of a new engine, which `follow` keeps in step from then on."""
        taps = self.steady_taps = []
        for name, lag_frames in zip(self.output_taps, self.lags_in(controller.plan), strict=True):
            taps.append(SteadyTap(controller.state_of(Tap, name), lag_frames, taps))

    def follow(self, fade: Fade, start_frame: int) -> None:
        for name, tap, lag_frames in zip(self.output_taps, self.steady_taps, self.lags_in(fade.new), strict=True):
            tap.change_lag(lag_frames, start_frame + fade.midpoint_at(name))


class DeviceRunner:
    """The engine, its workers and its locked memory. Parameters and the graph may change at any time. [thread-safe]"""

    def __init__(
        self, graph: Graph, wiring: LiveWiring, device: Device, channels: int, changing: AbstractContextManager[object]
    ) -> None:
        self.wiring, self._device, self._channels = wiring, device, channels
        self._graph = wiring.added_to(graph, device.outputs)
        self._changing = changing
        self._workers = Workers()
        self._earlier: list[Statistics] = []  # Of the engines for earlier rates.
        self.controller = Controller(self._graph, device.rate_hz, channels, is_live=True)
        wiring.tap(self.controller)
        self.inbox, self.memory = new_inbox(), MemoryLock()

    @property
    def statistics(self) -> Statistics:
        engines = [dataclasses.asdict(each) for each in (*self._earlier, self.controller.statistics)]
        totals = {name: sum(each[name] for each in engines) for name in engines[0]}
        totals["longest_callback_s"] = max(each["longest_callback_s"] for each in engines)
        totals["lost_events"] += self.inbox.lost_events
        return Statistics(**totals)

    def start(self) -> None:
        self._workers.serve(self.controller.plan)
        self._route_midi()
        self._device.start(self.controller.engine, self.inbox)
        self._settle()

    def replace(self, graph: Graph) -> None:
        with self._changing:
            graph = self.wiring.added_to(graph, self._device.outputs)
            controller = self.controller
            fade = controller.fade_for(graph)
            if controller.is_live:  # If not, `resume` starts them.
                self._workers.serve(*controller.plans, fade.new)
            self._graph = graph
            self.wiring.follow(fade, controller.engine.counters.frames)
            controller.begin(fade)
            if controller.settle():  # If not, the device has stalled, and the recovery will see to it.
                self.take_up_plan()

    def leave(self, server: Resumable) -> None:
        """Stop the callbacks. Until `resume`, whoever posts a change also carries it out."""
        server.leave()
        self.controller.is_live = False

    def rest(self, device: Resumable) -> None:
        """Leave, and stop the workers. What the plugins' delays hold is dropped, since others may listen next."""
        with self._changing:
            self.leave(device)
            for _ in range(2):  # A spectral window is longer than its delay.
                self._flush()
            self._workers.serve()
            set_resting(self.controller.plan, is_resting=True)

    def follow_rate(self) -> None:
        """Between `leave` and `resume`: start the plugins afresh at the device's rate, with their parameters."""
        with self._changing:
            old, statistics = self.controller, self.controller.statistics
            self._flush()
            self.controller = Controller(
                self._graph, self._device.rate_hz, self._channels, is_live=False, earlier=old.plan
            )
            self.controller.knobs.take_over(old.knobs)
            self.wiring.tap(self.controller)
            self._earlier.append(statistics)
            self._workers.serve(self.controller.plan)

    def resume(self, server: Resumable) -> None:
        with self._changing:
            self.controller.is_live = True
            set_resting(self.controller.plan, is_resting=False)
            self._workers.serve(*self.controller.plans)
            self._route_midi()
            server.resume(self.controller.engine, self.inbox)
            self._settle()

    def end_notes(self) -> None:
        """Close the outbox, and wait until the callback has sent the last note-offs, if it still runs."""
        outbox, counters = self.controller.state_of(Outbox, OUTBOX), self.controller.engine.counters
        outbox.is_finished = True
        if self.controller.is_live and self._sent.written:
            last_callback, deadline_s = counters.callbacks + DRAIN_CALLBACKS, time.monotonic() + PATIENCE_S
            while counters.callbacks < last_callback and time.monotonic() < deadline_s:
                time.sleep(0.001)

    def close(self) -> None:
        self._workers.serve()
        self.memory.release()

    @property
    def _sent(self) -> EventLog:
        return self.controller.instance(OUTBOX).node.block._events_out

    def _route_midi(self) -> None:
        if isinstance(self._device, MidiSender):
            self._device.send_from(self._sent)

    def _flush(self) -> None:
        """Carry out the waiting changes, and push the audio that the plugins still hold into the taps."""
        engine, frames = self.controller.engine, max(self.wiring.lags_in(self.controller.plan))
        engine.sides[:] = 0  # The device's buffers have gone.
        array_function(engine)(np.zeros((frames, len(engine.sources)), np.float32))

    def _settle(self) -> None:
        request_realtime(self._device.audio_thread)
        self.take_up_plan()

    def take_up_plan(self) -> None:
        """Do what follows a change of graph. It asks the server, which must be running."""
        with self._changing:
            self.controller.settle()
            plan = self.controller.plan
            self._workers.serve(*self.controller.plans)
            self._device.announce_latency(plan.latency_frames)
            buffers = [instance.outputs for instance in plan.tasks]  # The schedule knows them only by address.
            self.memory.hold(self._device.context, self.controller.engine, plan.schedule, buffers)
