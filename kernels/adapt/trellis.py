"""The Viterbi search through chains of states that meet at one hub."""

from sordino.kernels.jit import Doubles, Ints, Matrix, Struct

IMPOSSIBLE = -1e30


class Trellis(Struct):
    """A path starts and ends at the hub. If `loops`, it may also pass through it. All weights are logarithms."""

    scores: Matrix  # (frames, states)
    bounds: Ints  # Of the utterances among the frames, which are searched one by one.
    loops: bool
    enter: Doubles  # A state from the hub, ...
    advance: Doubles  # ... from the state before it, ...
    stay: Doubles  # ... or from itself.
    leave: Doubles  # To the hub.
    totals: Doubles  # Scratch, for each state.
    origins: Matrix  # Scratch, shaped like `scores`.
    path: Ints  # The result: each frame's state, or -1 throughout an utterance that no path fits.

    def search(self) -> None:
        for utterance in range(len(self.bounds) - 1):
            first, end = self.bounds[utterance], self.bounds[utterance + 1]
            state = self.forward(first, end)
            for frame in range(end - 1, first - 1, -1):
                self.path[frame] = state
                if state >= 0:
                    state = int(self.origins[frame, state])

    def forward(self, first: int, end: int) -> int:
        """Fill `origins`, and return the last state of the best path."""
        totals, enter, advance, stay, leave = self.totals, self.enter, self.advance, self.stay, self.leave
        for state in range(len(totals)):
            totals[state] = IMPOSSIBLE
        hub, last = 0.0, -1
        for frame in range(first, end):
            scores, origins = self.scores[frame], self.origins[frame]
            before, leaving, leaver = IMPOSSIBLE, IMPOSSIBLE / 2, -1
            for state in range(len(totals)):
                best, origin = totals[state] + stay[state], state
                if before + advance[state] > best:
                    best, origin = before + advance[state], state - 1
                if hub + enter[state] > best:
                    best, origin = hub + enter[state], last
                before = totals[state]
                totals[state], origins[state] = best + scores[state], origin
                if totals[state] + leave[state] > leaving:
                    leaving, leaver = totals[state] + leave[state], state
            hub, last = leaving if self.loops else IMPOSSIBLE, leaver
        return last
