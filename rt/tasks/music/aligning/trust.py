"""Which of a path is the score's music. A best path exists for any sound, and chance gives it a few chords at a time.

A visit earns credit, as a log likelihood ratio, for being heard and for keeping time. The weights are those of a
logistic regression between recordings with their own scores and with those of other pieces.
"""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from sordino.kernels.jit import Doubles
from sordino.rt.music.score import Score
from sordino.rt.tasks.music.aligning.hearing import Hearing
from sordino.rt.tasks.music.aligning.onsets import expected_lengths, written_lengths
from sordino.rt.tasks.music.aligning.path import Path, Visits, chance_gain

LEAD_WEIGHT, RHYTHM_WEIGHT = 13.5, 4.4
LEADS, MOST_DEVIATION = (-0.1, 0.2), 0.8  # The second is the logarithm of a length over the expected one.
JITTER_STEPS = 3
DRUM_STRICTNESS = 3  # Any burst passes for a drum, so only the rhythm tells.
STALE_SHARE = 0.3  # Of the credit, for a chord like one of the last two: a held note fits any repetition or trill.
CUT_COST = 7.0  # Of starting or ending a take where the players go on ...
STOP_CUT_COST = 0.5  # ... and where they stop.
STOP_S = 0.7  # A pause is a stop if it outlasts the written time by this.
TAKE_CREDIT = 6.0  # Talk and tuning earn less.
PROOF_CREDIT = 20.0  # Other pieces earn less ...
PROOF_A_CHORD, PROOF_A_SECOND = 0.7, 0.5  # ... and a short score or recording can offer no more than this.
LEAST_SHARE = 0.3  # Of the path's visits: with fewer in takes, those may be a figure that two pieces share ...
AMPLE_CREDIT = 60.0  # ... unless one of them earns this, as in a concert of several pieces.
DOUBTFUL_CREDIT, CHANCE_RATIO = 12.0, 1.45  # This is proof too, if the path gains so many times what chance does.
PROVEN_LEAD, UNREST_WEIGHT = 0.075, 1.0
BRIDGE_DEVIATION, TALK_UNREST, SLIP_S = 0.4, 0.04, 1.5  # A gap that is shorter than the last is no talk in any case.
FAINT_SHARE = 0.2  # Of the usual lead.
PHRASE_SHARE = 3.5  # A stray chord has less than this times a faint one's.


def trusted_takes(hearing: Hearing, score: Score, path: Path) -> list[Visits]:
    """Return the stretches of `path` that are the score's, or none if the recording is not of this piece."""
    seconds, chords = hearing.rows.frames * hearing.step_s, hearing.chords.count - 1
    proof = min(PROOF_CREDIT, PROOF_A_CHORD * chords, max(PROOF_A_SECOND * seconds, TAKE_CREDIT))
    least = min(TAKE_CREDIT, proof)
    sure = [
        (take[stretch], credit)
        for take in path.takes
        for stretch, credit in _good_stretches(hearing, take, take["lead"].clip(*LEADS), least)
    ]
    best, kept = max((credit for _, credit in sure), default=0), sum(len(take) for take, _ in sure)
    if not sure or not (
        best >= AMPLE_CREDIT
        or (best >= proof and kept >= LEAST_SHARE * sum(map(len, path.takes)))
        or (best >= DOUBTFUL_CREDIT and path.gain > CHANCE_RATIO * chance_gain(hearing, score))
    ):
        return []

    # The piece is the right one. So a fainter passage is let in, unless it glides more than the rest, as talk does.
    visits, takes = np.concatenate([take for take, _ in sure]), []
    usual_unrest, faint_lead = np.percentile(visits["unrest"], 75), FAINT_SHARE * np.median(visits["lead"])
    for take in map(np.copy, path.takes):
        take["unrest"] = np.maximum(take["unrest"] - usual_unrest, 0)
        take["lead"] -= UNREST_WEIGHT * take["unrest"]
        stretches = _good_stretches(hearing, take, np.minimum(take["lead"], LEADS[1]) + PROVEN_LEAD, least)
        trimmed = [_trimmed(hearing, take, stretch, faint_lead) for stretch, _ in stretches]
        takes += [take[stretch] for stretch in _bridged(hearing, take, trimmed)]
    return takes


