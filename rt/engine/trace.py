"""When each callback began and how long each slot took, for those who ask."""

from sordino.kernels.jit import Ints, Struct
from sordino.kernels.jit.primitives import address_of, monotonic_ns, store_release

STARTED_NS, DURATION_NS, START_FRAME, FRAMES, FIRST_SLOT_NS = range(5)  # The columns of a row.


class Trace(Struct):
    """A ring with a row for each callback. It is off, and reads no clock, while `columns` is 0. [audio-thread]"""

    written: int
    columns: int  # Posted by Python, once it has set `words`.
    words: Ints
    row_start: int
    lap_started_ns: int

    def begin_row(self) -> None:
        self.row_start = self.written * self.columns % len(self.words)
        for column in range(self.columns):
            self.words[self.row_start + column] = 0

    def start_lap(self) -> None:
        self.lap_started_ns = monotonic_ns()

    def end_lap(self, slot: int) -> None:
        """Charge `slot` with the time since the last lap. A schedule may have more slots than there are columns."""
        now_ns = monotonic_ns()
        if FIRST_SLOT_NS + slot < self.columns:
            self.words[self.row_start + FIRST_SLOT_NS + slot] += now_ns - self.lap_started_ns
        self.lap_started_ns = now_ns

    def end_row(self, started_ns: int, duration_ns: int, start_frame: int, frames: int) -> None:
        row = self.words[self.row_start :]
        row[STARTED_NS], row[DURATION_NS], row[START_FRAME], row[FRAMES] = started_ns, duration_ns, start_frame, frames
        store_release(address_of(self, "written"), self.written + 1)
