"""What the loudspeakers play, on its way from the default output's monitor to the engine's side input."""

import numpy as np

from sordino.kernels.jit import Floats, Struct
from sordino.kernels.jit.primitives import address_of, copy, floats_at
from sordino.rt.base.limits import MAX_DEVICE_BLOCK_FRAMES
from sordino.rt.engine.callback import Engine
from sordino.rt.engine.node import SAMPLE_BYTES

QUEUE_FRAMES = 4 * MAX_DEVICE_BLOCK_FRAMES


class Reference(Struct):
    """A short queue, since the monitor's block may come before or after the microphone's. [audio-thread]"""

    samples: Floats  # Interleaved. It is empty in a run without a side input.
    count: int

    def put(self, source: int, count: int) -> None:
        if self.count + count > len(self.samples):
            self.count = 0
        if count <= len(self.samples):
            copy(floats_at(source, count), self.samples[self.count :])
            self.count += count

    def drop(self, count: int) -> None:
        copy(self.samples[count : self.count], self.samples)
        self.count -= count

    def run(self, engine: Engine, source: int, sink: int, frames: int, slack_frames: int) -> None:
        """Run the engine with the oldest waiting frames on its side input, or with silence if too few are there.

        No more than `slack_frames` may stay behind: they will be that late, and an echo must not precede its cause.
        """
        channels = len(engine.sides)
        if self.count > (slack_frames + frames) * channels:
            self.drop(self.count - frames * channels)
        is_ready = self.count >= frames * channels
        for channel in range(channels):
            engine.sides[channel] = address_of(self.samples) + SAMPLE_BYTES * channel if is_ready else 0
        engine.side_stride = channels if len(self.samples) else 0
        engine.run_interleaved(source, sink, frames)
        if is_ready:
            self.drop(frames * channels)


def new_reference(channels: int, *, is_used: bool) -> Reference:
    return Reference(samples=np.zeros(is_used * QUEUE_FRAMES * channels))
