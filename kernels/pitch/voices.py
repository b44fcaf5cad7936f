"""From each hop's pitches to notes: on the keys of one keyboard, or dealt out to voices from high to low."""

from sordino.kernels.jit import Arena, Floats, Ints, Matrix, Struct, f32, kernel
from sordino.kernels.jit.primitives import copy
from sordino.kernels.units import PITCHES
from sordino.kernels.vectors import fill

MOST_PITCHES, MOST_VOICES = 24, 8
SAME_NOTE_SEMITONES = 0.7  # Over a half, so that a pitch between two keys does not flicker.
CONFIRMING_HOPS, BRIDGED_HOPS = 3, 4

HIGHEST_CENTRE, LOWEST_CENTRE = 72.0, 50.0  # Soprano and bass, until the voices have been heard.
CENTRE_HOPS = 400
# The costs of giving a pitch to a voice, in semitones of a leap.
REGISTER_COST = 0.3  # For each squared semitone from the centre. Under about 0.1, two voices can stay swapped.
HOLDING_GAIN = 2.0
SKIPPING_COST = f32(1e4)
NEVER = f32(1e30)
SKIPPED = -1


@kernel
def nearest_key(pitch: float) -> int:
    return min(max(int(pitch + 0.5), 1), PITCHES - 1)


class Keyboard(Struct):
    """Presses a key once its pitch has lasted, and holds it over short gaps."""

    heard_hops: Ints
    missed_hops: Ints

    def layout(self, arena: Arena) -> None:
        self.heard_hops, self.missed_hops = arena.ints(PITCHES), arena.ints(PITCHES)

    def is_down(self, key: int) -> bool:
        return bool(self.heard_hops[key] >= CONFIRMING_HOPS)

    def step(self, pitches: Floats) -> None:
        """[audio-thread]"""
        heard_hops, missed_hops = self.heard_hops, self.missed_hops
        for key in range(PITCHES):
            missed_hops[key] += 1
        for index in range(len(pitches)):
            pitch = float(pitches[index])
            key = nearest_key(pitch)
            other = nearest_key(key + 1 if pitch > key else key - 1)
            if self.is_down(other) and not self.is_down(key) and abs(pitch - other) < SAME_NOTE_SEMITONES:
                key = other
            heard_hops[key] += missed_hops[key] > 0
            missed_hops[key] = 0
        for key in range(PITCHES):
            if missed_hops[key] > (BRIDGED_HOPS if self.is_down(key) else 0):
                heard_hops[key] = 0


class Voices(Struct):
    """Gives each voice at most one pitch, by the cheapest matching: near its last pitch, and near its register.

    A voice's register is the mean of the pitch of its rank, over the hops in which all voices sound. It does not depend
    on past matchings, so a wrong one heals.
    """

    keys: Ints  # Of each voice's note, or 0 while it rests.
    pitches: Floats  # The latest of each voice.
    centres: Floats
    full_hops: int
    costs: Floats
    totals: Matrix  # The least cost of the first so many pitches, for each set of voices that they take up.
    takers: Matrix  # The voice that the last of those pitches then goes to.

    def layout(self, arena: Arena, count: int) -> None:
        self.keys, self.pitches = arena.ints(count), arena.floats(count)
        self.centres, self.costs = arena.floats(count), arena.floats(count)
        self.totals, self.takers = arena.matrix(MOST_PITCHES + 1, 1 << count), arena.matrix(MOST_PITCHES, 1 << count)

    def init(self) -> None:
        count = len(self.keys)
        for voice in range(count):
            self.centres[voice] = HIGHEST_CENTRE + (LOWEST_CENTRE - HIGHEST_CENTRE) * voice / max(count - 1, 1)
        copy(self.centres, self.pitches)

    def step(self, pitches: Floats) -> None:
        """Take at most MOST_PITCHES rising pitches. [audio-thread]"""
        self.learn_registers(pitches)
        taken = self.match(pitches)
        for voice in range(len(self.keys)):
            if not taken >> voice & 1:
                self.keys[voice] = 0
        for index in range(len(pitches) - 1, -1, -1):
            voice, pitch = int(self.takers[index, taken]), float(pitches[index])
            if voice != SKIPPED:
                taken ^= 1 << voice
                if not self.holds(voice, pitch):
                    self.keys[voice] = nearest_key(pitch)
                self.pitches[voice] = pitch

    def holds(self, voice: int, pitch: float) -> bool:
        return bool(abs(pitch - self.keys[voice]) < SAME_NOTE_SEMITONES)

    def learn_registers(self, pitches: Floats) -> None:
        count = len(self.keys)
        if len(pitches) == count:
            self.full_hops = min(self.full_hops + 1, CENTRE_HOPS)
            for voice in range(count):
                self.centres[voice] += (pitches[count - 1 - voice] - self.centres[voice]) / self.full_hops

    def match(self, pitches: Floats) -> int:
        """Fill in `takers`, and return the cheapest set of voices, as bits."""
        count, costs = len(self.keys), self.costs
        fill(self.totals[0], NEVER)
        self.totals[0, 0] = 0
        for index in range(len(pitches)):
            pitch = float(pitches[index])
            for voice in range(count):
                leap, remoteness = abs(pitch - self.pitches[voice]), (pitch - self.centres[voice]) ** 2
                costs[voice] = leap + REGISTER_COST * remoteness - HOLDING_GAIN * self.holds(voice, pitch)
            before, after, takers = self.totals[index], self.totals[index + 1], self.takers[index]
            for taken in range(1 << count):
                after[taken], takers[taken] = before[taken] + SKIPPING_COST, SKIPPED
                for voice in range(count):
                    total = before[taken ^ 1 << voice] + costs[voice]
                    if taken >> voice & 1 and total < after[taken]:
                        after[taken], takers[taken] = total, voice
        totals, best = self.totals[len(pitches)], 0
        for taken in range(1 << count):
            best = taken if totals[taken] < totals[best] else best
        return best


class VoiceRun(Struct):
    """Many hops in one call."""

    voices: Voices
    heard: Matrix  # For each hop, its pitches, and then zeros.
    keys: Matrix  # For each hop, a column a voice.
    pitches: Matrix

    def layout(self, arena: Arena, count: int) -> None:
        self.voices.layout(arena, count)

    def init(self) -> None:
        self.voices.init()

    def run(self) -> None:
        for hop in range(len(self.heard)):
            heard, count = self.heard[hop], 0
            while count < len(heard) and heard[count] > 0:
                count += 1
            self.voices.step(heard[:count])
            copy(self.voices.pitches, self.pitches[hop])
            for voice in range(len(self.voices.keys)):
                self.keys[hop, voice] = self.voices.keys[voice]
