"""How likely it is that somebody speaks, from how much of the sound the network keeps."""

import math

from sordino.kernels.jit import Arena, Doubles, Floats, Struct, f32
from sordino.kernels.noise.trackers.tracker import LEAST_POWER
from sordino.kernels.units import pole_of

LOWEST_BIN = 4  # Rumble would outweigh a voice.
ATTACK_S, RELEASE_S = 0.015, 0.06
EVEN_SHARE = 0.4  # Of the amplitude. With this much kept, speech is as likely as not.
STEEPNESS = 3


class Presence(Struct):
    kept_shares: Doubles  # By channel.
    attack_pole: float
    release_pole: float

    def layout(self, arena: Arena, channels: int, hop_s: float) -> None:
        self.kept_shares = arena.doubles(channels)
        self.attack_pole, self.release_pole = pole_of(ATTACK_S, hop_s), pole_of(RELEASE_S, hop_s)

    def hear(self, channel: int, power: Floats, shares: Floats) -> None:
        heard, kept = f32(LEAST_POWER), f32(0)
        for k in range(LOWEST_BIN, len(power)):
            heard += power[k]
            kept += shares[k] * shares[k] * power[k]
        self.follow(channel, math.sqrt(kept / heard))

    def follow(self, channel: int, share: float) -> None:
        last = self.kept_shares[channel]
        self.kept_shares[channel] = share + (self.attack_pole if share > last else self.release_pole) * (last - share)

    def probability(self) -> float:
        """Return that of the likeliest channel. [main-thread]"""
        odds = (float(max(self.kept_shares)) / EVEN_SHARE) ** STEEPNESS
        return odds / (1 + odds)
