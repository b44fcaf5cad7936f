"""The exact times of a take's chords, from what is heard and from their written lengths, and then of each part's."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sordino.kernels.following.chords import DRUM_WEIGHT, UNPITCHED
from sordino.kernels.following.listening import BURST, FALLING, RISING, SOUNDING
from sordino.kernels.jit import Doubles, Ints, Matrix
from sordino.rt.tasks.music.aligning.hearing import Hearing
from sordino.rt.tasks.music.aligning.path import Visits

LAG_STEPS = 1.75  # By which the evidence of a sharp onset follows it.
ATTACK_STEPS, ATTACK_NOTES = (
    16,
    2000,
)  # The usual attack is a mean over so many steps on either side, of so many chords.
FOOT_SHARE, SHARP_STEPS = 0.2, 4  # A sharp one is under this share of its height until so long before the onset.
SHARP_BURST = 0.17  # With more at the mean onset, the attack is sharp whatever the pitches do.
LONGEST_ATTACK_SHARE = 0.4  # Of the usual chord.
FOOT_STRETCH = 2.5  # A slow one begins earlier by this times the excess.

FIT_WEIGHT = 1.1  # The weights are like those of `Chords.likelihoods`, for a step.
LEAST_FIT = 0.19
RISE_WEIGHT = 10.7
FALL_WEIGHT = 6.0
SWELL_WEIGHT = 1.0
FADE_WEIGHT = 2.0
BURST_WEIGHT = 1.8

ROUNDS = 2  # Each takes its tempo from the one before.
TEMPO_CHORDS = 9  # On either side.
REACH_LENGTHS = 3.5  # How far from the path an onset is looked for ...
REACHES_S = 0.5, 3.0  # ... within these bounds.
EARLIEST_STEPS = 4  # Before a take's first onset on the path.
UNHEARD_STEPS = 5  # In a row, they end a take.
LENGTH_SPREAD = 0.1  # The standard deviation of the logarithm of a length.
JITTER_STEPS = 1.5
FREE_SHARE = 0.03  # Of lengths that ignore the tempo. Their logarithm has heavy tails, ...
FREE_STRETCH = 0.3  # ... this centre ...
FREE_SPREAD = 0.5  # ... and this scale.

PART_REACH_STEPS = 10
PART_SPREAD_STEPS = 8.0
PART_WEIGHT = 2.0
PART_LEAST_FIT = 0.5  # Higher than a chord's, since the other parts share a part's partials.
TINY = 1e-300


def refined(hearing: Hearing, take: Visits) -> Visits:
    """Return the take with each start moved to the median of its posterior distribution."""
    take, is_joined = take.copy(), take["end"][:-1] == take["start"][1:]
    expected = expected_lengths(hearing, take)
    reaches = REACH_LENGTHS * np.maximum(expected, np.roll(expected, 1))
    reaches = reaches.clip(*np.divide(REACHES_S, hearing.step_s))
    firsts = np.maximum(take["start"] - reaches, max(take["start"][0] - EARLIEST_STEPS, 0)).astype(int)
    ends = np.minimum(take["start"] + reaches, take["end"][-1]).astype(int)
    members = [hearing.members(chord) for chord in (0, *take["chord"])]
    chances = [
        _onset_chances(hearing, old, new, hearing.rows.read(first, end), LEAST_FIT)
        for old, new, first, end in zip(members, members[1:], firsts, ends, strict=False)
    ]
    for _ in range(ROUNDS):
        take["start"] = _median_onsets(chances, firsts, expected_lengths(hearing, take))
    nexts = take["start"][1:]
    take["end"][:-1] = np.where(is_joined, nexts, take["end"][:-1].clip(take["start"][:-1], nexts))
    take["end"][-1] = _last_end(hearing, members[-1], int(take["start"][-1] + expected[-1] / 2), int(take["end"][-1]))
    return take


def _last_end(hearing: Hearing, members: Ints, first: int, end: int) -> int:
    """Return where the last chord is first unheard: the path would hold it on into talk that happens to fit."""
    rows = hearing.rows.read(min(first, end), end + UNHEARD_STEPS)
    is_unheard = hearing.correlation(members, hearing.chords.held_weights, rows, SOUNDING) < LEAST_FIT
    stops = np.flatnonzero(sliding_window_view(is_unheard, UNHEARD_STEPS).all(axis=1))
    return min([end, *(first + stops).tolist()])


def written_lengths(hearing: Hearing, take: Visits) -> Doubles:
    starts_s = hearing.chords.starts_s
    return np.asarray((starts_s[take["chord"] + 1] - starts_s[take["chord"]]) / hearing.step_s)


def expected_lengths(hearing: Hearing, take: Visits) -> Doubles:
    """Return the visits' written lengths, in steps, at the median tempo around each."""
    starts, written = take["start"], written_lengths(hearing, take)
    if len(take) < 3:
        return written
    stretches = np.maximum(starts[2:] - starts[:-2], 1) / (written[:-2] + written[1:-1])
    around = sliding_window_view(np.pad(stretches, (TEMPO_CHORDS, TEMPO_CHORDS + 1), "symmetric"), 2 * TEMPO_CHORDS)
    return np.asarray(written * np.median(around, axis=1))


