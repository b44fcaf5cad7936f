"""How audio leaves the audio thread, for meters and recordings."""

import threading
from typing import NamedTuple

import numpy as np

from sordino.kernels.effects.ramp import GLIDE_S
from sordino.kernels.jit import Arena, Matrix
from sordino.kernels.jit.primitives import address_of, copy, store_release
from sordino.rt.base.limits import BLOCK_FRAMES
from sordino.rt.contract.parameters import number
from sordino.rt.contract.plugin import Block, Plugin
from sordino.rt.engine.callback import acquired


class Tap(Plugin):
    """Keep the latest audio in a ring. The audio thread never waits: a reader that falls behind loses the oldest."""

    audio_outputs = ()

    seconds: float = number(1, 0, 60, "s", live=False)

    written: int
    rings: Matrix

    def layout(self, arena: Arena) -> None:
        self.rings = arena.matrix(self.channels, int(self.seconds * self.rate_hz) + 2 * BLOCK_FRAMES)

    def process(self, block: Block) -> None:
        ring_frames = self.rings.shape[1]
        position = self.written % ring_frames
        for channel in range(self.channels):
            copy(block.input(channel), self.rings[channel][position:])
            copy(block.input(channel)[ring_frames - position :], self.rings[channel])
        store_release(address_of(self, "written"), self.written + block.frames)

    def end_frame(self) -> int:
        """Return how many frames have passed. [thread-safe]"""
        return acquired(self, "written")

    def read(self, start_frame: int, end_frame: int) -> tuple[Matrix, int]:
        """Return these past frames, shaped (frames, channels), and how many of them are gone and read as silence."""
        rings = self.rings
        audio = np.ascontiguousarray(rings.take(np.arange(start_frame, end_frame), axis=1, mode="wrap").T)
        oldest_frame = max(self.end_frame() + BLOCK_FRAMES - rings.shape[1], 0)  # A block may be under way.
        gone_frames = min(max(oldest_frame - start_frame, 0), len(audio))
        audio[:gone_frames] = 0
        return audio, gone_frames

    def latest(self, frames: int) -> Matrix:
        end_frame = self.end_frame()
        return self.read(end_frame - frames, end_frame)[0]


class Splice(NamedTuple):
    start_frame: int
    shift_before: int  # By how many frames the tap is later than it first was.
    shift_after: int


class SteadyTap(Tap):
    """A view of a running tap, read as if no new graph had changed its delay. Python only. [thread-safe]"""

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
