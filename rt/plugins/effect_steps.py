"""Steps over all the channels of a block, which the effects share. [audio-thread]"""

from sordino.kernels.effects.filter import GlidingFilter
from sordino.kernels.jit import Floats, kernel
from sordino.kernels.jit.primitives import copy
from sordino.rt.contract.plugin import Block


@kernel
def pass_through(block: Block, channels: int) -> None:
    for channel in range(channels):
        copy(block.input(channel), block.output(channel))


@kernel
def filter_outputs(block: Block, channels: int, band: GlidingFilter, start: int, end: int) -> None:
    """Filter these frames of the outputs in place: one by one while the filter glides, and the rest at once."""
    while start < end:
        stop = end
        if band.steps_left():
            band.advance()
            stop = start + 1
        for channel in range(channels):
            band.process(channel, block.output(channel)[start:stop])
        start = stop


@kernel
def filter_outputs_twice(block: Block, channels: int, first: GlidingFilter, second: GlidingFilter) -> None:
    """Filter the outputs by two filters: in one pass, from the frame on at which both are steady and not flat."""
    gliding_frames = min(max(first.steps_left(), second.steps_left()), block.frames)
    for band in (first, second):
        filter_outputs(block, channels, band, 0, gliding_frames)
    if first.is_flat() or second.is_flat():
        for band in (first, second):
            filter_outputs(block, channels, band, gliding_frames, block.frames)
    else:
        for channel in range(channels):
            first.filter.process_before(second.filter, channel, block.output(channel)[gliding_frames:])


@kernel
def scale_outputs(block: Block, channels: int, start: int, gains: Floats) -> None:
    for channel in range(channels):
        samples = block.output(channel)[start:]
        for frame in range(len(gains)):
            samples[frame] *= gains[frame]
