"""A recording beside its noise estimate: two spectrograms, and both over time and over frequency."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from sordino.rt.base.short_time import Reals, mean_power
from sordino.rt.tasks.noise.analysis import Analysis, Framer
from sordino.rt.ui.pictures.spectrogram import RANGE_DB, Columns, draw_levels, save_png, titled_figure
from sordino.rt.ui.spectra import decibels


class NoisePicture:
    def __init__(self, analysis: Analysis, channels: int) -> None:
        self._analysis, self._framer = analysis, Framer(analysis, channels)
        self._input, self._noise = Columns(len(analysis.freqs_hz)), Columns(len(analysis.freqs_hz))

    def watch(self, block: Reals, estimates: Iterable[Reals]) -> None:
        for piece in self._framer.pieces(block):
            self._input.add(mean_power(self._framer.spectra(piece)))
        for part in estimates:
            self._noise.add(part)

    def draw(self, title: str, path: Path) -> None:
        """Save a PNG. It needs at least one frame."""
        analysis, heard, noise = self._analysis, self._input.means(), self._noise.means()
        start_s = (analysis.window_frames - analysis.hop_frames) / 2 / analysis.rate_hz
        column_s = self._input.per_column * analysis.hop_frames / analysis.rate_hz
        times_s = start_s + column_s * (np.arange(len(heard)) + 0.5)
        freqs_khz = self._input.rows_of(analysis.freqs_hz) / 1000
        extent = (start_s, start_s + column_s * len(heard), 0, analysis.rate_hz / 2000)
        top_db = decibels(heard).max()
        low_db = min(top_db - RANGE_DB, np.median(decibels(noise)) - 10) if noise.all() else top_db - RANGE_DB

        figure = titled_figure(title, 12, 7.5)
        panels = figure.subplot_mosaic("if;nf;tf", width_ratios=(3, 1), height_ratios=(3, 3, 2))
        over_time, over_frequency = panels["t"], panels["f"]
        for panel, powers, name, colour in (
            (panels["i"], heard, "input", "0.6"),
            (panels["n"], noise, "noise estimate", "tab:purple"),
        ):
            image = draw_levels(panel, decibels(powers), extent, low_db, top_db)
            panel.set(title=name, ylabel="kHz")
            over_time.plot(times_s, decibels(powers.mean(axis=1)), color=colour, label=name, lw=1)
            over_frequency.plot(decibels(powers.mean(axis=0)), freqs_khz, color=colour, label=name, lw=1)
        figure.colorbar(image, ax=[panels["i"], panels["n"]], label="dB", pad=0.01)
        least_db, most_db = over_time.get_ylim()
        over_time.set(xlabel="seconds", ylabel="level, dBFS", xlim=extent[:2], ylim=(max(least_db, low_db), most_db))
        over_frequency.set(title="mean spectrum", xlabel="dB", ylabel="kHz", ylim=extent[2:])
        over_frequency.legend(loc="upper right", frameon=False)
        save_png(figure, path)
