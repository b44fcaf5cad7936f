"""How far a noise estimate lies from the noise itself, by the measures of Taghia and others (ICASSP 2011).

The error is e = 10 log10(reference / estimate). The paper's variance may be that of e or of |e|; ours is that of e.
"""

import math

from sordino.kernels.jit import Floats, Matrix, Struct, f32
from sordino.kernels.noise.trackers.tracker import LEAST_POWER
from sordino.kernels.spectral.fastmath import fast_log
from sordino.kernels.vectors import fill, total

REFERENCE_POLE = f32(0.9)  # Per frame.
TILE_BINS, TILE_FRAMES = 10, 15
DB_PER_LOG = f32(10 / math.log(10))


class Reference(Struct):
    powers: Matrix  # The periodogram of the noise alone, a row a frame.

    def smooth(self) -> None:
        """Turn the periodogram into the reference, in place."""
        for frame in range(1, len(self.powers)):
            last, power = self.powers[frame - 1], self.powers[frame]
            for k in range(len(power)):
                power[k] = max(power[k] + REFERENCE_POLE * (last[k] - power[k]), LEAST_POWER)


class LogError(Struct):
    """Sums over all bins but the first and the last. Tiles that the edges cut short add no variance."""

    reference: Matrix
    estimates: Matrix
    errors_db: Floats  # This and the next three have a value for each scored bin.
    sizes_db: Floats  # Sums over the frames of one row of tiles: of |e|, ...
    sums_db: Floats  # ... of e ...
    squares_db2: Floats  # ... and of its square.
    size_sum_db: float
    signed_sum_db: float
    variance_sum_db2: float
    tiles: int

    def add_all(self) -> None:
        frames = len(self.estimates)
        for start in range(0, frames, TILE_FRAMES):
            fill(self.sizes_db, f32(0))
            fill(self.sums_db, f32(0))
            fill(self.squares_db2, f32(0))
            for frame in range(start, min(start + TILE_FRAMES, frames)):
                self.add_frame(self.reference[frame][1:], self.estimates[frame][1:])
            self.size_sum_db += total(self.sizes_db)
            self.signed_sum_db += total(self.sums_db)
            if start + TILE_FRAMES <= frames:
                self.add_tiles()

    def add_frame(self, reference: Floats, estimate: Floats) -> None:
        errors, sizes, sums, squares = self.errors_db, self.sizes_db, self.sums_db, self.squares_db2
        for k in range(len(errors)):
            errors[k] = DB_PER_LOG * fast_log(reference[k] / (estimate[k] + LEAST_POWER))
        for k in range(len(errors)):
            sizes[k] += abs(errors[k])
            sums[k] += errors[k]
            squares[k] += errors[k] * errors[k]

    def add_tiles(self) -> None:
        cells = TILE_BINS * TILE_FRAMES
        for k in range(0, len(self.sums_db) - TILE_BINS + 1, TILE_BINS):
            mean_db = total(self.sums_db[k : k + TILE_BINS]) / cells
            self.variance_sum_db2 += max(total(self.squares_db2[k : k + TILE_BINS]) / cells - mean_db * mean_db, 0.0)
            self.tiles += 1
