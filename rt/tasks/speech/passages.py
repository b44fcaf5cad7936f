"""A recording of any length as passages of a few seconds, each to be decoded with a level and a noise of its own."""

import itertools
from collections.abc import Iterator

import numpy as np

from sordino.kernels.jit import Doubles, Floats
from sordino.rt.tasks.speech.endpoints import LONGEST_S, LONGEST_STEPS, PAUSE_STEPS, STEP_S, Utterance, step_powers
from sordino.rt.tasks.speech.sources import start_of

SHORTEST_STEPS = 100  # Less would leave too little to fit a channel to.
FLOOR_QUANTILE = 0.1
BACKGROUND_DB, FORGETTING_DB_PER_S = 25, 0.2  # What is so far under the talker is somebody else.
LULL = np.hanning(PAUSE_STEPS)  # Weighs the steps round a cut.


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
    loud = np.flatnonzero(powers >= np.sqrt(np.quantile(powers, FLOOR_QUANTILE) * powers.max()))
    cuts = [0]
    for before in np.flatnonzero(np.diff(loud) > PAUSE_STEPS):
        cut = _quietest(powers, loud[before], loud[before + 1])
        if cuts[-1] + SHORTEST_STEPS <= cut <= len(powers) - SHORTEST_STEPS:
            cuts.append(cut)
    return cuts[1:]


def _quietest(powers: Doubles, first: int, end: int) -> int:
    return int(first + np.convolve(powers[first:end], LULL, "valid").argmin() + len(LULL) // 2)
