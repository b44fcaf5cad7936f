"""The `loudness` plugin."""

from sordino.kernels.effects.delay import DelayLine
from sordino.kernels.effects.leveller import Leveller
from sordino.kernels.effects.limiter import LimiterGain
from sordino.kernels.effects.ramp import Ramp
from sordino.kernels.effects.true_peak import MARGIN_DB, TAPS, TruePeak
from sordino.kernels.jit import Arena, Floats, f32
from sordino.kernels.units import amplitude_of, pole_of
from sordino.kernels.vectors import fill
from sordino.rt.base.limits import BLOCK_FRAMES
from sordino.rt.contract.parameters import number
from sordino.rt.contract.plugin import Block, Plugin
from sordino.rt.plugins.effect_steps import scale_outputs

ATTACK_S, RELEASE_S = 0.0015, 0.03


class Loudness(Plugin):
    """Bring speech to a loudness in LUFS, with its true peak under a ceiling. Pauses and noise raise no gain."""

    target_lufs: float = number(-16, -40, -5, "LUFS", "the loudness to reach")
    ceiling_db: float = number(-1, -20, 0, "dB", "the highest true peak, relative to full scale")
    max_gain_db: float = number(36, 0, 60, "dB", "the most that a quiet sound is raised by")
    memory_s: float = number(10, 1, 600, "s", "how much of the programme the loudness is taken over", live=False)

    leveller: Leveller
    true_peak: TruePeak
    ceiling: Ramp
    limiter: LimiterGain
    delay: DelayLine
    levelled: Floats
    peaks: Floats

    def layout(self, arena: Arena) -> None:
        attack_frames = max(round(ATTACK_S * self.rate_hz), TAPS)
        self.latency_frames = attack_frames + TAPS
        self.leveller.layout(arena, self.channels, self.rate_hz, self.memory_s)
        self.true_peak.layout(arena, self.channels, BLOCK_FRAMES)
        self.limiter.layout(arena, attack_frames)
        self.delay.layout(arena, self.channels, self.latency_frames)
        self.levelled = arena.floats(BLOCK_FRAMES)
        self.peaks = arena.floats(BLOCK_FRAMES)

    def init(self) -> None:
        self.leveller.init(self.rate_hz)
        self.true_peak.init()
        self.ceiling.init(amplitude_of(self.ceiling_db - MARGIN_DB), self.rate_hz)

    def process(self, block: Block) -> None:
        self.ceiling.aim(amplitude_of(self.ceiling_db - MARGIN_DB))
        start = 0
        while start < block.frames:
            end = min(start + self.leveller.frames_left(), block.frames)
            self.process_within_step(block, start, end)
            self.leveller.advance(end - start, self.target_lufs, self.max_gain_db)
            start = end

    def process_within_step(self, block: Block, start: int, end: int) -> None:
        levelled, values = self.levelled[start:end], self.peaks[start:end]
        lowest_ceiling = min(self.ceiling.value, self.ceiling.target)
        is_idle = self.limiter.is_idle() and self.true_peak.is_idle() and not self.ceiling.steps_left
        fill(values, f32(0))
        for channel in range(self.channels):
            self.leveller.process(channel, block.input(channel)[start:end], levelled)
            is_idle &= not self.true_peak.measure(channel, levelled, values, lowest_ceiling)
            self.delay.process(channel, levelled, block.output(channel)[start:end])
        if not is_idle:
            self.gains_for(values)
            scale_outputs(block, self.channels, start, values)
        for channel in range(self.channels):
            self.leveller.output.hear(channel, block.output(channel)[start:end])

    def gains_for(self, values: Floats) -> None:
        """Turn each frame's peak into the gain of the delayed frame."""
        release_pole = pole_of(RELEASE_S, 1 / self.rate_hz)
        for frame in range(len(values)):
            ceiling = self.ceiling.advance()
            over = self.true_peak.hold(values[frame] if values[frame] > ceiling else f32(0))
            values[frame] = self.limiter.step(over, ceiling, release_pole)
