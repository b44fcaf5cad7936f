"""A recording as the follower hears it, kept in spools, and the score's chords to compare it with."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sordino.kernels.following.chords import UNPITCHED, Chords
from sordino.kernels.following.listening import GLANCE_STEPS, ROW, STEP_HOPS, Listening
from sordino.kernels.jit import Doubles, Floats, Ints, Matrix
from sordino.kernels.units import PITCHES
from sordino.rt.compiled.native import laid_out, load_methods
from sordino.rt.graphs.chain import Chain
from sordino.rt.music.chords import chord_table
from sordino.rt.music.score import Score
from sordino.rt.plugins.mono import Centred, Mono
from sordino.rt.tasks.music.spool import Spool, open_spool

METHODS = ["layout", "init", "weigh_chords", "glance", "listen", "find_part_keys"]
DRIFT_GLANCES = 200  # The tuning is a mean over about so many, ...
STEADY_SHARE = 0.3  # ... with this much of the whole recording's.


class Hearing(ExitStack):
    """`rows` has `ROW` channels, and a frame for each step of `step_s`. It lies in `scratch`, or else in memory."""

    def __init__(self, score: Score, rate_hz: float, scratch: Path | None) -> None:
        super().__init__()
        notes, table = score.notes, chord_table(score)
        self._functions = load_methods(Listening, METHODS).functions
        self._sizes = rate_hz, len(table.starts_s) - 1, len(table.notes), len(score.parts)
        self._table, self._fixed_parts = table, list(score.fixed_parts)
        self._state = self._new_state()
        self._step_frames = STEP_HOPS * self._state.meter.hop_frames
        self.rows, self.step_s = self.enter_context(open_spool(scratch, ROW)), self._step_frames / rate_hz
        self._peaks = self.enter_context(open_spool(scratch, len(self._state.meter.magnitudes)))
        self._glanced_cents, self.usual_cents = np.zeros(1, np.float32), 0.0  # The tuning, less whole semitones.
        self.chords: Chords = self._state.chords
        self.notes, self.parts = table.notes, notes["part"][table.notes]  # These have an entry for each member.
        chords = np.arange(self.chords.count)
        owners, is_drum = np.repeat(chords, np.diff(table.first_members)), table.pitches == UNPITCHED
        self.has_only_drums = ~np.isin(chords, owners[~is_drum])  # These two have an entry for each chord.
        self.has_stroke = np.isin(chords, owners[is_drum & (table.notes >= table.first_notes[owners])])
        self.transpose(np.zeros(len(score.parts), np.int64))

    def transpose(self, shifts: Ints) -> None:
        """Expect each part so many semitones above its written notes."""
        written, self.shifts = self._table.pitches, shifts
        self.pitches = np.where(written == UNPITCHED, UNPITCHED, (written + shifts[self.parts]).clip(1, PITCHES - 1))
        self.chords.pitches[:] = self.pitches
        self._functions["weigh_chords"](self._state.address)

    def listen_to(self, audio: Spool) -> None:
        """Go over the recording once for its tuning, and again at that tuning."""
        state, tunings = self._new_state(), []
        for state.samples in self._cut(audio, GLANCE_STEPS * self._step_frames):
            state.heard = np.zeros((len(state.samples), self._peaks.channels), np.float32)
            state.tunings = np.zeros((len(state.samples), 2), np.float32)
            self._functions["glance"](state.address)
            self._peaks.write(self._peaks.frames, state.heard)
            tunings.append(state.tunings @ [1, 1j])
        self._glanced_cents, self.usual_cents = _drifting_cents(np.concatenate([*tunings, [0]]))
        state = self._state
        for state.samples in self._cut(audio, self._step_frames):
            state.heard = np.zeros((len(state.samples), ROW), np.float32)
            state.cents = self.cents_at(self.rows.frames + np.arange(len(state.samples)))
            self._functions["listen"](state.address)
            self.rows.write(self.rows.frames, state.heard)

    def cents_at(self, steps: Doubles | Ints) -> Floats:
        return np.asarray(self._glanced_cents.take((steps // GLANCE_STEPS).astype(int), mode="clip"))

    def part_fits(self, played: Ints) -> Matrix:
        """Return `PartKeys.fits` for the present pitches, summed over time, given the chord of each step, or 0."""
        state, glanced = self._new_state(), played[GLANCE_STEPS // 2 :: GLANCE_STEPS]
        part_keys, first, fits = state.part_keys, 0, np.zeros_like(state.part_keys.fits)
        state.chords.pitches[:] = part_keys.written[:] = self.pitches
        part_keys.parts[:], part_keys.is_fixed[self._fixed_parts] = self.parts, 1
        self._functions["weigh_chords"](state.address)
        for state.heard in self._peaks.blocks():
            glances = slice(first, first := first + len(state.heard))
            state.played, state.cents = glanced[glances], self._glanced_cents[glances]
            self._functions["find_part_keys"](state.address)
            fits += part_keys.fits * np.count_nonzero(state.played)
        return fits

    def members(self, chord: int) -> NDArray[np.int64]:
        return np.arange(*self._table.first_members[chord : chord + 2])

    def correlation(self, members: NDArray[np.int64], weights: Floats, rows: Matrix, measure: int) -> Floats:
        """Return, for each of `rows`, what `Chords.correlation` gives for a hop."""
        return rows[:, measure + self.pitches[members]] @ weights[members]

    def _new_state(self) -> Listening:
        state = laid_out(Listening(), self._functions["layout"], *self._sizes)
        state.chords.load(self._table)
        self._functions["init"](state.address)
        return state

    def _cut(self, audio: Spool, frames: int) -> Iterator[Matrix]:
        """Yield the recording in mono, as rows of so many frames."""
        unheard = np.zeros(0, np.float32)
        for block in Chain(Mono(), Centred()).open(self._state.rate_hz, audio.channels).aligned(audio.blocks()):
            joined = np.concatenate([unheard, block[:, 0]])
            whole, unheard = np.split(joined, [len(joined) // frames * frames])
            yield whole.reshape(-1, frames)


def _drifting_cents(tunings: NDArray[np.complex128]) -> tuple[Floats, float]:
    """Return the tuning at each glance, and that of the whole."""
    window, usual = np.hanning(2 * DRIFT_GLANCES + 1) / DRIFT_GLANCES, tunings.mean()
    near = np.convolve(tunings, window)[DRIFT_GLANCES:-DRIFT_GLANCES] + STEADY_SHARE * usual
    usual_cents = 50 / np.pi * float(np.angle(usual))
    return (usual_cents + 50 / np.pi * np.angle(near * np.conj(usual))).astype(np.float32), usual_cents
