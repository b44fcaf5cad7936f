"""The time that each effect takes, beside pedalboard's nearest: ten seconds of mono speech, best of fifteen."""

import functools
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pedalboard
import soundfile
import soxr

from sordino import Chain, Compressor, Deesser, Eq, Highpass, Limiter, Loudness

from .tables import header, row

RATE_HZ = 48_000
CLIP = Path(__file__).parents[1] / "rt/demo/clips/noisy_speech.flac"
BELLS = [pedalboard.PeakFilter(hz, 3, 1) for hz in (300, 1000, 3000)]
PAIRS = [
    (Highpass(), [pedalboard.HighpassFilter(80)]),
    (
        Eq(low=3, bell1=3, bell2=3, bell3=3, high=3),
        [pedalboard.LowShelfFilter(120, 3), *BELLS, pedalboard.HighShelfFilter(8000, 3)],
    ),
    (Compressor(), [pedalboard.Compressor(-24, 3, 5, 120)]),
    (Deesser(), [pedalboard.PeakFilter(6500, -6), pedalboard.Compressor(-24, 3, 5, 120)]),
    (Limiter(), [pedalboard.Limiter(-1)]),
    (Loudness(), [pedalboard.Limiter(-1)]),
]


def best_s(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, timer=time.process_time, repeat=15, number=1))


def main() -> None:
    clip, clip_rate_hz = soundfile.read(CLIP, dtype="float32")
    audio = np.resize(soxr.resample(clip, clip_rate_hz, RATE_HZ), 10 * RATE_HZ)
    header("plugin", "ns a sample", "pedalboard", "times as fast")
    for plugin, peers in PAIRS:
        ours_s = best_s(functools.partial(Chain(plugin).open(RATE_HZ).process, audio))
        theirs_s = best_s(functools.partial(pedalboard.Pedalboard(peers), audio, RATE_HZ, reset=False))
        ours_ns, theirs_ns = 1e9 * ours_s / len(audio), 1e9 * theirs_s / len(audio)
        row(f"`{plugin.name}`", f"{ours_ns:.1f}", f"{theirs_ns:.1f}", f"{theirs_s / ours_s:.1f}")


if __name__ == "__main__":
    main()
