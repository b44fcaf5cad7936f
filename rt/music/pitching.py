"""The pitch at which a score is played: the players' tuning, and how far each part sounds from its written notes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from sordino.kernels.units import PITCHES, hz_of
from sordino.rt.music.score import Score

WIDEST_TUNING_CENTS = 125  # A little past A = 415 and 466 Hz. More is another key.
USUAL_TUNING_CENTS = 25  # Less is not worth a remark.


class Pitching(NamedTuple):
    """What `Follower.pitching()` returns. A part sounds `100 * semitones[part] + tuning_cents` above its notes."""

    tuning_cents: float  # From A = 440 Hz.
    semitones: tuple[int, ...]

    @classmethod
    def of(cls, cents: float, shifts: Sequence[int]) -> Self:
        """Take each part's whole semitones and the cents that are left. A semitone that most share is the tuning's."""
        near = Counter(shift for shift in shifts if abs(100 * shift + cents) <= WIDEST_TUNING_CENTS)
        shared = max(near, key=lambda shift: (near[shift], -abs(shift)), default=0)
        return cls(100 * shared + cents, tuple(shift - shared for shift in shifts))

    @property
    def fine_cents(self) -> float:
        """What `sounding` leaves of the tuning: at most 50 cents either way."""
        return self.tuning_cents - 100 * round(self.tuning_cents / 100)

    def sounding(self, score: Score) -> Score:
        """Return `score` with each note at the MIDI pitch that is nearest to its sound."""
        shifts = np.array(self.semitones, np.int64) + round(self.tuning_cents / 100)
        notes, bends = score.notes.copy(), score.bends.copy()
        notes["pitch"] = (notes["pitch"] + shifts[notes["part"]] * ~notes["is_drum"]).clip(0, PITCHES - 1)
        bends["pitch"] = (bends["pitch"] + shifts[bends["part"]]).clip(0, PITCHES - 1)
        return replace(score, notes=notes, bends=bends)

    def findings(self, parts: Sequence[str]) -> list[str]:
        """Return a sentence for each way in which the players depart from the score."""
        found = []
        if abs(self.tuning_cents) >= USUAL_TUNING_CENTS:
            found.append(f"the players are tuned to A = {hz_of(69, round(self.tuning_cents)):.0f} Hz")
        for shift in sorted(set(self.semitones) - {0}):
            names = [name for name, own in zip(parts, self.semitones, strict=True) if own == shift]
            who = "the music" if len(names) == len(parts) > 1 else ", ".join(names)
            interval = {1: "a semitone", 12: "an octave"}.get(abs(shift), f"{abs(shift)} semitones")
            found.append(f"{who}: heard {interval} {'above' if shift > 0 else 'below'} the written notes")
        return found
