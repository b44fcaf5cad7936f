"""The experiment on Duan and Zhang's poster: python -m bench.poster SOUND_FONT

Random mixtures of one to four wind and bowed notes at equal levels, each judged on one frame, without refinement.
The font must not be the one that the tables were learned from.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from sordino.bench.duan_zhang import estimate
from sordino.kernels.jit import Doubles, Floats, Matrix
from sordino.kernels.pitch.duan_zhang.search import MOST_NOTES
from sordino.kernels.pitch.features import HOP_SAMPLES
from sordino.kernels.pitch.peaks import WINDOW_SAMPLES
from sordino.train.notes.bank import OVERSAMPLING, RATE_HZ, Tone
from sordino.train.pitch.chords import wind_and_bowed

from .tables import header, row

HOPS = WINDOW_SAMPLES // HOP_SAMPLES + 1  # Of a mixture: its last frame holds nothing of the one before.
POLYPHONIES = (1, 2, 3, 4)


def mixture(rng: np.random.Generator, by_key: list[list[Tone]], polyphony: int) -> tuple[Floats, Doubles]:
    """Return the sound and the pitches of notes on different keys."""
    tones = [by_key[key][rng.integers(len(by_key[key]))] for key in rng.choice(len(by_key), polyphony, replace=False)]
    starts = rng.integers(RATE_HZ // 10, RATE_HZ // 2, polyphony)
    parts = [tone.samples[::OVERSAMPLING][at : at + HOPS * HOP_SAMPLES] for tone, at in zip(tones, starts, strict=True)]
    return np.sum([part / part.std() for part in parts], axis=0), np.array([tone.pitch for tone in tones])


def error_percent(truths: list[Doubles], found: Matrix, *, forgive_octaves: bool = False) -> float:
    """Return the share of `found` that is not within half a semitone of a true pitch of its own."""
    hits = 0
    for truth, pitches in zip(truths, found, strict=True):
        distances = pitches[:, None] - truth
        is_hit = abs((distances + 6) % 12 - 6 if forgive_octaves else distances) <= 0.5
        hits += is_hit[linear_sum_assignment(is_hit, maximize=True)].sum()
    return 100 * (1 - hits / found.size)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("font", type=Path)
    parser.add_argument("--mixtures", type=int, default=1000, help="of each polyphony")
    options = parser.parse_args()
    tones = wind_and_bowed(options.font)
    keys = sorted({round(tone.pitch) for tone in tones})
    by_key = [[tone for tone in tones if round(tone.pitch) == key] for key in keys]
    header("method", "notes", "predominant", "multiple", "octaves forgiven", "counted as 0", *range(1, 7))
    for year in (2007, 2010):
        for polyphony in POLYPHONIES:
            rng = np.random.default_rng(polyphony)
            mixtures = [mixture(rng, by_key, polyphony) for _ in range(options.mixtures)]
            sound, truths = np.concatenate([sound for sound, _ in mixtures]), [truth for _, truth in mixtures]
            estimates = estimate(sound, RATE_HZ, is_2007=year == 2007)
            found, counts = estimates.greedy[HOPS - 1 :: HOPS, :polyphony], estimates.counts[HOPS - 1 :: HOPS]
            errors = [error_percent(truths, found[:, :1]), error_percent(truths, found)]
            errors.append(error_percent(truths, found, forgive_octaves=True))
            histogram = 100 * np.bincount(counts, minlength=MOST_NOTES + 1) / len(counts)
            cells = [year, polyphony, *(f"{error:.1f}" for error in errors), *(f"{share:.0f}" for share in histogram)]
            row(*cells)


if __name__ == "__main__":
    main()
