"""The piano model in causal form: fixed-lag decoding, and learning from the notes that it has committed to."""

import math

from sordino.kernels.jit import Arena, Floats, Ints, Matrix, Struct, f32, kernel
from sordino.kernels.jit.primitives import copy
from sordino.kernels.pitch.decoders import midi_velocity
from sordino.kernels.pitch.features import KEYS
from sordino.kernels.pitch.piano.events import ENVELOPE_FRAMES, LEAST_LIVE_RISE, SHORTEST, NoteLattice
from sordino.kernels.pitch.piano.fit import ATOMS, PianoFit
from sordino.kernels.pitch.piano.spectrum import BANDS, HOP_S, PianoSpectrum
from sordino.kernels.units import pole_of
from sordino.kernels.vectors import dot

PULL, PULL_STEPS = f32(100), 4
LEARNING_HOPS = 10  # A spectrum is learned from the start of each note, since it is by its start that one is found.
LEVEL_POLE = f32(pole_of(3.0, HOP_S))
LEAST_LEVEL = f32(1e-6)
MEMORY_POLE = f32(pole_of(30.0, HOP_S))  # Counted only while a key sounds.
ENVELOPE_PRIOR = f32(1.0)  # What a starting envelope weighs, in notes at full level.
ONSET_HOPS = -0.3  # From the start of a note's first hop to its strike.
RELEASE_HOPS = 3


@kernel
def velocity_of(strength: f32) -> int:
    """Amplitude goes with the square of velocity, as in General MIDI, so loudness goes with velocity."""
    return midi_velocity(f32(0.85) * strength)


class LivePiano(Struct):
    """Python fills in the starting piano after `init`. After `hear`, a key's release comes before its strike."""

    hop_frames: int
    learns: bool
    released: Ints  # 1 for the keys whose note has just ended.
    velocities: Ints  # Of the notes that have just been committed to, or 0.
    ages_hops: Floats  # How long before the end of this hop those were struck.
    heard_ages_hops: Floats  # Always 0: this method does not date a release back.
    spectrum: PianoSpectrum
    fit: PianoFit
    lattice: NoteLattice
    level: f32
    loudest: f32
    magnitudes: Matrix  # Row n is from n hops ago.
    activations: Floats
    pulled: Floats
    loudness: Floats
    rises: Floats
    expected: Floats
    held_hops: Ints  # 0 for a key that is up.
    faint_hops: Ints
    strengths: Floats
    envelope_sums: Matrix  # With the prior in them.
    envelope_weights: Matrix

    def layout(self, arena: Arena, rate_hz: float) -> None:
        self.spectrum.layout(arena, rate_hz)
        self.hop_frames = self.spectrum.hop_frames
        self.fit.layout(arena, self.spectrum.bands)
        self.lattice.layout(arena)
        self.released, self.velocities, self.ages_hops = arena.ints(KEYS), arena.ints(KEYS), arena.floats(KEYS)
        self.heard_ages_hops = arena.floats(KEYS)
        self.magnitudes, self.rises = arena.matrix(SHORTEST + 1, BANDS), arena.floats(KEYS)
        self.activations, self.pulled = arena.floats(ATOMS), arena.floats(ATOMS)
        self.loudness, self.expected, self.strengths = arena.floats(KEYS), arena.floats(KEYS), arena.floats(KEYS)
        self.held_hops, self.faint_hops = arena.ints(KEYS), arena.ints(KEYS)
        self.envelope_sums = arena.matrix(ENVELOPE_FRAMES, KEYS)
        self.envelope_weights = arena.matrix(ENVELOPE_FRAMES, KEYS)

    def init(self) -> None:
        self.spectrum.init()
        self.lattice.init(LEAST_LIVE_RISE)
        self.learns = True

    def hear(self, samples: Floats) -> None:
        """Take one hop. [audio-thread]"""
        for age in range(SHORTEST, 0, -1):
            copy(self.magnitudes[age - 1], self.magnitudes[age])
        magnitudes = self.magnitudes[0]
        self.spectrum.hear(samples, magnitudes)
        self.level = max(LEVEL_POLE * self.level, math.sqrt(dot(magnitudes, magnitudes)), LEAST_LEVEL)
        self.loudest = max(self.loudest, self.level)
        self.fit.observe(magnitudes, self.level)
        self.fit.follow(self.activations, self.loudness)
        self.fit.find_rises(magnitudes, self.magnitudes[SHORTEST], self.level, self.activations, self.rises)
        self.lattice.advance(self.loudness, self.rises)
        for key in range(KEYS):
            self.decide(key)
        if self.learns:
            self.learn()

    def decide(self, key: int) -> None:
        lattice, held_hops, faint_hops = self.lattice, self.held_hops, self.faint_hops
        is_struck = lattice.commit(key)
        faint_hops[key] = 0 if is_struck or lattice.best_held(key) > lattice.rest[key] else faint_hops[key] + 1
        self.released[key] = held_hops[key] > 0 and (is_struck or faint_hops[key] >= RELEASE_HOPS)
        self.velocities[key] = 0
        if is_struck:
            held_hops[key], self.strengths[key] = SHORTEST, lattice.strength(SHORTEST, key)
            self.velocities[key] = velocity_of(self.strengths[key] * math.sqrt(self.level / self.loudest))
            self.ages_hops[key] = SHORTEST - ONSET_HOPS
        elif self.released[key]:
            held_hops[key] = 0
            lattice.drop_held(key)
        elif held_hops[key]:
            held_hops[key] += 1

    def learn(self) -> None:
        for key in range(KEYS):
            self.expected[key] = self.loudness[key] if self.held_hops[key] else 0
        self.pull(self.magnitudes[0], self.level, self.activations, self.expected)
        for key in range(KEYS):
            age = self.held_hops[key] - 1
            if 0 <= age < LEARNING_HOPS:
                self.fit.gather(key, self.pulled[key], MEMORY_POLE)
                self.fit.learn(key)
            if SHORTEST <= age < ENVELOPE_FRAMES:  # The attack stays as it started, since it places the onsets.
                self.learn_envelope(key, age, self.strengths[key], self.loudness[key])

    def pull(self, magnitudes: Floats, level: f32, activations: Floats, expected: Floats) -> None:
        """Fit the frame again as the events would have it, so that a sounding key takes back its own partials."""
        self.fit.observe(magnitudes, level)
        copy(activations, self.pulled)
        self.fit.improve(self.pulled, expected, PULL, PULL_STEPS)
        self.fit.compare(self.pulled)

    def learn_envelope(self, key: int, age: int, strength: f32, loudness: f32) -> None:
        self.envelope_sums[age, key] += strength * loudness
        self.envelope_weights[age, key] += strength * strength
        self.lattice.envelopes[age, key] = self.envelope_sums[age, key] / self.envelope_weights[age, key]
