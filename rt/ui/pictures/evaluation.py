"""The plots of an evaluation: a measure against the SNR, and the estimates against the reference over time."""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sordino.rt.tools.evaluation.material import MODULATED
from sordino.rt.tools.evaluation.report import Evaluation
from sordino.rt.ui.messages import printable
from sordino.rt.ui.pictures.spectrogram import save_png, titled_figure
from sordino.rt.ui.reports.evaluation import heading
from sordino.rt.ui.spectra import decibels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MARKERS = "os^vD<>PX*h"  # One more than the colours, so that the pairs do not repeat.


def draw_estimates(evaluation: Evaluation, path: Path) -> None:
    """Save a panel for each tracker in the modulated noise, whose swings show how fast each one is."""
    trace = evaluation.traces[MODULATED]
    title = f"The bin at {trace.frequency_hz:.0f} Hz, in modulated white noise at {trace.snr_db:g} dB SNR"
    figure, panels = _panels(title, list(trace.estimates), 2, (6, 1.7), ("seconds", "power, dB"))
    noisy_db, reference_db = decibels(np.array([trace.noisy, trace.reference], float))
    for panel, estimate, style in zip(panels, trace.estimates.values(), _styles(), strict=False):
        panel.plot(trace.times_s, noisy_db, color="0.85", lw=0.5, label="speech and noise")
        panel.plot(trace.times_s, reference_db, color="black", lw=0.8, label="reference")
        panel.plot(trace.times_s, decibels(estimate.astype(float)), color=style["color"], lw=1.3)
        panel.set(xlim=trace.times_s[[0, -1]], ylim=np.median(reference_db) + np.array([-15, 20]))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    save_png(figure, path)


def draw_against_snr(evaluation: Evaluation, path: Path, measure: str = "mean_db") -> None:
    label = {"mean_db": "mean log error, dB", "variance_db2": "error variance, dB²"}[measure]
    figure, panels = _panels(heading(evaluation), list(evaluation.traces), 4, (3, 3), ("SNR, dB", label))
    for panel, noise in zip(panels, evaluation.traces, strict=True):
        for tracker, style in zip(evaluation.summaries, _styles(), strict=False):
            results = evaluation.select(tracker, noise)
            values = [getattr(result, measure) for result in results]
            panel.plot([result.snr_db for result in results], values, lw=1.2, markersize=4, **style)
        panel.set_ylim(bottom=0)
        panel.grid(color="0.92")
    names = [printable(tracker) for tracker in evaluation.summaries]
    legend = figure.legend(panels[0].lines, names, loc="outside lower center", ncols=5, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    save_png(figure, path)


def _panels(
    title: str, names: list[str], most_columns: int, inches: tuple[float, float], labels: tuple[str, str]
) -> tuple["Figure", list["Axes"]]:
    rows = math.ceil(len(names) / most_columns)
    columns = math.ceil(len(names) / rows)
    figure = titled_figure(title, max(inches[0] * columns, 9), inches[1] * rows + 1.2)
    panels = [figure.add_subplot(rows, columns, index + 1) for index in range(len(names))]
    for index, (panel, name) in enumerate(zip(panels, names, strict=True)):
        panel.set_title(printable(name), loc="left", size=10, parse_math=False)
        panel.set(
            xlabel=labels[0] if index >= len(names) - columns else "", ylabel="" if index % columns else labels[1]
        )
    return figure, panels


def _styles() -> Iterator[dict[str, Any]]:
    return ({"color": f"C{index}", "marker": MARKERS[index % len(MARKERS)]} for index in itertools.count())
