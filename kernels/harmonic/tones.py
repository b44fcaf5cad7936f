"""The Kalman filter's smoothed partials as sound, dealt out to the parts as the corrector says."""

from sordino.kernels.harmonic.corrector import Corrector
from sordino.kernels.harmonic.evidence import BINS
from sordino.kernels.harmonic.kalman import SINUSOIDS, STATES, vector
from sordino.kernels.harmonic.partials import PartialTracker
from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32
from sordino.kernels.vectors import dot


class Tones(Struct):
    """A partial's gain glides through each step, so that a new frame's verdict makes no click."""

    starts: Matrix  # For each part, the gain of each place as the step begins ...
    ends: Matrix  # ... and as it ends.
    own: Floats
    changes: Floats

    def layout(self, arena: Arena, rows: int) -> None:
        self.starts, self.ends = arena.matrix(rows, SINUSOIDS), arena.matrix(rows, SINUSOIDS)
        self.own, self.changes = arena.floats(STATES), arena.floats(STATES)

    def deal(self, tracker: PartialTracker, corrector: Corrector, bin_hz: float) -> None:
        """Set the gains of the filter's oldest step. [audio-thread]"""
        self.starts, self.ends, step = self.ends, self.starts, tracker.oldest_step()
        for place in range(SINUSOIDS):
            owner, k = int(tracker.parts[step, place]), min(int(tracker.hertz[step, place] / bin_hz + 0.5), BINS - 1)
            for row in range(len(self.ends)):
                self.ends[row, place] = corrector.gain(row, owner, k) if owner >= 0 else f32(0)
                if tracker.filter.keeps[step, place] == 0:  # The place has a new partial.
                    self.starts[row, place] = self.ends[row, place]

    def sound(self, tracker: PartialTracker, row: int, samples: Floats) -> None:
        """Write a row's partials in the oldest step, for the channel last tracked. [audio-thread]"""
        own, changes, starts, ends = self.own, self.changes, self.starts[row], self.ends[row]
        for first in (0, SINUSOIDS):
            for place in range(SINUSOIDS):
                own[first + place] = tracker.smoothed[first + place] * starts[place]
                changes[first + place] = tracker.smoothed[first + place] * (ends[place] - starts[place])
        bases = tracker.filter.by_sample(tracker.filter.bases, tracker.oldest_step())
        for n in range(len(samples)):
            samples[n] = dot(vector(bases, n), own) + dot(vector(bases, n), changes) * f32((n + 1) / len(samples))
