"""Click-free changes of a control."""

from sordino.kernels.jit import Struct

GLIDE_S = 0.02  # Long enough not to click, short enough to feel immediate.


class Ramp(Struct):
    """A value that moves to its target in a straight line over `GLIDE_S`, whatever the block size."""

    value: float
    target: float
    increment: float
    steps_left: int
    glide_steps: int

    def init(self, value: float, steps_per_s: float) -> None:
        self.value = self.target = value
        self.glide_steps = max(round(GLIDE_S * steps_per_s), 1)

    def aim(self, target: float) -> None:
        if target != self.target:
            self.target, self.steps_left = target, max(self.glide_steps, 1)  # Without `init` it jumps.
            self.increment = (target - self.value) / self.steps_left

    def advance(self) -> float:
        """Take one step and return the value, which ends exactly on the target."""
        if self.steps_left:
            self.steps_left -= 1
            self.value = self.target - self.steps_left * self.increment
        return self.value
