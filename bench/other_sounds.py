"""The denoiser on other speakers, and on music with a noise clip: python -m bench.other_sounds SPEECH PIANOS

SPEECH holds the folders `clean`, with a file for each speaker, and `noise`. PIANOS holds FLAC recordings.
"""

import argparse
from pathlib import Path

import numpy as np

import sordino

from .peers import Audio, denoisers
from .quality import SCORE_RATE_HZ, read, score
from .tables import header, row

SPEECH_S, SPEECH_SNR_DB = 6, 5
MUSIC_RATE_HZ, MUSIC_S, CLIP_S = 44_100, 10, 2


def scaled_under(sound: Audio, noise: Audio, snr_db: float) -> Audio:
    return np.asarray(noise * sound.std() / noise.std() * 10 ** (-snr_db / 20), np.float32)


def speakers(data: Path) -> None:
    noises, pairs = [read(path, SCORE_RATE_HZ) for path in sorted((data / "noise").iterdir())], []
    for index, path in enumerate(sorted((data / "clean").iterdir())):
        speech = read(path, SCORE_RATE_HZ)[: SPEECH_S * SCORE_RATE_HZ]
        noise = scaled_under(speech, np.resize(noises[index % len(noises)], len(speech)), SPEECH_SNR_DB)
        headroom = 0.5 / np.abs(speech + noise).max()
        pairs.append((headroom * speech, headroom * (speech + noise), SCORE_RATE_HZ))
    header("", "PESQ", "STOI", "SI-SDR")
    for name in ("unprocessed", "sordino", "sordino --tracker spp", "RNNoise"):
        denoiser = denoisers()[name]
        pesq, stoi, si_sdr_db = np.mean([score(denoiser, pair) for pair in pairs], axis=0)
        row(name, f"{pesq:.2f}", f"{stoi:.3f}", f"{si_sdr_db:.1f} dB")


def pianos(folder: Path) -> None:
    pieces = [read(path, MUSIC_RATE_HZ)[: MUSIC_S * MUSIC_RATE_HZ] for path in sorted(folder.glob("*.flac"))]
    random = np.random.default_rng(0)
    header("input", "the default", "`--tracker spp`", "with the clip")
    for snr_db in (20, 40):
        ratios = []
        for music in pieces:
            hiss = scaled_under(music, random.standard_normal(len(music) + CLIP_S * MUSIC_RATE_HZ, np.float32), snr_db)
            noise, clip = np.split(hiss, [len(music)])
            plugins = sordino.Denoise(), sordino.Denoise(tracker="spp"), sordino.Denoise(noise=(clip, MUSIC_RATE_HZ))
            outputs = (sordino.Chain(plugin).render(music + noise, MUSIC_RATE_HZ) for plugin in plugins)
            ratios.append([np.sum(music**2) / np.sum((output - music) ** 2) for output in outputs])
        row(f"{snr_db} dB", *(f"{ratio_db:.1f} dB" for ratio_db in np.mean(10 * np.log10(ratios), axis=0)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("pianos", type=Path)
    options = parser.parse_args()
    speakers(options.speech)
    print()
    pianos(options.pianos)


if __name__ == "__main__":
    main()
