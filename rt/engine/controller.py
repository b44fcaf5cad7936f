"""Python's end of an engine: it builds schedules, posts changes and reads the counters."""

import contextlib
import reprlib
import string
import struct
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from sordino.kernels.jit import Ints
from sordino.kernels.jit.primitives import address_of
from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.base.limits import MAX_CHANNELS, MAX_RATE_HZ, MIN_RATE_HZ
from sordino.rt.compiled.native import HEAP
from sordino.rt.contract.events import LOG_EVENTS
from sordino.rt.contract.midi import CONTROL
from sordino.rt.contract.parameters import Parameter, look_up
from sordino.rt.contract.plugin import Plugin
from sordino.rt.engine.callback import COMMANDS, FIRST_SLOT_NS, Engine, Knob, KnobSet, acquired, load_engine, publish
from sordino.rt.engine.node import Instance
from sordino.rt.engine.schedule import Fade, Plan
from sordino.rt.graphs.graph import Graph
from sordino.rt.graphs.mapping import (
    LAST_CONTROLLER,
    WHOLE_MUTE,
    WHOLE_RUN,
    Mapping,
    checked,
    find_parameter,
    live_parameter,
    merged,
)
from sordino.rt.graphs.wiring import Blend

P = TypeVar("P", bound=Plugin)
PATIENCE_S = 2.0  # Many times the longest device block.


@dataclass(frozen=True)
class Statistics:
    """Counts since the stream opened."""

    seconds: float
    callbacks: int
    xruns: int
    late_callbacks: int
    late_jobs: int
    lost_events: int
    bad_input_samples: int
    bad_output_samples: int
    busy_s: float
    longest_callback_s: float

    @property
    def load(self) -> float:
        """The share of one core that the callbacks took."""
        return self.busy_s / self.seconds if self.seconds else 0.0


