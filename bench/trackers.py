"""All noise trackers in the paper's conditions, as Markdown for docs/evaluating.md: python -m bench.trackers DATA

DATA holds the folder `clean`, and `noise` with babble, car, factory and traffic as FLAC files.
docs/benchmarks.md has the sources. None has horns, so synthetic ones are mixed into the traffic.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from PIL import Image

from sordino import evaluate_trackers
from sordino.kernels.jit import Floats
from sordino.kernels.noise.trackers.table import TRACKERS
from sordino.rt.tasks.files import audio_files_in
from sordino.rt.tools.evaluation.material import Setup, Source, candidates_of, levelled, load_noises, load_speech
from sordino.rt.tools.evaluation.measures import cost_of
from sordino.rt.ui.pictures.evaluation import draw_against_snr
from sordino.rt.ui.reports.evaluation import heading, noise_rows, summary_rows

from .tables import table
from .tracker_findings import HORNS, finding_rows

RATE_HZ, SECONDS, SPEAKER_S = 8000, 120, 5.25
HORN_GAP_S, HORN_S, HORN_HZ, HORN_RAMP_S = (2, 6), (0.3, 1.5), (340, 440), 0.02
HORN_GAIN = 2.0  # While one sounds, it is 6 dB above the traffic.


def speech_of_all(folder: Path) -> Floats:
    """Take the start of each file, at one level, so that every speaker is heard."""
    starts = [load_speech(path, RATE_HZ, round(SPEAKER_S * RATE_HZ)) for path in audio_files_in(folder)]
    return np.concatenate(starts)


def with_horns(traffic: Floats) -> Floats:
    """Add blasts of two harmonic tones a major third apart, as a car's pair of horns gives."""
    random, mixed = np.random.default_rng(0), traffic.copy()
    start = round(random.uniform(*HORN_GAP_S) * RATE_HZ)
    while start + HORN_S[1] * RATE_HZ < len(mixed):
        times_s, pitch_hz = np.arange(0, random.uniform(*HORN_S), 1 / RATE_HZ), random.uniform(*HORN_HZ)
        partials = [(n, n * hz) for hz in (pitch_hz, 1.25 * pitch_hz) for n in range(1, int(RATE_HZ / 2 / hz) + 1)]
        tone = np.sum([np.sin(2 * np.pi * (hz * times_s + random.random())) / n for n, hz in partials], axis=0)
        envelope = np.minimum(np.minimum(times_s, times_s[::-1]) / HORN_RAMP_S, 1)
        mixed[start : start + len(tone)] += HORN_GAIN * levelled(tone * envelope, "a horn")
        start += len(tone) + round(random.uniform(*HORN_GAP_S) * RATE_HZ)
    return mixed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--plot", type=Path, metavar="FILE.png", help="draw the mean errors")
    options = parser.parse_args()
    wide_speech = load_speech(options.data / "clean", 16_000, 16_000 * 10)
    wide = Setup(16_000)
    costs_us = {each.name: cost_of(each, wide_speech, wide)[0] for each in candidates_of(list(TRACKERS), wide)}

    started_s, started_cpu_s = time.perf_counter(), time.process_time()  # All is compiled by now, but for the scoring.
    paths = {name: options.data / f"noise/{name}.flac" for name in ("babble", "car", "factory", "traffic")}
    traffic = load_noises(paths["traffic"], RATE_HZ, SECONDS * RATE_HZ)["traffic"]
    noises: dict[str, Source] = {**paths, HORNS: with_horns(traffic)}
    evaluation = evaluate_trackers(speech_of_all(options.data / "clean"), noises, seconds=SECONDS)
    wall_s, cpu_s = time.perf_counter() - started_s, time.process_time() - started_cpu_s

    print(f"{heading(evaluation)}. It took {wall_s:.0f} s, and {cpu_s:.0f} s of processor time.\n")
    header, *rows = summary_rows(evaluation)
    column = header.index("µs a frame")
    header[column] = "µs a frame of 257 bins"
    for row in rows:
        if row[0] in costs_us:
            row[0], row[column] = f"`{row[0]}`", f"{costs_us[row[0]]:.2f}"
    table([header, *rows])
    table(noise_rows(evaluation))
    table(finding_rows(evaluation))
    if options.plot:
        draw_against_snr(evaluation, options.plot)
        Image.open(options.plot).quantize(128).save(options.plot, optimize=True)  # Smaller, for the repository.


if __name__ == "__main__":
    main()
