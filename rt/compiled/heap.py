"""Memory for the host's own structs, whose `layout` Python runs as written. An exported library compiles the same."""

import numpy as np

from sordino.kernels.jit import Arena, Floats, Ints, Matrix
from sordino.kernels.jit.struct import allocate


class Heap(Arena):
    """An arena whose arrays exist at once, zeroed, and live as long as the struct that holds them. [main-thread]"""

    def floats(self, size: int) -> Floats:
        return allocate(4 * size).view(np.float32)

    def ints(self, size: int) -> Ints:
        return allocate(8 * size).view(np.int64)

    def matrix(self, rows: int, columns: int) -> Matrix:
        return self.floats(rows * columns).reshape(rows, columns)


HEAP = Heap()
