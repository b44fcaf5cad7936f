"""All the measurements in one call, and the block size and the advice that follow from them."""

import itertools
import math
import sys
from collections.abc import Callable, Iterator, Sequence

from sordino.rt.base.errors import UsageError
from sordino.rt.graphs.chain import Chain
from sordino.rt.graphs.graph import Graph
from sordino.rt.io.device import Request, check_block
from sordino.rt.tools.latency.report import SAFE_LOAD_PERCENT, LatencyReport, Spread, Timing

SWEEP_BLOCKS_FRAMES = (32, 64, 128, 256, 512, 1024)
MOST_SECONDS = 3600
SERVER_LEFT_ALONE = (
    "Only the running JACK server's own block size was tried, since a change affects all its clients. "
    "To try others, name them: --block 32,64,128,256,512,1024."
)
NOISE_SIGMAS = 3


def measure_latency(
    graph: Graph,
    *,
    sweep: bool = False,
    seconds: float = 1,
    backend: str | None = None,
    rate_hz: int | None = None,
    block_frames: int | Sequence[int] | None = None,
    input: str | None = None,
    output: str | None = None,
    monitor: bool = False,
    loop: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> LatencyReport:
    """Measure a graph's delay, MIDI delay, callback times and xruns, on one channel.

    The round trip is measured only through a loop: `output` or `monitor` plays quiet noise and listens on `input`,
    and `loop` patches our own JACK ports. `sweep` times several block sizes under several loads, each for `seconds`.
    A running JACK server's block size changes only to those in `block_frames`, and is put back.

    >>> measure_latency(Chain(Denoise())).measured_frames
    480
    """
    # Late, so that importing sordino never loads a driver's bindings.
    from sordino.rt.tools.latency.algorithmic import measure_delay, measure_reactions
    from sordino.rt.tools.latency.testbed import open_testbed
    from sordino.rt.tools.latency.timing import LOADS, measure_midi, measure_round_trip, time_callbacks

    asked_sizes = [block_frames] if isinstance(block_frames, int) else sorted(set(block_frames or ()))
    _check(graph, seconds, rate_hz, asked_sizes, sweep=sweep)
    request, loads = Request(input, output, monitor, True, 1, rate_hz, None), list(LOADS) if sweep else ["idle"]
    with open_testbed(backend, request, loop) as testbed:
        if request.plays:
            testbed.check_loop()
        declared_frames, measured_frames = measure_delay(graph, testbed.rate_hz)
        is_users_server = testbed.backend == "jack"
        sizes = asked_sizes or (SWEEP_BLOCKS_FRAMES if sweep and not is_users_server else [testbed.block_frames])
        timings: list[Timing] = []
        for size in sizes:
            timings += time_callbacks(testbed, graph, size, loads, seconds, confirm=sweep)
            progress(len(timings), len(sizes) * len(loads))
        size, advice = recommended_block(timings), list(advice_on(timings))
        if sweep:
            advice += [SERVER_LEFT_ALONE] if is_users_server and not asked_sizes else []
            advice.append(recommendation(timings))
        return LatencyReport(
            backend=testbed.backend,
            rate_hz=testbed.rate_hz,
            block_frames=size,
            declared_frames=declared_frames,
            measured_frames=measured_frames,
            round_trip=measure_round_trip(testbed, size) if request.plays or loop else None,
            midi_to_click_ms=measure_midi(testbed, size),
            midi_reactions_frames=measure_reactions(graph, testbed.rate_hz),
            timings=timings,
            is_sweep=sweep,
            advice=advice,
        )


def _check(graph: Graph, seconds: float, rate_hz: int | None, sizes: Sequence[int], *, sweep: bool) -> None:
    if not isinstance(graph, Graph):
        raise UsageError(f"expected a chain such as Chain(Denoise()), not {graph!r}")
    if not 0 < seconds <= MOST_SECONDS:
        raise UsageError(f"seconds must be more than 0 and at most {MOST_SECONDS}, not {seconds:g}")
    for size in sizes:
        check_block(size)
    if len(sizes) > 1 and not sweep:
        raise UsageError("several block sizes make a sweep; ask for one, or name one size")
    if rate_hz is not None:
        Chain().open(rate_hz)  # Refuses a bad rate before a server is started with it.


def recommended_block(timings: Sequence[Timing]) -> int:
    """Return the smallest size from which on all were safe, or else the one with the fewest upsets."""
    sizes = sorted({timing.block_frames for timing in timings}, reverse=True)
    return _smallest_clean(timings) or min(
        sizes, key=lambda size: sum(timing.upsets for timing in timings if timing.block_frames == size)
    )


def recommendation(timings: Sequence[Timing]) -> str:
    frames = recommended_block(timings)
    if _smallest_clean(timings):
        text = f"Use --block {frames}: from there up, no load caused an xrun, and half of the time was to spare"
        strays = sum(_has_trouble(timing) for timing in timings if timing.block_frames >= frames)
        text += f", but for {strays} stray upset(s) that did not come again." if strays else "."
    else:
        text = f"Use --block {frames} or more: it was upset least often, but no size was safe under every load."
    idle_frames = _smallest_clean([timing for timing in timings if timing.load == "idle"])
    return f"{text} With the machine idle, {idle_frames} was enough." if (idle_frames or frames) < frames else text


def advice_on(timings: Sequence[Timing]) -> Iterator[str]:
    """Tell the machine's faults from the chain's, and say what would help."""
    if empty_xruns := sum(timing.empty.xruns for timing in timings):
        yield (
            f"The empty callback had {empty_xruns} xrun(s), and the chain {sum(t.chain.xruns for t in timings)}. "
            "The empty callback's xruns are the machine's, and no lighter chain cures them: use a larger block, "
            "close other programs, and turn off the processor's power saving."
        )
    if heavy := [timing for timing in timings if _is_the_chains_fault(timing)]:
        worst = max(heavy, key=lambda timing: timing.block_frames)
        plugins_us = worst.chain.plugins_us
        slowest = max(plugins_us, key=lambda name: Spread.of(plugins_us[name]).p99, default="the host")
        yield f"At {worst.block_frames} frames the chain itself is too slow, and {slowest} takes the most time."
    if any(timing.is_realtime is False for timing in timings):
        yield f"The audio thread was not granted real-time priority.{_how_to_raise('rtprio 95')}"
    if any(timing.is_memory_locked is False for timing in timings):
        yield f"Memory could not be locked, so it may be swapped out.{_how_to_raise('memlock unlimited')}"


def _how_to_raise(limit: str) -> str:
    if sys.platform != "linux":
        return ""
    return f" Put `@audio - {limit}` in /etc/security/limits.d/audio.conf, join the group audio, and log in again."


def _xruns(timing: Timing) -> int:
    """The empty callback's count too: the chain would have met them in its place."""
    return timing.chain.xruns + timing.empty.xruns


def _has_trouble(timing: Timing) -> bool:
    return _xruns(timing) > 0 or timing.load_percent > SAFE_LOAD_PERCENT


def _smallest_clean(timings: Sequence[Timing]) -> int | None:
    """Trouble that came only once is a stray, which any size may meet. A clean size below one that failed was luck."""
    failed = {timing.block_frames for timing in timings if _has_trouble(timing) and timing.upsets > 1}
    sizes = sorted({timing.block_frames for timing in timings}, reverse=True)
    return min(itertools.takewhile(lambda size: size not in failed, sizes), default=None)


def _is_the_chains_fault(timing: Timing) -> bool:
    """By the 99th percentile, since the rarest long callbacks are those that the system interrupted."""
    is_slow = 100 * Spread.of(timing.chain.durations_us).p99 > SAFE_LOAD_PERCENT * timing.deadline_us
    return is_slow or timing.chain.xruns - timing.empty.xruns > NOISE_SIGMAS * math.sqrt(_xruns(timing))
