"""The `limiter` plugin, and its use on the way into a file, so that no sample is clipped in silence."""

import math
from collections.abc import Iterable

from sordino.kernels.effects.delay import DelayLine
from sordino.kernels.effects.limiter import LimiterGain
from sordino.kernels.effects.ramp import Ramp
from sordino.kernels.jit import Arena, f32
from sordino.kernels.units import amplitude_of, pole_of
from sordino.rt.base.remarks import remark
from sordino.rt.contract.parameters import number
from sordino.rt.contract.plugin import Block, Plugin
from sordino.rt.graphs.chain import Chain
from sordino.rt.io.audiofile.formats import Audio, AudioFormat, Writer


class Limiter(Plugin):
    """Keep every sample under a ceiling. Audio that stays under it passes bit for bit; channels share the gain."""

    ceiling_db: float = number(-1, -60, 0, "dB", "the highest sample peak, relative to full scale")
    release_ms: float = number(60, 1, 2000, "ms", "how fast the level comes back")
    lookahead_ms: float = number(1.5, 0.1, 10, "ms", "the attack time, which is also the delay", live=False)

    ceiling: Ramp
    gain: LimiterGain
    delay: DelayLine
    highest_over: float  # The highest peak that needed limiting; the host reports it.

    def layout(self, arena: Arena) -> None:
        self.latency_frames = max(round(self.lookahead_ms * self.rate_hz / 1000), 1)
        self.gain.layout(arena, self.latency_frames)
        self.delay.layout(arena, self.channels, self.latency_frames)

    def init(self) -> None:
        self.ceiling.init(amplitude_of(self.ceiling_db), self.rate_hz)

    def process(self, block: Block) -> None:
        self.ceiling.aim(amplitude_of(self.ceiling_db))
        resting_ceiling, overs = f32(self.ceiling.value), 0
        for channel in range(self.channels):
            source = block.input(channel)
            self.delay.process(channel, source, block.output(channel))
            for frame in range(len(source)):
                overs += abs(source[frame]) > resting_ceiling
        if overs or self.ceiling.steps_left or not self.gain.is_idle():
            self.limit(block)

    def limit(self, block: Block) -> None:
        release_pole = pole_of(self.release_ms / 1000, 1 / self.rate_hz)
        for frame in range(block.frames):
            peak, ceiling = f32(0), f32(self.ceiling.advance())
            for channel in range(self.channels):
                peak = max(peak, abs(block.input(channel)[frame]))
            if peak > ceiling:
                self.highest_over = max(self.highest_over, peak)
            gain = self.gain.step(peak, ceiling, release_pole)
            for channel in range(self.channels):
                block.output(channel)[frame] *= gain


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
