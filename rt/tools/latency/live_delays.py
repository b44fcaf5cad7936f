"""The delays that need a running device: from our output through a loop to our input, and from MIDI to sound."""

import numpy as np

from sordino.kernels.jit import Doubles, Floats
from sordino.rt.contract.midi import NOTE_ON
from sordino.rt.engine.callback import START_FRAME, STARTED_NS
from sordino.rt.graphs.graph import Graph
from sordino.rt.live.tap import Tap
from sordino.rt.tools.latency.algorithmic import Click, Player, noise, peak_of
from sordino.rt.tools.latency.report import RoundTrip
from sordino.rt.tools.latency.testbed import TRACE_S, Testbed

BURSTS, BURST_S = 8, 0.125
LONGEST_TRIP_S = 1
SETTLE_S, POLL_S = 0.2, 0.02
NOTES = 32
GAP_S = (0.005, 0.02)  # Random, so that notes fall anywhere in a block.
MIDI_SETTLE_S, MIDI_SETTLE_BLOCKS = 0.1, 3


def measure_round_trip(testbed: Testbed, block_frames: int) -> RoundTrip:
    """Play bursts of noise and find each in the input. No two are alike, so none is taken for another."""
    burst_frames, longest_frames = round(BURST_S * testbed.rate_hz), LONGEST_TRIP_S * testbed.rate_hz
    played, graph = noise(BURSTS * burst_frames), Graph()
    graph.add(Tap(seconds=TRACE_S), graph.input)  # The input goes nowhere else, so the loop cannot howl.
    graph.output(graph.add(Player(played)))
    with testbed.run(graph, block_frames, through_loop=True) as running:
        player, tap = running.controller.state_of(Player), running.controller.state_of(Tap)
        running.wait(SETTLE_S)
        running.controller.set("player.passes", 1)
        while not player.played_frames or tap.end_frame() < player.first_frame + len(played) + longest_frames:
            running.wait(POLL_S)
        heard = tap.read(player.first_frame, player.first_frame + len(played) + longest_frames)[0][:, 0]
    lags = (
        find_lag(played[start : start + burst_frames], heard[start : start + burst_frames + longest_frames])
        for start in range(0, len(played), burst_frames)
    )
    return RoundTrip(running.route, BURSTS, [lag for lag in lags if lag is not None], running.reported_latency_s)


def find_lag(played: Floats, heard: Floats) -> int | None:
    """Return how many frames into `heard` the noise `played` starts, with either polarity, if it is there.

    Whitening what was heard keeps hum and a loudspeaker's resonances from deciding.
    """
    size = 1 << len(heard).bit_length()
    spectrum = np.fft.rfft(heard.astype(np.float64), size)
    whitened = spectrum / np.maximum(np.abs(spectrum), np.finfo(np.float32).tiny)
    return peak_of(np.fft.irfft(whitened * np.fft.rfft(played, size).conj())[: len(heard) - len(played) + 1])


def measure_midi(testbed: Testbed, block_frames: int) -> Doubles:
    """Send notes to a plugin that clicks, and return the milliseconds to each click that came out.

    A sample leaves at its callback's start plus its place in the block. The device's output buffers come after that.
    """
    graph = Graph()
    graph.output(clicks := graph.add(Click()))
    graph.add(Tap(seconds=TRACE_S), clicks)
    settle_s, sent_ns = MIDI_SETTLE_S + MIDI_SETTLE_BLOCKS * block_frames / testbed.rate_hz, []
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
