"""The whole-file aligner beside synctoolbox's, and its cost: python -m bench.aligning FOLDER... [--peer PYTHON]

Each FOLDER holds a piece: a FLAC file for each part, `score.mid` and `onsets.csv`. PYTHON has synctoolbox installed.
"""

import argparse
import csv
import functools
import subprocess
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import sordino
from sordino.rt.tasks.music.aligning.aligner import align_spool
from sordino.rt.tasks.music.spool import open_spool

from .following import LONG_SCORE_BARS
from .rehearsals import ENSEMBLES, compose, read_audio
from .separation import RATE_HZ, SOUND_FONT, existing_file, label_errors_s, synthesise
from .separation_baselines import Floats
from .tables import header, row

Aligner = Callable[[Floats, sordino.Score], tuple[sordino.Score, float]]  # Also returns its CPU seconds.


def ours(audio: Floats, score: sordino.Score) -> tuple[sordino.Score, float]:
    start_s = time.process_time()
    return sordino.align(audio, RATE_HZ, score).first_passes, time.process_time() - start_s


def peer(python: Path, audio: Floats, score: sordino.Score) -> tuple[sordino.Score, float]:
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "given.npz"), Path(folder, "found.npz")
        np.savez(given, audio=audio, rate_hz=RATE_HZ, notes=score.notes)
        subprocess.run(
            [python, Path(__file__).with_name("aligning_peer.py"), given, found], check=True, capture_output=True
        )
        with np.load(found) as result:
            return replace(score, notes=result["notes"]), float(result["cpu_s"])


def judge(aligner: Aligner, piece: Path) -> NDArray[np.float64]:
    """Return the shares of the notes within 50 and 100 ms, and the CPU time's share of the piece's."""
    audio = np.sum([read_audio(path) for path in piece.glob("*.flac")], axis=0)
    score, onsets = sordino.read_score(piece / "score.mid"), piece / "onsets.csv"
    last_s = max(float(label["score_s"]) for label in csv.DictReader(onsets.read_text().splitlines()))
    score = replace(score, notes=score.notes[score.notes["start_s"] < last_s + 0.01])  # The peer must reach the end.
    aligned, cpu_s = aligner(audio, score)
    return np.append(
        (label_errors_s(score, aligned, onsets) <= [[0.05], [0.1]]).mean(axis=1), cpu_s * RATE_HZ / len(audio)
    )


def cost(sound_font: Path) -> None:
    """Align a long piano piece, played from the top for as long as it takes, from a spool as the command does."""
    score = compose(ENSEMBLES["piano"], np.random.default_rng(0), LONG_SCORE_BARS)
    audio = synthesise(score, sound_font, round(score.notes["end_s"].max()) * RATE_HZ).T
    header("minutes", "chords", "notes placed", "times real time", "peak memory")
    for minutes in (1, 10, 60):
        with tempfile.TemporaryDirectory() as folder, open_spool(Path(folder), 1) as spool:
            while (missing := 60 * minutes * RATE_HZ - spool.frames) > 0:
                spool.write(spool.frames, audio[:missing])
            start_s = time.process_time()
            placed = len(align_spool(spool, RATE_HZ, score, Path(folder)).played.notes)
            speed = 60 * minutes / (time.process_time() - start_s)
            tracemalloc.start()
            align_spool(spool, RATE_HZ, score, Path(folder))
            peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
        row(minutes, f"{len(np.unique(score.notes['start_s'])):,}", f"{placed:,}", f"{speed:.0f}", f"{peak_mb:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pieces", type=Path, nargs="+")
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--sound-font", type=existing_file, default=SOUND_FONT)
    arguments = parser.parse_args()
    aligners: dict[str, Aligner] = {"sordino": ours}
    if arguments.peer:
        aligners["synctoolbox"] = functools.partial(peer, arguments.peer)
    judge(ours, arguments.pieces[0])  # Compiling is not timed.
    header("notes within 50 / 100 ms; one core", *aligners)
    for piece in arguments.pieces:
        row(piece.name, *("{:.1%} / {:.1%}; {:.2%}".format(*judge(each, piece)) for each in aligners.values()))
    cost(arguments.sound_font)


if __name__ == "__main__":
    main()