def attack_steps(hearing: Hearing, takes: list[Visits]) -> float:
    """Return by how much notes begin before they take over, as those of a choir or in a hall do."""
    visits, fits, bursts = np.concatenate(takes), np.zeros(2 * ATTACK_STEPS + 1), []
    for chord, start in visits[["chord", "start"]][:: len(visits) // ATTACK_NOTES + 1].tolist():
        if start >= ATTACK_STEPS:
            rows = hearing.rows.read(round(start) - ATTACK_STEPS, round(start) + ATTACK_STEPS + 1)
            fits += hearing.correlation(hearing.members(chord), hearing.chords.start_weights, rows, SOUNDING)
            bursts.append(rows[ATTACK_STEPS, BURST])
    if not bursts or np.mean(bursts) > SHARP_BURST:
        return 0
    before, after = np.split(fits, [ATTACK_STEPS])
    low = np.flatnonzero(before <= before.min() + FOOT_SHARE * max(after.max() - before.min(), 0))[-1]
    longest = LONGEST_ATTACK_SHARE * float(np.median(visits["end"] - visits["start"]))
    return min(FOOT_STRETCH * max(ATTACK_STEPS - int(low) - SHARP_STEPS, 0), longest)


def part_onsets(hearing: Hearing, take: Visits) -> Iterator[dict[int, float]]:
    """Yield, for each visit in which several parts start a note, the step at which each does."""
    starts, last = np.concatenate([[-np.inf], take["start"], [np.inf]]), 0
    for chord, earlier, start, later in zip(take["chord"], starts, starts[1:], starts[2:], strict=False):
        old, new, last = hearing.members(last), hearing.members(chord), chord
        parts = np.unique(hearing.parts[new[hearing.chords.start_weights[new] > 0]]).tolist()
        first = max(int(max(start - PART_REACH_STEPS, (earlier + start) / 2)) + 1, 0)
        end = min(int(min(start + PART_REACH_STEPS, (start + later) / 2)) + 1, hearing.rows.frames)
        onsets = {}
        if len(parts) > 1 and end - first > 2:
            rows = hearing.rows.read(first, end)
            prior = -0.5 * ((np.arange(first, end) - start) / PART_SPREAD_STEPS) ** 2
            for part in parts:
                own_old, own_new = old[hearing.parts[old] == part], new[hearing.parts[new] == part]
                chances = _onset_chances(hearing, own_old, own_new, rows, PART_LEAST_FIT)
                onsets[part] = first + _median(prior + PART_WEIGHT * chances)
        yield onsets


def _onset_chances(hearing: Hearing, old: Ints, new: Ints, rows: Matrix, least_fit: float) -> Doubles:
    """Return the log likelihood of each row as the one at which the `new` members follow the `old`."""
    chords, held_weights = hearing.chords, hearing.chords.held_weights
    old_fits, new_fits = (hearing.correlation(each, held_weights, rows, SOUNDING) for each in (old, new))
    leads = np.maximum(old_fits, least_fit, dtype=float) - np.maximum(new_fits, least_fit)
    return np.asarray(
        FIT_WEIGHT * (leads.cumsum() - leads)
        + RISE_WEIGHT * hearing.correlation(new, chords.start_weights, rows, RISING)
        + FALL_WEIGHT * hearing.correlation(old, chords.end_weights, rows, FALLING)
        - SWELL_WEIGHT * hearing.correlation(old, held_weights, rows, RISING)
        - FADE_WEIGHT * hearing.correlation(new, held_weights, rows, FALLING)
        + (DRUM_WEIGHT if np.any(hearing.pitches[new] == UNPITCHED) else BURST_WEIGHT) * rows[:, BURST]
    )


def _median_onsets(chances: Sequence[Doubles], firsts: Ints, expected: Doubles) -> Doubles:
    """The forward-backward algorithm, over onsets whose log likelihoods start at the steps `firsts`."""

    def moves(index: int) -> Doubles:
        """Return the density of going from each step of this onset, in a column, to each of the next."""
        gap, count = firsts[index + 1] - firsts[index], len(chances[index])
        densities = _length_densities(np.arange(gap - count + 1, gap + len(chances[index + 1])), expected[index])
        return sliding_window_view(densities, count)[:, ::-1]

    beliefs = [chances[0]]
    for index in range(len(chances) - 1):
        beliefs.append(chances[index + 1] + np.log(moves(index) @ _scaled(beliefs[-1]) + TINY))
    onsets, later = firsts.astype(float), np.zeros(len(chances[-1]))
    for index in reversed(range(len(chances))):
        onsets[index] += _median(beliefs[index] + later)
        if index:
            later = np.log(_scaled(chances[index] + later) @ moves(index - 1) + TINY)
    return np.maximum.accumulate(onsets)


def _length_densities(steps: Ints, expected: float) -> Doubles:
    positive = np.maximum(steps, 1)
    deviations, spread = np.log(positive / expected), np.hypot(LENGTH_SPREAD, JITTER_STEPS / expected)
    strict = np.exp(-0.5 * (deviations / spread) ** 2) / spread
    free = FREE_SHARE / (1 + ((deviations - FREE_STRETCH) / FREE_SPREAD) ** 2) ** 2
    return np.where(steps > 0, (strict + free) / positive, 0)


def _scaled(logs: Doubles) -> Doubles:
    return np.asarray(np.exp(logs - logs.max()))


def _median(logs: Doubles) -> float:
    """Return the median index of a distribution that is given by its logarithm."""
    sums = np.append(0, _scaled(logs).cumsum())
    return float(np.interp(sums[-1] / 2, sums, np.arange(len(sums)))) - 0.5
