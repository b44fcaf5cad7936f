"""Start-up, throughput and memory through each interface: python -m bench.speed

It needs no data. The live rows need jackd, and start a private server with no sound card.
"""

import functools
import os
import resource
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import pedalboard
import soundfile
import soxr

import sordino
from sordino.rt.contract.plugin import Block, Plugin
from sordino.rt.demo import CLIP
from sordino.rt.tools.latency.jack_server import dummy_jack_server

from .peers import Audio, rnnoise
from .tables import header, row

RATE_HZ = 48_000
SORDINO = [sys.executable, "-m", "sordino.host"]
# A child's peak memory starts from its parent's, so the command reports its own.
WITH_PEAK = """import sys, sordino.host
try:
    sys.exit(sordino.host.main())
finally:
    print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"""


def run(*arguments: object, cache: Path | None = None) -> tuple[float, float, float]:
    """Return a command's wall seconds, CPU seconds and peak megabytes."""
    environment = os.environ | ({"SORDINO_CACHE": str(cache)} if cache else {})
    command = [sys.executable, "-c", WITH_PEAK, *map(str, arguments)]
    before, started_s = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    result = subprocess.run(command, env=environment, capture_output=True, check=True)
    wall_s, after = time.perf_counter() - started_s, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall_s, sum(after[:2]) - sum(before[:2]), int(result.stdout.split()[-1]) / 1024


def write(path: Path, clip: Audio, seconds: int, subtype: str = "FLOAT") -> Path:
    path.parent.mkdir(exist_ok=True)
    with soundfile.SoundFile(path, "w", RATE_HZ, 1, subtype) as file:
        for start in range(0, seconds * RATE_HZ, len(clip)):
            file.write(clip[: seconds * RATE_HZ - start])
    return path


def command_line(clip: Audio, folder: Path) -> None:
    def denoise(source: Path, cache: Path | None = None) -> tuple[float, float, float]:
        return run("denoise", source, "-o", folder / f"out-{source.name}", cache=cache)

    second = write(folder / "second.wav", clip, 1)
    row("a one-second file, first run ever", f"{denoise(second, folder / 'cache')[0]:.1f} s")
    start_s, start_cpu_s, _ = min(denoise(second) for _ in range(5))
    row("a one-second file, later", f"{start_s:.2f} s")
    started_s = time.process_time()
    rnnoise(np.resize(clip, 60 * RATE_HZ), RATE_HZ)
    peer_load = (time.process_time() - started_s) / 60
    for subtype in ("FLOAT", "PCM_16"):
        minute = write(folder / "long.wav", clip, 60, subtype)
        minute_mb = min(denoise(minute)[2] for _ in range(2))  # The first may compile the limiter.
        wall_s, cpu_s, hour_mb = denoise(write(folder / "long.wav", clip, 3600, subtype))
        cheaper = peer_load * 3600 / (cpu_s - start_cpu_s)
        row(f"an hour of {subtype} WAV", f"{wall_s:.1f} s, {cheaper:.0f} times less CPU than RNNoise")
        row("its peak memory, and a minute's", f"{hour_mb:.1f} MB, {minute_mb:.1f} MB")
    for index in range(1000):
        write(folder / f"clips/{index}.wav", clip, 3, "PCM_16")
    row("a folder of 1,000 three-second clips", f"{denoise(folder / 'clips')[0]:.1f} s")


def export(folder: Path) -> None:
    first_s, later_s = (run("export", "denoise", "-o", folder / "a.so", cache=folder / "export")[0] for _ in range(2))
    row("`export denoise`, first run ever and later", f"{first_s:.1f} s, {later_s:.2f} s")


def python(clip: Audio) -> None:
    block = clip[:128]
    stream = sordino.Chain(*[sordino.Gain(db=1)] * 8).open(RATE_HZ)
    board = pedalboard.Pedalboard([pedalboard.Gain(1) for _ in range(8)])
    ours_us, peers_us = (
        min(timeit.repeat(call, number=10_000, repeat=9)) * 100
        for call in (lambda: stream.process(block), lambda: board.process(block, RATE_HZ, reset=False))
    )
    row("eight gains on 128 frames from Python", f"{ours_us:.2f} µs; pedalboard {peers_us:.2f} µs")
    for rate_hz, channels in ((16_000, 1), (48_000, 2), (96_000, 8)):
        audio = np.tile(soxr.resample(clip, RATE_HZ, rate_hz)[:, None], (4, channels))
        render = functools.partial(sordino.Chain(sordino.Denoise()).render, audio, rate_hz)
        speed = len(audio) / rate_hz / min(timeit.repeat(render, number=1, repeat=3))
        row(f"`render`, {channels} channel(s) at {rate_hz // 1000} kHz", f"{speed:.0f} times real time")


class Hiss(Plugin):
    """Noise for the denoiser to work on: the dummy server's microphone is silent."""

    seed: int

    def process(self, block: Block) -> None:
        for frame in range(block.frames):
            self.seed = (self.seed * 1_664_525 + 1_013_904_223) % 2**32
            block.output(0)[frame] = self.seed / 2**34 - 0.125


def live(folder: Path) -> None:
    def seconds_to_sound(backend: str, cache: str) -> float:
        command = [*SORDINO, "denoise", "--backend", backend, "--raw", "f32le", "-o", "-", "--seconds", "0.1"]
        environment, started_s = os.environ | {"SORDINO_CACHE": str(folder / cache)}, time.perf_counter()
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            assert process.stdout
            process.stdout.read(4)
            seconds = time.perf_counter() - started_s
            process.communicate()
        assert process.returncode == 0
        return seconds

    for backend in ("jack", "portaudio"):
        first_s, *later_s = (seconds_to_sound(backend, backend) for _ in range(4))
        row(f"start to first sound through {backend}, first ever and later", f"{first_s:.1f} s, {min(later_s):.2f} s")
    for name, chain in (("denoise", sordino.Chain(Hiss(), sordino.Denoise())), ("no", sordino.Chain(Hiss()))):
        with sordino.Live(chain, seconds=10) as running:
            running.wait()
        median_us, high_us = 1e6 * np.percentile(running.callback_times_s, (50, 99.9))
        figure = f"{median_us:.0f} µs, {high_us:.0f} µs; {running.statistics.xruns} xruns in 10 s"
        row(f"live callback with {name} plugin, 128 frames (2,667 µs): median, 99.9th percentile", figure)


def main() -> None:
    clip = soxr.resample(*soundfile.read(CLIP, dtype="float32"), RATE_HZ)
    header("measure", "figure")
    with tempfile.TemporaryDirectory() as folder:
        command_line(clip, Path(folder))
        export(Path(folder))
        python(clip)
        with dummy_jack_server(RATE_HZ, 128):
            live(Path(folder))


if __name__ == "__main__":
    main()