class Controller:
    """Owns one engine and all that it points to. If it `is_live`, a device's thread runs the callback."""

    def __init__(
        self,
        graph: Graph,
        rate_hz: float,
        channels: int,
        *,
        is_live: bool,
        earlier: Plan | None = None,
        is_reset: bool = False,
    ) -> None:
        if not (isinstance(rate_hz, int | float | np.number) and MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ):
            raise UsageError(f"the rate must be from {MIN_RATE_HZ} to {MAX_RATE_HZ} Hz, not {reprlib.repr(rate_hz)}")
        if not (isinstance(channels, int | np.integer) and 1 <= channels <= MAX_CHANNELS):
            raise UsageError(f"audio has 1 to {MAX_CHANNELS} channels, not {channels}; arrays are (frames, channels)")
        self.is_live, self._posting = is_live, threading.RLock()
        self._has_device = is_live or (earlier is not None and not is_reset)  # It stays so while the device is away.
        self.library = load_engine()
        self.engine = engine = Engine(callback=self.library.addresses["run_engine"], rate_hz=rate_hz)
        engine.layout(HEAP, channels, channels * len(graph.outputs))
        self.plan = self._plan(graph, earlier, keeps_state=not is_reset)
        self._reachable: list[Plan] = []  # Those that the callback may be on during a switch.
        self._fades: list[Fade] = []  # Under way or waiting, in order.
        engine.schedule = self.plan.schedule
        del engine.keep_alive[address_of(engine, "schedule")]  # The plan holds it, for no longer than it runs.
        self.knobs = KnobBoard(self, self._posting)

    def afresh(self) -> "Controller":
        """Return an engine with no device and no past, whose parameters and mappings are as they were last set."""
        engine, plan = self.engine, self.plan
        self._wait_until_done(engine.commands.posted)
        fresh = Controller(plan.graph, engine.rate_hz, len(engine.sources), is_live=False, earlier=plan, is_reset=True)
        fresh.knobs.take_over(self.knobs)
        return fresh

    def instance(self, name: str) -> Instance:
        return self.plan.instances[look_up("plugin", name, self.plan.instances)]

    def state_of(self, kind: type[P], name: str | None = None) -> P:
        state = self.instance(name or kind.name).state
        assert isinstance(state, kind)
        return state

    def resolve(self, path: str) -> tuple[Plugin, Parameter]:
        """Return the running state and the live parameter that `plugin.parameter` names, `mix` and `bypass` included.

        The value is the float64 at `state.address + parameter.offset`, which is valid while `state` is held.
        """
        plan = self.plan
        path, parameter = live_parameter(path, plan.graph)
        if path in WHOLE_RUN:
            raise UsageError(f"only a live run has a {path} of its own; name a plugin's parameter, such as gain.bypass")
        name = path.rpartition(".")[0]
        return plan.blends[name] if parameter in Blend.parameters.values() else plan.instances[name].state, parameter

    def get(self, path: str) -> Any:
        """A value that waits in the command ring counts, or two quick steps would start from the same place."""
        path, parameter = find_parameter(path, self.plan.graph)
        if not parameter.live:
            name, _, key = path.rpartition(".")
            return getattr(self.instance(name).plugin, key)
        state, commands = self.resolve(path)[0], self.engine.commands
        address = state.address + parameter.offset
        for count in reversed(range(commands.done, commands.posted)):
            if commands.addresses[count % COMMANDS] == address:
                word = commands.words[count % COMMANDS :][:1].copy()
                return parameter.read(state, word.ctypes.data)
        return parameter.read(state, address)

    def set(self, path: str, value: float) -> None:
        """Change the parameter `plugin.parameter` from the next callback on. [thread-safe]"""
        with self._posting:
            state, parameter = self.resolve(path)
            self._post_value(state, parameter, self.encode(path, value))

    def encode(self, path: str, value: float) -> float:
        """Check a value for a live parameter, and return it as it is stored."""
        full_path, parameter = find_parameter(path, self.plan.graph)
        encoded, (name, _, key) = parameter.encode(path, value), full_path.rpartition(".")
        if name:
            self.instance(name).plugin.check_change(key, encoded)
        return encoded

    def plan_for(self, graph: Graph, fades_from: Plan | None = None) -> Plan:
        """Prepare `graph` to take over, with the state of the plugin objects that are running now."""
        engine = self.engine
        if len(graph.outputs) * len(engine.sources) != len(engine.sinks):
            raise UsageError("the new graph must have as many outputs as the running one")
        return self._plan(graph, self.plan, fades_from)

    def _plan(
        self, graph: Graph, running: Plan | None, fades_from: Plan | None = None, *, keeps_state: bool = True
    ) -> Plan:
        plan = Plan(
            graph,
            self.engine.rate_hz,
            self.engine.inputs,
            self.engine.side_inputs,
            self.engine.events,
            running,
            fades_from,
            keeps_state=keeps_state,
        )
        for instance in plan.instances.values():
            instance.node.block._is_live = self._has_device
        return plan

    def switch_to(self, plan: Plan) -> bool:
        """Cut to `plan` with no fade, and let go of the old one. Return False if the callback has not done so yet."""
        with self._posting:
            self._reachable += [self.plan, plan]  # First, so that an interrupt at any point frees neither.
            self._post(address_of(self.engine, "schedule"), plan.schedule.address)
            self.plan = plan
            self.knobs.follow()
            try:
                self._wait_until_done(self.engine.commands.posted)
            except SordinoError:
                return False
            self._reachable.clear()
            self._fades.clear()
            return True

    def fade_for(self, graph: Graph) -> Fade:
        """Prepare the fade to `graph`. It follows the one under way, in place of any that has not begun."""
        with self._posting:
            with contextlib.suppress(SordinoError):  # New plugins inherit from the running ones what was last set.
                self._wait_until_done(self.engine.commands.posted)
            is_waiting = self._fades and not self.is_live and not self._fades[-1].has_begun
            heard = self._fades[-1].old if is_waiting else self.plan
            return Fade(heard, self.plan_for(graph, heard))

    def begin(self, fade: Fade) -> None:
        """Start the fade with the next callback, or when the one under way has ended. `settle` frees the old plan."""
        with self._posting:
            self._fades.append(fade)  # First, so that an interrupt at any point frees nothing.
            for (name, key), value in fade.new.blend_changes.items():
                self._post_value(fade.new.blends[name], Blend.parameters[key], float(value))
            self._post(address_of(fade.old.schedule, "successor"), fade.schedule.address)
            self.plan = fade.new
            self.knobs.follow()
            if not self.is_live:
                self._wait_until_done(self.engine.commands.posted)
                self._fades = [each for each in self._fades if each is fade or each.old is not fade.old]

    def settle(self) -> bool:
        """Free what the callback has moved past, and return whether that is all. Live, wait for the fades to end."""
        fades_s = sum(fade.frames for fade in self._fades) / self.engine.rate_hz
        deadline_s = time.monotonic() + PATIENCE_S + fades_s
        while True:
            with self._posting:
                current = acquired(self.engine, "schedule")
                for count, fade in enumerate(self._fades):
                    if current in (fade.schedule.address, fade.new.schedule.address):
                        self._fades = self._fades[count + (current != fade.schedule.address) :]
                        break
            if not (self._fades and self.is_live) or time.monotonic() > deadline_s:
                return not self._fades
            time.sleep(0.001)

    @property
    def plans(self) -> list[Plan]:
        """Those whose plugins may be running."""
        return [*(fade.old for fade in self._fades), self.plan]

    def start_trace(self, callbacks: int) -> None:
        """From the next callback on, keep the times of so many of the latest. Call it once."""
        trace, columns = self.engine.trace, FIRST_SLOT_NS + len(self.plan.schedule.slots)
        with self._posting:
            assert not len(trace.words), "the callback is writing to the first trace"
            trace.words = HEAP.ints(callbacks * columns)
            self._post(address_of(trace, "columns"), columns)
            self._wait_until_done(self.engine.commands.posted)

    @property
    def traced_callbacks(self) -> int:
        return acquired(self.engine.trace, "written")

    def trace_since(self, first: int) -> Ints:
        """Return the trace's rows from that callback on, without those that have been overwritten."""
        ring = self.engine.trace.words.reshape(-1, self.engine.trace.columns)
        rows = ring.take(np.arange(first, self.traced_callbacks), axis=0, mode="wrap")
        return rows[max(self.traced_callbacks + 1 - len(ring) - first, 0) :]  # One row may be under way.

    def _post_value(self, state: Plugin, parameter: Parameter, value: float) -> None:
        (word,) = struct.unpack("q", struct.pack("d", value))
        self._post(state.address + parameter.offset, word)

    def _post(self, address: int, word: int) -> None:
        commands = self.engine.commands
        posted = commands.posted
        self._wait_until_done(posted + 1 - COMMANDS)
        commands.addresses[posted % COMMANDS], commands.words[posted % COMMANDS] = address, word
        publish(commands, "posted", posted + 1)

    def _wait_until_done(self, count: int) -> None:
        deadline_s = time.monotonic() + PATIENCE_S
        while acquired(self.engine.commands, "done") < count:
            if time.monotonic() > deadline_s:
                raise SordinoError("the audio device has stopped, so the change cannot take effect")
            if self.is_live:
                time.sleep(0.001)
            else:
                self.library.functions["run_engine"](self.engine.address, 0)

    @property
    def statistics(self) -> Statistics:
        counters = self.engine.counters
        blocks = [instance.node.block for instance in self.plan.instances.values()]
        return Statistics(
            seconds=counters.frames / self.engine.rate_hz,
            callbacks=counters.callbacks,
            xruns=counters.xruns,
            late_callbacks=counters.late_callbacks,
            late_jobs=sum(block._job.late_count for block in blocks),
            lost_events=sum(block._events_in.lost for block in blocks),
            bad_input_samples=counters.bad_input_samples,
            bad_output_samples=counters.bad_output_samples,
            busy_s=counters.busy_ns / 1e9,
            longest_callback_s=counters.longest_ns / 1e9,
        )


