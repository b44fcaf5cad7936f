"""Load, callback time, start-up and memory of separation at 48 kHz: python -m bench.separation_speed

It needs no data: the demo's synthesiser plays the music.
"""

import tempfile
import time
from pathlib import Path

import numpy as np

import sordino
from sordino import Score
from sordino.rt.demo.quartet import PLAYERS, VELOCITY, perform, quartet
from sordino.rt.io.midi.writer import write_score
from sordino.rt.music.score import NOTE
from sordino.rt.tasks.music.separation import Separation

from .peers import Audio
from .speed import RATE_HZ, run, write
from .tables import header, row

BLOCK_FRAMES = 128
PLAYED_S = 24  # Enough to fill the engine's record of its latest 8,192 callbacks.
QUARTET_S = 8
CHORD_S, CHORDS = 1, 4
CHORD_PITCHES = np.arange(36, 96)


def chords(polyphony: int) -> Score:
    """Return chords shared among the quartet, with every note struck at once: the worst case for one callback."""
    random = np.random.default_rng(0)
    rows = [
        (chord * CHORD_S, (chord + 1) * CHORD_S, part, pitch, VELOCITY, False)
        for chord in range(CHORDS)
        for part in range(len(PLAYERS))
        for pitch in random.choice(CHORD_PITCHES, polyphony // len(PLAYERS), replace=False)
    ]
    return Score(tuple(PLAYERS), np.array(rows, NOTE))


def loop_of(score: Score, period_s: int, channels: int = 1) -> Audio:
    """Return one period of the music, shaped (frames, channels). In stereo the parts sit from left to right."""
    parts = np.stack(list(perform(score, RATE_HZ).values()), axis=1)[: period_s * RATE_HZ]
    angles = np.linspace(0.1, 0.4, len(score.parts)) * np.pi
    seats = np.stack([np.cos(angles), np.sin(angles)], axis=1) if channels == 2 else np.ones((len(angles), 1))
    return np.asarray(parts @ seats, np.float32)


def repeated(score: Score, period_s: int, seconds: int) -> Score:
    starts_s = np.arange(0, seconds, period_s)
    notes = np.tile(score.notes, len(starts_s))
    for field in ("start_s", "end_s"):
        notes[field] += starts_s.repeat(len(score.notes))
    return Score(score.parts, notes[notes["start_s"] < seconds])


def play(score: Score, period_s: int, follow: bool, loop: Audio) -> tuple[float, sordino.Stream]:
    """Run the graph of `sordino separate` in live-sized blocks. Return its share of a core, and the stream."""
    graph = Separation(score=repeated(score, period_s, PLAYED_S), follow=follow).graph
    stream, audio = graph.open(RATE_HZ, loop.shape[1]), np.tile(loop, (PLAYED_S // period_s, 1))
    started_s = time.process_time()
    for block in audio.reshape(-1, BLOCK_FRAMES, loop.shape[1]):
        stream.process(block)
    return (time.process_time() - started_s) / PLAYED_S, stream


def load() -> None:
    for channels, layout in ((1, "mono"), (2, "stereo")):
        loop = loop_of(quartet(), QUARTET_S, channels)
        aligned, followed = (
            min(play(quartet(), QUARTET_S, follow, loop)[0] for _ in range(3)) for follow in (False, True)
        )
        row(f"one core, a {layout} quartet; and with `--follow`", f"{100 * aligned:.1f}%; {100 * followed:.1f}%")


def callbacks() -> None:
    for polyphony in (4, 32, 96):
        score, period_s = chords(polyphony), CHORDS * CHORD_S
        _, stream = play(score, period_s, False, loop_of(score, period_s))
        times_us = 1e6 * stream.callback_times_s
        # Only some callbacks update the notes, so the median alone would hide what polyphony costs.
        figures_us = np.median(times_us), times_us.mean(), np.percentile(times_us, 99.9)
        measure = f"callback with {polyphony} notes sounding, 128 frames (2,667 µs): median, mean, 99.9th percentile"
        row(measure, ", ".join(f"{figure_us:,.0f} µs" for figure_us in figures_us))


def command_line(folder: Path) -> None:
    loop = loop_of(quartet(), QUARTET_S)

    def separate(seconds: int, *options: str) -> tuple[float, float, float]:
        write_score(repeated(quartet(), QUARTET_S, seconds), folder / "in.mid")
        source = write(folder / "in.wav", loop, seconds)
        return run(
            "separate", source, "--midi", folder / "in.mid", "-o", folder / "stems", *options, cache=folder / "cache"
        )

    row("a one-second file, first run ever", f"{separate(1)[0]:.1f} s")
    row("a one-second file, later", f"{min(separate(1) for _ in range(5))[0]:.2f} s")
    minute_mb, (wall_s, _, long_mb) = separate(60)[2], separate(600)
    row("ten minutes of a quartet", f"{wall_s:.1f} s")
    row("its peak memory, and a minute's", f"{long_mb:.1f} MB, {minute_mb:.1f} MB")
    minute_mb, (wall_s, _, long_mb) = separate(60, "--offline")[2], separate(600, "--offline")
    row("ten minutes with `--offline`", f"{wall_s:.1f} s")
    row("its peak memory, and a minute's", f"{long_mb:.1f} MB, {minute_mb:.1f} MB")


def main() -> None:
    header("measure", "figure")
    load()
    callbacks()
    with tempfile.TemporaryDirectory() as folder:
        command_line(Path(folder))


if __name__ == "__main__":
    main()
