"""The piano model's passes over many frames, made of the parts that run live."""

from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.pitch.features import KEYS
from sordino.kernels.pitch.piano_live import FOLLOW_STEPS, LivePiano


class PianoRun(Struct):
    """Python sets the matrices, which have a row a frame."""

    live: LivePiano
    hops: Matrix
    velocities: Matrix
    released: Matrix
    magnitudes: Matrix
    levels: Floats
    activations: Matrix
    loudness: Matrix
    ended_frames: Matrix
    expected: Matrix

    def layout(self, arena: Arena, rate_hz: float) -> None:
        self.live.layout(arena, rate_hz)

    def init(self) -> None:
        self.live.init()

    def run(self) -> None:
        """Play `hops` to the live model."""
        for hop in range(len(self.hops)):
            self.live.hear(self.hops[hop])
            for key in range(KEYS):
                self.velocities[hop, key], self.released[hop, key] = self.live.velocities[key], self.live.released[key]

    def transform(self) -> None:
        for hop in range(len(self.hops)):
            self.live.spectrum.hear(self.hops[hop], self.magnitudes[hop])

    def activate(self) -> None:
        fit, latest = self.live.fit, self.live.activations
        for frame in range(len(self.magnitudes)):
            fit.observe(self.magnitudes[frame], self.levels[frame])
            fit.follow(latest, self.loudness[frame], FOLLOW_STEPS)
            copy(latest, self.activations[frame])

    def decode(self) -> None:
        """Write, for each frame, the length of the note that ends just before it if a path is free there."""
        lattice = self.live.lattice
        lattice.restart()
        for frame in range(len(self.loudness)):
            lattice.advance(self.loudness[frame])
            copy(lattice.ended_frames, self.ended_frames[frame])
        lattice.close()
        copy(lattice.ended_frames, self.ended_frames[len(self.loudness)])

    def learn_spectra(self) -> None:
        live, fit = self.live, self.live.fit
        for frame in range(len(self.magnitudes)):
            fit.observe(self.magnitudes[frame], self.levels[frame])
            live.pull(self.activations[frame], self.expected[frame])
            for key in range(KEYS):
                if self.expected[frame, key] > 0:
                    fit.gather(key, live.pulled[key], f32(1))
        for key in range(KEYS):
            fit.learn(key)
