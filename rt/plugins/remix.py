"""A mixing desk for the stems of a separation, with a live gain, mute and solo for each."""

import functools
import re
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from sordino.kernels.effects.ramp import Ramp
from sordino.kernels.jit import Arena, Doubles, Floats, Struct, f32
from sordino.kernels.jit.struct import memory_of
from sordino.kernels.units import amplitude_of
from sordino.kernels.vectors import fill
from sordino.rt.base.limits import BLOCK_FRAMES
from sordino.rt.contract.parameters import number, switch
from sordino.rt.contract.plugin import Block, Plugin
from sordino.rt.music.part_names import index_of_part, parameter_keys
from sordino.rt.plugins.gain import LOUDEST_DB, SILENT_DB

RESIDUAL = "residual"
GAIN, MUTE, SOLO, STRIP = range(4)  # The places of a stem's settings, and their number.


class Faders(Struct):
    """A solo silences all stems without one, and a mute wins over a solo. All factors glide together."""

    strips: Doubles  # These are the plugin's parameters themselves.
    starts: Doubles  # Each stem's factor before and after the glide.
    ends: Doubles
    glide: Ramp  # Falls from 1 to 0.
    shares: Floats

    def layout(self, arena: Arena, most_frames: int) -> None:
        self.starts, self.ends = arena.doubles(len(self.strips) // STRIP), arena.doubles(len(self.strips) // STRIP)
        self.shares = arena.floats(most_frames)

    def init(self, rate_hz: float) -> None:
        self.glide.init(0.0, rate_hz)
        for stem in range(len(self.ends)):
            self.ends[stem] = self.factor(stem)

    def factor(self, stem: int) -> float:
        strips, has_solo = self.strips, False
        for other in range(len(strips) // STRIP):
            has_solo |= strips[STRIP * other + SOLO] != 0
        is_heard = strips[STRIP * stem + MUTE] == 0 and (strips[STRIP * stem + SOLO] != 0 or not has_solo)
        gain_db = strips[STRIP * stem + GAIN]
        return amplitude_of(gain_db) if is_heard and gain_db > SILENT_DB else 0.0

    def begin(self, block: Block, channels: int) -> None:
        """Take up new settings, and clear the block's first output for `add`."""
        has_changed = False
        for stem in range(len(self.ends)):
            has_changed |= self.ends[stem] != self.factor(stem)
        if has_changed:
            for stem in range(len(self.ends)):
                self.starts[stem] = self.ends[stem] + self.glide.value * (self.starts[stem] - self.ends[stem])
                self.ends[stem] = self.factor(stem)
            self.glide.value = self.glide.target = 1.0
            self.glide.aim(0.0)
        for frame in range(block.frames):
            self.shares[frame] = self.glide.advance()
        for channel in range(channels):
            fill(block.output(channel), f32(0))

    def add(self, stem: int, source: Floats, remix: Floats) -> None:
        end, span, shares = f32(self.ends[stem]), f32(self.starts[stem] - self.ends[stem]), self.shares
        for frame in range(len(source)):
            remix[frame] += (end + span * shares[frame]) * source[frame]


class Mixing(Plugin):
    """A plugin whose first output is a remix. The class for some stems has parameters named after them."""

    stems: ClassVar[tuple[str, ...]] = ()
    keys: ClassVar[dict[str, str]] = {}  # How each stem's parameters begin: `violin_i` for "Violin I".

    faders: Faders

    @classmethod
    def for_parts(cls, parts: Sequence[str]) -> type[Self]:
        base: Any = cls.code_class or cls
        subclass: type[Self] = _with_strips(base, (*parts, RESIDUAL))
        return subclass

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.faders.strips = memory_of(self)[(self.code_class or type(self)).header_bytes :].view(np.float64)

    @classmethod
    def stem_named(cls, name: str, track_names: Sequence[str] = ()) -> str:
        return cls.stems[index_of_part(name, cls.stems, track_names)]

    @classmethod
    def parameter_name(cls, key: str) -> str:
        """`part_2_db` is the second part's gain, whatever its name, as presets for unnamed tracks have it."""
        numbered = re.fullmatch(r"(part_[0-9]+)(_db|_mute|_solo)?", key.lower())
        return super().parameter_name(cls.keys[cls.stem_named(numbered[1])] + (numbered[2] or "") if numbered else key)

    @classmethod
    def switched_on(cls, switch: str, names: Iterable[str], track_names: Sequence[str]) -> dict[str, bool]:
        """Return the settings that turn on the "mute" or the "solo" of these parts."""
        return {f"{cls.keys[cls.stem_named(name, track_names)]}_{switch}": True for name in names}


class Remix(Mixing):
    """Mix stems that have left the separator, as for effects of their own. It has an input for each."""

    def layout(self, arena: Arena) -> None:
        self.faders.layout(arena, BLOCK_FRAMES)

    def init(self) -> None:
        self.faders.init(self.rate_hz)

    def process(self, block: Block) -> None:
        self.faders.begin(block, self.channels)
        for stem in range(len(self.faders.ends)):
            for channel in range(self.channels):
                self.faders.add(stem, block.input(channel, stem), block.output(channel))

    def __reduce__(self) -> tuple[Any, ...]:
        return _remix, (self.stems[:-1], self.settings)


def _remix(parts: Sequence[str], settings: dict[str, Any]) -> Remix:
    return Remix.for_parts(parts)(**settings)


@functools.cache
def _with_strips(cls: type[Mixing], stems: tuple[str, ...]) -> Any:
    keys = parameter_keys(stems[:-1])
    members: dict[str, Any] = {name: getattr(cls, name) for name in ("__module__", "__doc__", "name")}
    members |= {"stems": stems, "keys": dict(zip(stems, (*keys, RESIDUAL), strict=True))}
    for stem, key in members["keys"].items():
        members[f"{key}_db"] = number(0, SILENT_DB, LOUDEST_DB, "dB", f"the gain of {stem}")
        members[f"{key}_mute"] = switch(f"leave out {stem}")
        members[f"{key}_solo"] = switch(f"hear only {stem}, and any other solo")
    if cls is Remix:
        members["audio_inputs"] = stems
    return type(cls.__name__, (cls,), members | {"is_specialised": True, "code_class": cls})
