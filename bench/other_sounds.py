"""The denoiser on other speakers and on wanted sound: python -m bench.other_sounds SPEECH PIANOS [--voices FOLDER]

SPEECH holds the folders `clean`, with a file for each speaker, and `noise`. PIANOS holds FLAC recordings.
Each file of a folder of voices, such as laughs or sung notes, is played after speech, in hiss.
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
    for name in ("unprocessed", "sordino", "sordino --tracker spp", "RNNoise", "DeepFilterNet 3"):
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


def voices(data: Path, folders: list[Path]) -> None:
    speech = read(min((data / "clean").iterdir()), MUSIC_RATE_HZ)[: 3 * MUSIC_RATE_HZ]
    random, chain = np.random.default_rng(0), sordino.Chain(sordino.Denoise())
    header("", "files", "lose under 3 dB", "the most lost")
    for folder in folders:
        losses_db = []
        for path in sorted(folder.iterdir()):
            voice = scaled_under(speech, read(path, MUSIC_RATE_HZ), 0)
            clean = np.concatenate([speech, voice])
            hiss = scaled_under(clean, random.standard_normal(len(clean), np.float32), 30)
            output = chain.render(clean + hiss, MUSIC_RATE_HZ)[len(speech) :]
            losses_db.append(20 * np.log10(voice.std() / output.std()))
        row(folder.name, str(len(losses_db)), str(np.sum(np.less(losses_db, 3))), f"{max(losses_db):.1f} dB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("pianos", type=Path)
    parser.add_argument("--voices", type=Path, nargs="+", metavar="FOLDER")
    options = parser.parse_args()
    speakers(options.speech)
    print()
    pianos(options.pianos)
    if options.voices:
        print()
        voices(options.speech, options.voices)


if __name__ == "__main__":
    main()
