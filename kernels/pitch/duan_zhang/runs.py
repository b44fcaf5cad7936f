"""Many frames of Duan and Zhang's method in one call, for training and for experiments."""

from sordino.kernels.jit import Arena, Ints, Matrix, Struct
from sordino.kernels.jit.primitives import copy
from sordino.kernels.pitch.duan_zhang.estimator import DuanZhang


class DuanZhangRun(Struct):
    """Each result has a row for each hop. What a hop does not fill stays as it was."""

    method: DuanZhang
    hops: Matrix
    pitches: Matrix
    greedy: Matrix  # The search's pitches, in the order of finding ...
    gains: Matrix  # ... and what each added to the log likelihood.
    counts: Ints  # How many of them were taken.

    def layout(self, arena: Arena, rate_hz: float) -> None:
        self.method.layout(arena, rate_hz)

    def init(self) -> None:
        self.method.init()

    def run(self) -> None:
        method, search = self.method, self.method.search
        for hop in range(len(self.hops)):
            search.found = 0
            copy(method.pitches[: method.hear(self.hops[hop])], self.pitches[hop])
            self.counts[hop] = method.refinement.counts[method.refinement.newest]
            for note in range(search.found):
                self.greedy[hop, note], self.gains[hop, note] = search.pitches[note], search.gains[note]


class PeakRun(Struct):
    """The peaks of frames that have nothing to do with each other."""

    method: DuanZhang
    frames: Matrix
    pitches: Matrix
    levels_db: Matrix

    def layout(self, arena: Arena, rate_hz: float) -> None:
        self.method.layout(arena, rate_hz)

    def init(self) -> None:
        self.method.init()

    def run(self) -> None:
        peaks = self.method.peaks
        for frame in range(len(self.frames)):
            peaks.find(self.frames[frame])
            copy(peaks.pitches[: peaks.count], self.pitches[frame])
            copy(peaks.levels_db[: peaks.count], self.levels_db[frame])
