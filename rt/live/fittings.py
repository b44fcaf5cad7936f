"""What a live run adds to a graph: a bypass, taps on the input and on each output, and an outbox for MIDI."""

from collections.abc import Sequence
from pathlib import Path

from sordino.rt.base.errors import UsageError
from sordino.rt.engine.controller import Controller
from sordino.rt.engine.fade import Fade
from sordino.rt.engine.schedule import Plan
from sordino.rt.graphs.graph import Graph, Port
from sordino.rt.graphs.wiring import Group
from sordino.rt.io.midi.outbox import OUTBOX, Outbox
from sordino.rt.live.recorder import BUFFER_S
from sordino.rt.live.steady_tap import SteadyTap
from sordino.rt.live.stretch import TappedOutput
from sordino.rt.live.tap import Tap

METER_S = 1


class Fittings:
    """The same plugin objects go into every graph of a run, so that they keep their state when it changes."""

    def __init__(self, record_paths: Sequence[Path | None]) -> None:
        self._paths = record_paths
        self._steady_taps: list[SteadyTap] = []
        self._bypass, self._input_tap, self._outbox = Group(), Tap(seconds=METER_S), Outbox()
        self.output_taps = {
            f"_output{number if number > 1 else ''}": Tap(seconds=METER_S if path is None else BUFFER_S)
            for number, path in enumerate(record_paths, 1)
        }

    def added_to(self, graph: Graph, device_outputs: int) -> Graph:
        """Return a copy of `graph` with the fittings, and only as many outputs as the device takes."""
        if len(graph.outputs) != len(self.output_taps):
            raise UsageError("the new graph must have as many outputs as the running one")
        graph = graph.copy()
        first, *others = graph.outputs
        outputs = [(graph.add(self._bypass, graph.input, first, name="_bypass"),), *others]
        graph.add(self._input_tap, graph.input, name="_input")
        for (name, tap), output in zip(self.output_taps.items(), outputs, strict=True):
            graph.add(tap, output, name=name)
        graph.add(self._outbox, events=graph.event_output, name=OUTBOX)
        graph.output(*outputs[:device_outputs], events=graph.event_output)
        return graph

    def lags_in(self, plan: Plan) -> list[int]:
        """Return how late each output's tap is: by its own branch's delay, not by the longest."""
        return [plan.lag_of(Port(plan.graph.steps[name])) for name in self.output_taps]

    def tap(self, controller: Controller) -> list[TappedOutput]:
        """Return the running taps of a new engine, which `follow` keeps in step from then on."""
        taps = self._steady_taps = []
        for name, lag_frames in zip(self.output_taps, self.lags_in(controller.plan), strict=True):
            taps.append(SteadyTap(controller.state_of(Tap, name), lag_frames, taps))
        return [TappedOutput(tap, tap.first_lag_frames, path) for tap, path in zip(taps, self._paths, strict=True)]

    def follow(self, fade: Fade, start_frame: int) -> None:
        for name, tap, lag_frames in zip(self.output_taps, self._steady_taps, self.lags_in(fade.new), strict=True):
            tap.change_lag(lag_frames, start_frame + fade.midpoint_at(name))
