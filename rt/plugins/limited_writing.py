"""Audio on its way into a file, with no sample clipped in silence."""

import math
from collections.abc import Iterable

from sordino.rt.base.remarks import remark
from sordino.rt.graphs.chain import Chain
from sordino.rt.io.audiofile.formats import Audio, AudioFormat, Writer
from sordino.rt.plugins.limiter import Limiter


def write_all(blocks: Iterable[Audio], writer: Writer, format: AudioFormat, name: object) -> None:
    """Write `blocks`, limited if the file cannot hold what passes full scale."""
    if writer.holds_overs:
        for block in blocks:
            writer.write(block)
        return
    stream = Chain(Limiter(ceiling_db=0)).open(format.rate_hz, format.channels)
    for block in stream.aligned(blocks):
        writer.write(block)
    over_db = 20 * math.log10(max(stream.state_of(Limiter).highest_over, 1))
    # Less than this is rounding in a signal that touches full scale, which nobody needs to hear about.
    if over_db >= 0.005:
        remark(f"{name}: peaks up to {over_db:.2f} dB over full scale were limited; lower the level to avoid that")
