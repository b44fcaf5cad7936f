"""A MIDI file's ticks as seconds and bars."""

import math
from operator import itemgetter

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sordino.rt.base.limits import MAX_BARS
from sordino.rt.io.midi.smf import Malformed, MidiFile

DEFAULT_TEMPO_US = 500_000
DEFAULT_BAR_QUARTERS = 4.0
DROP_FRAME, DROP_FRAME_HZ = 29, 30_000 / 1001


class TempoMap:
    """The tempos and metres of all tracks. In a file that counts SMPTE frames, they only place the bars."""

    def __init__(self, file: MidiFile) -> None:
        tempos = sorted((tempo for track in file.tracks for tempo in track.tempos_us), key=itemgetter(0))
        self._ticks, tempos_us = np.array([(0, DEFAULT_TEMPO_US), *tempos], float).T
        if file.division > 0:
            self._tick_s = tempos_us / 1e6 / file.division
        else:
            frames, ticks_per_frame = -(file.division >> 8), file.division & 0xFF
            frame_hz = DROP_FRAME_HZ if frames == DROP_FRAME else frames
            self._tick_s = np.full(len(tempos_us), 1 / (frame_hz * ticks_per_frame))
        self._tick_quarters = self._tick_s / (tempos_us / 1e6)
        metres = sorted((metre for track in file.tracks for metre in track.bar_quarters), key=itemgetter(0))
        self._metres = dict([(0, DEFAULT_BAR_QUARTERS), *metres])

    def seconds(self, ticks: ArrayLike) -> NDArray[np.float64]:
        return _integral(self._ticks, self._tick_s, ticks)

    def bar_starts_s(self, end_s: float) -> NDArray[np.float64]:
        """Return when the bars before `end_s` start. A time signature starts a new one."""
        starts_s = self.seconds(self._ticks)
        end = float(_integral(starts_s, self._tick_quarters / self._tick_s, end_s))
        changes = np.minimum(self._quarters(list(self._metres)), end).tolist()
        bars = [0.0]
        for first, last, quarters in zip(changes, [*changes[1:], end], self._metres.values(), strict=True):
            count = math.ceil(round((last - first) / quarters, 6))
            if len(bars) + count > MAX_BARS + 1:
                raise Malformed(f"has more than {MAX_BARS} bars")
            bars += (first + quarters * bar for bar in range(count))
        # By way of whole ticks, so that a note on a bar line has exactly the bar's time.
        return self.seconds(np.rint(_integral(self._quarters(self._ticks), 1 / self._tick_quarters, bars[1:] or bars)))

    def _quarters(self, ticks: ArrayLike) -> NDArray[np.float64]:
        return _integral(self._ticks, self._tick_quarters, ticks)


def _integral(edges: NDArray[np.float64], slopes: NDArray[np.float64], points: ArrayLike) -> NDArray[np.float64]:
    """Integrate, from 0 to each of `points`, the step function that takes each slope from its edge on."""
    at_edges = np.concatenate([[0], np.cumsum(np.diff(edges) * slopes[:-1])])
    steps = np.searchsorted(edges, np.asarray(points), "right") - 1
    return np.asarray(at_edges[steps] + (np.asarray(points) - edges[steps]) * slopes[steps])
