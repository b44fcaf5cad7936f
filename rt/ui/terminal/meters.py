"""Level bars and the spectrum, drawn in characters."""

import numpy as np
from rich.text import Text

from sordino.rt.ui.spectra import Powers, band_means, decibels, level_text

EIGHTHS = " ▁▂▃▄▅▆▇█"
METER_FLOOR_DB = -70
LOWEST_HZ, HIGHEST_HZ = 50, 20_000
TICKS_HZ = {100: "100", 300: "300", 1000: "1k", 3000: "3k", 10_000: "10k"}
BOTTOM_DB, TOP_DB = -100, 0
MARGIN = 5
GAP = "   "
INPUT_STYLE, OUTPUT_STYLE, NOISE_STYLE = "grey42", "green3", "bold yellow"


def level_bar(label: Text, peak_db: float, width: int) -> Text:
    cells = max(width - label.cell_len - 10, 1)
    lit = round(float(np.interp(peak_db, (METER_FLOOR_DB, 0), (0, cells))))
    style = "red" if peak_db > -1 else OUTPUT_STYLE
    bar = ("━" * lit, style), ("─" * (cells - lit), INPUT_STYLE)
    return Text.assemble(label, *bar, level_text(peak_db).rjust(10))


def hint_lines(hints: dict[str, str], width: int) -> list[Text]:
    """List what the keys do, and never part a key from its hint."""
    lines: list[Text] = []
    for key, hint in hints.items():
        entry = Text.assemble((key, "bold"), " ", hint)
        entry.highlight_words(["ON"], "reverse bold")
        if lines and lines[-1].cell_len + len(GAP) + entry.cell_len <= width:
            lines[-1] = Text.assemble(lines[-1], GAP, entry)
        else:
            lines.append(entry)
    return lines


def spectrum(source: Powers, output: Powers, noise: Powers | None, rate_hz: float, width: int, rows: int) -> list[Text]:
    """Draw power spectra, each of evenly spaced bins up to half the rate, on a logarithmic frequency axis."""
    edges_hz = np.geomspace(LOWEST_HZ, min(HIGHEST_HZ, rate_hz / 2), max(width - MARGIN, 1) + 1)

    def heights(powers: Powers) -> Powers:
        return (decibels(band_means(powers, edges_hz, rate_hz)) - BOTTOM_DB) / (TOP_DB - BOTTOM_DB) * rows

    noise_heights = np.full(len(edges_hz) - 1, -1.0) if noise is None else heights(noise)
    columns = list(zip(heights(source), heights(output), noise_heights, strict=True))
    lines = []
    for row in reversed(range(rows)):
        level_db = BOTTOM_DB + (row + 0.5) * (TOP_DB - BOTTOM_DB) / rows
        label = f"{level_db:.0f} " if (rows - row) % 2 else ""
        cells = (_cell(*(height - row for height in column)) for column in columns)
        lines.append(Text.assemble((label.rjust(MARGIN), "dim"), *cells))
    axis = "Hz".rjust(MARGIN - 1)
    for tick_hz, label in TICKS_HZ.items():
        if tick_hz < edges_hz[-1]:
            axis = axis.ljust(MARGIN + int(np.searchsorted(edges_hz, tick_hz)) - 1) + label
    legend = Text.assemble(" " * MARGIN, ("█", INPUT_STYLE), " input  ", ("█", OUTPUT_STYLE), " output  ")
    if noise is not None:
        legend += Text.assemble(("─", NOISE_STYLE), " noise floor")
    return [*lines, Text(axis, "dim"), legend]


def _cell(source: float, output: float, noise: float) -> tuple[str, str]:
    """Take heights in rows above this cell's bottom."""
    if 0 <= noise < 1:
        behind = f" on {OUTPUT_STYLE}" if output > 0.5 else f" on {INPUT_STYLE}" if source > 0.5 else ""
        return "─", NOISE_STYLE + behind
    if output >= 1 / 8:
        return EIGHTHS[min(int(8 * output), 8)], OUTPUT_STYLE + (f" on {INPUT_STYLE}" if source >= 1 else "")
    return EIGHTHS[min(max(int(8 * source), 0), 8)], INPUT_STYLE
