"""Whether the notes are the ones being played.

It asks if each note's partials stand out in the spectrum, not how much of the sound the notes explain, so MIDI for only
some of the players still fits. Music in the same key has many of those partials by chance: notes from a few seconds
ago measure how many. Notes that are an octave too high have all their partials too, but so has the octave below them.
"""

from sordino.kernels.harmonic.atoms import Atoms
from sordino.kernels.harmonic.notes import Notes
from sordino.kernels.harmonic.strays import is_near_a_partial
from sordino.kernels.jit import Arena, Doubles, Floats, Ints, Struct, f32, kernel
from sordino.kernels.vectors import largest

LEAST_JUDGED_S = 10.0
AGES_S = 0.07, 1.0  # A younger note has not filled the window, and an older one may have died away.
AUDIBLE = 0.03  # Of the loudest frame so far.
MOST_NOTES, RINGING_S = 10, 4.0  # Among more notes than this, even the right partials do not stand out.
STALE_FRAMES = 200
PARTIALS_ASKED, PARTIALS_NEEDED = 4, 3
TUNING = 0.02  # A part that has been tuned further than this is being pulled towards other notes.
DETUNING, SURROUNDINGS, PROMINENCE = 0.015, 0.12, 3.0
# Shares of notes found. True MIDI has passed one of these on every recording tried; most wrong MIDI fails both.
FITS_ANYWAY, LEAD_OVER_CHANCE = 0.6, 0.17
MAY_FIT = 0.45  # Under talk, true MIDI of repeated chords has little lead over chance, and about half is found.
LEAST_LOOKS, PLAINLY_WRONG = 80, 0.35
# The players have left the notes if, over so many looks, the share falls this far and comes this near to chance.
DRIFT_LOOKS, DRIFT_SHARE, DRIFT_LEAD = 300, 0.65, 0.1
STEADY_SHARE = 0.7  # Of the earlier share: with more, a stretch is no part of such a fall.
LOWEST_HALVED_HZ = 150.0  # The window does not resolve the partials of a lower note's octave below.
OCTAVE_HIGH = 0.62  # Players who are not in the MIDI have supplied up to 0.57 of those partials.


@kernel
def has_peak(magnitudes: Floats, position: float) -> bool:
    """Say whether a peak near this bin stands well over the lowest quarter of its surroundings."""
    peak = round(position * (1 - DETUNING))
    for k in range(peak, round(position * (1 + DETUNING)) + 1):
        peak = k if magnitudes[k] > magnitudes[peak] else peak
    reach = max(int(position * SURROUNDINGS), 3)
    surroundings, far_under = magnitudes[max(peak - reach, 0) : peak + reach + 1], 0
    for magnitude in surroundings:
        far_under += PROMINENCE * magnitude < magnitudes[peak]
    is_summit = magnitudes[peak] >= max(magnitudes[max(peak - 1, 0)], magnitudes[peak + 1])
    return bool(is_summit and 4 * far_under > len(surroundings))


@kernel
def is_present(atoms: Atoms, hz: float) -> bool:
    found = 0
    for number in range(1, PARTIALS_ASKED + 1):
        found += has_peak(atoms.magnitudes, number * hz / atoms.bin_hz)
    return found >= PARTIALS_NEEDED


@kernel
def are_too_few(looks: int, found: int, found_by_chance: int, enough_share: float) -> bool:
    if looks < 2 * STALE_FRAMES:  # Too few to measure chance by.
        return looks >= LEAST_LOOKS and found < PLAINLY_WRONG * looks
    return found / looks < min(enough_share, found_by_chance / (looks - STALE_FRAMES) + LEAD_OVER_CHANCE)


