"""Duan and Zhang's method over an array, with what it finds on the way."""

from typing import NamedTuple

import numpy as np

from sordino.kernels.jit import Floats, Ints, Matrix
from sordino.kernels.pitch.duan_zhang.estimator import OFFLINE_AHEAD_HOPS
from sordino.kernels.pitch.duan_zhang.runs import DuanZhangRun
from sordino.kernels.pitch.duan_zhang.search import MOST_NOTES
from sordino.rt.compiled.native import laid_out, load_methods
from sordino.rt.plugins.pitch import load_tables


class Estimates(NamedTuple):
    """A row for each hop, padded with NaN. The last three are not refined, so they do not wait for the look-ahead."""

    lag_hops: int
    pitches: Matrix
    greedy: Matrix
    gains: Matrix
    counts: Ints


def estimate(
    samples: Floats, rate_hz: float, *, is_2007: bool = False, ahead_hops: int = OFFLINE_AHEAD_HOPS
) -> Estimates:
    """Run the method over the whole hops of one channel."""
    library, header = load_methods(DuanZhangRun, ["layout", "init", "run"]), DuanZhangRun()
    header.method.is_2007, header.method.ahead_hops = is_2007, ahead_hops
    run = laid_out(header, library.functions["layout"], rate_hz)
    load_tables(run.method)
    library.functions["init"](run.address)
    hops, hop_frames = len(samples) // run.method.hop_frames, run.method.hop_frames
    run.hops = samples[: hops * hop_frames].reshape(hops, hop_frames)
    run.pitches, run.greedy, run.gains = np.full((3, hops, MOST_NOTES), np.nan, np.float32)
    run.counts = np.zeros(hops, np.int64)
    library.functions["run"](run.address)
    return Estimates(run.method.lag_hops, run.pitches, run.greedy, run.gains, run.counts)
