"""Where utterances begin and end in a stream of any length."""

import itertools
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sordino.kernels.jit import Doubles, Floats
from sordino.rt.words.sources import start_of

STEP_S = 0.02
BAND_EDGES_HZ = np.array([150, 350, 550, 800, 1100, 1500, 2000, 2600, 3200, 3800])
LEAST_POWER = 1e-10  # That of white noise at -100 dBFS.
FLOOR_STEPS, FLOOR_QUANTILE = 150, 0.25  # Even fluent speech leaves each band alone for a quarter of 3 s.
SMOOTHED_STEPS = 3
START_DB, GO_ON_DB = 6.0, 4.5  # Over the floor. Steady noise reads about 1.5 dB.
RANGE = 10 ** (-14 / 10)  # Sound this far under an utterance's peak is its background, however restless.
FEWEST_LOUD_STEPS = 2
PAUSE_STEPS = 15  # Longer than the closure of a stop within a word. It stays with the utterance, to show the noise.
LEAD_STEPS = 15
MARGINS_S = (LEAD_STEPS + PAUSE_STEPS) * STEP_S
BACKGROUND_DB, FORGETTING_DB_PER_S = 25, 0.2  # In a recording, what is so far under the talker is somebody else.
LONGEST_S = 10
LONGEST_STEPS = round(LONGEST_S / STEP_S)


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


class Endpointer:
    """Cuts out what rises above the noise floor, with some noise at both ends. The size of blocks does not matter.

    A sound that goes on for `LONGEST_S` is cut at its quietest moment.
    """

    def __init__(self, rate_hz: int) -> None:
        self._rate_hz, self._step_frames = rate_hz, round(STEP_S * rate_hz)
        window = np.hanning(self._step_frames + 2)[1:-1]
        self._window = window / np.linalg.norm(window)
        self._edges = np.round(BAND_EDGES_HZ * STEP_S).astype(int)
        self._widths = np.diff(self._edges)
        self._powers = np.zeros((FLOOR_STEPS, len(self._widths)))  # A ring.
        self._known_steps = self._steps = 0
        self._recent: deque[Doubles] = deque(maxlen=SMOOTHED_STEPS)
        self._unused: Floats = np.zeros(0, np.float32)
        self._held: list[_Step] = []
        self._peak, self._quiet_steps = 0.0, 0  # Of the utterance under way, if the peak is not zero.

    def preview(self, samples: Floats) -> None:
        """Learn the floor from what is about to be fed, so that a word at the very start is not taken for noise."""
        for powers in self._band_powers(_in_steps(samples, self._step_frames)[:FLOOR_STEPS]):
            self._remember(powers)
        self._recent.clear()

    def feed(self, samples: Floats) -> Iterator[Utterance]:
        """Yield the utterances that have ended."""
        samples = np.concatenate([self._unused, samples])
        steps = _in_steps(samples, self._step_frames)
        self._unused = samples[steps.size :]
        for step, powers in zip(steps, self._band_powers(steps), strict=True):
            smoothed = self._remember(powers)
            yield from self._take(_Step(step, float(smoothed @ self._widths), self._rise_db(smoothed)))

    def finish(self) -> Iterator[Utterance]:
        yield from self._cut(len(self._held))

    def _take(self, step: _Step) -> Iterator[Utterance]:
        is_loud = step.rise_db > GO_ON_DB and step.power > RANGE * self._peak
        if is_loud and step.power > self._peak:
            yield from self._part_from_fainter(RANGE * step.power)
            self._peak = step.power
        self._steps += 1
        self._held.append(step)
        self._quiet_steps = 0 if is_loud else self._quiet_steps + 1
        if not self._peak:
            del self._held[:-LEAD_STEPS]
        elif self._quiet_steps == PAUSE_STEPS:
            yield from self._cut(len(self._held), keep_steps=LEAD_STEPS)
            self._peak = 0.0
        elif len(self._held) >= LONGEST_STEPS:
            yield from self._cut(min(range(LONGEST_STEPS // 2, LONGEST_STEPS), key=lambda at: self._held[at].power))

    def _part_from_fainter(self, least_power: float) -> Iterator[Utterance]:
        """Cut at the last stretch that a new peak shows to have been a pause."""
        faint_steps = 0
        for at in reversed(range(1, len(self._held))):
            faint_steps = faint_steps + 1 if self._held[at].power < least_power else 0
            if faint_steps == PAUSE_STEPS:
                yield from self._cut(at, is_wanted=any(step.power >= least_power for step in self._held[:at]))
                return

    def _cut(self, steps: int, *, keep_steps: int = 0, is_wanted: bool = True) -> Iterator[Utterance]:
        held = self._held[:steps]
        if is_wanted and self._peak and sum(step.rise_db > START_DB for step in held) >= FEWEST_LOUD_STEPS:
            start_frame = (self._steps - len(self._held)) * self._step_frames
            yield Utterance(start_frame / self._rate_hz, np.concatenate([step.samples for step in held]))
        del self._held[: max(steps - keep_steps, 0)]

    def _band_powers(self, steps: Floats) -> Doubles:
        spectra = np.abs(np.fft.rfft(steps * self._window)[:, : self._edges[-1]]) ** 2
        return np.asarray(np.add.reduceat(spectra, self._edges[:-1], axis=1) / self._widths + LEAST_POWER)

    def _remember(self, powers: Doubles) -> Doubles:
        self._recent.append(powers)
        smoothed: Doubles = np.add.reduce(self._recent) / len(self._recent)
        self._powers[self._known_steps % FLOOR_STEPS] = smoothed
        self._known_steps += 1
        return smoothed

    def _rise_db(self, powers: Doubles) -> float:
        known = self._powers[: self._known_steps]
        rank = int(FLOOR_QUANTILE * len(known))
        return float(10 * np.log10((powers / np.partition(known, rank, axis=0)[rank]).mean()))


def utterances_in(blocks: Iterator[Floats], rate_hz: int) -> Iterator[Utterance]:
    """Yield a recording's utterances. A short one is a single utterance, since it may have no pause to measure."""
    start = start_of(blocks, LONGEST_S * rate_hz)
    if len(start) <= LONGEST_S * rate_hz:
        yield from [Utterance(0.0, start)] if start.any() else []
        return
    endpointer = Endpointer(rate_hz)
    endpointer.preview(start)
    first = list(endpointer.feed(start))
    later = (utterance for block in blocks for utterance in endpointer.feed(block))
    loudest_db, since_s = max((each.peak_db(rate_hz) for each in first), default=-np.inf), 0.0
    for utterance in itertools.chain(first, later, endpointer.finish()):
        peak_db = utterance.peak_db(rate_hz)
        loudest_db = max(peak_db, loudest_db - FORGETTING_DB_PER_S * (utterance.start_s - since_s))
        since_s = utterance.start_s
        if peak_db > loudest_db - BACKGROUND_DB:
            yield utterance


def _in_steps(samples: Floats, step_frames: int) -> Floats:
    return samples[: len(samples) // step_frames * step_frames].reshape(-1, step_frames)
