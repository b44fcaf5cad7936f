"""Memory and delay over a long live run of denoise and separate: python -m bench.soak [MINUTES]

On a private JACK server, the sum of the stems goes out through one port and back in through another. The delay is
where that input best matches the music that went into the denoiser.
"""

import argparse
import subprocess
from pathlib import Path

import numpy as np
import scipy.signal

import sordino
from sordino.rt.demo.quartet import quartet
from sordino.rt.tools.latency.algorithmic import Player
from sordino.rt.tools.latency.jack_server import dummy_jack_server

from .separation_speed import QUARTET_S, loop_of, repeated
from .speed import RATE_HZ
from .tables import header, row

READINGS = 6
HEARD_FRAMES, LONGEST_DELAY_FRAMES = RATE_HZ // 2, RATE_HZ // 10
MUSIC = loop_of(quartet(), QUARTET_S)[:, 0]


def delay_frames(live: sordino.Live) -> int:
    end_frame = live.input_tap.end_frame()
    heard = live.input_tap.read(end_frame - HEARD_FRAMES, end_frame)[0][:, 0]
    played = MUSIC.take(np.arange(end_frame - HEARD_FRAMES - LONGEST_DELAY_FRAMES, end_frame), mode="wrap")
    return LONGEST_DELAY_FRAMES - int(np.argmax(scipy.signal.correlate(played, heard, "valid")))


def resident_mb() -> float:
    return int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minutes", type=float, nargs="?", default=30)
    seconds = round(60 * parser.parse_args().minutes)
    score, graph = repeated(quartet(), QUARTET_S, seconds + 60), sordino.Graph()
    clean = graph.add(sordino.Denoise(reduce_db=6), graph.add(Player(MUSIC, passes=1e9)))
    notes = graph.add(sordino.ScorePlayer(score), graph.input)
    stems = graph.add(sordino.Separate(score.parts), clean, events=notes)
    graph.output([stems[name] for name in (*score.parts, "residual")])
    header("minutes", "memory, MB", "delay, frames", "declared, without JACK's block", "xruns")
    with dummy_jack_server(RATE_HZ, 128), sordino.Live(graph, connect=False) as live:
        subprocess.run(["jack_connect", "sordino:out_1", "sordino:in_1"], check=True)
        for wait_s in (2, *[seconds / READINGS] * READINGS):
            live.wait(wait_s)
            delay, counted = delay_frames(live), live.statistics
            figures = f"{counted.seconds / 60:.0f}", f"{resident_mb():.1f}", delay, live.latency_frames, counted.xruns
            row(*figures)


if __name__ == "__main__":
    main()
