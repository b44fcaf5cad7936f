"""A reconstruction of the subspace noise tracker of Hendriks, Jensen and Heusdens (IEEE TASLP, 2008).

Over a few steps, speech in one bin is a few complex sinusoids while noise has full rank, so the least eigenvalues of
the bin's covariance show the noise even under speech. A steady tone has low rank too, and is taken for speech.
The rules for the rank, the bias and the hold are ours, tuned on speech in noise. On white noise it settles 0.8 dB low.
"""

from sordino.kernels.jit import Arena, Floats, Matrix, f32
from sordino.kernels.noise.trackers.covariance import SNAPSHOTS, SPAN, Covariance
from sordino.kernels.noise.trackers.eigenvalues import ORDER, Eigenvalues
from sordino.kernels.noise.trackers.tiles import LANES, ROW
from sordino.kernels.noise.trackers.tracker import CORRELATED_STEPS, LEAST_POWER, Framing, Tracker
from sordino.kernels.units import pole_of
from sordino.kernels.vectors import fill

SPEECH_RATIO = 2.5  # An eigenvalue this far over the estimate is speech.
LEAST_NOISE_RANK = 4  # With fewer left, speech has leaked into those too, and the estimate is held.
CREEP_PER_S2 = 1.15  # A held estimate creeps up ever faster, 10 dB in 2 s and 40 in 4, so a rise is never locked out.
NOISE_S, UPDATE_S = 0.07, 0.016
MOST_CORRELATION = 0.96  # Spectra more alike than this add nothing but rounding error, and are skipped.


class Subspace(Tracker):
    name = "subspace"
    window_steps = 8

    covariance: Covariance
    eigenvalues: Eigenvalues
    creep: Floats  # By bin: the last update's relative rise while held, else zero.
    stride: int  # One spectrum in so many is used.
    period: int  # The tiles take turns, each once in so many of those, so that all steps cost about the same.
    rate: float
    creep_step: float

    def layout(self, arena: Arena, framing: Framing) -> None:
        self.covariance.layout(arena, framing)
        self.eigenvalues.layout(arena)
        self.creep = arena.floats(framing.bins)

    def init(self, framing: Framing) -> None:
        self.stride = 1
        while framing.correlations[self.stride] > MOST_CORRELATION and (self.stride + 1) * ORDER <= CORRELATED_STEPS:
            self.stride += 1
        self.period = max(round(UPDATE_S / (self.stride * self.step_s)), 1)
        update_s = self.period * self.stride * self.step_s
        self.rate, self.creep_step = 1 - pole_of(NOISE_S, update_s), CREEP_PER_S2 * update_s**2
        self.covariance.init(framing, self.stride)

    def start(self) -> None:
        self.covariance.pushed = 0
        fill(self.creep, f32(0))

    def update(self, power: Floats, spectra: Matrix) -> None:
        if self.steps % self.stride:
            return
        self.covariance.push(spectra)
        pushed = self.covariance.pushed
        for tile in range(self.covariance.tiles):
            if pushed >= SPAN and tile % self.period == pushed % self.period:
                self.covariance.measure(tile, self.eigenvalues.matrix)
                self.eigenvalues.solve()
                self.follow_least_eigenvalues(tile * LANES)

    def follow_least_eigenvalues(self, first_bin: int) -> None:
        noise, creep = self.noise[first_bin : first_bin + LANES], self.creep[first_bin:]
        values, rate, creep_step = self.eigenvalues.values, self.rate, self.creep_step
        for lane in range(len(noise)):
            total = rank = 0.0
            for index in range(ORDER):
                value = values[index * ROW + lane]
                is_noise = value <= SPEECH_RATIO * noise[lane]
                total += value if is_noise else 0.0
                rank += 1.0 if is_noise else 0.0
            # Each dimension given to speech takes one snapshot's share of the noise with it.
            level = total * SNAPSHOTS / (max(rank, 1.0) * (SNAPSHOTS - ORDER + rank))
            is_held = rank < LEAST_NOISE_RANK
            creep[lane] = creep[lane] + creep_step if is_held else 0.0
            noise[lane] += noise[lane] * creep[lane] if is_held else rate * (max(level, LEAST_POWER) - noise[lane])
