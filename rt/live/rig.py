"""A graph made ready for a device, and made ready again when the device's rate has changed."""

import dataclasses
import time
from contextlib import AbstractContextManager

import numpy as np

from sordino.rt.contract.events import EventLog
from sordino.rt.engine.array_call import array_function
from sordino.rt.engine.controller import PATIENCE_S, Controller, Statistics
from sordino.rt.graphs.graph import Graph
from sordino.rt.io.audio_thread import request_realtime
from sordino.rt.io.device import Device, MidiSender, Server
from sordino.rt.io.midi.inbox import new_inbox
from sordino.rt.io.midi.outbox import OUTBOX, Outbox
from sordino.rt.live.fittings import Fittings
from sordino.rt.live.memory import MemoryLock
from sordino.rt.live.workers import Workers

DRAIN_CALLBACKS = 4  # One is under way, one sends, and a receiver may be a cycle behind.


class Rig:
    """The engine, its workers and its locked memory. Parameters and the graph may change at any time. [thread-safe]"""

    def __init__(
        self, graph: Graph, fittings: Fittings, device: Device, channels: int, changing: AbstractContextManager[object]
    ) -> None:
        self._fittings, self._device, self._channels = fittings, device, channels
        self._graph = fittings.added_to(graph, device.outputs)
        self._changing = changing
        self._workers = Workers()
        self._earlier: list[Statistics] = []  # Of the engines for earlier rates.
        self.controller = Controller(self._graph, device.rate_hz, channels, is_live=True)
        self.tapped_outputs = fittings.tap(self.controller)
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
            graph = self._fittings.added_to(graph, self._device.outputs)
            controller = self.controller
            fade = controller.fade_for(graph)
            self._workers.serve(*controller.plans, fade.new)
            self._graph = graph
            self._fittings.follow(fade, controller.engine.counters.frames)
            controller.begin(fade)
            if controller.settle():  # If not, the device has stalled, and the watch will see to it.
                self.take_up_plan()

    def leave(self, server: Server) -> None:
        """Stop the callbacks. Until `resume`, whoever posts a change also carries it out."""
        server.leave()
        self.controller.is_live = False

    def follow_rate(self) -> None:
        """Between `leave` and `resume`: start the plugins afresh at the device's rate, with their parameters."""
        with self._changing:
            old, statistics = self.controller, self.controller.statistics
            self._flush()
            self.controller = Controller(
                self._graph, self._device.rate_hz, self._channels, is_live=False, earlier=old.plan
            )
            self.controller.knobs.take_over(old.knobs)
            self.tapped_outputs = self._fittings.tap(self.controller)
            self._earlier.append(statistics)
            self._workers.serve(self.controller.plan)

    def resume(self, server: Server) -> None:
        with self._changing:
            self.controller.is_live = True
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
        self._workers.close()
        self.memory.release()

    @property
    def _sent(self) -> EventLog:
        return self.controller.instance(OUTBOX).node.block._events_out

    def _route_midi(self) -> None:
        if isinstance(self._device, MidiSender):
            self._device.send_from(self._sent)

    def _flush(self) -> None:
        """Carry out the waiting changes, and push the audio that the plugins still hold into the taps."""
        engine, frames = self.controller.engine, max(self._fittings.lags_in(self.controller.plan))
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
            self.memory.hold(self._device.context, self.controller.engine, plan.schedule, plan.buffers)
