"""What a voice profile gains the denoiser: python -m bench.voice DATA

DATA holds `noise`, `pairs/clean` with one speaker's sentences, and `clean` with a file for each of many speakers.
Every clip is mixed with one of the noises at 5 dB, and denoised from a cold start. No speech is in both enrolment and
test. docs/benchmarks.md has the sources.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sordino.kernels.jit import Matrix
from sordino.rt.voice.enrolment import enrol_voice, estimate_transform, part_of
from sordino.rt.voice.hearing import hear, statistics_of
from sordino.rt.voice.profile import DENOISER, Profile
from sordino.rt.voice.speech_model import IDENTITY

from .peers import Audio, Denoiser, ours
from .quality import SCORE_RATE_HZ, load, read, score
from .tables import header, row

SNR_DB = 5
PLAIN, GENERIC = "statistical", "generic model"


class Trial(NamedTuple):
    clean: Audio
    noisy: Audio
    same_noise: Audio  # Other speech of the speaker, in another stretch of the noise ...
    other_noise: Audio  # ... and in the next noise.
    stranger: Audio  # Another speaker, in the next noise.


def mixed(speech: Audio, noise: Audio) -> Audio:
    noise = np.resize(noise, len(speech))
    return np.asarray(speech + noise * np.linalg.norm(speech) / np.linalg.norm(noise) * 10 ** (-SNR_DB / 20), "f4")


def trial_sets(data: Path) -> dict[str, list[Trial]]:
    noises, sentences, readers = (
        [read(path, SCORE_RATE_HZ) for path in sorted((data / folder).iterdir())]
        for folder in ("noise", "pairs/clean", "clean")
    )

    def trial(index: int, test: Audio, enrolment: Audio, stranger: Audio) -> Trial:
        noise, other = noises[index % len(noises)], noises[(index + 1) % len(noises)]
        same = mixed(enrolment, noise[len(test) :])
        return Trial(test, mixed(test, noise), same, mixed(enrolment, other), mixed(stranger, other))

    half_minute, split = np.concatenate(sentences[:20])[: 30 * SCORE_RATE_HZ], 5 * SCORE_RATE_HZ
    return {
        "one speaker, 30 s enrolled": [
            trial(index, test, half_minute, readers[index % len(readers)])
            for index, test in enumerate(sentences[-2 * len(noises) :])
        ],
        "many speakers, the rest of each file enrolled": [
            trial(index, speech[:split], speech[split:], readers[index - 1][split:])
            for index, speech in enumerate(readers)
        ],
    }


def denoiser_for(transform: Matrix) -> Denoiser:
    with tempfile.TemporaryDirectory() as folder:
        Profile({DENOISER: part_of(transform)}).save(f"{folder}/voice.npz")
        return ours(voice=f"{folder}/voice.npz")


def figures(trial: Trial) -> Iterator[tuple[str, tuple[float, ...]]]:
    """Yield each system's PESQ, STOI, SI-SDR, and log likelihood per frame over the generic model's."""
    pair, frames = (trial.clean, trial.noisy, SCORE_RATE_HZ), hear(trial.noisy, SCORE_RATE_HZ)
    yield PLAIN, (*score(ours(tracker="spp"), pair), np.nan)
    enrolments = {"same noise": trial.same_noise, "another noise": trial.other_noise, "another speaker": trial.stranger}
    transforms = {
        f"profile, {name}": estimate_transform(hear(each, SCORE_RATE_HZ)) for name, each in enrolments.items()
    }
    generic = statistics_of(frames, IDENTITY, 1).log_likelihood
    for name, transform in ({GENERIC: IDENTITY} | transforms).items():
        likelihood = (statistics_of(frames, transform, 1).log_likelihood - generic) / len(frames.observed)
        yield name, (*score(denoiser_for(transform), pair), likelihood)


def print_table(title: str, trials: list[Trial]) -> None:
    results = [dict(figures(trial)) for trial in trials]
    rows = {name: np.array([result[name] for result in results]) for name in results[0]}
    print(f"\n{title}: {len(trials)} clips\n")
    header("", "PESQ", f"over {PLAIN}", f"over {GENERIC}", "STOI", "SI-SDR", "log likelihood")
    for name, scores in rows.items():
        pesq, stoi, si_sdr_db, likelihood = scores.mean(axis=0)
        gains = (scores[:, 0] - rows[base][:, 0] for base in (PLAIN, GENERIC))
        spans = " | ".join(f"{gain.mean():+.3f} ± {2 * gain.std(ddof=1) / len(gain) ** 0.5:.3f}" for gain in gains)
        row(name, f"{pesq:.3f}", spans, f"{stoi:.3f}", f"{si_sdr_db:.1f}", f"{likelihood:+.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    sets = trial_sets(parser.parse_args().data)
    for title, trials in sets.items():
        print_table(title, trials)
    speech, started_s = next(iter(sets.values()))[0].other_noise, time.process_time()
    enrol_voice([speech], SCORE_RATE_HZ)
    print(f"\nenrolment of {len(speech) / SCORE_RATE_HZ:.0f} s: {time.process_time() - started_s:.2f} s")
    print(f"one core at 48 kHz: {100 * load(denoiser_for(IDENTITY), np.repeat(speech, 3)):.2f}%")


if __name__ == "__main__":
    main()
