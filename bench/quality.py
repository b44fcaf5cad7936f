"""Quality, delay and cost of the denoiser, beside its peers: python -m bench.quality DATA

DATA holds `noise`, and `pairs` and `full_band`, each with `clean` and `noisy` files of the same names.
With --choices, the table is of sordino with each tracker and each rule.
docs/benchmarks.md has the sources.
"""

import argparse
import functools
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeAlias

import numpy as np
import soundfile
import soxr
from pesq import pesq
from pystoi import stoi

from .peers import Audio, Denoiser, choices, denoisers
from .tables import header, row

SCORE_RATE_HZ = 16_000
Pair: TypeAlias = tuple[Audio, Audio, int]  # Clean, noisy, and their rate.


def resampled(audio: Audio, from_hz: int, to_hz: int) -> Audio:
    return audio if from_hz == to_hz else np.asarray(soxr.resample(audio, from_hz, to_hz))


def read(path: Path, rate_hz: int) -> Audio:
    audio, own_rate_hz = soundfile.read(path, dtype="float32")
    return resampled(audio, own_rate_hz, rate_hz)


def read_pairs(folder: Path, rate_hz: int) -> list[Pair]:
    paths = sorted((folder / "clean").iterdir())
    return [(read(path, rate_hz), read(folder / "noisy" / path.name, rate_hz), rate_hz) for path in paths]


def evaluation_sets(data: Path) -> dict[str, list[Pair]]:
    paths, noisy = sorted((data / "pairs/clean").iterdir()), read_pairs(data / "pairs", SCORE_RATE_HZ)
    noises, hard = [read(path, 48_000) for path in sorted((data / "noise").iterdir())], []
    for index, speech in enumerate(read(path, 48_000) for path in paths):
        noise = np.resize(np.roll(noises[index % len(noises)], -index * 48_000), len(speech))
        noise *= np.linalg.norm(speech) / np.linalg.norm(noise) * 10 ** (-5 * (index // len(noises) % 3) / 20)
        headroom = 0.5 / np.abs(speech + noise).max()
        hard.append((headroom * speech, headroom * (speech + noise), 48_000))
    return {
        "noisy": noisy,
        "full band": read_pairs(data / "full_band", 48_000),
        "hard": hard,
        "clean": [(speech, speech, SCORE_RATE_HZ) for speech, _, _ in noisy],
    }


def output_of(denoiser: Denoiser, pair: Pair) -> Audio:
    """Return the denoised speech at the scores' rate, in step with the clean and as long."""
    clean, noisy, pair_rate_hz = pair
    rate_hz = denoiser.only_rate_hz or pair_rate_hz
    output = denoiser.process(np.pad(resampled(noisy, pair_rate_hz, rate_hz), (0, rate_hz // 10)), rate_hz)
    output = resampled(output[round(denoiser.lag_s * rate_hz) :], rate_hz, SCORE_RATE_HZ)
    return output[: round(len(clean) * SCORE_RATE_HZ / pair_rate_hz)]


def score(denoiser: Denoiser, pair: Pair) -> tuple[float, float, float]:
    truth, output = resampled(pair[0], pair[2], SCORE_RATE_HZ), output_of(denoiser, pair)
    target = truth * (truth @ output) / (truth @ truth)
    si_sdr_db = 10 * np.log10(np.sum(target**2) / (np.sum((output - target) ** 2) + 1e-12))
    return pesq(SCORE_RATE_HZ, truth, output, "wb"), stoi(truth, output, SCORE_RATE_HZ), float(si_sdr_db)


def load(denoiser: Denoiser, audio: Audio) -> float:
    """Return the share of a core at 48 kHz, in memory: the best of three runs."""
    seconds = []
    for _ in range(3):
        started_s = time.process_time()
        denoiser.process(audio, 48_000)
        seconds.append(time.process_time() - started_s)
    return min(seconds) * 48_000 / len(audio)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--choices", nargs="?", const="", metavar="TEXT", help="only the rows whose name holds TEXT")
    options = parser.parse_args()
    sets = evaluation_sets(options.data)
    rows = denoisers() if options.choices is None else choices(options.choices)
    minute = np.resize(np.concatenate([noisy for _, noisy, _ in sets["hard"]]), 60 * 48_000)
    header("", "noisy: PESQ / STOI / SI-SDR", "full band", "hard", "clean: PESQ", "delay", "one core at 48 kHz")
    for name, denoiser in rows.items():
        with ProcessPoolExecutor() as pool:
            *others, clean = (
                np.mean(list(pool.map(functools.partial(score, denoiser), pairs)), axis=0) for pairs in sets.values()
            )
        scores = " | ".join("{:.2f} / {:.3f} / {:.1f}".format(*figures) for figures in others)
        cost = f"{1000 * denoiser.delay_s:.0f} ms | {100 * load(denoiser, minute):.3f}%" if denoiser.delay_s else " | "
        row(name, scores, f"{clean[0]:.2f}", cost)


if __name__ == "__main__":
    main()
