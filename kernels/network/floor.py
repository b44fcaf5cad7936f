"""The least gain: the reduction that was asked for, eased where that much would only harm a clean recording."""

import math

from sordino.kernels.jit import Struct
from sordino.kernels.noise.rules.reduction import Reduction
from sordino.kernels.noise.trackers.tracker import LEAST_POWER
from sordino.kernels.units import amplitude_of, pole_of

ENOUGH_SNR = 10 ** (58 / 10)  # No noise needs to end further under the loudest vowels.
NOISE_RELEASE_S = 0.1
# Before the first word the input's level says nothing, so a faint breath is like a loud noise. But a room that is this
# much softer in the speech band than its own rumble is probably quiet, and is spared until then.
RUMBLE_BINS, QUIET_RUMBLE = 3, 4.0
OPENING_GAIN, OPENING_S, OPENING_RELEASE_S = amplitude_of(-8), 0.7, 0.05
WORD_REMOVED = 0.05  # A sound that loses less of its power than this is a word.


class Floor(Struct):
    eased: float  # The outputs. This one is for all bands,
    spared: float  # and this one for those in which a breath is heard.
    opening: float
    noise_level: float
    noise_pole: float
    opening_pole: float

    def init(self, hop_s: float) -> None:
        self.opening = OPENING_GAIN
        self.noise_pole, self.opening_pole = pole_of(NOISE_RELEASE_S, hop_s), pole_of(OPENING_RELEASE_S, hop_s)

    def update(self, level: float, removed_level: float, rumble: float, reduction: Reduction, age_s: float) -> None:
        """Take the power of the input and of what the network removes, which unlike a tracker's has the clatter too.

        `rumble` is the tracked noise in the lowest bins over that in the speech band.
        """
        self.noise_level = max(self.noise_level * self.noise_pole, removed_level, LEAST_POWER)
        snr = min(reduction.speech_snr, reduction.speech_level / self.noise_level)
        if self.opening < OPENING_GAIN or age_s > OPENING_S or removed_level < WORD_REMOVED * level:
            self.opening *= self.opening_pole
        self.eased = min(math.sqrt(snr / ENOUGH_SNR), 1.0)
        self.spared = self.opening * min(rumble / QUIET_RUMBLE, 1.0)
