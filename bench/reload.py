"""From saving a plugin's file to its new sound, on a private JACK server: python -m bench.reload [SAVES]

Each version puts out its own number. The time runs until the output is all that number, so it includes the crossfade.
The idle xruns are those of as long a time with no save.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

import sordino
from sordino.rt.live.reloader import Reloader
from sordino.rt.tools.latency.algorithmic import Player
from sordino.rt.tools.latency.jack_server import dummy_jack_server

from .soak import resident_mb
from .speed import RATE_HZ
from .tables import header, row

BLOCK_FRAMES, PATIENCE_S = 256, 60
ON_SAMPLES = """
import math
from sordino import Plugin, number

class Versioned(Plugin):
    depth = number(0, 0, 1)
    phase: float

    def process(self, block):
        for frame in range(block.frames):
            gain = 1 - self.depth * math.sin(math.pi * self.phase) ** 2
            self.phase = (self.phase + 5 / self.rate_hz) % 1
            for channel in range(self.channels):
                block.output(channel)[frame] = {} * gain * block.input(channel)[frame]
"""
ON_SPECTRA = """
from sordino import SpectralPlugin

class Versioned(SpectralPlugin):
    def process_frame(self, block):
        for channel in range(self.channels):
            for index in range(self.bins):
                self.scale(channel, index, {})
"""


def seconds_until(live: sordino.Live, level: int) -> float:
    started_s = time.monotonic()
    while abs(live.output_tap.latest(BLOCK_FRAMES) - level).max() > 1e-3:
        if live.wait(0.005) or time.monotonic() - started_s > PATIENCE_S:
            raise SystemExit(f"version {level} was never heard")
    return time.monotonic() - started_s


def measure(path: Path, template: str, saves: int) -> list[str]:
    path.write_text(template.format(1))
    graph = sordino.Graph()
    graph.output(graph.add(sordino.find_plugin(path)(), graph.add(Player(np.ones(64, np.float32), passes=1e9))))
    with sordino.Live(graph, connect=False) as live, Reloader(live):
        times_s, memory_mb, first = [], [], live.statistics
        started_cpu_s = time.process_time()
        for version in range(2, 2 + saves):
            path.write_text(template.format(version))
            times_s.append(seconds_until(live, version))
            memory_mb.append(resident_mb())
        last, cpu_s = live.statistics, time.process_time() - started_cpu_s
        live.wait(sum(times_s))
        idle_xruns = live.statistics.xruns - last.xruns
    return [
        f"{statistics.median(times_s):.2f}",
        f"{max(times_s):.2f}",
        f"{cpu_s / saves:.2f}",
        f"{(memory_mb[-1] - memory_mb[0]) / (saves - 1):.1f}",
        f"{last.late_callbacks - first.late_callbacks}",
        f"{last.xruns - first.xruns}",
        f"{idle_xruns}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("saves", type=int, nargs="?", default=10)
    saves = max(parser.parse_args().saves, 2)
    header(
        "plugin", "median, s", "longest, s", "processor time, s", "MB a save", "late callbacks", "xruns", "xruns, idle"
    )
    with dummy_jack_server(RATE_HZ, BLOCK_FRAMES), tempfile.TemporaryDirectory() as folder:
        for name, template in (("on samples", ON_SAMPLES), ("on spectra", ON_SPECTRA)):
            row(name, *measure(Path(folder, "versioned.py"), template, saves))


if __name__ == "__main__":
    main()
