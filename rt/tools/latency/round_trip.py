"""From our output, through a loop, to our input."""

import numpy as np

from sordino.kernels.jit import Floats
from sordino.rt.graphs.graph import Graph
from sordino.rt.live.tap import Tap
from sordino.rt.tools.latency.algorithmic import peak_of
from sordino.rt.tools.latency.probes import Player, noise
from sordino.rt.tools.latency.report import RoundTrip
from sordino.rt.tools.latency.testbed import TRACE_S, Testbed

BURSTS, BURST_S = 8, 0.125
LONGEST_TRIP_S = 1
SETTLE_S, POLL_S = 0.2, 0.02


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
