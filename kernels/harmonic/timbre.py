"""What each part has been heard to sound like: the partial powers, the tuning and the stiffness of its next note."""

import math

from sordino.kernels.jit import Arena, Doubles, Floats, Matrix, Struct, f32, kernel
from sordino.kernels.units import PITCHES

PARTIALS = 32
SEMITONES = PITCHES + 61  # The highest pitch's last partial is five octaves up.
NEIGHBOURS = 12  # How far, in semitones, one note tells of another.

# Before anything is heard, power falls with the partial's number, and faster above a knee.
SLOPE, KNEE_HZ, KNEE_SLOPE = 1.5, 1200.0, 2.0
PRIOR_FRAMES = 10.0  # What that guess is worth, in frames of a clear partial.
# Two kinds of experience: the body's resonances, by frequency, and the excitation, by partial number and nearby pitch.
BODY_WEIGHT, BODY_SEMITONES = 0.5, 3.0
NEARBY_WEIGHT, NEARBY_SEMITONES, FAR_WEIGHT = 0.25, 1.5, 0.05
TUNING_PRIOR_FRAMES = 30.0
STIFFNESS_PRIOR, STIFFNESS_MEMORY, STIFFEST = 1000.0, 0.999, 3.0


@kernel
def piano_inharmonicity(pitch: int) -> float:
    """Return a typical piano's B, least in the tenor. Partial h lies at h * sqrt(1 + B * h * h)."""
    return 1e-4 * math.pow(10.0, max(abs(pitch - 44) - 6, 0) / 22)


class Timbres(Struct):
    """Weighted sums of how the log power of partials differed from the first guess."""

    by_partial: Matrix  # A row for each part and pitch.
    by_partial_weights: Matrix
    by_frequency: Matrix  # A row for each part, in semitones.
    by_frequency_weights: Matrix
    detunings: Doubles  # Sums of log frequency ratios.
    detuning_frames: Doubles
    stiffnesses: Doubles  # In units of a piano's inharmonicity.
    stiffness_weights: Doubles
    semitones_up: Floats
    body_kernel: Floats
    nearby_kernel: Floats

    def layout(self, arena: Arena, parts: int) -> None:
        self.by_partial = arena.matrix(parts * PITCHES, PARTIALS)
        self.by_partial_weights = arena.matrix(parts * PITCHES, PARTIALS)
        self.by_frequency = arena.matrix(parts, SEMITONES)
        self.by_frequency_weights = arena.matrix(parts, SEMITONES)
        self.detunings = arena.doubles(parts)
        self.detuning_frames = arena.doubles(parts)
        self.stiffnesses = arena.doubles(parts)
        self.stiffness_weights = arena.doubles(parts)
        self.semitones_up = arena.floats(PARTIALS)
        self.body_kernel = arena.floats(NEIGHBOURS + 1)
        self.nearby_kernel = arena.floats(NEIGHBOURS + 1)

    def init(self) -> None:
        for partial in range(PARTIALS):
            self.semitones_up[partial] = round(12 * math.log2(partial + 1))
        for distance in range(NEIGHBOURS + 1):
            self.body_kernel[distance] = BODY_WEIGHT * math.exp(-distance / BODY_SEMITONES)
            nearness = math.exp(-distance / NEARBY_SEMITONES) + FAR_WEIGHT
            self.nearby_kernel[distance] = nearness * (NEARBY_WEIGHT if distance else 1.0)

    def first_guess(self, hz: float, log_powers: Floats) -> None:
        """Write the log powers of an unheard instrument's partials, which sum to a power of 1."""
        power = 0.0
        for partial in range(len(log_powers)):
            over_knee = hz * (partial + 1) / KNEE_HZ
            log_powers[partial] = -SLOPE * math.log(partial + 1) - KNEE_SLOPE * math.log(1 + over_knee * over_knee)
            power += math.exp(log_powers[partial])
        for partial in range(len(log_powers)):
            log_powers[partial] -= math.log(power)

    def recall(self, part: int, pitch: int, partial: int) -> float:
        """Return how much this partial's log power is expected to differ from the first guess."""
        semitone = pitch + int(self.semitones_up[partial])
        total, weight = 0.0, PRIOR_FRAMES
        for other in range(max(semitone - NEIGHBOURS, 0), min(semitone + NEIGHBOURS + 1, SEMITONES)):
            total += self.body_kernel[abs(other - semitone)] * self.by_frequency[part, other]
            weight += self.body_kernel[abs(other - semitone)] * self.by_frequency_weights[part, other]
        total, weight = PRIOR_FRAMES * total / weight, PRIOR_FRAMES  # The body is the prior for the excitation.
        for other in range(max(pitch - NEIGHBOURS, 0), min(pitch + NEIGHBOURS + 1, PITCHES)):
            total += self.nearby_kernel[abs(other - pitch)] * self.by_partial[part * PITCHES + other, partial]
            weight += self.nearby_kernel[abs(other - pitch)] * self.by_partial_weights[part * PITCHES + other, partial]
        return total / weight

    def learn(self, part: int, pitch: int, partial: int, difference: f32, weight: f32) -> None:
        row, semitone = part * PITCHES + pitch, pitch + int(self.semitones_up[partial])
        self.by_partial[row, partial] += weight * difference
        self.by_partial_weights[row, partial] += weight
        self.by_frequency[part, semitone] += weight * difference
        self.by_frequency_weights[part, semitone] += weight

    def tuning(self, part: int) -> float:
        """Return the ratio of the part's pitch to the written one."""
        return math.exp(self.detunings[part] / (self.detuning_frames[part] + TUNING_PRIOR_FRAMES))

    def learn_tuning(self, part: int, ratio: float) -> None:
        self.detunings[part] += math.log(ratio)
        self.detuning_frames[part] += 1

    def learn_stiffness(self, part: int, gradient: float, curvature: float) -> None:
        """Take one step of recursive least squares."""
        weight = self.stiffness_weights[part] = STIFFNESS_MEMORY * self.stiffness_weights[part] + curvature
        self.stiffnesses[part] = min(max(self.stiffnesses[part] + gradient / (weight + STIFFNESS_PRIOR), 0.0), STIFFEST)
