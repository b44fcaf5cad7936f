"""From the filter's probabilities to one place in the score, which moves on at once and jumps only when sure."""

import math

from sordino.kernels.following.chords import Chords
from sordino.kernels.following.filter import ChordFilter
from sordino.kernels.following.spectrum import HOP_S
from sordino.kernels.jit import Struct

STEP_CHANCE = 0.32  # Under a half, since the sound lags the players.
BACK_CHANCE = 0.8  # A step is taken back once the chord before is this likely: over 1 - STEP_CHANCE.
STEP_CHORDS = 3  # A move of more, or backwards, is a jump.
ASTRAY_CHANCE = 0.13  # The cursor is astray while the players are less likely than this to be within a step of it.
JUMP_ONSETS = 2  # One wrong chord may match anywhere, so a jump waits for the music to go on from there ...
JUMP_DELAY_S = 3.0  # ... or for this long.


class Cursor(Struct):
    chord: int
    position_s: float  # In the score. It stops at the next onset until that is heard.
    stepped_from: int  # 0 after a jump.
    astray_s: float
    rival: int  # The chord that the filter prefers while the cursor is astray.
    rival_onsets: int

    def update(self, belief: ChordFilter, chords: Chords) -> None:
        """[audio-thread]"""
        ahead, most, sequel = 0.0, 0.0, 0
        for each in belief.course.after(self.chord):
            mass = belief.mass_between(each, each + STEP_CHORDS)
            ahead += mass
            if mass > most:
                most, sequel = mass, each
        self.watch_rival(belief.likeliest, belief.mass(self.chord) + ahead < ASTRAY_CHANCE)
        if self.rival_onsets >= JUMP_ONSETS or self.astray_s > JUMP_DELAY_S:
            self.move_to(belief.likeliest, chords)
        elif ahead > STEP_CHANCE:
            before = self.chord
            self.move_to(sequel, chords)
            self.stepped_from = before
        elif self.stepped_from > 0 and belief.mass(self.stepped_from) > BACK_CHANCE:
            self.step_back(chords)
        elif self.chord > 0:
            step_s = HOP_S * math.exp(-belief.stretch())
            self.position_s = min(self.position_s + step_s, chords.starts_s[self.chord + 1])

    def watch_rival(self, likeliest: int, is_astray: bool) -> None:
        self.astray_s = self.astray_s + HOP_S if is_astray else 0.0
        if not is_astray or abs(likeliest - self.rival) >= STEP_CHORDS:
            self.rival, self.rival_onsets = likeliest, 0
        elif likeliest > self.rival:
            self.rival, self.rival_onsets = likeliest, self.rival_onsets + 1

    def move_to(self, chord: int, chords: Chords) -> None:
        self.chord, self.position_s, self.stepped_from = chord, chords.starts_s[chord], 0

    def step_back(self, chords: Chords) -> None:
        self.move_to(self.stepped_from, chords)
        self.position_s = chords.starts_s[self.chord + 1]
