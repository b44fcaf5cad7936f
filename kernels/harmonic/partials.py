"""The strongest partials of the sounding notes, followed sample by sample, in phase, by the Kalman filter."""

import math

from sordino.kernels.harmonic.kalman import SINUSOIDS, STATES, SinusoidFilter, vector
from sordino.kernels.harmonic.notes import HELD, POLYPHONY, RELEASE_S, Notes
from sordino.kernels.harmonic.timbre import PARTIALS
from sordino.kernels.jit import Arena, Floats, Ints, Matrix, Struct, f32
from sordino.kernels.jit.lanes import WIDTH, load, scale, store
from sordino.kernels.jit.primitives import address_of, matrix_at
from sordino.kernels.vectors import dot

TOP_SHARE = 0.38  # Of the filter's rate. Higher partials are left to the masks.
READINESS = f32(4)
EVICTION_MARGIN = f32(3)  # A partial takes another's place only if it is this much stronger.
# How fast amplitudes drift, as variances a second. Each is that many times faster again in a new note.
OWN_DRIFT_PER_HZ, ONSET_DRIFT = 2 * math.pi * 0.00025, 10.0
RELEASED_DRIFT = 5.0
SWELL = 2.0
WOBBLE, WOBBLE_AT_HZ, ONSET_WOBBLE = 1.2, 400.0, 3.0
DAMPING, DAMPING_PER_HZ, ONSET_DAMPING = 1.0, 0.001, 2.0
LOCK_RATE = 80.0  # A second. The wobble that is found is fed back to the fundamental, as in a phase-locked loop.