def paths_behind(parameter: str, graph: Graph) -> list[str]:
    """Return the plugins' parameters that a name stands for. Only a live run's graph has any for `bypass` or `mute`."""
    if parameter not in WHOLE_RUN:
        return [parameter]
    key = "on" if parameter == WHOLE_MUTE else parameter
    return [f"{name}.{key}" for name in graph.steps if name.rstrip(string.digits) == f"_{parameter}"]


class KnobBoard:
    """Keeps MIDI mappings through changes of graph, and hands the callback their tables. [thread-safe]

    A mapping whose plugin has left the graph rests until one of that name is back.
    """

    def __init__(self, controller: Controller, posting: AbstractContextManager[object]) -> None:
        self._controller: Controller = weakref.proxy(controller)
        self._posting = posting
        self.mappings: tuple[Mapping, ...] = ()  # Those that are not resting.
        self._wanted: tuple[Mapping, ...] = ()
        self._declared: tuple[Mapping, ...] = ()  # By the graph.
        self._posted: list[tuple[int, KnobSet]] = []  # Each with its command's number. The callback may be on any.
        reader = controller.engine.knobs
        reader.knob_set, reader.events.log = KnobSet(knobs=[]), controller.engine.events
        self.follow()

    def map(self, mapping: Mapping | str) -> Mapping:
        with self._posting:
            mapping = checked(mapping, self._controller.plan.graph)
            self._want(merged(self._wanted, [mapping]))
            return mapping

    def unmap(self, parameter: str) -> None:
        with self._posting:
            path = checked(Mapping(0, parameter), self._controller.plan.graph).parameter
            self._want(tuple(each for each in self._wanted if each.parameter != path))

    def learn(self, parameter: str) -> Callable[[], Mapping | None]:
        checked(Mapping(0, parameter), self._controller.plan.graph)
        log = self._controller.engine.events
        position = acquired(log, "written")

        def poll() -> Mapping | None:
            nonlocal position
            first, position = position, acquired(log, "written")
            for count in range(max(first, position - LOG_EVENTS), position):
                status, cc = (int(log.messages[count % LOG_EVENTS]) & 0xFFFF).to_bytes(2, "little")
                if status & 0xF0 == CONTROL and cc <= LAST_CONTROLLER:
                    ends = next((each.range for each in self.mappings if each.parameter == parameter), None)
                    return self.map(Mapping(cc, parameter, (status & 0x0F) + 1, ends))
            return None

        return poll

    def follow(self) -> None:
        """Turn to a new plan. Only the mappings that are new to its graph override those that are in force."""
        declared = self._controller.plan.graph.mappings
        fresh, self._declared = [each for each in declared if each not in self._declared], declared
        if fresh or self._wanted:
            self._want(merged(self._wanted, fresh))

    def take_over(self, earlier: "KnobBoard") -> None:
        """Go on from the board of an engine for another rate."""
        self._want(earlier._wanted)

    def _want(self, mappings: tuple[Mapping, ...]) -> None:
        controller, knobs, awake = self._controller, [], []
        for mapping in mappings:
            with suppress(UsageError):
                knobs += [self._knob(mapping, path) for path in paths_behind(mapping.parameter, controller.plan.graph)]
                awake.append(mapping)
        knob_set, commands = KnobSet(knobs=knobs), controller.engine.commands
        while len(self._posted) > 1 and self._posted[1][0] < commands.done:
            del self._posted[0]
        self._posted.append((commands.posted, knob_set))
        self._wanted, self.mappings = mappings, tuple(awake)
        controller._post(address_of(controller.engine.knobs, "knob_set"), knob_set.address)

    def _knob(self, mapping: Mapping, path: str) -> Knob:
        state, parameter = self._controller.resolve(path)
        knob = Knob(
            controller=mapping.cc,
            channel=mapping.channel or 0,
            target=state.address + parameter.offset,
            values=mapping.values(parameter, self._controller.engine.rate_hz),
        )
        knob.keep_alive[knob.target] = state
        return knob
