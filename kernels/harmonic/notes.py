"""The notes that are sounding, and what is believed about each: its fundamental and the power of its partials."""

import math

from sordino.kernels.harmonic.timbre import PARTIALS, Timbres, piano_inharmonicity
from sordino.kernels.jit import Arena, Doubles, Floats, Ints, Matrix, Struct, f32
from sordino.kernels.spectral.fastmath import fast_exp
from sordino.kernels.units import PITCHES, hz_of, pole_of
from sordino.kernels.vectors import fill

POLYPHONY = 96
FREE, HELD, RELEASED = range(3)
TOP_HZ = 7000.0  # Partials are modelled up to here.
WIDEST_DETUNING = 1.04
ONSET_S = 0.06  # A note is new for about this long.
RELEASE_S = 0.06  # The time constant of a tail's amplitude, if the spectrum does not show a slower one.
TAIL_S = 0.3  # In a dry room.
GAIN_CARRIED = 0.3  # A note starts at this share of its part's recent log gain.


class Notes(Struct):
    """A pool, as arrays by note. A partial's power is `level * exp(shape + gain + deviation)`."""

    timbres: Timbres
    level: float  # The power that a note is expected to have.
    reverberance: float  # 1 in a dry room. In a hall tails last this much longer, and partials swell less as one.
    top_hz: float
    end: int  # No note from here on is in use.
    dropped: int
    others_part: int
    part_gains: Doubles

    phases: Ints  # FREE, HELD or RELEASED.
    serials: Ints  # Changes whenever the place is taken by another note.
    parts: Ints
    pitches: Ints
    partial_counts: Ints
    written_hz: Doubles
    fundamentals_hz: Doubles
    ages_s: Doubles
    released_s: Doubles
    newness: Floats  # Falls from 1.
    gains: Floats
    ratios: Matrix  # Of each partial's frequency to the fundamental.
    first_guesses: Matrix
    shapes: Matrix  # The timbre that the note started with.
    deviations: Matrix
    powers: Matrix
    onset_powers: Matrix  # What to be ready for before the note has been seen, as shares of `level`.

    def layout(self, arena: Arena, parts: int) -> None:
        """The last of the `parts` is for whoever has no notes: what is heard of them, and strays."""
        self.others_part = parts - 1
        self.timbres.layout(arena, parts)
        self.part_gains = arena.doubles(parts)
        self.phases, self.serials = arena.ints(POLYPHONY), arena.ints(POLYPHONY)
        self.parts, self.pitches = arena.ints(POLYPHONY), arena.ints(POLYPHONY)
        self.partial_counts = arena.ints(POLYPHONY)
        self.written_hz, self.fundamentals_hz = arena.doubles(POLYPHONY), arena.doubles(POLYPHONY)
        self.ages_s, self.released_s = arena.doubles(POLYPHONY), arena.doubles(POLYPHONY)
        self.newness, self.gains = arena.floats(POLYPHONY), arena.floats(POLYPHONY)
        self.ratios, self.first_guesses = arena.matrix(POLYPHONY, PARTIALS), arena.matrix(POLYPHONY, PARTIALS)
        self.shapes, self.deviations = arena.matrix(POLYPHONY, PARTIALS), arena.matrix(POLYPHONY, PARTIALS)
        self.powers, self.onset_powers = arena.matrix(POLYPHONY, PARTIALS), arena.matrix(POLYPHONY, PARTIALS)

    def init(self, rate_hz: float) -> None:
        self.timbres.init()
        self.top_hz, self.reverberance = min(TOP_HZ, 0.47 * rate_hz), 1.0

    def start(self, part: int, pitch: int) -> None:
        """[audio-thread]"""
        pitch %= PITCHES
        note, hz = self.cheapest_place(), hz_of(pitch, 0)
        count = self.partial_counts[note] = min(PARTIALS, int(self.top_hz / hz))
        self.occupy(note, part, pitch, hz)
        self.fundamentals_hz[note] *= self.timbres.tuning(part)
        self.gains[note] = GAIN_CARRIED * self.part_gains[part]
        self.timbres.first_guess(hz, self.first_guesses[note][:count])
        inharmonicity = self.timbres.stiffnesses[part] * piano_inharmonicity(pitch)
        for partial in range(count):
            self.ratios[note, partial] = (partial + 1) * math.sqrt(1 + inharmonicity * (partial + 1) ** 2)
            self.shapes[note, partial] = self.first_guesses[note, partial] + self.timbres.recall(part, pitch, partial)
            self.onset_powers[note, partial] = fast_exp(self.shapes[note, partial] + self.gains[note])

    def start_stray(self, hz: float, power: f32) -> None:
        """Start a lone partial that is already sounding, if that costs no note its place. [audio-thread]"""
        note = self.cheapest_place()
        if self.phases[note] != HELD:
            self.occupy(note, self.others_part, 0, hz)
            self.partial_counts[note], self.ratios[note, 0], self.onset_powers[note, 0] = 1, 1, 0
            self.first_guesses[note, 0] = self.shapes[note, 0] = math.log(power / self.level)
            self.gains[note], self.powers[note, 0] = 0, power

    def occupy(self, note: int, part: int, pitch: int, hz: float) -> None:
        self.dropped += self.is_played(note)
        self.serials[note] += 1
        self.end = max(self.end, note + 1)
        self.phases[note], self.parts[note], self.pitches[note] = HELD, part, pitch
        self.written_hz[note] = self.fundamentals_hz[note] = hz
        self.ages_s[note], self.released_s[note], self.newness[note] = 0, 0, 1
        fill(self.deviations[note], f32(0))
        fill(self.powers[note], f32(0))

    def is_played(self, note: int) -> bool:
        """Say whether this is a note of one of the parts, and not yet released."""
        return bool(self.phases[note] == HELD and self.parts[note] != self.others_part)

    def is_stray(self, note: int) -> bool:
        return bool(self.phases[note] == HELD and self.parts[note] == self.others_part and self.pitches[note] == 0)

    def has_room(self) -> bool:
        """Say whether a new note would take the place of none that is held."""
        return bool(self.phases[self.cheapest_place()] != HELD)

    def is_any_played(self) -> bool:
        is_played = False
        for note in range(self.end):
            is_played |= self.is_played(note)
        return is_played

    def cheapest_place(self) -> int:
        """Return a free place, or else that of the oldest tail or a stray, or else that of the quietest note."""
        best, best_claim = 0, math.inf
        for note in range(POLYPHONY):
            if self.phases[note] == FREE:
                return note
            claim = self.gains[note] - self.ages_s[note] if self.is_played(note) else -1e6 - self.released_s[note]
            if claim < best_claim:
                best, best_claim = note, claim
        return best

    def find(self, part: int, pitch: int) -> int:
        """Return the oldest held note of this part and pitch, or -1."""
        found = -1
        for note in range(self.end):
            is_match = self.phases[note] == HELD and self.parts[note] == part and self.pitches[note] == pitch
            if is_match and (found < 0 or self.ages_s[note] > self.ages_s[found]):
                found = note
        return found

    def release(self, part: int, pitch: int) -> None:
        """[audio-thread]"""
        note = self.find(part, pitch)
        if note >= 0:
            self.phases[note] = RELEASED

    def release_all(self) -> None:
        """[audio-thread]"""
        for note in range(self.end):
            if self.phases[note] == HELD:
                self.phases[note] = RELEASED

    def bend(self, part: int, pitch: int, cents: int) -> None:
        """[audio-thread]"""
        note = self.find(part, pitch)
        if note >= 0:
            hz = hz_of(pitch, cents)
            self.fundamentals_hz[note] *= hz / self.written_hz[note]
            self.written_hz[note] = hz

    def advance(self, step_s: float) -> None:
        """[audio-thread]"""
        pole = pole_of(ONSET_S, step_s)
        for note in range(self.end):
            self.ages_s[note] += step_s
            self.newness[note] *= pole
            if self.phases[note] == RELEASED:
                self.released_s[note] += step_s
                if self.released_s[note] > TAIL_S * self.reverberance:
                    self.phases[note], self.partial_counts[note] = FREE, 0
                    self.serials[note] += 1
        while self.end and self.phases[self.end - 1] == FREE:
            self.end -= 1

    def retune(self, note: int, change_hz: float) -> None:
        """Move a fundamental, within most of a semitone of the written one."""
        lowest_hz, highest_hz = self.written_hz[note] / WIDEST_DETUNING, self.written_hz[note] * WIDEST_DETUNING
        self.fundamentals_hz[note] = min(max(self.fundamentals_hz[note] + change_hz, lowest_hz), highest_hz)

    def partial_hz(self, note: int, partial: int) -> float:
        return float(self.fundamentals_hz[note] * self.ratios[note, partial])

    def expected_power(self, note: int, partial: int, readiness: f32) -> f32:
        """Return a partial's power, plus `readiness` times what it may turn out to have while the note is new."""
        onset_power = self.onset_powers[note, partial] * f32(self.level)
        return f32(self.powers[note, partial] + readiness * self.newness[note] * onset_power)

    def update_powers(self, note: int) -> None:
        powers, shape, deviations = self.powers[note], self.shapes[note], self.deviations[note]
        level, gain = f32(self.level), self.gains[note]
        for partial in range(self.partial_counts[note]):
            powers[partial] = level * fast_exp(shape[partial] + gain + deviations[partial])
