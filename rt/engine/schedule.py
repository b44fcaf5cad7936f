"""From a graph to a fixed schedule: slots in order, buffers assigned, delays inserted so that branches line up."""

import functools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np

from sordino.kernels.effects.ramp import GLIDE_S
from sordino.kernels.jit import Ints, Matrix, Pointer, Struct
from sordino.kernels.jit.struct import memory_of
from sordino.rt.contract.events import EventLog
from sordino.rt.contract.plugin import Plugin
from sordino.rt.engine.node import Instance, Node, row_addresses
from sordino.rt.graphs.graph import Graph, Port, Step
from sordino.rt.graphs.wiring import Blend, Crossfade, Delay, Sum

WiringKey = tuple[str, bytes]  # What it does, and to which buffers.


class Slot(Struct):
    """A node and what it is wired to."""

    node: Pointer[Node]
    blend: Pointer[Blend]
    inputs: Ints  # A buffer's address for each channel of each port.
    outputs: Ints
    events: Pointer[EventLog]
    event_delay_frames: int


class Schedule(Struct):
    """What the callback walks. Its wiring never changes: a new graph gets a new schedule."""

    slots: list[Slot]
    outputs: Ints
    frames_left: int  # Until it gives way to its successor, if it has one. Counted down by the audio thread.
    successor: int  # A schedule's address, posted by Python.


class Signal(NamedTuple):
    """A port's buffers and events, how far they lag the graph's input, and what writes them."""

    buffers: Ints
    events: EventLog
    latency_frames: int
    source: Instance | None = None


class Task(NamedTuple):
    """Python's account of a slot."""

    instance: Instance
    blend: Blend
    inputs: Sequence[Signal]
    events: Signal
    arrival_frames: int = 0

    @property
    def outputs(self) -> list[Signal]:
        instance, rows = self.instance, row_addresses(self.instance.outputs)
        sent, latency_frames = instance.node.block._events_out, self.arrival_frames + instance.latency_frames
        ports = list(rows.reshape(-1, instance.state.channels)) or [rows]  # A sink still has an event output.
        return [Signal(buffers, sent, latency_frames, instance) for buffers in ports]


def schedule_of(tasks: Iterable[Task], outputs: Sequence[Signal]) -> Schedule:
    slots = [
        Slot(
            node=task.instance.node,
            blend=task.blend,
            inputs=_buffers_of(task.inputs),
            outputs=row_addresses(task.instance.outputs),
            events=task.events.events,
            event_delay_frames=task.arrival_frames - task.events.latency_frames,
        )
        for task in tasks
    ]
    return Schedule(slots=slots, outputs=_buffers_of(outputs))


