"""What all noise trackers have in common: the spectra that they are given, and how they start."""

from typing import ClassVar

from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32, kernel
from sordino.kernels.jit.primitives import copy
from sordino.kernels.vectors import dot

LEAST_POWER = f32(1e-20)  # The only absolute level, at -200 dBFS: it keeps every ratio finite.
SEED_S = 0.064  # For this long the estimate is the mean of the spectra so far.
CORRELATED_STEPS = 64


@kernel
def is_silent(power: Floats) -> bool:
    """In any sound the first bin settles it."""
    for k in range(len(power)):  # noqa: SIM110, since numba compiles no generator.
        if power[k] > LEAST_POWER:
            return False
    return True


class Framing(Struct):
    """How a tracker's spectra are made. Its owner sets the numbers before `layout`, and the arrays before `init`."""

    bins: int
    channels: int
    bin_hz: float
    step_s: float  # From one spectrum to the next.
    frequencies_hz: Floats  # By bin. They may lie further apart than `bin_hz` at the top.
    correlations: Floats  # Of the window with itself 0, 1, 2 ... steps later, which is that of a bin in white noise.

    def layout(self, arena: Arena) -> None:
        self.frequencies_hz, self.correlations = arena.floats(self.bins), arena.floats(CORRELATED_STEPS)

    def correlate(self, window: Floats, step_frames: int) -> None:
        for steps in range(CORRELATED_STEPS):
            self.correlations[steps] = dot(window[steps * step_frames :], window) / dot(window, window)


class Frames(Struct):
    """Many steps at once, a row each; `spectra` has all the rows of one step, then those of the next."""

    powers: Matrix
    spectra: Matrix
    estimates: Matrix


class Tracker(Struct):
    """Estimates the noise power in each bin, causally. A subclass writes `update`, and the three before it at need.

    Powers are scaled so that white noise reads its variance. `spectra` has the real and the imaginary parts of each
    channel as rows, on that scale. It may be empty unless the tracker sets `window_steps`.
    """

    name: ClassVar[str]
    window_steps: ClassVar[int] = 0  # If set, it needs `spectra`, and is best with so many steps to a window's length.

    noise: Floats  # The estimate.
    step_s: float
    steps: int  # Spectra followed so far.

    def layout(self, arena: Arena, framing: Framing) -> None:
        """Size every array but `noise`. [main-thread]"""

    def init(self, framing: Framing) -> None:
        """Work out the constants for this step and this window. [main-thread]"""

    def start(self) -> None:
        """Forget the past, and go on from what `noise` holds. [audio-thread]"""

    def update(self, power: Floats, spectra: Matrix) -> None:
        """Move `noise` on by one step. `power` is finite, and at least LEAST_POWER. [audio-thread]"""

    def reserve(self, arena: Arena, framing: Framing) -> None:
        """The owner calls this in place of `layout`."""
        self.noise, self.step_s = arena.floats(framing.bins), framing.step_s
        self.layout(arena, framing)

    def follow(self, power: Floats, spectra: Matrix) -> None:
        """The owner calls this in place of `update`. Digital silence leaves the estimate as it is. [audio-thread]"""
        if is_silent(power):
            return
        noise, is_seeding = self.noise, self.steps * self.step_s < SEED_S
        self.steps += 1
        if is_seeding:
            for k in range(len(noise)):
                noise[k] += (power[k] - noise[k]) / f32(self.steps)
            self.start()
        else:
            self.update(power, spectra)

    def follow_all(self, frames: Frames) -> None:
        rows = len(frames.spectra) // len(frames.powers)
        for index in range(len(frames.powers)):
            self.follow(frames.powers[index], frames.spectra[index * rows : (index + 1) * rows])
            copy(self.noise, frames.estimates[index])