def _bridged(hearing: Hearing, take: Visits, stretches: list[slice]) -> list[slice]:
    """Join two stretches if what lies between takes its written time and is no talk: it was only played wrongly."""
    joined, written = stretches[:1], written_lengths(hearing, take)
    for stretch in stretches[1:]:
        last, gap = joined[-1], slice(joined[-1].stop - 1, stretch.start)
        tempo = np.median(expected_lengths(hearing, take[stretch]) / written[stretch])
        length = take["start"][gap.stop] - take["start"][gap.start]
        is_in_time = abs(np.log(length / (tempo * written[gap].sum()))) < BRIDGE_DEVIATION
        if is_in_time and (length * hearing.step_s < SLIP_S or take["unrest"][gap].mean() < TALK_UNREST):
            joined[-1] = slice(last.start, stretch.stop)
        else:
            joined.append(stretch)
    return joined


def _good_stretches(hearing: Hearing, take: Visits, leads: Doubles, least: float) -> Iterator[tuple[slice, float]]:
    """Yield those that earn the `least` credit, and theirs."""
    expected = expected_lengths(hearing, take)
    intervals, lengths = np.diff(take["start"], append=take["end"][-1]), take["end"] - take["start"]
    deviations = np.abs(np.log((np.array([intervals, lengths]) + JITTER_STEPS) / (expected + JITTER_STEPS))).min(axis=0)
    deviations[hearing.has_only_drums[take["chord"]]] *= DRUM_STRICTNESS
    credits = LEAD_WEIGHT * leads - RHYTHM_WEIGHT * np.minimum(deviations, MOST_DEVIATION)
    credits[-1] = LEAD_WEIGHT * leads[-1]  # The last chord may be held or broken off.
    sounds = [frozenset(hearing.pitches[hearing.members(chord)].tolist()) for chord in take["chord"]]
    is_stale = np.array([sound in sounds[max(index - 2, 0) : index] for index, sound in enumerate(sounds)])
    credits[is_stale] *= STALE_SHARE
    is_kept = _best_choice(credits, np.where(_stops(hearing, take), STOP_CUT_COST, CUT_COST))
    for first, end in np.flatnonzero(np.diff(is_kept, prepend=False, append=False)).reshape(-1, 2):
        if (credit := float(credits[first:end].sum())) >= least:
            yield slice(first, end), credit


def _stops(hearing: Hearing, take: Visits) -> NDArray[np.bool_]:
    """Tell, for each visit, whether the players stop after it."""
    due = np.maximum(take["end"], take["start"] + expected_lengths(hearing, take))
    return np.append((take["start"][1:] - due[:-1]) * hearing.step_s > STOP_S, False)


def _trimmed(hearing: Hearing, take: Visits, stretch: slice, faint_lead: float) -> slice:
    """Take the talk off either end: stray chords beyond a stop, and then those that are faint on the whole."""
    firsts = np.flatnonzero(np.append(True, _stops(hearing, take[stretch])[:-1]))
    is_clear = np.add.reduceat(take["lead"][stretch], firsts) >= PHRASE_SHARE * faint_lead
    edges = np.append(stretch.start + firsts, stretch.stop)
    first, end = edges[is_clear.argmax()], edges[-1 - is_clear[::-1].argmax()]
    sums = np.cumsum(np.append(0, take["lead"][first:end] - faint_lead))
    count = 1 + sums[1:].argmax()
    return slice(first + sums[:count].argmin(), first + count)


def _best_choice(credits: NDArray[np.float64], cut_costs: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Choose the visits whose credits sum highest, less the cost of each cut, which lies after its visit."""
    margins = [credits[0]]  # Of keeping each visit over dropping it, by those up to it.
    for credit, cost in zip(credits[1:].tolist(), cut_costs.tolist(), strict=False):
        margins.append(credit + min(max(margins[-1], -cost), cost))
    backwards = zip(margins[-2::-1], cut_costs[-2::-1], strict=True)
    choices = itertools.accumulate(
        backwards, lambda is_kept, each: is_kept if abs(each[0]) < each[1] else each[0] > 0, initial=margins[-1] > 0
    )
    return np.array(list(choices))[::-1]
