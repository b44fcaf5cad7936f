"""The network's frequency axis: 128 cells of one, two or four bins, the widest at the top."""

from sordino.kernels.jit import Floats, f32, kernel

BINS, CELLS = 256, 128
SINGLES, PAIRS, FOURS = 64, 32, 32


@kernel
def to_cells(by_bin: Floats, by_cell: Floats) -> None:
    """Average the bins of each cell."""
    paired, in_fours = by_bin[SINGLES:], by_bin[SINGLES + 2 * PAIRS :]
    for k in range(SINGLES):
        by_cell[k] = by_bin[k]
    for k in range(PAIRS):
        by_cell[SINGLES + k] = f32(0.5) * (paired[2 * k] + paired[2 * k + 1])
    for k in range(FOURS):
        summed = in_fours[4 * k] + in_fours[4 * k + 1] + in_fours[4 * k + 2] + in_fours[4 * k + 3]
        by_cell[SINGLES + PAIRS + k] = f32(0.25) * summed


@kernel
def to_bins(by_cell: Floats, by_bin: Floats) -> None:
    """Give each bin its cell's value."""
    paired, in_fours = by_bin[SINGLES:], by_bin[SINGLES + 2 * PAIRS :]
    for k in range(SINGLES):
        by_bin[k] = by_cell[k]
    for k in range(PAIRS):
        paired[2 * k] = paired[2 * k + 1] = by_cell[SINGLES + k]
    for k in range(FOURS):
        in_fours[4 * k] = in_fours[4 * k + 1] = in_fours[4 * k + 2] = in_fours[4 * k + 3] = by_cell[SINGLES + PAIRS + k]