class FitJudge(Struct):
    """Looks at one note a frame, in turn."""

    heard_s: float  # Time in which there were both notes and sound ...
    judged_s: float  # ... and few enough notes to judge.
    looks: int
    found: int
    found_by_chance: int
    now_s: float
    steady_s: float  # These four are from when the notes last fitted as well as before.
    steady_looks: int
    steady_found: int
    steady_by_chance: int
    drift_s: float  # When the players first left notes that had fitted, or 0.
    loudest: float
    turn: int
    stale_hz: Doubles
    looks_below: Ints  # By part: at the odd partials of the octave below, where no note has one ...
    found_below: Ints  # ... and how many of them were there.

    def layout(self, arena: Arena, parts: int) -> None:
        self.looks_below, self.found_below = arena.ints(parts), arena.ints(parts)
        self.stale_hz = arena.doubles(STALE_FRAMES)

    def update(self, atoms: Atoms, notes: Notes) -> None:
        """[audio-thread]"""
        self.now_s += atoms.frame_s
        loudness = largest(atoms.magnitudes, f32(0))  # Hiss adds up to much, but has no high peak.
        self.loudest = max(self.loudest, loudness)
        played = ringing = 0
        for note in range(notes.end):
            played += notes.is_played(note)
            ringing += notes.is_played(note) and notes.ages_s[note] < RINGING_S
        if played == 0 or loudness <= AUDIBLE * self.loudest:
            return
        self.heard_s += atoms.frame_s
        if ringing > MOST_NOTES:
            return
        self.judged_s += atoms.frame_s
        highest_hz = (len(atoms.magnitudes) - 3) * atoms.bin_hz / (PARTIALS_ASKED * (1 + DETUNING))
        for _ in range(notes.end):
            note = self.turn = (self.turn + 1) % notes.end
            hz = notes.written_hz[note] * min(max(notes.timbres.tuning(notes.parts[note]), 1 - TUNING), 1 + TUNING)
            if notes.is_played(note) and AGES_S[0] < notes.ages_s[note] < AGES_S[1] and hz < highest_hz:
                self.look_for(atoms, hz)
                self.look_below(atoms, notes, notes.parts[note], hz)
                break

    def look_for(self, atoms: Atoms, hz: float) -> None:
        place = self.looks % STALE_FRAMES
        self.found += is_present(atoms, hz)
        self.found_by_chance += self.looks >= STALE_FRAMES and is_present(atoms, self.stale_hz[place])
        self.stale_hz[place] = hz
        self.looks += 1
        if not self.drift_s:
            self.watch_for_drift()

    def watch_for_drift(self) -> None:
        """Page's cumulative sum test, which also tells when the change came."""
        looks, found = self.looks - self.steady_looks, self.found - self.steady_found
        lead = (found - (self.found_by_chance - self.steady_by_chance)) / looks
        expected = looks * self.steady_found / max(self.steady_looks, 1)
        is_only_fainter = looks > 2 * DRIFT_LOOKS and lead > LEAD_OVER_CHANCE
        if self.looks <= 2 * STALE_FRAMES or found >= STEADY_SHARE * expected or is_only_fainter:
            self.steady_s, self.steady_looks = self.now_s, self.looks
            self.steady_found, self.steady_by_chance = self.found, self.found_by_chance
        elif looks >= DRIFT_LOOKS and found < DRIFT_SHARE * expected and lead < DRIFT_LEAD:
            never_fitted = are_too_few(self.steady_looks, self.steady_found, self.steady_by_chance, FITS_ANYWAY)
            self.drift_s = 0.0 if never_fitted else self.steady_s

    def look_below(self, atoms: Atoms, notes: Notes, part: int, hz: float) -> None:
        if hz < LOWEST_HALVED_HZ:
            return
        for number in (1, 3):
            if not is_near_a_partial(notes, number * hz / 2):
                self.looks_below[part] += 1
                self.found_below[part] += has_peak(atoms.magnitudes, number * hz / 2 / atoms.bin_hz)

    def is_octave_high(self, part: int) -> bool:
        looks = self.looks_below[part]
        return bool(
            self.judged_s >= LEAST_JUDGED_S and looks >= LEAST_LOOKS and self.found_below[part] > OCTAVE_HIGH * looks
        )

    def are_all_octave_high(self) -> bool:
        """One or two parts prove nothing, since players who are not in the MIDI may double them."""
        judged = high = 0
        for part in range(len(self.looks_below)):
            judged += bool(self.looks_below[part] >= LEAST_LOOKS)
            high += self.is_octave_high(part)
        return high == judged > 2

    def finds_under(self, enough_share: float, has_ended: bool) -> bool:
        """A short run has no more to wait for. Before chance is measured, one dense passage can look like a misfit."""
        has_enough = self.judged_s >= LEAST_JUDGED_S or (has_ended and self.looks >= 2 * STALE_FRAMES)
        return has_enough and are_too_few(self.looks, self.found, self.found_by_chance, enough_share)

    def is_in_doubt(self) -> bool:
        return self.finds_under(FITS_ANYWAY, has_ended=True)

    def misfits(self, has_ended: bool = False) -> bool:
        return self.finds_under(MAY_FIT, has_ended) and not self.drift_s
