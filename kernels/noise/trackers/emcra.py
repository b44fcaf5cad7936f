"""Enhanced MCRA: a reconstruction after Fan, Rosca and Balan (ICASSP 2007).

Their abstract gives the aims, a quicker response and less speech in the estimate; the means here are ours. The minimum
slides in eighths of its window, weak speech is guarded where it borders on strong speech, and the minimum is a floor.
"""

from sordino.kernels.jit import Arena, Floats, Matrix, f32
from sordino.kernels.noise.trackers.mcra import SPEECH_RATIO, MinimaControlled
from sordino.kernels.noise.trackers.minimum import BLOCKS, greater, raise_to
from sordino.kernels.noise.trackers.tracker import Framing
from sordino.kernels.vectors import fill

GUARD_S, WEAK_SPEECH_RATIO = 0.05, f32(2.5)


class Emcra(MinimaControlled):
    name = "emcra"

    guard_steps: Floats  # Left until a bin's last strong speech stops counting.

    def layout(self, arena: Arena, framing: Framing) -> None:
        self.layout_with(arena, framing, BLOCKS)
        self.guard_steps = arena.floats(framing.bins)

    def start(self) -> None:
        self.start_without_speech()
        fill(self.guard_steps, f32(0))

    def update(self, power: Floats, spectra: Matrix) -> None:
        self.detect(power, SPEECH_RATIO)
        self.guard_edges()
        self.average(power)
        raise_to(self.noise, self.minimum.least)

    def guard_edges(self) -> None:
        """Next to speech, in frequency or just after it, a level well above the estimate is speech too."""
        is_speech, nearby, guard_steps = self.is_speech, self.scratch, self.guard_steps
        level, noise = self.level, self.noise
        self.neighbourhood.average(is_speech, nearby)
        full_guard = f32(round(GUARD_S / self.step_s))
        for k in range(len(noise)):
            nearby[k] += guard_steps[k]
            guard_steps[k] = max(guard_steps[k] - f32(1), full_guard * is_speech[k])
        for k in range(len(noise)):
            is_weak_speech = (nearby[k] > f32(0)) & (level[k] > WEAK_SPEECH_RATIO * noise[k])
            is_speech[k] = greater(is_speech[k], f32(is_weak_speech))
