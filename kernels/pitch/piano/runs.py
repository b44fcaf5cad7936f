"""The piano model's passes over many frames, made of the parts that run live."""

from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.pitch.features import KEYS
from sordino.kernels.pitch.piano.events import LEAST_RISE, SHORTEST
from sordino.kernels.pitch.piano.live import LEARNING_HOPS, LivePiano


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
    rises: Matrix
    ended_frames: Matrix
    ages: Matrix  # Of the notes that sound, counting from 1.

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
            fit.follow(latest, self.loudness[frame])
            earlier = self.magnitudes[max(frame - SHORTEST, 0)]
            fit.find_rises(self.magnitudes[frame], earlier, self.levels[frame], latest, self.rises[frame])
            copy(latest, self.activations[frame])

    def decode(self) -> None:
        """Write, for each frame, the length of the note that ends just before it if a path is free there."""
        lattice = self.live.lattice
        lattice.init(LEAST_RISE)
        for frame in range(len(self.loudness)):
            lattice.advance(self.loudness[frame], self.rises[frame])
            copy(lattice.ended_frames, self.ended_frames[frame])
        lattice.close()
        copy(lattice.ended_frames, self.ended_frames[len(self.loudness)])

    def learn_spectra(self) -> None:
        live, fit = self.live, self.live.fit
        for frame in range(len(self.magnitudes)):
            for key in range(KEYS):
                live.expected[key] = self.loudness[frame, key] if self.ages[frame, key] else 0
            live.pull(self.magnitudes[frame], self.levels[frame], self.activations[frame], live.expected)
            for key in range(KEYS):
                if SHORTEST <= self.ages[frame, key] <= LEARNING_HOPS:
                    fit.gather(key, live.pulled[key], f32(1))
        for key in range(KEYS):
            fit.learn(key)
