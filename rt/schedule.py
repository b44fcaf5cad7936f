"""From a graph to a fixed schedule: slots in order, buffers assigned, delays inserted so that branches line up."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from sordino.kernels.jit import Ints, Matrix, Pointer, Struct
from sordino.rt.events import EventLog
from sordino.rt.graph import Graph, Port, Step
from sordino.rt.node import Instance, Node, row_addresses
from sordino.rt.plugin import Plugin
from sordino.rt.wiring import Delay, Sum

WiringKey = tuple[str, bytes]  # What it does, and to which buffers.


class Slot(Struct):
    """A node and what it is wired to."""

    node: Pointer[Node]
    inputs: Ints  # A buffer's address for each channel of each port.
    outputs: Ints
    events: Pointer[EventLog]
    event_delay_frames: int


class Schedule(Struct):
    """What the callback walks. It never changes: a new graph gets a new schedule."""

    slots: list[Slot]
    outputs: Ints


class Signal(NamedTuple):
    """A port's buffers and events, and how far they lag the graph's input."""

    buffers: Ints
    events: EventLog
    latency_frames: int


class Plan:
    """A graph's schedule, with everything that must live as long as it runs. [main-thread]

    A plugin object that is in the `running` plan keeps its state, and so does a delay behind it. If that plan was for
    another rate, it keeps only its parameters.
    """

    def __init__(self, graph: Graph, rate_hz: float, inputs: Matrix, events: EventLog, running: "Plan | None") -> None:
        self.instances: dict[str, Instance] = {}
        self._rate_hz, self._channels = rate_hz, len(inputs)
        self._unclaimed: list[Instance] = list(running.instances.values()) if running else []
        self._unclaimed_wiring: dict[WiringKey, Instance] = dict(running._wiring) if running else {}
        self._wiring: dict[WiringKey, Instance] = {}
        self._wired: dict[WiringKey, Signal] = {}
        self._slots: list[Slot] = []
        self._signals = {graph.input: Signal(row_addresses(inputs), events, 0)}
        for step in graph.steps.values():
            self._add_step(step)
        self.event_output = self._signals[graph.event_output]
        self.latency_frames = self._latency_of([*graph.outputs, [graph.event_output]])
        outputs = [self._join(ports, self.latency_frames) for ports in graph.outputs]
        self.schedule = Schedule(slots=self._slots, outputs=_buffers_of(outputs))
        self._unclaimed, self._unclaimed_wiring = [], {}

    def slot_of(self, name: str) -> int:
        """Return a plugin's place in the schedule."""
        return [slot.node.address for slot in self._slots].index(self.instances[name].node.address)

    def lag_of(self, port: Port) -> int:
        """Return by how many frames a port's signal lags the graph's input."""
        return self._signals[port].latency_frames

    @property
    def buffers(self) -> list[Matrix]:
        """What the schedule knows only by address."""
        return [instance.outputs for instance in (*self.instances.values(), *self._wiring.values())]

    def _add_step(self, step: Step) -> None:
        instance = next((old for old in self._unclaimed if old.plugin is step.plugin), None)
        if instance:
            self._unclaimed.remove(instance)
            if instance.state.rate_hz != self._rate_hz:
                instance = Instance(step.plugin, self._rate_hz, self._channels, set_like=instance.state)
        instance = self.instances[step.name] = instance or Instance(step.plugin, self._rate_hz, self._channels)
        arrival_frames = self._latency_of([*step.inputs, [step.events]])
        inputs = [self._join(ports, arrival_frames) for ports in step.inputs]
        for index, signal in enumerate(self._add_slot(instance, inputs, self._signals[step.events], arrival_frames)):
            self._signals[Port(step, index)] = signal

    def _latency_of(self, sources: Iterable[Sequence[Port]]) -> int:
        return max(self.lag_of(port) for ports in sources for port in ports)

    def _join(self, ports: Sequence[Port], latency_frames: int) -> Signal:
        """Return the sum of `ports`, each delayed to `latency_frames`."""

        def delayed(signal: Signal) -> Signal:
            lead_frames = latency_frames - signal.latency_frames
            return self._wire(Delay(frames=lead_frames), signal) if lead_frames else signal

        signals = [delayed(self._signals[port]) for port in ports]
        return functools.reduce(lambda first, second: self._wire(Sum(), first, second), signals)

    def _wire(self, plugin: Plugin, *inputs: Signal) -> Signal:
        key = (repr(plugin), _buffers_of(inputs).tobytes())
        if key not in self._wired:
            instance = self._unclaimed_wiring.get(key) or Instance(plugin, self._rate_hz, self._channels)
            self._wiring[key] = instance
            (self._wired[key],) = self._add_slot(instance, inputs, inputs[0], inputs[0].latency_frames)
        return self._wired[key]

    def _add_slot(
        self, instance: Instance, inputs: Sequence[Signal], events: Signal, arrival_frames: int
    ) -> list[Signal]:
        outputs = row_addresses(instance.outputs)
        self._slots.append(
            Slot(
                node=instance.node,
                inputs=_buffers_of(inputs),
                outputs=outputs,
                events=events.events,
                event_delay_frames=arrival_frames - events.latency_frames,
            )
        )
        sent, latency_frames = instance.node.block._events_out, arrival_frames + instance.latency_frames
        ports = list(outputs.reshape(-1, self._channels)) or [outputs]  # A sink still has an event output.
        return [Signal(buffers, sent, latency_frames) for buffers in ports]


def _buffers_of(signals: Sequence[Signal]) -> Ints:
    return np.array([signal.buffers for signal in signals], np.int64).ravel()
