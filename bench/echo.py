"""The echo canceller beside WebRTC's, in made-up rooms: `python -m bench.echo FOLDER_OF_CLEAN_SPEECH`."""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
import soxr
from pesq import pesq
from pywebrtc_audio import EchoCanceller

from sordino import Chain, Echo

from .echo_scenes import Sound, ratio_db, scenes

RATE_HZ, SECONDS, LEVEL, NOISE_LEVEL = 16_000, 16, 0.05, 1e-4
WINDOW_S, STEP_S, ENOUGH_DB = 0.5, 0.1, 20
Canceller = Callable[[Sound, Sound, int], Sound]


def ours(mic: Sound, played: Sound, rate_hz: int) -> Sound:
    return Chain(Echo()).render(mic, rate_hz, side=played).astype(np.float64)


def webrtcs(mic: Sound, played: Sound, rate_hz: int) -> Sound:
    return np.asarray(EchoCanceller(rate_hz).process(mic.astype(np.float32), played.astype(np.float32)), np.float64)


CANCELLERS: dict[str, Canceller] = {"sordino": ours, "WebRTC": webrtcs}


def speech(paths: list[Path]) -> Sound:
    clips = [soxr.resample(audio, rate_hz, RATE_HZ) for audio, rate_hz in map(soundfile.read, paths)]
    sound = np.resize(np.concatenate(clips), SECONDS * RATE_HZ)
    return np.asarray(LEVEL * sound / sound.std())


def recovery_s(echo: Sound, output: Sound) -> float:
    """Return when, after the middle, the last window begins in which loud echo is not ENOUGH_DB down, plus a step."""
    middle, size, step = len(echo) // 2, int(WINDOW_S * RATE_HZ), int(STEP_S * RATE_HZ)
    windows = [slice(start, start + size) for start in range(middle, len(echo) - size, step)]
    loud = [window for window in windows if echo[window].std() > LEVEL / 4]
    failed = [window.start + step for window in loud if ratio_db(echo[window], output[window]) < ENOUGH_DB]
    return float(max(failed, default=middle) - middle) / RATE_HZ


def main(folder: Path) -> None:
    paths = sorted([*folder.glob("*.flac"), *folder.glob("*.wav")])
    played, whole = speech(paths[len(paths) // 2 :]), speech(paths[: len(paths) // 2])
    noise, first = NOISE_LEVEL * np.random.default_rng(0).standard_normal(len(played)), 4 * RATE_HZ
    talker = whole * (np.arange(len(whole)) >= first)
    print("| scene |", " | ".join(f"{name}: removed / to 20 dB / PESQ" for name in CANCELLERS), "|\n|---|---|---|")
    for scene, echo in scenes(played, RATE_HZ).items():
        cells = []
        for cancel in CANCELLERS.values():
            alone, both = cancel(echo + noise, played, RATE_HZ), cancel(echo + noise + talker, played, RATE_HZ)
            quality = pesq(RATE_HZ, talker[first:], both[first:], "wb")
            cells.append(f"{ratio_db(echo, alone):.0f} dB / {recovery_s(echo, alone):.1f} s / {quality:.2f}")
        print(f"| {scene} | {' | '.join(cells)} |")
    unheard = [pesq(RATE_HZ, whole, cancel(whole + noise, played, RATE_HZ), "wb") for cancel in CANCELLERS.values()]
    print("| headphones, and both talk from the start |", " | ".join(f"{quality:.2f}" for quality in unheard), "|")
    played = soxr.resample(played, RATE_HZ, 48_000)
    mic = scenes(played, 48_000)["a plain room"] + soxr.resample(talker + noise, RATE_HZ, 48_000)
    for name, cancel in CANCELLERS.items():
        times_s = []
        for _ in range(5):
            started_s = time.process_time()
            cancel(mic, played, 48_000)
            times_s.append(time.process_time() - started_s)
        print(f"{name} at 48 kHz: {min(times_s) / SECONDS:.2%} of one core")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
