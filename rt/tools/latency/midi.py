"""From a MIDI message's arrival to its sound."""

import numpy as np

from sordino.kernels.jit import Doubles
from sordino.rt.contract.midi import NOTE_ON
from sordino.rt.engine.trace import START_FRAME, STARTED_NS
from sordino.rt.graphs.graph import Graph
from sordino.rt.live.tap import Tap
from sordino.rt.tools.latency.probes import Click
from sordino.rt.tools.latency.testbed import TRACE_S, Testbed

NOTES = 32
GAP_S = (0.005, 0.02)  # Random, so that notes fall anywhere in a block.
SETTLE_S, SETTLE_BLOCKS = 0.1, 3


def measure_midi(testbed: Testbed, block_frames: int) -> Doubles:
    """Send notes to a plugin that clicks, and return the milliseconds to each click that came out.

    A sample leaves at its callback's start plus its place in the block. The device's output buffers come after that.
    """
    graph = Graph()
    graph.output(clicks := graph.add(Click()))
    graph.add(Tap(seconds=TRACE_S), clicks)
    settle_s, sent_ns = SETTLE_S + SETTLE_BLOCKS * block_frames / testbed.rate_hz, []
    with testbed.run(graph, block_frames) as running:
        running.wait(settle_s)
        for velocity, gap_s in enumerate(np.random.default_rng(0).uniform(*GAP_S, NOTES), 1):
            sent_ns.append(running.send_midi(bytes([NOTE_ON, 60, velocity])))
            running.wait(gap_s)
        running.wait(settle_s)
        rows = running.controller.trace_since(0)
        first_frame, end_frame = rows[[0, -1], START_FRAME]
        audio = running.controller.state_of(Tap).read(first_frame, end_frame)[0][:, 0]
    offsets = np.flatnonzero(audio)
    frames, notes = first_frame + offsets, np.rint(audio[offsets] * 128).astype(int) - 1
    callbacks = rows[np.searchsorted(rows[:, START_FRAME], frames, side="right") - 1]
    waits_ms = (callbacks[:, STARTED_NS] - np.array(sent_ns)[notes]) / 1e6
    return np.asarray(waits_ms + 1000 * (frames - callbacks[:, START_FRAME]) / testbed.rate_hz)
