"""Learn the tables of Duan and Zhang's method from single notes and random chords of them."""

import argparse
from pathlib import Path

import numpy as np

from sordino.kernels.pitch.duan_zhang.likelihood import REACH, VERSION
from sordino.kernels.pitch.duan_zhang.search import MOST_NOTES
from sordino.train.notes.bank import Tone
from sordino.train.pitch import tables
from sordino.train.pitch.chords import (
    FRAMES_PER_NOTE,
    frame_pitches,
    nearest_harmonics,
    peaks_of,
    played_frames,
    wind_and_bowed,
)

NOTES = 2500
CHORDS = 2500  # Of each size.
GAIN_RANGE_DB = 6


def learn(tones: list[Tone], path: Path) -> None:
    rng = np.random.default_rng(0)
    played = [played_frames(rng, tones[index]) for index in rng.integers(len(tones), size=NOTES)]
    frames = np.concatenate([frames for frames, _ in played])
    solo_peaks, solo_levels_db = peaks_of(frames)
    pitches = frame_pitches(solo_peaks, solo_levels_db, np.repeat([pitch for _, pitch in played], FRAMES_PER_NOTE))
    pitched, observed = np.flatnonzero(np.isfinite(pitches)), []
    for size in range(1, MOST_NOTES + 1):
        chords = rng.choice(pitched, (CHORDS, size))
        gains = 10 ** (rng.uniform(-GAIN_RANGE_DB, GAIN_RANGE_DB, (CHORDS, size, 1)) / 20)
        peaks, levels_db = peaks_of((gains * frames[chords]).sum(axis=1))
        chord, peak = np.nonzero(np.isfinite(peaks))
        harmonics, deviations = nearest_harmonics(peaks[chord, peak, None] - pitches[chords[chord]])
        owner = np.arange(len(chord)), abs(deviations).argmin(axis=1)
        observed.append([peaks[chord, peak], levels_db[chord, peak], harmonics[owner], deviations[owner]])
    places, levels, harmonics, deviations = np.concatenate(observed, axis=1)
    true = abs(deviations) < REACH
    print(f"{len(tones)} notes, {len(true)} peaks, {100 * np.mean(~true):.2f}% of them false")
    np.savez_compressed(
        path,
        version=VERSION,
        deviation_density=(np.mean(true) * tables.deviation_density(deviations[true])).astype(np.float32),
        level_density=tables.level_density(places[true], levels[true], harmonics[true]).astype(np.float16),
        false_density=(np.mean(~true) * tables.false_density(places[~true], levels[~true])).astype(np.float32),
        log_missing=tables.log_missing(solo_peaks[pitched], pitches[pitched]).astype(np.float16),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="an .npz file")
    parser.add_argument("--font", type=Path, required=True, help="a General MIDI sound font")
    options = parser.parse_args()
    learn(wind_and_bowed(options.font), options.output)


if __name__ == "__main__":
    main()
