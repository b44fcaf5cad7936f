"""The follower's ear over a recording, for the aligner, which goes over what was heard several times."""

from sordino.kernels.following.chords import UNPITCHED, Chords
from sordino.kernels.following.parts import PartKeys
from sordino.kernels.following.spectrum import HOP_S, TINY, BandMeter, PitchEvidence
from sordino.kernels.following.tuner import Tuner
from sordino.kernels.jit import Arena, Floats, Ints, Matrix, Struct, f32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.units import PITCHES
from sordino.kernels.vectors import add_scaled

STEP_HOPS = 2  # A step is the aligner's unit of time, and holds the mean of so many hops.
STEP_S = STEP_HOPS * HOP_S
SOUNDING, RISING, FALLING, ROW = range(0, 4 * PITCHES, PITCHES)  # Where each measure starts in a row, and its length.
BURST, UNREST = RISING + UNPITCHED, FALLING + UNPITCHED
GLANCE_STEPS = 6  # The tuning and the parts' keys need only one spectrum in so many steps.


class Listening(Struct):
    """Python sets the arrays that a method names. They have a row or an entry for each step or glance."""

    rate_hz: float
    meter: BandMeter
    evidence: PitchEvidence
    tuner: Tuner
    chords: Chords
    part_keys: PartKeys
    samples: Matrix
    heard: Matrix
    tunings: Matrix  # Points about the tuner's circle.
    cents: Floats
    played: Ints  # The chord, or 0.

    def layout(self, arena: Arena, rate_hz: float, chords: int, members: int, parts: int) -> None:
        self.rate_hz = rate_hz
        self.meter.layout(arena, rate_hz)
        self.evidence.layout(arena, len(self.meter.magnitudes))
        self.chords.layout(arena, chords, members, len(self.meter.magnitudes))
        self.part_keys.layout(arena, parts, members, len(self.meter.magnitudes))

    def init(self) -> None:
        self.meter.init(self.rate_hz)
        self.evidence.init()

    def weigh_chords(self) -> None:
        self.chords.init(self.evidence)

    def glance(self) -> None:
        """From `samples`, write the spectrum's peaks to `heard`, and `tunings`."""
        meter, evidence, tuner = self.meter, self.evidence, self.tuner
        for glance in range(len(self.samples)):
            meter.measure(self.samples[glance])
            evidence.level *= evidence.level_pole ** (GLANCE_STEPS * STEP_HOPS - 1)
            evidence.update(meter.magnitudes)
            copy(evidence.peaks, self.heard[glance])
            tuner.cosine = tuner.sine = 0.0
            tuner.hear(meter.spectrum, self.rate_hz / meter.fft.size, evidence.level)
            self.tunings[glance, 0] = tuner.cosine / (evidence.level + TINY)
            self.tunings[glance, 1] = tuner.sine / (evidence.level + TINY)

    def listen(self) -> None:
        """From `samples` at a tuning of `cents`, add each step's measures to `heard`."""
        evidence, frames, share = self.evidence, self.meter.hop_frames, f32(1 / STEP_HOPS)
        for step in range(len(self.samples)):
            row, burst, unrest = self.heard[step], f32(0), f32(0)
            evidence.tune(self.cents[step])
            for hop in range(STEP_HOPS):
                self.meter.measure(self.samples[step][hop * frames : (hop + 1) * frames])
                evidence.update(self.meter.magnitudes)
                add_scaled(row[SOUNDING:], evidence.sounding, share)
                add_scaled(row[RISING:], evidence.rising, share)
                add_scaled(row[FALLING:], evidence.falling, share)
                burst, unrest = burst + share * evidence.burst, unrest + share * evidence.unrest
            row[BURST], row[UNREST] = burst, unrest

    def find_part_keys(self) -> None:
        """Let `part_keys` listen to the peaks in `heard`, given `cents` and `played`."""
        part_keys = self.part_keys
        for glance in range(len(self.heard)):
            self.evidence.tune(self.cents[glance])
            copy(self.heard[glance], self.evidence.peaks)
            for _ in range(len(part_keys.shifts) * (self.played[glance] > 0)):
                part_keys.listen(self.played[glance], self.chords, self.evidence)
                part_keys.rewrite(self.chords)
