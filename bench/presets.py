"""Delay, quality and level of the built-in speech presets: python -m bench.presets DATA [CHAIN...]

DATA is as for bench.quality. The noisy sentences are joined, as one talk, and scored one by one.
"""

import argparse
from pathlib import Path

import numpy as np
from pesq import pesq
from pystoi import stoi

from sordino.rt.presets.naming import open_chain

from .quality import SCORE_RATE_HZ, read, resampled

RATE_HZ = 48_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("chains", nargs="*", default=["gain", "denoise", "call", "podcast"])
    options = parser.parse_args()
    paths = sorted((options.data / "pairs/clean").iterdir())[::6]
    clean = [read(path, SCORE_RATE_HZ) for path in paths]
    noisy = np.concatenate([read(options.data / "pairs/noisy" / path.name, SCORE_RATE_HZ) for path in paths])
    talk, ends = resampled(noisy, SCORE_RATE_HZ, RATE_HZ), np.cumsum([len(each) for each in clean])
    print(f"{len(clean)} sentences\nchain | delay ms | PESQ | STOI | peak dBFS | spread of the sentences' levels, dB")
    for text in options.chains:
        stream = open_chain(text).open(RATE_HZ)
        output = stream.render(talk)
        pairs = list(zip(clean, np.split(resampled(output, RATE_HZ, SCORE_RATE_HZ), ends[:-1]), strict=True))
        quality = np.mean([pesq(SCORE_RATE_HZ, *pair, "wb") for pair in pairs])
        intelligibility = np.mean([stoi(*pair, SCORE_RATE_HZ) for pair in pairs])
        spread_db = np.std([20 * np.log10(sentence.std()) for _, sentence in pairs])
        delay_ms, peak_db = 1000 * stream.latency_frames / RATE_HZ, 20 * np.log10(np.abs(output).max())
        print(f"{text} | {delay_ms:.1f} | {quality:.2f} | {intelligibility:.3f} | {peak_db:.1f} | {spread_db:.1f}")


if __name__ == "__main__":
    main()
