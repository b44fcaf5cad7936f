"""From a stream's channels to the audio ports of as many instances as they need, and back.

Plugins get buffers of their own. So each port is connected once, no plugin works in place, and one that writes on its
input spoils nothing.
"""

import numpy as np

from sordino.kernels.jit import Floats, Ints, Matrix, Struct, f32, kernel
from sordino.kernels.jit.primitives import copy
from sordino.rt.contract.plugin import Block
from sordino.rt.engine.node import new_buffers
from sordino.rt.foreign.description import Description


class Routes(Struct):
    """Each target is the mean of its sources. A route is one source's part in that."""

    sources: Ints
    targets: Ints
    ranks: Ints  # Among the routes to the same target.
    counts: Ints


class Routing(Struct):
    inputs: Matrix  # For each instance in turn: its inputs, then its side chains.
    outputs: Matrix
    inward: Routes
    outward: Routes
    instances: int
    passed_channels: int  # A plugin with no audio output, such as a meter or a MIDI filter, lets the audio by.

    def gather(self, block: Block) -> None:
        """[audio-thread]"""
        routes = self.inward
        for route in range(len(routes.sources)):
            source, target = block.input(routes.sources[route]), self.inputs[routes.targets[route]]
            mix(source, target, block.frames, routes.ranks[route], routes.counts[route])

    def scatter(self, block: Block) -> None:
        """[audio-thread]"""
        routes = self.outward
        for route in range(len(routes.sources)):
            source, target = self.outputs[routes.sources[route]], block.output(routes.targets[route])
            mix(source, target, block.frames, routes.ranks[route], routes.counts[route])
        for channel in range(self.passed_channels):
            copy(block.input(channel), block.output(channel))


@kernel
def mix(source: Floats, target: Floats, frames: int, rank: int, count: int) -> None:
    if rank == 0:
        copy(source, target)
        return
    scale = f32(1 / count if rank == count - 1 else 1)
    for frame in range(frames):
        target[frame] = scale * (target[frame] + source[frame])


def connect_routing(routing: Routing, description: Description, channels: int, *, has_side_input: bool) -> None:
    """Give each group of channels an instance. Side chains hear the main input unless the plugin has a second."""
    mains, sides, outputs = len(description.inputs), len(description.side_chains), len(description.outputs)
    width = max(mains, outputs) or channels
    groups = [range(first, min(first + width, channels)) for first in range(0, channels, width)]
    inward: dict[int, range] = {}
    outward: dict[int, range] = {}
    for instance, group in enumerate(groups):
        first, shift = instance * (mains + sides), channels * has_side_input
        inward |= _fold(group, range(first, first + mains))
        inward |= _fold(range(group.start + shift, group.stop + shift), range(first + mains, first + mains + sides))
        outward |= _fold(range(instance * outputs, (instance + 1) * outputs), group)
    routing.instances, routing.passed_channels = len(groups), 0 if outputs else channels
    routing.inputs, routing.outputs = new_buffers(len(groups) * (mains + sides)), new_buffers(len(groups) * outputs)
    for routes, sources_of in ((routing.inward, inward), (routing.outward, outward)):
        rows = [(s, target, rank, len(each)) for target, each in sources_of.items() for rank, s in enumerate(each)]
        routes.sources, routes.targets, routes.ranks, routes.counts = np.reshape(rows, (-1, 4)).T


def _fold(sources: range, targets: range) -> dict[int, range]:
    """Deal the sources out to the targets in turn, repeating them if they are too few."""
    return {target: sources[place % len(sources) :: len(targets)] for place, target in enumerate(targets) if sources}
