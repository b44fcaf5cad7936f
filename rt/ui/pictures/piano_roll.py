"""The picture of a transcription: a piano roll over the spectrogram."""

from pathlib import Path

from sordino.rt.music.score import Score
from sordino.rt.ui.pictures.spectrogram import Spectrogram, save_png, titled_figure
from sordino.rt.ui.pictures.stems import draw_notes_over


def draw_piano_roll(spectrogram: Spectrogram, score: Score, title: str, path: Path) -> None:
    """Save every note of `score` over a `pitch_spectrogram`, as a PNG."""
    figure = titled_figure(title, 14, 8)
    panel = figure.add_subplot(xlabel="seconds")
    image = draw_notes_over(panel, spectrogram, score.notes, spectrogram.levels_db().max(), semitones=1)
    figure.colorbar(image, label="dB", pad=0.01, aspect=40)
    save_png(figure, path)
