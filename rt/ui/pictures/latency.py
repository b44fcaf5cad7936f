"""Histograms of callback time and wake-up jitter, against the deadline."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sordino.kernels.jit import Doubles
from sordino.rt.tools.latency.report import LatencyReport, Timing
from sordino.rt.ui.pictures.spectrogram import save_png, titled_figure
from sordino.rt.ui.reports.latency import heading

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SHORTEST_US, BINS = 0.02, 90


def draw_latency(report: LatencyReport, chain: str, path: Path) -> None:
    """Save a PNG with a row for each block size. Both axes are logarithmic, since the rare slow callback matters."""
    sizes = sorted({timing.block_frames for timing in report.timings})
    figure = titled_figure(heading(report, chain), 12, 2 + 1.8 * len(sizes))
    grid = figure.subplots(len(sizes), 2, sharex=True, sharey="row", squeeze=False)
    longest_us = max(
        max(timing.deadline_us, side.durations_us.max(), side.jitters_us.max())
        for timing in report.timings
        for side in (timing.chain, timing.empty)
    )
    edges_us = np.geomspace(SHORTEST_US, 2 * longest_us, BINS)
    for panels, size in zip(grid, sizes, strict=True):
        timings = [timing for timing in report.timings if timing.block_frames == size]
        for panel, field in zip(panels, ("durations_us", "jitters_us"), strict=True):
            _draw_panel(panel, timings, field, edges_us)
        chain_xruns, empty_xruns = sum(t.chain.xruns for t in timings), sum(t.empty.xruns for t in timings)
        panels[0].set_title(f"{size} frames: {chain_xruns} xruns; empty callback, {empty_xruns}", loc="left", size=10)
        panels[0].set_ylabel("callbacks")
    grid[-1, 0].set_xlabel("callback time, µs")
    grid[-1, 1].set_xlabel("wake-up jitter, µs")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
    save_png(figure, path)


def _draw_panel(panel: "Axes", timings: list[Timing], field: str, edges_us: Doubles) -> None:
    def counts(times_us: Doubles) -> np.ndarray:
        return np.histogram(np.maximum(times_us, edges_us[0]), edges_us)[0]

    empty_counts = np.mean([counts(getattr(timing.empty, field)) for timing in timings], axis=0)
    panel.stairs(empty_counts, edges_us, fill=True, color="0.8", label="empty callback")
    for timing in timings:
        panel.stairs(counts(getattr(timing.chain, field)), edges_us, label=f"chain, {timing.load}")
    panel.axvline(timings[0].deadline_us, color="black", linestyle="--", label="deadline")
    panel.set(xscale="log", yscale="log", xlim=edges_us[[0, -1]])
    panel.tick_params(which="minor", labelleft=False)
    panel.set_ylim(bottom=0.5 / len(timings), auto=None)
