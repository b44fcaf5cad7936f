"""The readings that the terminal view and `sordino status` share."""

import math
import time

from sordino.rt.live.tap import Tap

PEAK_S = 0.15
SILENCE = 1e-10


def peak_db(tap: Tap, seconds: float = PEAK_S) -> float:
    """Silence reads -200."""
    return 20 * math.log10(max(float(abs(tap.latest(int(seconds * tap.rate_hz))).max()), SILENCE))


class CpuMeter:
    """The whole process's share of one core, as `top` shows it."""

    def __init__(self) -> None:
        self._wall_s, self._cpu_s = time.perf_counter(), time.process_time()

    def read_percent(self) -> float:
        """Return the share since the last reading."""
        wall_s, cpu_s = self._wall_s, self._cpu_s
        self._wall_s, self._cpu_s = time.perf_counter(), time.process_time()
        return 100 * (self._cpu_s - cpu_s) / (self._wall_s - wall_s)
