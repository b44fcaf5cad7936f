"""Level bars and the spectrum, drawn in characters."""

import functools

import numpy as np
from numpy.typing import NDArray
from rich.text import Text

from sordino.rt.ui.messages import level_text
from sordino.rt.ui.spectra import Powers, band_means, decibels
from sordino.rt.ui.terminal.screen import PLAIN, painted, style_code

EIGHTHS = " ▁▂▃▄▅▆▇█"
METER_FLOOR_DB = -70
LOWEST_HZ, HIGHEST_HZ = 50, 20_000
TICKS_HZ = {100: "100", 300: "300", 1000: "1k", 3000: "3k", 10_000: "10k"}
BOTTOM_DB, TOP_DB = -100, 0
MARGIN = 5
GAP = "   "
INPUT_STYLE, OUTPUT_STYLE, NOISE_STYLE = "grey42", "green3", "bold yellow"
# A cell of the spectrum is a style and a glyph.
STYLES = (
    INPUT_STYLE,
    OUTPUT_STYLE,
    f"{OUTPUT_STYLE} on {INPUT_STYLE}",
    NOISE_STYLE,
    f"{NOISE_STYLE} on {INPUT_STYLE}",
    f"{NOISE_STYLE} on {OUTPUT_STYLE}",
)
GLYPHS = EIGHTHS + "─"


def level_bar(peak_db: float, width: int, *, is_dim: bool = False) -> str:
    cells = max(width - 10, 1)
    lit = round(cells * min(max(1 - peak_db / METER_FLOOR_DB, 0), 1))
    style = ("red" if peak_db > -1 else OUTPUT_STYLE) + " dim" * is_dim
    return (
        f"{style_code(style)}{'━' * lit}{style_code(INPUT_STYLE)}{'─' * (cells - lit)}{PLAIN}{level_text(peak_db):>10}"
    )


@functools.lru_cache(1)
def hint_lines(hints: tuple[tuple[str, str], ...], width: int) -> list[str]:
    """List what the keys do, and never part a key from its hint."""
    lines: list[Text] = []
    for key, hint in hints:
        entry = Text.assemble((key, "bold"), " ", hint)
        entry.highlight_words(["ON"], "reverse bold")
        if lines and lines[-1].cell_len + len(GAP) + entry.cell_len <= width:
            lines[-1] = Text.assemble(lines[-1], GAP, entry)
        else:
            lines.append(entry)
    return [painted(line, width) for line in lines]


def spectrum(source: Powers, output: Powers, noise: Powers | None, rate_hz: float, width: int, rows: int) -> list[str]:
    """Draw power spectra, each of evenly spaced bins up to half the rate, on a logarithmic frequency axis."""
    edges_hz, labels, footer = _axes(rate_hz, width, rows, noise is not None)
    means = [band_means(powers, edges_hz, rate_hz) for powers in (source, output, noise) if powers is not None]
    eighths = np.floor((decibels(np.array(means)) - BOTTOM_DB) * (8 * rows / (TOP_DB - BOTTOM_DB))).astype(int)
    above = eighths[:, None] - 8 * np.arange(rows)[::-1, None]  # How far each reaches above each cell's bottom.
    fills = np.minimum(np.maximum(above[:2], 0), 8)
    has_noise = 0 if noise is None else (above[2] >> 3 == 0).view(np.uint8)
    styles, glyphs = _cells()[:, has_noise, fills[0], fills[1]]
    restyles = np.ones(styles.shape, bool)
    restyles[:, 1:] = styles[:, 1:] != styles[:, :-1]
    codes = (glyphs + len(GLYPHS) * (styles + 1) * restyles).tobytes().decode("ascii")
    texts, columns = _cell_texts(), styles.shape[1]
    lines = [label + codes[row * columns :][:columns].translate(texts) + PLAIN for row, label in enumerate(labels)]
    return [*lines, *footer]


@functools.cache
def _cells() -> NDArray[np.uint8]:
    """Return the style and the glyph, by whether a cell has the noise floor, and its eighths of input and output."""

    def cell(has_noise: bool, source: int, output: int) -> tuple[int, int]:
        if has_noise:
            behind = f" on {OUTPUT_STYLE}" if output >= 4 else f" on {INPUT_STYLE}" if source >= 4 else ""
            return STYLES.index(NOISE_STYLE + behind), len(EIGHTHS)
        if output:
            return STYLES.index(OUTPUT_STYLE + f" on {INPUT_STYLE}" * (source == 8)), output
        return STYLES.index(INPUT_STYLE), source

    shape = (2, len(EIGHTHS), len(EIGHTHS))
    return np.array(np.vectorize(cell)(*np.indices(shape)), np.uint8)


@functools.cache
def _cell_texts() -> list[str]:
    """Each glyph alone, and then with each style's code before it."""
    return [code + glyph for code in ("", *map(style_code, STYLES)) for glyph in GLYPHS]


@functools.lru_cache(1)
def _axes(rate_hz: float, width: int, rows: int, has_noise: bool) -> tuple[Powers, list[str], list[str]]:
    """Return the edges of the columns, each row's label from the top, and the lines below."""
    edges_hz = np.geomspace(LOWEST_HZ, min(HIGHEST_HZ, rate_hz / 2), max(width - MARGIN, 1) + 1)
    levels_db = TOP_DB - (np.arange(rows) + 0.5) * (TOP_DB - BOTTOM_DB) / rows
    labels = [f"{level_db:.0f} " * (row % 2 == 0) for row, level_db in enumerate(levels_db)]
    axis = "Hz".rjust(MARGIN - 1)
    for tick_hz, label in TICKS_HZ.items():
        if tick_hz < edges_hz[-1]:
            axis = axis.ljust(MARGIN + int(np.searchsorted(edges_hz, tick_hz)) - 1) + label
    legend = Text.assemble(" " * MARGIN, ("█", INPUT_STYLE), " input  ", ("█", OUTPUT_STYLE), " output  ")
    if has_noise:
        legend += Text.assemble(("─", NOISE_STYLE), " noise floor")
    footer = [painted(line, width) for line in (Text(axis, "dim"), legend)]
    return edges_hz, [style_code("dim") + label.rjust(MARGIN) for label in labels], footer
