"""One plugin alone in the real engine, with the means to meddle with its memory."""

import ctypes
import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from sordino.kernels.jit import Matrix
from sordino.kernels.jit.struct import memory_of, unspecialised
from sordino.rt.base.limits import BLOCK_FRAMES
from sordino.rt.compiled.native import layout_bytes
from sordino.rt.contract.midi import NOTE_OFF
from sordino.rt.contract.plugin import Plugin
from sordino.rt.engine.node import load_plugin
from sordino.rt.engine.stream import Audio
from sordino.rt.graphs.graph import Graph, Port
from sordino.rt.tools.latency.probes import CHORD

RATE_HZ, CHANNELS = 48_000, 2


def alone(plugin: Plugin) -> Graph:
    """Return a graph in which the input feeds all of the plugin's ports, and all of its outputs come out."""
    graph = Graph()
    port = graph.add(plugin, *[graph.input] * len(plugin.audio_inputs))
    outputs = [Port(port.step, index) for index in range(len(plugin.audio_outputs))] or [graph.input]
    graph.output(*outputs, events=port if plugin.sends_events else graph.input)
    return graph


def varied(plugin: Plugin, changes: dict[str, Any]) -> Plugin:
    return unspecialised(type(plugin))(**plugin.settings | changes)


def programme(frames: int, channels: int = CHANNELS) -> Audio:
    """Return noise that is quiet, at full scale, silent and moderate in turn, so that gates and dynamics move."""
    levels = np.array([0.01, 1, 0, 0.2]).repeat(-(-frames // 4))[:frames, None]
    return np.asarray(levels * np.random.default_rng(0).uniform(-1, 1, (frames, channels)), np.float32)


class Trial:
    def __init__(self, plugin: Plugin, rate_hz: float = RATE_HZ, channels: int = CHANNELS) -> None:
        self.stream = alone(plugin).open(rate_hz, channels)
        ((self.name, self.instance),) = self.stream.controller.plan.instances.items()
        self.hop_frames = self.instance.state.hop_frames

    def frames_in(self, seconds: float) -> int:
        """Return a length of whole hops that outlasts the delay by about so long."""
        hop_frames = self.hop_frames or 1
        return (round(seconds * self.stream.rate_hz + self.stream.latency_frames) // hop_frames + 1) * hop_frames

    def play(self, audio: Audio, sizes: Iterable[int] = (BLOCK_FRAMES,)) -> Audio:
        """Process `audio` in blocks of these sizes, over and over, with notes that start and end within it."""
        for index, message in enumerate(CHORD):
            self.stream.send(len(audio) // 8 + index * len(audio) // 97, message)
        for message in CHORD:
            self.stream.send(2 * len(audio) // 3, bytes([NOTE_OFF | message[0] & 0xF, *message[1:]]))
        edges = itertools.takewhile(lambda edge: edge < len(audio), itertools.accumulate(itertools.cycle(sizes)))
        return np.concatenate([self.stream.process(block) for block in np.split(audio, list(edges))])

    def play_programme(self, seconds: float, sizes: Iterable[int] = (BLOCK_FRAMES,)) -> Audio:
        return self.play(programme(self.frames_in(seconds), self.stream.channels), sizes)

    @property
    def buffers(self) -> tuple[Matrix, Matrix]:
        """What `process` reads, and what it writes."""
        node = self.instance.node
        if self.hop_frames:
            return node.hop_inputs, node.hop_outputs
        return self.stream.controller.engine.inputs, self.instance.outputs

    def reset(self) -> None:
        """At the end of a hop: zero the state where it lies, and lay it out and fill it in again."""
        plugin, state, node = self.instance.plugin, self.instance.state, self.instance.node
        functions = load_plugin(type(plugin)).functions
        memory_of(state)[:] = node.hop_outputs[:] = node.block._job.phase = 0
        ctypes.memmove(state.address, plugin.address, plugin.header_bytes)
        state.rate_hz, state.channels = self.stream.rate_hz, self.stream.channels
        layout_bytes(state, functions.get("layout"))
        plugin.load(state)
        if "init" in functions:
            functions["init"](state.address)

    def move_state(self) -> None:
        """Copy the state to another address, and spoil what is left behind."""
        state, node = self.instance.state, self.instance.node
        memory = memory_of(state)
        moved = state.grown(len(memory))
        memory_of(moved)[:] = memory
        memory[:] = 0xFF
        node.state, node.block._job.state = moved, moved.address
