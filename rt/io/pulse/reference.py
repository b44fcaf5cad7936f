"""What the loudspeakers play, on its way from the default output's monitor to the engine's side input."""

import numpy as np

from sordino.kernels.jit import Floats, Struct
from sordino.kernels.jit.primitives import address_of, copy, floats_at
from sordino.rt.base.limits import MAX_DEVICE_BLOCK_FRAMES
from sordino.rt.engine.callback import Engine
from sordino.rt.engine.node import SAMPLE_BYTES

QUEUE_FRAMES = 4 * MAX_DEVICE_BLOCK_FRAMES
WATCH_S = 0.5


class Reference(Struct):
    """A queue, since the monitor's blocks come at other times than the microphone's, or in bursts. [audio-thread]

    Each gap or cut moves the echo, and the canceller must find it again. So only frames that have been spare for
    all of `WATCH_S` are cut: they make the reference late, and an echo must not precede its cause.
    """

    samples: Floats  # Interleaved. It is empty in a run without a side input.
    count: int  # This and the rest count samples.
    watch_length: int
    unwatched: int
    least_spare: int

    def restart(self) -> None:
        """What gathers before the microphone's first block is cut at once. [main-thread]"""
        self.count, self.unwatched, self.least_spare = 0, 0, len(self.samples)

    def put(self, source: int, count: int) -> None:
        if self.count + count > len(self.samples):
            self.count = 0
        if count <= len(self.samples):
            copy(floats_at(source, count), self.samples[self.count :])
            self.count += count

    def drop(self, count: int) -> None:
        copy(self.samples[count : self.count], self.samples)
        self.count -= count

    def trim(self, wanted: int, slack: int) -> None:
        self.least_spare = min(self.least_spare, self.count - wanted)
        self.unwatched -= wanted
        if self.unwatched <= 0:
            if self.least_spare > slack:
                self.drop(self.least_spare)
            self.unwatched, self.least_spare = self.watch_length, len(self.samples)

    def run(self, engine: Engine, source: int, sink: int, frames: int, slack_frames: int) -> None:
        """Run the engine with the oldest waiting frames on its side input, or with silence if too few are there."""
        channels = len(engine.sides)
        self.trim(frames * channels, slack_frames * channels)
        is_ready = self.count >= frames * channels
        for channel in range(channels):
            engine.sides[channel] = address_of(self.samples) + SAMPLE_BYTES * channel if is_ready else 0
        engine.side_stride = channels if len(self.samples) else 0
        engine.run_interleaved(source, sink, frames)
        if is_ready:
            self.drop(frames * channels)


def new_reference(rate_hz: int, channels: int, *, is_used: bool) -> Reference:
    return Reference(
        samples=np.zeros(is_used * QUEUE_FRAMES * channels), watch_length=int(WATCH_S * rate_hz) * channels
    )
