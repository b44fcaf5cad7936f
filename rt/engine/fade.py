"""From one plan to the next without a click: for a moment both run, as one schedule.

What is in both runs once. Wherever it, or the graph's output, gets another source, a crossfade leads from the old
source to the new one. Each waits until the sound has come through the new plugins and delays before it.
"""

from graphlib import TopologicalSorter

from sordino.kernels.effects.ramp import GLIDE_S
from sordino.rt.engine.node import Instance
from sordino.rt.engine.schedule import Plan, Signal, Task, schedule_of
from sordino.rt.graphs.wiring import Blend, Crossfade


class Fade:
    """A schedule that ends by itself, and hands over to that of `new`. [main-thread]"""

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
