"""What needs a running device: callback times, idle and under load, the round trip, and the delay of MIDI."""

import contextlib
import gc
import math
import os
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from sordino.kernels.jit import Doubles, Floats, Ints
from sordino.kernels.jit.primitives import address_of, load_acquire
from sordino.rt.compiled.native import load_functions
from sordino.rt.contract.jobs import StopFlag, Worker
from sordino.rt.contract.midi import NOTE_ON
from sordino.rt.demo import CLIP
from sordino.rt.engine.callback import DURATION_NS, FIRST_SLOT_NS, FRAMES, START_FRAME, STARTED_NS
from sordino.rt.engine.schedule import Plan
from sordino.rt.graphs.graph import Graph
from sordino.rt.io.audiofile.reader import read_audio
from sordino.rt.live.tap import Tap
from sordino.rt.tools.latency.algorithmic import CHORD, Click, Player, noise, peak_of
from sordino.rt.tools.latency.report import SAFE_LOAD_PERCENT, Callbacks, RoundTrip, Timing
from sordino.rt.tools.latency.testbed import TRACE_S, Testbed, TracedRun

Chore = Callable[[StopFlag], None]
FEED = "_feed"
REPEATS = 2  # A case with a single upset is timed again for this many times as long.
TURN_S, WARM_UP_S, POLL_S = 0.25, 0.1, 0.005

BURSTS, BURST_S = 8, 0.125
LONGEST_TRIP_S = 1
SETTLE_S = 0.2
NOTES = 32
GAP_S = (0.005, 0.02)  # Random, so that notes fall anywhere in a block.
MIDI_SETTLE_S, MIDI_SETTLE_BLOCKS = 0.1, 3


def spin(stop: StopFlag) -> None:
    while not load_acquire(address_of(stop, "is_raised")):
        pass


def _busy_cores() -> list[Chore]:
    compiled = load_functions(spin).functions["spin"]
    return [lambda stop: compiled(stop.address)] * (os.cpu_count() or 1)


def _hold_the_gil(stop: StopFlag) -> None:
    while not stop.is_raised:
        sum(range(1_000_000))  # One call into C, which keeps the GIL for many blocks.


def _collect_garbage(stop: StopFlag) -> None:
    while not stop.is_raised:
        cycle: list[object] = []
        cycle += ([cycle] for _ in range(50_000))
        del cycle
        gc.collect()


LOADS: dict[str, Callable[[], list[Chore]]] = {
    "idle": list,
    "busy cores": _busy_cores,
    "held GIL": lambda: [_hold_the_gil],
    "garbage collection": lambda: [_collect_garbage],
}


class Turn(NamedTuple):
    rows: Ints
    xruns: int

    def is_upset(self, deadline_us: float) -> bool:
        return bool(self.xruns or 100 * self.rows[:, DURATION_NS].max() / 1e3 > SAFE_LOAD_PERCENT * deadline_us)


def time_callbacks(
    testbed: Testbed, graph: Graph, block_frames: int, loads: Iterable[str], seconds: float, *, confirm: bool = False
) -> Iterator[Timing]:
    """Yield a timing for each load. The graph and an empty schedule take short turns, so both meet the same machine.

    With `confirm`, a single upset makes the case go on, to see whether it comes again.
    """
    turns, deadline_us = math.ceil(seconds / TURN_S), 1e6 * block_frames / testbed.rate_hz
    with testbed.run(fed(graph, _speech(testbed.rate_hz)), block_frames) as running:
        controller = running.controller
        full, empty = controller.plan, controller.plan_for(Graph())
        slots = {name: full.slot_of(name) for name in graph.steps}
        for message in CHORD:
            running.send_midi(message)
        running.wait(WARM_UP_S)
        for load in loads:
            with contextlib.ExitStack() as stack:
                for chore in LOADS[load]():  # On threads, not in processes, so that none can outlive us.
                    stack.callback(Worker(chore).stop)
                taken = [_take_turn(running, plan, seconds / turns) for plan in [empty, full] * turns]
                if confirm and sum(turn.is_upset(deadline_us) for turn in taken) == 1:
                    taken += [_take_turn(running, plan, seconds / turns) for plan in [empty, full] * turns * REPEATS]
            yield Timing(
                block_frames,
                load,
                deadline_us,
                chain=_gather(taken[1::2], testbed.rate_hz, slots, feed_slot=full.slot_of(FEED)),
                empty=_gather(taken[0::2], testbed.rate_hz, {}, feed_slot=None),
                is_realtime=running.is_realtime,
                is_memory_locked=running.is_memory_locked,
                reported_latency_s=running.reported_latency_s,
                upsets=sum(turn.is_upset(deadline_us) for turn in taken),
            )


def fed(graph: Graph, audio: Floats) -> Graph:
    """Return `graph` with `audio` looped in place of its input. All of it runs, but only the first output is kept."""
    result = Graph()
    result.output(result.add_chain(graph, result.add(Player(audio, passes=1e9), name=FEED)))
    return result


def _speech(rate_hz: int) -> Floats:
    """Silence is cheaper than sound. Straight lines resample well enough for what nobody hears."""
    clip, clip_rate_hz = read_audio(CLIP)
    places = np.arange(0, len(clip), clip_rate_hz / rate_hz)
    return np.asarray(np.interp(places, np.arange(len(clip)), clip[:, 0]), np.float32)


def _take_turn(running: TracedRun, plan: Plan, seconds: float) -> Turn:
    controller = running.controller
    controller.switch_to(plan)
    first, xruns = controller.traced_callbacks, controller.engine.counters.xruns
    running.wait(seconds)
    while controller.traced_callbacks < first + 2:  # It takes two to make an interval.
        running.wait(POLL_S)
    return Turn(controller.trace_since(first), controller.engine.counters.xruns - xruns)


def _gather(turns: list[Turn], rate_hz: int, slots: dict[str, int], *, feed_slot: int | None) -> Callbacks:
    rows = np.concatenate([turn.rows for turn in turns])
    slots_us = rows[:, FIRST_SLOT_NS:] / 1e3
    errors_us = [np.diff(turn.rows[:, STARTED_NS]) / 1e3 - 1e6 * turn.rows[:-1, FRAMES] / rate_hz for turn in turns]
    return Callbacks(
        seconds=int(rows[:, FRAMES].sum()) / rate_hz,
        xruns=sum(turn.xruns for turn in turns),
        durations_us=rows[:, DURATION_NS] / 1e3 - (0 if feed_slot is None else slots_us[:, feed_slot]),
        jitters_us=np.abs(np.concatenate(errors_us)),
        plugins_us={name: slots_us[:, slot] for name, slot in slots.items()},
    )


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
