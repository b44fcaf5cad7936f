"""Steps over all the channels of a block, which the effects share. [audio-thread]"""

from sordino.kernels.effects.filter import GlidingFilter
from sordino.kernels.jit import Floats, kernel
from sordino.kernels.jit.primitives import copy
from sordino.rt.plugin import Block


@kernel
def pass_through(block: Block, channels: int) -> None:
    for channel in range(channels):
        copy(block.input(channel), block.output(channel))


@kernel
def filter_outputs(block: Block, channels: int, band: GlidingFilter) -> None:
    """Filter the outputs in place: frame by frame while the filter glides, and the rest at once."""
    start = 0
    while start < block.frames:
        end = block.frames
        if band.steps_left():
            band.advance()
            end = start + 1
        for channel in range(channels):
            samples = block.output(channel)[start:end]
            band.process(channel, samples, samples)
        start = end


@kernel
def scale_outputs(block: Block, channels: int, start: int, gains: Floats) -> None:
    for channel in range(channels):
        samples = block.output(channel)[start:]
        for frame in range(len(gains)):
            samples[frame] *= gains[frame]