class PartialTracker(Struct):
    """Gives partials their places in the filter, and tells it how they may drift."""

    filter: SinusoidFilter
    rate_hz: float
    step_s: float
    places: Ints  # By note and partial: the place plus one, or 0.
    # By place.
    owners: Ints  # The note, or -1.
    owner_serials: Ints
    partials: Ints
    is_new: Ints
    phasors: Matrix
    turns: Matrix
    parts: Matrix  # For each step of the filter's ring; -1 where there is none.
    hertz: Matrix
    smoothed: Floats

    def layout(self, arena: Arena, channels: int, step_samples: int, ring_steps: int) -> None:
        self.filter.layout(arena, channels, step_samples, ring_steps, POLYPHONY)
        self.places = arena.ints(POLYPHONY * PARTIALS)
        self.owners, self.owner_serials = arena.ints(SINUSOIDS), arena.ints(SINUSOIDS)
        self.partials, self.is_new = arena.ints(SINUSOIDS), arena.ints(SINUSOIDS)
        self.phasors, self.turns = arena.matrix(2, SINUSOIDS), arena.matrix(2, SINUSOIDS)
        self.parts, self.hertz = arena.matrix(ring_steps, SINUSOIDS), arena.matrix(ring_steps, SINUSOIDS)
        self.smoothed = arena.floats(STATES)

    def init(self, rate_hz: float) -> None:
        self.filter.init(rate_hz)
        self.rate_hz, self.step_s = rate_hz, self.filter.step_samples / rate_hz
        for place in range(SINUSOIDS):
            self.owners[place] = -1

    def place_of(self, note: int, partial: int) -> int:
        return int(self.places[note * PARTIALS + partial] - 1)

    def measure(self, note: int, partial: int) -> tuple[f32, f32]:
        """Return a partial's power and the variance of its amplitude, over all channels: zeros if it has no place."""
        place, channels = self.place_of(note, partial), len(self.filter.amplitudes)
        power = variance = f32(0)
        if place >= 0 and not self.is_new[place]:
            for channel in range(channels):
                for state in (place, place + SINUSOIDS):
                    power += self.filter.amplitudes[channel, state] ** 2
                    variance += self.filter.covariance(channel)[state, state]
        return power / f32(channels), variance / f32(channels)

    def vacate(self, place: int) -> None:
        if self.owners[place] >= 0:
            self.places[self.owners[place] * PARTIALS + self.partials[place]] = 0
        self.owners[place] = -1

    def forget_ended(self, notes: Notes) -> None:
        """[audio-thread]"""
        for place in range(SINUSOIDS):
            if self.owners[place] >= 0 and notes.serials[self.owners[place]] != self.owner_serials[place]:
                self.vacate(place)

    def weakest(self, notes: Notes) -> tuple[int, f32]:
        """Return the place that is most easily given up, and the power that it takes to get it."""
        weakest, least = 0, f32(math.inf)
        for place in range(SINUSOIDS):
            if self.owners[place] < 0:
                return place, f32(-1)
            power = notes.expected_power(self.owners[place], self.partials[place], READINESS)
            if power < least:
                weakest, least = place, power
        return weakest, EVICTION_MARGIN * least

    def share_out_places(self, notes: Notes) -> None:
        """[audio-thread]"""
        place, price = self.weakest(notes)
        for partial in range(PARTIALS):  # Low ones first: they are strong, and so are seldom evicted again.
            for note in range(notes.end):
                if notes.phases[note] != HELD or partial >= notes.partial_counts[note]:
                    continue
                is_in_reach = (
                    self.place_of(note, partial) < 0 and notes.partial_hz(note, partial) < TOP_SHARE * self.rate_hz
                )
                if is_in_reach and notes.expected_power(note, partial, READINESS) > price:
                    self.vacate(place)
                    self.owners[place], self.owner_serials[place] = note, notes.serials[note]
                    self.partials[place], self.is_new[place] = partial, 1
                    self.places[note * PARTIALS + partial] = place + 1
                    self.phasors[0, place], self.phasors[1, place] = 1, 0
                    place, price = self.weakest(notes)

    def prepare_step(self, notes: Notes, channel_shares: Matrix) -> None:
        """`channel_shares` is each part's power in each channel, over its mean. [audio-thread]"""
        self.filter.advance()
        for place in range(SINUSOIDS):
            self.describe_drift(notes, channel_shares, place)
        phasors, bases = self.phasors, self.filter.by_sample(self.filter.bases, self.filter.step)
        for place in range(0, SINUSOIDS, WIDTH):
            phasor, turn = load(phasors, place), load(self.turns, place)
            for n in range(len(bases)):
                store(matrix_at(address_of(vector(bases, n)), 2, SINUSOIDS), place, scale(phasor, f32(1), f32(-1)))
                phasor = phasor * turn
            store(phasors, place, phasor)

    def describe_drift(self, notes: Notes, channel_shares: Matrix, place: int) -> None:
        kalman, note, partial, other = self.filter, self.owners[place], self.partials[place], place + SINUSOIDS
        keep = variance = swell = wobble = length = hz = 0.0
        part = -1
        if note >= 0:
            part, hz, newness = notes.parts[note], notes.partial_hz(note, partial), notes.newness[note]
            is_held, onset = notes.phases[note] == HELD, 1 + ONSET_DRIFT * newness
            variance = notes.expected_power(note, partial, READINESS) * self.step_s * OWN_DRIFT_PER_HZ * hz * onset
            variance *= 1.0 if is_held else RELEASED_DRIFT
            if self.is_new[place]:
                variance += notes.powers[note, partial]
            else:
                damping = DAMPING + DAMPING_PER_HZ * hz + ONSET_DAMPING * newness
                damping += 0 if is_held else 1 / (RELEASE_S * notes.reverberance)
                keep, swell = (
                    1 / (1 + self.step_s * damping),
                    math.sqrt(SWELL * self.step_s * onset / notes.reverberance),
                )
                wobble = self.wobble_per_hz(notes, note) * hz
            angle = f32(2 * math.pi * hz / self.rate_hz)
            self.turns[0, place], self.turns[1, place] = math.cos(angle), math.sin(angle)
            length = 1.5 - 0.5 * (self.phasors[0, place] ** 2 + self.phasors[1, place] ** 2)  # Keeps it at 1.
        self.phasors[0, place] *= length
        self.phasors[1, place] *= length
        self.is_new[place] = 0
        for state in (place, other):
            kalman.keeps[kalman.step, state], kalman.groups[kalman.step, state] = keep, max(note, 0)
        self.parts[kalman.step, place], self.hertz[kalman.step, place] = part, hz
        for channel in range(len(kalman.amplitudes)):
            entry = kalman.entry(channel, kalman.step)
            real, imaginary = kalman.amplitudes[channel, place], kalman.amplitudes[channel, other]
            each = 0.5 * variance * channel_shares[max(part, 0), channel]
            kalman.variances[entry, place], kalman.variances[entry, other] = each, each
            kalman.swells[entry, place], kalman.swells[entry, other] = swell * real, swell * imaginary
            kalman.wobbles[entry, place], kalman.wobbles[entry, other] = -wobble * imaginary, wobble * real

    def wobble_per_hz(self, notes: Notes, note: int) -> float:
        """Return the standard deviation of a step's shared change of phase, in radians for each hertz."""
        return math.sqrt(WOBBLE * self.step_s * (1 + ONSET_WOBBLE * notes.newness[note])) / WOBBLE_AT_HZ

    def track(self, notes: Notes, channel: int, samples: Floats, signal_power: f32) -> None:
        """Filter a step, lock the fundamentals to it, and leave the ring's oldest step in `smoothed`. [audio-thread]"""
        kalman = self.filter
        kalman.filter(channel, samples, signal_power)
        kalman.start_smoothing(channel, self.smoothed)
        kalman.look_back(channel, kalman.step, self.smoothed)
        for note in range(notes.end):
            if notes.phases[note] == HELD:
                radians = kalman.wobble_sums[note] * self.wobble_per_hz(notes, note) * notes.fundamentals_hz[note]
                notes.retune(note, LOCK_RATE * radians / (2 * math.pi * len(kalman.amplitudes)))
        if kalman.ring_steps == 1:
            kalman.start_smoothing(channel, self.smoothed)
        for back in range(1, kalman.ring_steps - 1):
            kalman.look_back(channel, (kalman.step - back) % kalman.ring_steps, self.smoothed)

    def sound_latest(self, channel: int, samples: Floats) -> None:
        """Write the sum of all partials in the latest step. [audio-thread]"""
        bases = self.filter.by_sample(self.filter.bases, self.filter.step)
        for n in range(len(samples)):
            samples[n] = dot(vector(bases, n), self.filter.amplitudes[channel])

    def oldest_step(self) -> int:
        return (self.filter.step + 1) % self.filter.ring_steps
