"""Where utterances begin and end in live sound, and where a recording is cut into passages of a few seconds."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sordino.kernels.jit import Doubles, Floats
from sordino.rt.tasks.speech.sources import start_of

STEP_S = 0.02
BAND_EDGES_HZ = np.array([150, 350, 550, 800, 1100, 1500, 2000, 2600, 3200, 3800])
LEAST_POWER = 1e-10  # That of white noise at -100 dBFS.
FLOOR_STEPS, FLOOR_QUANTILE = 150, 0.25  # Even fluent speech leaves each band alone for a quarter of 3 s.
SMOOTHED_STEPS = 3
START_DB, GO_ON_DB = 6.0, 4.5  # Over the floor. Steady noise reads about 1.5 dB.
RANGE = 10 ** (-14 / 10)  # Sound this far under an utterance's peak is its background, however restless.
RISE_SHARE = 0.5  # So is sound that rises over the floor by less than this share of the peak's decibels.
FEWEST_LOUD_STEPS = 2
PAUSE_STEPS = 15  # Longer than the closure of a stop within a word. It stays with the utterance, to show the noise.
LEAD_STEPS = 15
MARGINS_S = (LEAD_STEPS + PAUSE_STEPS) * STEP_S
LONGEST_S = 10
LONGEST_STEPS = round(LONGEST_S / STEP_S)
SHORTEST_PASSAGE_STEPS = 100  # Less would leave too little to fit a channel to.
PASSAGE_FLOOR_QUANTILE = 0.1
BACKGROUND_DB, FORGETTING_DB_PER_S = 25, 0.2  # What is so far under the talker is somebody else.
LULL = np.hanning(PAUSE_STEPS)  # Weighs the steps round a cut.


class Utterance(NamedTuple):
    start_s: float
    samples: Floats

    def peak_db(self, rate_hz: int) -> float:
        """Return the level of its loudest step, in dBFS."""
        steps = _in_steps(self.samples, round(STEP_S * rate_hz))
        return float(10 * np.log10(steps.var(axis=1).max(initial=LEAST_POWER)))


class _Step(NamedTuple):
    samples: Floats
    power: float
    rise_db: float

    def is_loud_beside(self, peak: "_Step") -> bool:
        return self.power > RANGE * peak.power and self.rise_db > max(GO_ON_DB, RISE_SHARE * peak.rise_db)


class Endpointer:
    """Cuts out what rises above the noise floor, with some noise at both ends. The size of blocks does not matter.

    A sound that goes on for `LONGEST_S` is cut at its quietest moment.
    """

    def __init__(self, rate_hz: int) -> None:
        self._rate_hz, self._step_frames = rate_hz, round(STEP_S * rate_hz)
        self._recent: Doubles = np.zeros((0, len(BAND_EDGES_HZ) - 1))  # The last few steps' band powers ...
        self._history = self._recent  # ... and the smoothed ones of a few seconds.
        self._steps = 0
        self._unused: Floats = np.zeros(0, np.float32)
        self._held: list[_Step] = []
        self._peak: _Step | None = None  # Of the utterance under way.
        self._quiet_steps = 0

    def feed(self, samples: Floats) -> Iterator[Utterance]:
        """Yield the utterances that have ended."""
        samples = np.concatenate([self._unused, samples])
        steps = _in_steps(samples, self._step_frames)
        self._unused = samples[steps.size :]
        if len(steps):
            powers = self._smoothed(step_powers(samples, self._rate_hz))
            rises_db = 10 * np.log10((powers / self._floors(powers)).mean(axis=1))
            for step in map(_Step, steps, powers.sum(axis=1).tolist(), rises_db.tolist()):
                yield from self._take(step)

    def finish(self) -> Iterator[Utterance]:
        yield from self._cut(len(self._held))

    def _take(self, step: _Step) -> Iterator[Utterance]:
        is_loud = step.is_loud_beside(self._peak or step)
        if is_loud and (not self._peak or step.power > self._peak.power):
            yield from self._part_from_fainter(step)
            self._peak = step
        self._steps += 1
        self._held.append(step)
        self._quiet_steps = 0 if is_loud else self._quiet_steps + 1
        if not self._peak:
            del self._held[:-LEAD_STEPS]
        elif self._quiet_steps == PAUSE_STEPS:
            yield from self._cut(len(self._held), keep_steps=LEAD_STEPS)
            self._peak = None
        elif len(self._held) >= LONGEST_STEPS:
            yield from self._cut(min(range(LONGEST_STEPS // 2, LONGEST_STEPS), key=lambda at: self._held[at].power))

    def _part_from_fainter(self, peak: _Step) -> Iterator[Utterance]:
        """Cut at the last stretch that a new peak shows to have been a pause."""
        faint_steps = 0
        for at in reversed(range(1, len(self._held))):
            faint_steps = 0 if self._held[at].is_loud_beside(peak) else faint_steps + 1
            if faint_steps == PAUSE_STEPS:
                yield from self._cut(at, is_wanted=any(step.is_loud_beside(peak) for step in self._held[:at]))
                return

    def _cut(self, steps: int, *, keep_steps: int = 0, is_wanted: bool = True) -> Iterator[Utterance]:
        held = self._held[:steps]
        if is_wanted and self._peak and sum(step.rise_db > START_DB for step in held) >= FEWEST_LOUD_STEPS:
            start_frame = (self._steps - len(self._held)) * self._step_frames
            yield Utterance(start_frame / self._rate_hz, np.concatenate([step.samples for step in held]))
        del self._held[: max(steps - keep_steps, 0)]

    def _smoothed(self, powers: Doubles) -> Doubles:
        powers = np.concatenate([self._recent if len(self._recent) else powers[[0] * (SMOOTHED_STEPS - 1)], powers])
        self._recent = powers[1 - SMOOTHED_STEPS :]
        return np.asarray(sliding_window_view(powers, SMOOTHED_STEPS, axis=0).mean(axis=2))

    def _floors(self, powers: Doubles) -> Doubles:
        """Remember these steps, and return the floor under each."""
        known = np.concatenate([self._history, powers])
        spans = [known[max(end - FLOOR_STEPS, 0) : end] for end in range(len(self._history) + 1, len(known) + 1)]
        self._history = spans[-1]
        return np.array([np.sort(span, axis=0)[int(FLOOR_QUANTILE * len(span))] for span in spans])


def step_powers(samples: Floats, rate_hz: int) -> Doubles:
    """Return the power in each band of each whole step, on a scale that suits only comparisons."""
    steps, edges = _in_steps(samples, round(STEP_S * rate_hz)), np.round(BAND_EDGES_HZ * STEP_S).astype(int)
    window = np.hanning(steps.shape[1] + 2)[1:-1]
    spectra = np.abs(np.fft.rfft(steps * (window / np.linalg.norm(window)))[:, : edges[-1]]) ** 2
    return np.asarray(np.add.reduceat(spectra + LEAST_POWER, edges[:-1], axis=1))


def _in_steps(samples: Floats, step_frames: int) -> Floats:
    return samples[: len(samples) // step_frames * step_frames].reshape(-1, step_frames)


def passages_in(blocks: Iterator[Floats], rate_hz: int) -> Iterator[Utterance]:
    """Cut at pauses, and leave out only the background: a threshold would miss words that the model finds in noise."""
    step_frames, longest_frames = round(STEP_S * rate_hz), LONGEST_S * rate_hz
    held: Floats = np.zeros(0, np.float32)
    start_frame, loudest_db = 0, -np.inf
    while len(held := start_of(itertools.chain([held], blocks), longest_frames)) >= step_frames:
        powers = step_powers(held[:longest_frames], rate_hz).sum(axis=1)
        loudest_db = max(loudest_db, 10 * np.log10(powers.max()))
        cuts = _pauses(powers)
        if len(held) <= longest_frames:
            cuts.append(len(powers) + 1)
        elif not cuts:
            cuts.append(_quietest(powers, LONGEST_STEPS // 2, len(powers) - PAUSE_STEPS))
        for first, end in itertools.pairwise([0, *cuts]):
            samples = held[first * step_frames : end * step_frames]
            if samples.any() and 10 * np.log10(powers[first:end].max()) > loudest_db - BACKGROUND_DB:
                yield Utterance((start_frame + first * step_frames) / rate_hz, samples)
        held, start_frame = held[cuts[-1] * step_frames :], start_frame + cuts[-1] * step_frames
        loudest_db -= FORGETTING_DB_PER_S * STEP_S * cuts[-1]


def _pauses(powers: Doubles) -> list[int]:
    """Return where to cut between sounds that rise halfway, in decibels, from the floor to the peak."""
    loud = np.flatnonzero(powers >= np.sqrt(np.quantile(powers, PASSAGE_FLOOR_QUANTILE) * powers.max()))
    cuts = [0]
    for before in np.flatnonzero(np.diff(loud) > PAUSE_STEPS):
        cut = _quietest(powers, loud[before], loud[before + 1])
        if cuts[-1] + SHORTEST_PASSAGE_STEPS <= cut <= len(powers) - SHORTEST_PASSAGE_STEPS:
            cuts.append(cut)
    return cuts[1:]


def _quietest(powers: Doubles, first: int, end: int) -> int:
    return int(first + np.convolve(powers[first:end], LULL, "valid").argmin() + len(LULL) // 2)
