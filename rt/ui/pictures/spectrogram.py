"""Spectrograms of streams, and the before-and-after picture."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sordino.rt.base.short_time import Reals
from sordino.rt.io.audiofile.formats import Audio, Reader
from sordino.rt.ui.spectra import SPEECH_WINDOW_S, Powers, band_means, decibels, periodograms, window_size

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_COLUMNS, MOST_ROWS = 2048, 1024
RANGE_DB = 75


class Columns:
    """Means of any number of spectra in constant memory: when the columns run out, each pair becomes one."""

    def __init__(self, bins: int) -> None:
        self._row_starts = np.arange(0, bins, -(-bins // MOST_ROWS))
        self._row_sizes = np.diff(self._row_starts, append=bins)
        self._sums: Powers = np.zeros((MOST_COLUMNS, len(self._row_starts)))
        self.count, self.per_column = 0, 1

    def add(self, powers: Reals | Powers) -> None:
        while len(powers):
            if self.count == MOST_COLUMNS * self.per_column:
                merged = self._sums[0::2] + self._sums[1::2]
                self._sums = np.concatenate([merged, np.zeros_like(merged)])
                self.per_column *= 2
            column, filled = divmod(self.count, self.per_column)
            taken, powers = np.split(powers, [self.per_column - filled])
            self._sums[column] += self.rows_of(taken.sum(axis=0, dtype=np.float64))
            self.count += len(taken)

    def rows_of(self, by_bin: Powers) -> Powers:
        rows: Powers = np.add.reduceat(by_bin, self._row_starts) / self._row_sizes
        return rows

    def means(self) -> Powers:
        """Return the whole columns, by column and row. Before any spectrum, that is one silent column."""
        return np.nan_to_num(self._sums[: max(self.count // self.per_column, 1)], posinf=0) / self.per_column


class Spectrogram:
    """Watches a stream of any length in constant memory.

    Its rows are the window's bins, or the bands between `edges_hz`.
    """

    def __init__(self, window_s: float = SPEECH_WINDOW_S, edges_hz: Powers | None = None) -> None:
        self.rate_hz, self.frames = 1, 0
        self._window_s, self._edges_hz = window_s, edges_hz
        self._unused: Audio | None = None
        self._columns = Columns(2)

    def watch(self, reader: Reader, block: Audio) -> None:
        self.rate_hz, size = reader.format.rate_hz, window_size(reader.format.rate_hz, self._window_s)
        if self._unused is None:  # Half a window of silence centres the first column on time zero.
            self._unused = np.zeros((size // 2, block.shape[1]), np.float32)
            self._columns = Columns(size // 2 + 1 if self._edges_hz is None else len(self._edges_hz) - 1)
        self.frames += len(block)
        audio = np.concatenate([self._unused, np.nan_to_num(block, posinf=0, neginf=0)])
        powers = periodograms(audio, size) if len(audio) >= size else np.zeros((0, size // 2 + 1))
        self._unused = audio[len(powers) * size // 2 :]
        if self._edges_hz is not None:
            powers = np.array([band_means(power, self._edges_hz, self.rate_hz) for power in powers])
        self._columns.add(powers)

    def levels_db(self) -> Powers:
        """Return the mean level, by column and row."""
        return decibels(self._columns.means())

    def span_s(self) -> tuple[float, float]:
        """Return where the first column of `levels_db` starts and the last ends."""
        hop_s = window_size(self.rate_hz, self._window_s) / 2 / self.rate_hz if self.frames else self._window_s
        return -hop_s / 2, (len(self.levels_db()) * self._columns.per_column - 0.5) * hop_s


def draw_before_and_after(before: Spectrogram, after: Spectrogram, title: str, path: Path) -> None:
    """Save both spectrograms on one colour scale, with their levels over time beneath, as a PNG."""
    figure = titled_figure(title, 11, 7)
    *panels, level_panel = figure.subplots(3, sharex=True, height_ratios=(3, 3, 1.6))
    seconds, top_db = max(before.frames, 1) / before.rate_hz, before.levels_db().max()
    for panel, spectrogram, name, colour in zip(
        panels, (before, after), ("before", "after"), ("0.6", "tab:purple"), strict=True
    ):
        levels_db = spectrogram.levels_db()
        extent = (0, seconds, 0, before.rate_hz / 2000)
        image = draw_levels(panel, levels_db, extent, top_db - RANGE_DB, top_db)
        panel.set(title=name, ylabel="kHz")
        times_s = np.linspace(0, seconds, len(levels_db))
        level_panel.plot(times_s, decibels(np.mean(10 ** (levels_db / 10), axis=1)), color=colour, label=name, lw=1)
    figure.colorbar(image, ax=panels, label="dB", pad=0.01)
    low_db, high_db = level_panel.get_ylim()
    level_panel.set(xlabel="seconds", ylabel="level, dBFS", ylim=(max(low_db, high_db - RANGE_DB), high_db))
    level_panel.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    save_png(figure, path)


def draw_levels(panel: "Axes", levels_db: Powers, extent: Any, low_db: float, top_db: float) -> Any:
    """Draw levels by column and row, and return the image for a colour bar."""
    return panel.imshow(
        levels_db.T, origin="lower", aspect="auto", extent=extent, cmap="magma", vmin=low_db, vmax=top_db
    )


def titled_figure(title: str, width_inches: float, height_inches: float) -> "Figure":
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width_inches, height_inches), layout="constrained")
    figure.suptitle(title.encode(errors="replace").decode(), parse_math=False)
    return figure


def save_png(figure: "Figure", path: Path) -> None:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # A name may have letters that the font lacks.
        figure.savefig(path, format="png", dpi=110)
