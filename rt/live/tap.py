"""How audio leaves the audio thread, for meters and recordings."""

import numpy as np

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
