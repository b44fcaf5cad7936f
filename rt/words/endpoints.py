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
FEWEST_LOUD_STEPS = 2
PAUSE_STEPS = 15  # Longer than the closure of a stop within a word. It stays with the utterance, to show the noise.
LEAD_STEPS = 15
MARGINS_S = (LEAD_STEPS + PAUSE_STEPS) * STEP_S
LONGEST_S = 10
LONGEST_STEPS = round(LONGEST_S / STEP_S)


class Utterance(NamedTuple):
    start_s: float
    samples: Floats


class Endpointer:
    """Cuts out what rises above the noise floor, with some noise at both ends. The size of blocks does not matter.

    A sound that goes on for `LONGEST_S` is cut at its quietest moment.
    """

    def __init__(self, rate_hz: int) -> None:
        self._rate_hz, self._step_frames = rate_hz, round(STEP_S * rate_hz)
        window = np.hanning(self._step_frames + 2)[1:-1]
        self._window = window / np.linalg.norm(window)
        self._edges = np.round(BAND_EDGES_HZ * STEP_S).astype(int)
        self._powers = np.zeros((FLOOR_STEPS, len(self._edges) - 1))  # A ring.
        self._known_steps = self._steps = 0
        self._recent: deque[Doubles] = deque(maxlen=SMOOTHED_STEPS)
        self._unused: Floats = np.zeros(0, np.float32)
        self._held: list[Floats] = []
        self._rises_db: list[float] = []
        self._quiet_steps = PAUSE_STEPS

    def preview(self, samples: Floats) -> None:
        """Learn the floor from what is about to be fed, so that a word at the very start is not taken for noise."""
        for powers in self._band_powers(self._in_steps(samples)[:FLOOR_STEPS]):
            self._remember(powers)
        self._recent.clear()

    def feed(self, samples: Floats) -> Iterator[Utterance]:
        """Yield the utterances that have ended."""
        samples = np.concatenate([self._unused, samples])
        steps = self._in_steps(samples)
        self._unused = samples[steps.size :]
        for step, powers in zip(steps, self._band_powers(steps), strict=True):
            rise_db = self._rise_db(self._remember(powers))
            self._steps += 1
            self._held.append(step)
            self._rises_db.append(rise_db)
            self._quiet_steps = 0 if rise_db > GO_ON_DB else self._quiet_steps + 1
            if self._quiet_steps == PAUSE_STEPS:
                yield from self._cut(len(self._held), keep_steps=LEAD_STEPS)
            elif self._quiet_steps > PAUSE_STEPS:
                del self._held[:-LEAD_STEPS], self._rises_db[:-LEAD_STEPS]
            elif len(self._held) >= LONGEST_STEPS:
                half = LONGEST_STEPS // 2
                yield from self._cut(half + int(np.argmin(self._rises_db[half:])))

    def finish(self) -> Iterator[Utterance]:
        if self._quiet_steps < PAUSE_STEPS:
            yield from self._cut(len(self._held))

    def _cut(self, steps: int, keep_steps: int = 0) -> Iterator[Utterance]:
        if sum(rise_db > START_DB for rise_db in self._rises_db[:steps]) >= FEWEST_LOUD_STEPS:
            start_frame = (self._steps - len(self._held)) * self._step_frames
            yield Utterance(start_frame / self._rate_hz, np.concatenate(self._held[:steps]))
        used = max(steps - keep_steps, 0)
        del self._held[:used], self._rises_db[:used]

    def _in_steps(self, samples: Floats) -> Floats:
        return samples[: len(samples) // self._step_frames * self._step_frames].reshape(-1, self._step_frames)

    def _band_powers(self, steps: Floats) -> Doubles:
        spectra = np.abs(np.fft.rfft(steps * self._window)[:, : self._edges[-1]]) ** 2
        return np.asarray(np.add.reduceat(spectra, self._edges[:-1], axis=1) / np.diff(self._edges) + LEAST_POWER)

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
    for block in itertools.chain([start], blocks):
        yield from endpointer.feed(block)
    yield from endpointer.finish()
