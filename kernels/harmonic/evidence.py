"""What the corrector sees of each bin: all that the model and the networks believe, as ratios from 0 to 1."""

import math

import numpy as np

from sordino.kernels.harmonic.atoms import LOBE_BINS, Atoms
from sordino.kernels.harmonic.drums import STRIKE_S
from sordino.kernels.harmonic.masks import Masks
from sordino.kernels.harmonic.notes import FREE, HELD, Notes
from sordino.kernels.harmonic.partials import PartialTracker
from sordino.kernels.harmonic.room import BANDS, FIRST_S
from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32, kernel
from sordino.kernels.jit.primitives import copy
from sordino.kernels.matrices import flat
from sordino.kernels.spectral.fastmath import fast_exp
from sordino.kernels.units import pole_of
from sordino.kernels.vectors import add_scaled, dot, fill, total

BINS = 240  # Up to about 3.6 kHz.
# A row's planes are magnitudes. Those before HELD_NOTES are drawn here, and those from RECENT on have a memory.
(
    TIMBRE, USUAL, NEW, YOUNG, HEARD, LOW, TRACKED, DOUBT, STRUCK,
    HELD_NOTES, TAILS, RINGING, LATE, RECENT, LINGERING, RECENT_TRACKED,
) = range(16)  # fmt: skip
PLANES = 16
IS_OTHERS, IS_NOISE, STIFFNESS, TRACKED_SHARE = range(PLANES, PLANES + 4)
OWN_INPUTS = PLANES + 4
# The common inputs are the planes summed over the rows, and then these.
NEIGHBOURS = np.array([-3, -1, 0, 1, 3])
PASTS_S = np.array([0.015, 0.06, 0.3])
FIRST_NEIGHBOUR, FIRST_PAST = PLANES, PLANES + len(NEIGHBOURS)
(
    REST, RECENT_REST, UNEXPLAINED, FLOOR, LOUDNESS, VOICED, RECENT_VOICED, DECAY, HEIGHT,
    FREE_KEYS, STRAYS, VOICE_NOW, USUAL_VOICE, USUAL_REST,
) = range(FIRST_PAST + len(PASTS_S), FIRST_PAST + len(PASTS_S) + 14)  # fmt: skip
COMMON_INPUTS = USUAL_REST + 1
RECENT_S, LINGERING_S, YOUNG_S, USUAL_S = 0.06, 0.3, 0.25, 2.0


@kernel
def compare(values: Floats, references: Floats, ratios: Floats) -> None:
    for k in range(len(ratios)):
        ratios[k] = values[k] / (values[k] + references[k])


@kernel
def approach(means: Floats, values: Floats, time_s: float, frame_s: float) -> None:
    rate = f32(1 - pole_of(time_s, frame_s))
    for k in range(len(means)):
        means[k] += rate * (values[k] - means[k])