class Plan:
    """A graph's schedule, with everything that must live as long as it runs. [main-thread]

    A plugin object that is in the `running` plan keeps its state, and so does a delay behind it. It keeps only its
    parameters without `keeps_state`, if that plan was for another rate, or if it has changed places since the plan that
    this `fades_from`.
    """

    def __init__(
        self,
        graph: Graph,
        rate_hz: float,
        inputs: Matrix,
        side_inputs: Matrix,
        events: EventLog,
        running: "Plan | None",
        fades_from: "Plan | None" = None,
        *,
        keeps_state: bool = True,
    ) -> None:
        self.graph, self.rate_hz, self._channels = graph.copy(), rate_hz, len(inputs)
        self.instances: dict[str, Instance] = {}
        self.blends: dict[str, Blend] = {}
        self.blend_changes: dict[tuple[str, str], float] = {}  # For blends that run on: post them with the schedule.
        self.tasks: dict[Instance, Task] = {}
        self._unclaimed_wiring: dict[WiringKey, Instance] = dict(running._wiring) if running and keeps_state else {}
        self._wiring: dict[WiringKey, Instance] = {}
        self._signals = {graph.input: Signal(row_addresses(inputs), events, 0)}
        self._signals[graph.side] = Signal(row_addresses(side_inputs), events, 0)
        if running:
            self._take_over(running, fades_from or running, keeps_state and running.rate_hz == rate_hz)
        for step in graph.steps.values():
            self._add_step(step)
        self.instances = {name: self.instances[name] for name in graph.steps}
        self.event_output = self._signals[graph.event_output]
        self.latency_frames = self._latency_of([*graph.outputs, [graph.event_output]])
        self.outputs = [self._join(ports, self.latency_frames) for ports in graph.outputs]
        self.schedule = schedule_of(self.tasks.values(), self.outputs)
        self._unclaimed_wiring = {}

    def slot_of(self, name: str) -> int:
        """Return a plugin's place in the schedule."""
        return list(self.tasks).index(self.instances[name])

    def lag_of(self, port: Port) -> int:
        """Return by how many frames a port's signal lags the graph's input."""
        return self._signals[port].latency_frames

    def _take_over(self, running: "Plan", heard: "Plan", keeps_state: bool) -> None:
        old_names = predecessors(self.graph, running.instances)
        olds = {name: running.instances[old_name] for name, old_name in old_names.items()}
        kept = in_order(self.graph, olds, heard.graph, heard.instances) if keeps_state else ()
        for name, step in self.graph.steps.items():
            old, old_step = olds.get(name), running.graph.steps.get(old_names.get(name, name))
            if not old and name in old_names.values():  # The plugin that had this name goes on under another.
                continue
            if old and old_step and name in kept:
                self.instances[name], self.blends[name] = old, running.blends[old_step.name]
                self.blend_changes |= {(name, key): value for key, value in _changes(old_step, step).items()}
            elif old_step and old_step.plugin.name == step.plugin.name:  # A new version is mixed as the last one was.
                instance = self._new_instance(step.plugin, set_like=old.state if old else None)
                settings = running.blends[old_step.name].settings | _changes(old_step, step)
                self.instances[name] = instance
                self.blends[name] = Blend.around(step.plugin, instance.state, **settings)

    def _new_instance(self, plugin: Plugin, set_like: Plugin | None = None) -> Instance:
        taken_bytes = sum(instance.size_bytes for instance in {*self.instances.values(), *self.tasks})
        return Instance(plugin, self.rate_hz, self._channels, set_like=set_like, taken_bytes=taken_bytes)

    def _add_step(self, step: Step) -> None:
        if step.name not in self.instances:
            instance = self.instances[step.name] = self._new_instance(step.plugin)
            self.blends[step.name] = Blend.around(step.plugin, instance.state, step.mix, step.bypass)
        instance, arrival_frames = self.instances[step.name], self._latency_of([*step.inputs, [step.events]])
        inputs = [self._join(ports, arrival_frames) for ports in step.inputs]
        self.tasks[instance] = Task(
            instance, self.blends[step.name], inputs, self._signals[step.events], arrival_frames
        )
        for index, signal in enumerate(self.tasks[instance].outputs):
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
        if key not in self._wiring:
            instance = self._unclaimed_wiring.get(key) or self._new_instance(plugin)
            self._wiring[key] = instance
            self.tasks[instance] = Task(instance, Blend.idle(), inputs, inputs[0], inputs[0].latency_frames)
        return self.tasks[self._wiring[key]].outputs[0]


def _changes(old: Step, new: Step) -> dict[str, float]:
    """Return the blend's settings that the new graph states differently. The others stay as `set` left them."""
    return {key: getattr(new, key) for key in Blend.parameters if getattr(new, key) != getattr(old, key)}


def _buffers_of(signals: Sequence[Signal]) -> Ints:
    return np.array([signal.buffers for signal in signals], np.int64).ravel()


def predecessors(graph: Graph, running: Mapping[str, Instance]) -> dict[str, str]:
    """Return the running name of each step whose plugin object is running. An object's places pair off in order."""
    unclaimed, names = dict(running), {}
    for name, step in graph.steps.items():
        if old_name := next((key for key, old in unclaimed.items() if old.plugin is step.plugin), None):
            names[name] = old_name
            del unclaimed[old_name]
    return names


