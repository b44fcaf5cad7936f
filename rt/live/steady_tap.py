"""Taps that stay in step with the input when a new graph brings another delay."""

import threading
from typing import NamedTuple

import numpy as np

from sordino.kernels.effects.ramp import GLIDE_S
from sordino.kernels.jit import Matrix
from sordino.rt.live.tap import Tap


class Splice(NamedTuple):
    start_frame: int
    shift_before: int  # By how many frames the tap is later than it first was.
    shift_after: int


class SteadyTap(Tap):
    """A view of a running tap, read as if its delay were still the first one. Python only. [thread-safe]"""

    def __init__(self, tap: Tap, lag_frames: int, group: list["SteadyTap"]) -> None:
        self.address, self.keep_alive = tap.address, tap.keep_alive
        self.first_lag_frames, self._group = lag_frames, group
        self._splice_frames = round(GLIDE_S * tap.rate_hz)
        self._splices: list[Splice] = []
        self._shift = 0
        self._splicing = threading.RLock()

    def change_lag(self, lag_frames: int, at_frame: int) -> None:
        """Announce that the tap's sound is about to fade to another delay, around that frame of the engine's clock."""
        with self._splicing:
            shift = lag_frames - self.first_lag_frames
            if shift != self._shift:
                start_frame = at_frame - (self._shift + shift + self._splice_frames) // 2
                self._splices.append(Splice(max(start_frame, self._own_end_frame()), self._shift, shift))
                self._shift = shift

    def end_frame(self) -> int:
        """Return how many frames can be read from every tap of the group."""
        return min(tap._own_end_frame() for tap in self._group)

    def _own_end_frame(self) -> int:
        with self._splicing:
            written = super().end_frame()
            end_frame = written - self._shift
            for start_frame, shift, _ in reversed(self._splices):
                end_frame = max(end_frame, start_frame)  # Up to here, nothing of the later delay is needed.
                if written - shift < start_frame + self._splice_frames:
                    end_frame = min(end_frame, written - shift)
            return end_frame

    def read(self, start_frame: int, end_frame: int) -> tuple[Matrix, int]:
        tap = Tap.at(self.address, self.keep_alive)
        with self._splicing:
            ahead = [splice for splice in self._splices if splice.start_frame + self._splice_frames > start_frame]
            shift = ahead[0].shift_before if ahead else self._shift
        audio, gone_frames = tap.read(start_frame + shift, end_frame + shift)
        for splice_frame, _, shift in ahead:
            shares = np.clip((np.arange(start_frame, end_frame) - splice_frame) / self._splice_frames, 0, 1)[:, None]
            audio[:] = (1 - shares) * audio + shares * tap.read(start_frame + shift, end_frame + shift)[0]
        return audio, gone_frames
