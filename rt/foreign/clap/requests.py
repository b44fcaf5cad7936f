"""What a running CLAP plugin asks of the main thread: a callback, a restart, or a new look at its parameters."""

import contextlib
import math

import numpy as np

from sordino.kernels.jit import Doubles
from sordino.rt.base.errors import SordinoError
from sordino.rt.engine.callback import acquired, publish
from sordino.rt.engine.hosted.status import Status
from sordino.rt.foreign.clap.callbacks import ClapRack
from sordino.rt.foreign.clap.instance import ClapInstance
from sordino.rt.foreign.description import Control
from sordino.rt.foreign.knots import shown_value


class RequestServer:
    """A stream with no device waits while it is served. Live, `restarter.py` answers a wish for a restart."""

    def __init__(
        self, rack: ClapRack, status: Status, instances: list[ClapInstance], controls: list[Control], rate_hz: float
    ) -> None:
        self._status, self._instances, self._controls, self._rate_hz = status, instances, controls, rate_hz
        # Not the rack itself, whose end is what closes the plugin.
        self._requests, self._in_events, self._out_events = rack.requests, rack.in_events, rack.out_events
        self._latency_frames = rack.latency_frames

    def serve(self) -> bool:
        """Return whether the stream was waiting. [main-thread]"""
        is_waiting = bool(acquired(self._requests, "is_waiting"))
        if self._status.may_wait and not is_waiting:
            return False
        for instance in self._instances:
            instance.call_back()
            if is_waiting and instance.unit.host.wants_restart:
                instance.unit.host.wants_restart = False
                with contextlib.suppress(SordinoError):  # It then fails every block, which is told.
                    self._latency_frames[0] = instance.activate(self._rate_hz)
        self._read_values()
        if is_waiting:
            publish(self._requests, "is_waiting", 0)
        return is_waiting

    def _read_values(self) -> None:
        """Take up what the plugin has set itself, or saved settings would undo it."""
        hosts = [instance.unit.host for instance in self._instances]
        is_asked = self._out_events.has_new_values or any(host.wants_rescan for host in hosts)
        if is_asked and not acquired(self._requests, "has_own_values"):
            self._out_events.has_new_values = False
            for host in hosts:
                host.wants_rescan = False
            values = present_values(self._instances[0], self._controls)
            is_as_sent = np.isclose(values, self._in_events.sent_values, rtol=1e-4)  # But for rounding.
            self._requests.own_values[:] = np.where(is_as_sent, math.nan, values)
            publish(self._requests, "has_own_values", 1)


def present_values(instance: ClapInstance, controls: list[Control]) -> Doubles:
    """Return the values as they are shown, with NaN for one that the plugin does not tell."""
    raws = ((control, instance.value_of(control.index)) for control in controls)
    return np.array([math.nan if raw is None else shown_value(control, raw) for control, raw in raws])
