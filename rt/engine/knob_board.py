"""Python's side of MIDI mappings: it keeps them through changes of graph, and hands the callback their tables."""

import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import TYPE_CHECKING

from sordino.kernels.jit.primitives import address_of
from sordino.rt.base.errors import UsageError
from sordino.rt.contract.events import LOG_EVENTS
from sordino.rt.contract.midi import CONTROL
from sordino.rt.engine.callback import acquired
from sordino.rt.engine.knobs import Knob, KnobSet
from sordino.rt.graphs.mapping import LAST_CONTROLLER, WHOLE_BYPASS, Mapping, checked, merged

if TYPE_CHECKING:
    from sordino.rt.engine.controller import Controller

LIVE_BYPASS = "_bypass.bypass"  # Only a live run has it.


class KnobBoard:
    """A mapping whose plugin has left the graph rests until one of that name is back. [thread-safe]"""

    def __init__(self, controller: "Controller", posting: AbstractContextManager[object]) -> None:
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
                if mapping.parameter != WHOLE_BYPASS or "_bypass" in controller.plan.instances:
                    knobs.append(self._knob(mapping))
                awake.append(mapping)
        knob_set, commands = KnobSet(knobs=knobs), controller.engine.commands
        while len(self._posted) > 1 and self._posted[1][0] < commands.done:
            del self._posted[0]
        self._posted.append((commands.posted, knob_set))
        self._wanted, self.mappings = mappings, tuple(awake)
        controller._post(address_of(controller.engine.knobs, "knob_set"), knob_set.address)

    def _knob(self, mapping: Mapping) -> Knob:
        path = LIVE_BYPASS if mapping.parameter == WHOLE_BYPASS else mapping.parameter
        state, parameter = self._controller.resolve(path)
        knob = Knob(
            controller=mapping.cc,
            channel=mapping.channel or 0,
            target=state.address + parameter.offset,
            values=mapping.values(parameter, self._controller.engine.rate_hz),
        )
        knob.keep_alive[knob.target] = state
        return knob
