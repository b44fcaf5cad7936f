"""Notes over spectrograms: the pictures of a separation and of a transcription."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sordino.rt.music.alignment import Alignment
from sordino.rt.music.score import Score
from sordino.rt.ui.pictures.bars import draw_bars
from sordino.rt.ui.pictures.spectrogram import Spectrogram, draw_levels, save_png, titled_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LOWEST_PITCH, HIGHEST_PITCH = 21, 117  # The piano's lowest key, and 7 kHz.
ROWS_PER_SEMITONE = 3
WINDOW_S = 0.09  # Tells a cello's harmonics apart.
RANGE_DB = 60
MOST_PANELS_IN_A_COLUMN = 11
ALIGNMENT_ROWS = 2
NOTE_COLOUR = "cyan"


def pitch_spectrogram() -> Spectrogram:
    """Return a spectrogram whose rows are evenly spaced in pitch."""
    pitches = np.linspace(LOWEST_PITCH, HIGHEST_PITCH, (HIGHEST_PITCH - LOWEST_PITCH) * ROWS_PER_SEMITONE + 1)
    return Spectrogram(WINDOW_S, 440 * 2 ** ((pitches - 69) / 12))


def draw_stems(
    spectrograms: dict[str, Spectrogram], score: Score, title: str, path: Path, alignment: Alignment | None = None
) -> None:
    """Save a panel for each part of `score` and one for the residual, on one colour scale, as a PNG.

    An `alignment` is drawn above them.
    """
    columns = math.ceil(len(spectrograms) / MOST_PANELS_IN_A_COLUMN)
    rows = math.ceil(len(spectrograms) / columns)
    above = ALIGNMENT_ROWS if alignment else 0
    figure = titled_figure(title, 4 + 7 * columns, 0.8 + 2 * (above + rows))
    grid = figure.add_gridspec(above + rows, columns)
    top_db = max(spectrogram.levels_db().max() for spectrogram in spectrograms.values())
    for part, (name, spectrogram) in enumerate(spectrograms.items()):
        panel = figure.add_subplot(grid[above * columns + part])
        image = draw_notes_over(panel, spectrogram, score.notes[score.notes["part"] == part], top_db, semitones=3)
        panel.set_title(name, loc="left", fontsize=10, parse_math=False)
    figure.supxlabel("seconds", fontsize=10)
    figure.colorbar(image, ax=figure.axes, label="dB", pad=0.01, aspect=12 * rows)
    if alignment:
        draw_bars(figure.add_subplot(grid[:above, :]), alignment, spectrogram.span_s())
    save_png(figure, path)


def draw_notes_over(
    panel: "Axes", spectrogram: Spectrogram, notes: NDArray[np.void], top_db: float, *, semitones: float
) -> Any:
    """Draw a `pitch_spectrogram`, and a frame so many `semitones` high around each note."""
    from matplotlib.collections import PolyCollection
    from matplotlib.patheffects import withStroke

    start_s, end_s = spectrogram.span_s()
    extent = start_s, end_s, LOWEST_PITCH, HIGHEST_PITCH
    image = draw_levels(panel, spectrogram.levels_db(), extent, top_db - RANGE_DB, top_db)
    corners = list(_boxes(notes[notes["start_s"] < end_s], semitones))
    boxes = PolyCollection(corners, facecolors="none", edgecolors=NOTE_COLOUR, linewidths=0.8)
    boxes.set_path_effects([withStroke(linewidth=1.9, foreground="black")])  # Cyan alone is lost on a loud partial.
    panel.add_collection(boxes, autolim=False)
    octaves = range(1, 9)
    panel.set_yticks([12 * (octave + 1) for octave in octaves], [f"C{octave}" for octave in octaves], fontsize=8)
    return image


def _boxes(notes: NDArray[np.void], semitones: float) -> NDArray[np.float64]:
    """Return the corners of a frame around each fundamental. Drums have none, and lie along the bottom."""
    pitches = np.where(notes["is_drum"], LOWEST_PITCH + 2, notes["pitch"])
    times_s = np.stack([notes["start_s"], notes["end_s"], notes["end_s"], notes["start_s"]], axis=1)
    return np.stack([times_s, pitches[:, None] + semitones * np.array([-0.5, -0.5, 0.5, 0.5])], axis=2)


def draw_piano_roll(spectrogram: Spectrogram, score: Score, title: str, path: Path) -> None:
    """Save every note of `score` over a `pitch_spectrogram`, as a PNG."""
    figure = titled_figure(title, 14, 8)
    panel = figure.add_subplot(xlabel="seconds")
    image = draw_notes_over(panel, spectrogram, score.notes, spectrogram.levels_db().max(), semitones=1)
    figure.colorbar(image, label="dB", pad=0.01, aspect=40)
    save_png(figure, path)
