"""All the measurements, in one call."""

from collections.abc import Callable, Sequence

from sordino.rt.base.errors import UsageError
from sordino.rt.graphs.chain import Chain
from sordino.rt.graphs.graph import Graph
from sordino.rt.io.device import check_block
from sordino.rt.tools.latency.advice import advice_on, recommendation, recommended_block
from sordino.rt.tools.latency.report import LatencyReport, Timing

SWEEP_BLOCKS_FRAMES = (32, 64, 128, 256, 512, 1024)
MOST_SECONDS = 3600
SERVER_LEFT_ALONE = (
    "Only the running JACK server's own block size was tried, since a change affects all its clients. "
    "To try others, name them: --block 32,64,128,256,512,1024."
)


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
    from sordino.rt.tools.latency.loads import LOADS
    from sordino.rt.tools.latency.midi import measure_midi
    from sordino.rt.tools.latency.round_trip import measure_round_trip
    from sordino.rt.tools.latency.testbed import Wiring, open_testbed
    from sordino.rt.tools.latency.timing import time_callbacks

    asked_sizes = [block_frames] if isinstance(block_frames, int) else sorted(set(block_frames or ()))
    _check(graph, seconds, rate_hz, asked_sizes, sweep=sweep)
    wiring, loads = Wiring(input, output, monitor, loop), list(LOADS) if sweep else ["idle"]
    with open_testbed(backend, rate_hz, wiring) as testbed:
        if wiring.plays:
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
            round_trip=measure_round_trip(testbed, size) if wiring.plays or loop else None,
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
