"""Corrects each frame's pitches by those of its neighbours in time."""

from sordino.kernels.jit import Arena, Floats, Ints, Matrix, Struct, f32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.pitch.duan_zhang.search import MOST_NOTES
from sordino.kernels.units import PITCHES
from sordino.kernels.vectors import fill


class Refinement(Struct):
    """A vote in semitone bins. A frame's weight falls in a straight line with its distance, on either side."""

    past_hops: int
    ahead_hops: int
    estimates: Matrix  # A ring of frames.
    counts: Ints
    newest: int
    votes: Floats
    sums: Floats  # Of the pitches in each bin, times their votes.
    chosen: Floats  # By bin; 0 for none.

    def layout(self, arena: Arena, past_hops: int, ahead_hops: int) -> None:
        self.past_hops, self.ahead_hops = past_hops, ahead_hops
        frames = past_hops + 1 + ahead_hops
        self.estimates, self.counts = arena.matrix(frames, MOST_NOTES), arena.ints(frames)
        self.votes, self.sums, self.chosen = arena.floats(PITCHES), arena.floats(PITCHES), arena.floats(PITCHES)

    def refine(self, estimate: Floats, result: Floats) -> int:
        """Take the newest frame. Write the rising pitches of `ahead_hops` ago, and count them. [audio-thread]"""
        self.newest = (self.newest + 1) % len(self.counts)
        self.counts[self.newest] = len(estimate)
        copy(estimate, self.estimates[self.newest])
        votes, chosen, count = self.votes, self.chosen, 0
        fill(chosen, f32(0))
        for _ in range(self.vote()):
            heaviest = 0
            for key in range(PITCHES):
                heaviest = key if votes[key] > votes[heaviest] else heaviest
            if votes[heaviest] > 0:
                chosen[heaviest], votes[heaviest] = self.sums[heaviest] / votes[heaviest], 0
        for pitch in self.frame_at(0):
            if chosen[int(pitch + 0.5)]:
                chosen[int(pitch + 0.5)] = pitch
        for pitch in chosen:
            if pitch:
                result[count] = pitch
                count += 1
        return count

    def frame_at(self, distance: int) -> Floats:
        row = (self.newest - self.ahead_hops + distance) % len(self.counts)
        pitches: Floats = self.estimates[row][: self.counts[row]]
        return pitches

    def vote(self) -> int:
        """Fill the bins, and return the mean number of notes."""
        fill(self.votes, f32(0))
        fill(self.sums, f32(0))
        notes, weights = 0, 0
        for distance in range(-self.past_hops, self.ahead_hops + 1):
            weight = max(self.past_hops, self.ahead_hops) + 1 - abs(distance)
            weights += weight
            for pitch in self.frame_at(distance):
                self.votes[int(pitch + 0.5)] += weight
                self.sums[int(pitch + 0.5)] += weight * pitch
                notes += weight
        return int(notes / weights + 0.5)
