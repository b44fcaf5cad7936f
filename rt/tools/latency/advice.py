"""From timings to a block size, and to what would make a smaller one safe."""

import itertools
import math
import sys
from collections.abc import Iterator, Sequence

from sordino.rt.tools.latency.report import SAFE_LOAD_PERCENT, Spread, Timing

NOISE_SIGMAS = 3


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