def in_order(graph: Graph, kept: Mapping[str, Instance], old: Graph, running: Mapping[str, Instance]) -> set[str]:
    """Return the names of `kept` that can run in both graphs at once.

    Two plugins that change places would each feed the other, so the one with less state is left out.
    """
    names = {instance: name for name, instance in kept.items()}
    while True:
        sorter = TopologicalSorter[Hashable]()
        shared = {name: instance for instance, name in names.items()}
        for steps, nodes in ((old.steps, running), (graph.steps, shared)):
            for name, step in steps.items():
                sources = [port.step.name for ports in (*step.inputs, [step.events]) for port in ports if port.step]
                sorter.add(nodes.get(name, name), *(nodes.get(source, source) for source in sources))
        try:
            sorter.prepare()
            return set(shared)
        except CycleError as error:
            looped = [node for node in error.args[1] if node in names and node in running.values()]
            del names[min(looped, key=lambda instance: len(memory_of(instance.state)))]


class Fade:
    """From one plan to the next without a click: both run as one schedule, which hands over to `new`. [main-thread]

    What is in both runs once. Wherever it, or the graph's output, gets another source, a crossfade leads from the old
    source to the new one. Each waits until the sound has come through the new plugins and delays before it.
    """

    def __init__(self, old: Plan, new: Plan) -> None:
        self.old, self.new = old, new
        self._fade_frames = round(GLIDE_S * new.rate_hz)
        self._tasks: list[Task] = []
        self._crossfades: dict[tuple[int, int], Signal] = {}
        self._changes_at: dict[Instance | None, int] = {}  # The frame from which each output carries the new sound.
        self.frames = 1  # Even with nothing to fade, so that `has_begun` can tell.
        for instance in self._order():
            before, after = old.tasks.get(instance), new.tasks.get(instance)
            self._tasks.append(self._changed(before, after) if after else old.tasks[instance])
        outputs = list(map(self._crossfade, old.outputs, new.outputs))
        self.schedule = schedule_of(self._tasks, outputs)
        self.schedule.frames_left, self.schedule.successor = self.frames, new.schedule.address

    @property
    def has_begun(self) -> bool:
        return self.schedule.frames_left < self.frames

    def midpoint_at(self, name: str) -> int:
        """Return how many frames into the fade a plugin of the new plan puts out as much new sound as old."""
        return self._changes_at.get(self.new.instances[name], 0) + self._fade_frames // 2

    def _order(self) -> list[Instance]:
        sorter = TopologicalSorter[Instance]()
        for task in (*self.old.tasks.values(), *self.new.tasks.values()):
            sorter.add(task.instance, *(each.source for each in (*task.inputs, task.events) if each.source))
        return list(sorter.static_order())

    def _changed(self, before: Task | None, after: Task) -> Task:
        starts = [self._changes_at[each.source] for each in after.inputs if each.source in self._changes_at]
        inputs = list(map(self._crossfade, before.inputs, after.inputs)) if before else after.inputs
        if starts or not before or any(faded is not new for faded, new in zip(inputs, after.inputs, strict=True)):
            self._changes_at[after.instance] = max(starts, default=0) + after.instance.latency_frames
        return after._replace(inputs=inputs)

    def _crossfade(self, old: Signal, new: Signal) -> Signal:
        key = (old.buffers[0], new.buffers[0])
        if key[0] == key[1]:
            return new
        if key not in self._crossfades:
            wait_frames = self._changes_at.get(new.source, 0)
            plugin = Crossfade(wait_frames=wait_frames, fade_frames=self._fade_frames)
            task = Task(Instance(plugin, self.new.rate_hz, len(new.buffers)), Blend.idle(), [old, new], new)
            self._tasks.append(task)
            (self._crossfades[key],) = task.outputs
            self.frames = max(self.frames, wait_frames + self._fade_frames)
        return self._crossfades[key]
