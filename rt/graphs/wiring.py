"""The plugins that the host itself adds to a graph."""

import functools
from collections.abc import Callable, Collection

from sordino.kernels.effects.delay import DelayLine
from sordino.kernels.effects.ramp import Ramp
from sordino.kernels.jit import Arena, Floats, Ints, f32
from sordino.kernels.jit.primitives import copy, floats_at
from sordino.rt.base.errors import UsageError
from sordino.rt.base.limits import BLOCK_FRAMES
from sordino.rt.compiled.native import HEAP
from sordino.rt.contract.parameters import number, switch
from sordino.rt.contract.plugin import Block, Plugin

HOST_PREFIX = "host_"


class Delay(Plugin):
    """Hold a branch back until a slower one has caught up."""

    frames: float = number(1, 1, 1e8, "frames", live=False)

    line: DelayLine

    def layout(self, arena: Arena) -> None:
        self.latency_frames = int(self.frames)
        self.line.layout(arena, self.channels, self.latency_frames)

    def process(self, block: Block) -> None:
        for channel in range(self.channels):
            self.line.process(channel, block.input(channel), block.output(channel))


class Sum(Plugin):
    """Join two branches."""

    audio_inputs = ("first", "second")

    def process(self, block: Block) -> None:
        for channel in range(self.channels):
            first, second, target = block.input(channel, 0), block.input(channel, 1), block.output(channel)
            for frame in range(block.frames):
                target[frame] = first[frame] + second[frame]


class Group(Plugin):
    """The end of some plugins that act as one. It passes their sound on, and its first input is its dry signal."""

    audio_inputs = ("dry", "wet")

    def process(self, block: Block) -> None:
        for channel in range(self.channels):
            copy(block.input(channel, 1), block.output(channel))


class Mute(Plugin):
    """The last plugin on each output of a live run."""

    on: float = switch("fade to silence")

    share: Ramp

    def init(self) -> None:
        self.share.init(1 - self.on, self.rate_hz)

    def process(self, block: Block) -> None:
        self.share.aim(1 - self.on)
        is_open = self.share.value == 1 and self.share.target == 1
        for channel in range(self.channels):
            copy(block.input(channel), block.output(channel))
        for frame in range(0 if is_open else block.frames):
            share = f32(self.share.advance())
            for channel in range(self.channels):
                block.output(channel)[frame] *= share


class Crossfade(Plugin):
    """Wait, and then fade from one source to another, once. In a straight line, since the two are much alike."""

    audio_inputs = ("old", "new")

    wait_frames: float = number(0, 0, 1e12, "frames", live=False)
    fade_frames: float = number(1, 1, 1e8, "frames", live=False)

    frames_done: int

    def process(self, block: Block) -> None:
        for channel in range(self.channels):
            old, new, target = block.input(channel, 0), block.input(channel, 1), block.output(channel)
            for frame in range(block.frames):
                share = f32(max((self.frames_done + frame + 1 - self.wait_frames) / self.fade_frames, 0.0))
                target[frame] = old[frame] + share * (new[frame] - old[frame]) if share < 1 else new[frame]
        self.frames_done += block.frames


class Blend(Plugin):
    """The wet/dry mix and the bypass that the host gives every plugin.

    It has no slot: the engine applies it to the plugin's outputs in place, and only while it `is_needed`.
    """

    mix: float = number(1, 0, 1, about="the share of the processed sound")
    bypass: float = switch("pass the input on, as late as the processed sound")

    wet_share: Ramp
    line: DelayLine
    shares: Floats
    dry: Floats

    @classmethod
    def around(cls, plugin: Plugin, state: Plugin, mix: float, bypass: float) -> "Blend":
        """Return the running blend for a plugin's running `state`. [main-thread]"""
        blend = cls(mix=mix, bypass=bypass)
        blend.lay_out_around(HEAP, state, bool(plugin.audio_inputs))
        blend.init()
        return blend

    @classmethod
    @functools.cache
    def idle(cls) -> "Blend":
        """Return one that is never needed, for the host's own plugins. [main-thread]"""
        blend = cls()
        blend.wet_share.value = 1
        return blend

    def lay_out_around(self, arena: Arena, state: Plugin, may_be_dry: bool) -> None:
        self.rate_hz, self.channels = state.rate_hz, state.channels
        self.shares, self.dry = arena.floats(BLOCK_FRAMES), arena.floats(BLOCK_FRAMES)
        if may_be_dry:
            self.latency_frames = state.latency_frames + state.hop_frames
            self.line.layout(arena, self.channels, self.latency_frames)

    def init(self) -> None:
        self.wet_share.init(self.mix * (1 - self.bypass), self.rate_hz)

    def is_needed(self) -> bool:
        """A delay is kept filled, so that the dry sound is there the moment it is asked for."""
        return (self.mix * self.wet_share.value * (1 - self.bypass) != 1) | (self.latency_frames != 0)

    def apply(self, inputs: Ints, outputs: Ints, frames: int) -> None:
        """Fade the first output port to the first input port, and the others to silence. [audio-thread]"""
        ramp, shares = self.wet_share, self.shares
        ramp.aim(self.mix * (1 - self.bypass))
        is_all_wet = ramp.value == 1 and ramp.target == 1
        for frame in range(0 if is_all_wet else frames):
            shares[frame] = ramp.advance()
        for row in range(len(outputs)):
            wet, dry = floats_at(outputs[row], frames), self.dry
            has_dry = row < min(self.channels, len(inputs))
            if has_dry and self.latency_frames:
                self.line.process(row, floats_at(inputs[row], frames), dry)
            elif has_dry:
                dry = floats_at(inputs[row], frames)
            for frame in range(0 if is_all_wet else frames):
                wet[frame] = shares[frame] * wet[frame] + (f32(1) - shares[frame]) * (dry[frame] if has_dry else f32(0))


def host_setting(plugin: type[Plugin], key: str, settings: Collection[str]) -> str | None:
    """Return which of the host's `settings` `key` names, if any. A plugin's own `mix` wins, and leaves `host_mix`."""
    setting = key.lower().replace("-", "_").removeprefix(HOST_PREFIX)
    return setting if setting in settings and not _is_found(plugin.parameter_name, key) else None


@functools.lru_cache(32)  # The live view asks at each picture, and a miss is slow, since it looks for a hint.
def _is_found(find: Callable[[str], str], key: str) -> bool:
    try:
        find(key)
    except UsageError:
        return False
    return True
