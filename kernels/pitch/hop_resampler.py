"""Brings each hop to a fixed number of samples, so that what follows is the same at any rate."""

import math

from sordino.kernels.jit import Arena, Floats, Matrix, Struct
from sordino.kernels.vectors import dot, push

REACH = 12  # The filter's half length, and its delay, in samples of the lower rate.
PASSED_SHARE = 0.95  # Of the lower rate's band.


class HopResampler(Struct):
    """Hops keep their place against each other, so each output sample has a filter of its own."""

    step: float  # Input samples to an output sample.
    filters: Matrix
    history: Floats

    def layout(self, arena: Arena, input_hop: int, output_hop: int) -> None:
        self.step = input_hop / output_hop
        taps = 2 * math.ceil(REACH * max(self.step, 1.0))
        self.filters = arena.matrix(output_hop, taps)
        self.history = arena.floats(taps + input_hop)

    def init(self) -> None:
        """Sincs under a Hann window."""
        outputs, taps = self.filters.shape
        band = PASSED_SHARE / max(self.step, 1.0)
        for n in range(outputs):
            for tap in range(taps):
                time = tap + 1 - taps / 2 - (n * self.step - int(n * self.step))
                sinc = math.sin(math.pi * band * time) / (math.pi * time) if time else band
                self.filters[n, tap] = sinc * math.cos(math.pi * time / taps) ** 2

    def resample(self, hop: Floats, result: Floats) -> None:
        """[audio-thread]"""
        push(self.history, hop)
        for n in range(len(result)):
            result[n] = dot(self.filters[n], self.history[int(n * self.step) + 1 :])