class Evidence(Struct):
    planes: Matrix  # For each plane, a row for each of the masks' rows.
    rows: int
    rest: Floats  # The magnitudes of what the Kalman filter leaves.
    pasts: Matrix  # Running means: of the spectrum, then of `rest`, then of the voice's share.
    references: Floats
    scratch: Floats
    voice_share: f32
    usual_voice_share: f32
    usual_rest_share: f32
    usual_tracked: Floats  # By row.

    def layout(self, arena: Arena, rows: int) -> None:
        self.rows, self.planes = rows, arena.matrix(PLANES * rows, BINS + LOBE_BINS)
        self.rest, self.pasts = arena.floats(BINS), arena.matrix(len(PASTS_S) + 2, BINS)
        self.references, self.scratch, self.usual_tracked = arena.floats(BINS), arena.floats(BINS), arena.floats(rows)

    def plane(self, plane: int, row: int) -> Floats:
        values: Floats = self.planes[plane * self.rows + row]
        return values

    def draw(self, atoms: Atoms, notes: Notes, tracker: PartialTracker, masks: Masks, chances: Floats) -> None:
        """`chances` tell, by pitch, how surely the note network hears it. [audio-thread]"""
        fill(flat(self.planes[: HELD_NOTES * self.rows]), f32(0))
        for note in range(notes.end):
            if notes.phases[note] != FREE:
                self.draw_note(atoms, notes, tracker, note, chances[notes.pitches[note]])
        masks.drums.draw(STRIKE_S, 1.0, self.planes[STRUCK * self.rows :])
        for row in range(self.rows):
            copy(masks.held[row][:BINS], self.plane(HELD_NOTES, row))
            copy(masks.tails[row][:BINS], self.plane(TAILS, row))
            copy(masks.strokes[row][:BINS], self.plane(RINGING, row))
            late, powers = self.plane(LATE, row), masks.room.late[row]
            for k in range(BINS):
                late[k] = math.sqrt(powers[k])

    def draw_note(self, atoms: Atoms, notes: Notes, tracker: PartialTracker, note: int, chance: f32) -> None:
        part, youth = notes.parts[note], f32(pole_of(YOUNG_S, notes.ages_s[note]))
        level = f32(math.sqrt(notes.level))
        for partial in range(notes.partial_counts[note]):
            hz = notes.partial_hz(note, partial)
            first = atoms.first_bin(hz)
            if not 0 <= first < BINS:
                continue
            lobe, (power, variance) = atoms.lobe(hz), tracker.measure(note, partial)
            add_scaled(self.plane(TRACKED, part)[first:], lobe, f32(math.sqrt(power)))
            add_scaled(self.plane(DOUBT, part)[first:], lobe, f32(math.sqrt(max(variance, f32(0)))))
            if notes.phases[note] == HELD:
                timbre = level * fast_exp(f32(0.5) * (notes.shapes[note, partial] + notes.gains[note]))
                usual = level * f32(math.sqrt(notes.onset_powers[note, partial]))
                for plane, amplitude in (
                    (TIMBRE, timbre),
                    (USUAL, usual),
                    (NEW, usual * notes.newness[note]),
                    (YOUNG, usual * youth),
                    (HEARD, usual * chance),
                    (LOW, timbre / f32(partial + 1)),
                ):
                    add_scaled(self.plane(plane, part)[first:], lobe, amplitude)

    def measure_rest(self, spectra: Matrix, scale: f32) -> None:
        """[audio-thread]"""
        rest = self.rest
        fill(rest, f32(0))
        for row in spectra:
            for k in range(BINS):
                rest[k] += row[k] * row[k]
        for k in range(BINS):
            rest[k] = scale * f32(math.sqrt(rest[k] * f32(2 / len(spectra))))

    def remember(self, atoms: Atoms, masks: Masks) -> None:
        """Call it once a frame, after the inputs have been written. [audio-thread]"""
        frame_s, magnitudes, rate = atoms.frame_s, atoms.magnitudes[:BINS], f32(atoms.frame_s / USUAL_S)
        power = dot(magnitudes, magnitudes) + atoms.floor * atoms.floor
        for index in range(len(PASTS_S)):
            approach(self.pasts[index], magnitudes, PASTS_S[index], frame_s)
        approach(self.pasts[len(PASTS_S)], self.rest, RECENT_S, frame_s)
        approach(self.pasts[len(PASTS_S) + 1], masks.voiced, RECENT_S, frame_s)
        for row in range(self.rows):
            tracked = self.plane(TRACKED, row)[:BINS]
            approach(self.plane(RECENT, row)[:BINS], masks.direct[row], RECENT_S, frame_s)
            approach(self.plane(LINGERING, row)[:BINS], masks.direct[row], LINGERING_S, frame_s)
            approach(self.plane(RECENT_TRACKED, row)[:BINS], tracked, RECENT_S, frame_s)
            self.usual_tracked[row] += rate * (min(dot(tracked, tracked) / power, f32(1)) - self.usual_tracked[row])
        for k in range(BINS):
            self.scratch[k] = magnitudes[k] * magnitudes[k] * masks.voiced[k]
        self.voice_share = total(self.scratch) / power
        self.usual_voice_share += rate * (self.voice_share - self.usual_voice_share)
        rest_share = f32(math.sqrt(min(dot(self.rest, self.rest) / power, f32(1))))
        self.usual_rest_share += rate * (rest_share - self.usual_rest_share)

    def write_common(self, atoms: Atoms, masks: Masks, level: float, inputs: Matrix) -> None:
        """The owner fills the rows FREE_KEYS and STRAYS. [audio-thread]"""
        references, magnitudes, sums = self.references, atoms.magnitudes, self.scratch
        for k in range(BINS):
            references[k] = f32(0.5) * (magnitudes[k] + atoms.model[k] + self.pasts[0, k]) + atoms.floor
        for plane in range(PLANES):
            fill(sums, f32(0))
            for row in range(self.rows):
                add_scaled(sums, self.plane(plane, row)[:BINS], f32(1))
            compare(sums, references, inputs[plane])
        for index in range(len(NEIGHBOURS)):
            below, above = max(-NEIGHBOURS[index], 0), max(NEIGHBOURS[index], 0)
            compare(magnitudes[above:], references[below:], inputs[FIRST_NEIGHBOUR + index][below:])
        for index in range(len(PASTS_S)):
            compare(self.pasts[index], references, inputs[FIRST_PAST + index])
        compare(self.rest, references, inputs[REST])
        compare(self.pasts[len(PASTS_S)], references, inputs[RECENT_REST])
        compare(masks.unexplained, references, inputs[UNEXPLAINED])
        for row, magnitude in ((FLOOR, f32(20) * atoms.floor), (LOUDNESS, f32(0.3 * math.sqrt(level)))):
            fill(sums, magnitude)
            compare(sums, references, inputs[row])
        copy(masks.voiced[:BINS], inputs[VOICED])
        copy(self.pasts[len(PASTS_S) + 1], inputs[RECENT_VOICED])
        for band in range(BANDS):
            decay_s = masks.room.decays_s[band]
            fill(masks.room.in_band(inputs[DECAY], band), f32(decay_s / (decay_s + 2 * FIRST_S)))
        for k in range(BINS):
            inputs[HEIGHT, k] = f32(k) / (f32(k) + f32(600 / atoms.bin_hz))
        fill(inputs[VOICE_NOW], self.voice_share)
        fill(inputs[USUAL_VOICE], self.usual_voice_share)
        fill(inputs[USUAL_REST], self.usual_rest_share)

    def write_own(self, notes: Notes, row: int, inputs: Matrix) -> None:
        """Call it after `write_common`. [audio-thread]"""
        for plane in range(PLANES):
            compare(self.plane(plane, row), self.references, inputs[plane])
        fill(inputs[IS_OTHERS], f32(row == notes.others_part))
        fill(inputs[IS_NOISE], f32(row > notes.others_part))
        fill(inputs[STIFFNESS], f32(min(notes.timbres.stiffnesses[row], 1.0) if row < notes.others_part else 0.0))
        fill(inputs[TRACKED_SHARE], self.usual_tracked[row])
