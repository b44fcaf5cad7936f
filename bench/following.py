"""How well a rehearsal is followed, and at what cost: python -m bench.following SPEECH [--pianists FOLDER] [--offline]

SPEECH is a folder of FLAC files, for the talk between takes. The pianists' folder has NAME.flac and NAME.mid.
"""

import argparse
import itertools
import time
from pathlib import Path

import numpy as np

import sordino

from .rehearsals import ENSEMBLES, Rehearsal, compose, pianists, read_audio, rehearse, rendered
from .separation import RATE_HZ, SOUND_FONT, existing_file
from .tables import header, row

STEP_S = 0.5
MUTED_DB = 5
MOST_TALK_DB = 30
LONG_SCORE_BARS = 750  # Of the piano's: about 5,000 chords.
BLOCK_FRAMES = 128


def judge(rehearsal: Rehearsal, *, offline: bool) -> tuple[float, float, list[float]]:
    """Return the percentage of the playing that is muted, the talk's SDR, and how long each take went unmuted."""
    score, playing, talking, takes_s, _ = rehearsal
    residual = sordino.separate(playing + talking, RATE_HZ, score, follow=True, offline=offline)["residual"]
    step, muted, waits_s = round(STEP_S * RATE_HZ), [], []
    for first, end in (takes_s * RATE_HZ).astype(int):
        count = (end - first) // step
        before, after = (
            np.mean(each[first:][: count * step].reshape(-1, step) ** 2, 1) for each in (playing, residual)
        )
        is_muted = (after < before / 10 ** (MUTED_DB / 10))[before > playing.var() / 30]
        muted += is_muted.tolist()
        waits_s.append(STEP_S * float(np.argmax(np.append(is_muted[:-1] & is_muted[1:], True))))
    harm = np.sum((residual - talking)[talking != 0] ** 2) / np.sum(talking**2)
    return 100 * float(np.mean(muted)), -10 * np.log10(max(harm, 10 ** (-MOST_TALK_DB / 10))), waits_s


def cost(rehearsal: Rehearsal, bars: int) -> None:
    """Time the follower alone, on a score that begins with the rehearsal's."""
    score, graph = compose(ENSEMBLES["piano"], np.random.default_rng(0), bars), sordino.Graph()
    score.notes[: len(rehearsal.score.notes)] = rehearsal.score.notes
    score.notes.sort(order="start_s")
    graph.add(follower := sordino.Follower(score), graph.input)
    stream, audio, spent_s = graph.open(RATE_HZ), rehearsal.playing + rehearsal.talking, []
    start_s = time.thread_time()
    stream.process(audio)
    load = (time.thread_time() - start_s) * RATE_HZ / len(audio)
    for block in audio[: len(audio) // BLOCK_FRAMES * BLOCK_FRAMES].reshape(-1, BLOCK_FRAMES):
        start_s = time.thread_time()
        stream.process(block)
        spent_s.append(time.thread_time() - start_s)
    row(f"{follower.chord_count:,}", f"{100 * load:.2f}%", f"{1e6 * np.percentile(spent_s, 99.9):.0f} µs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--pianists", type=Path)
    parser.add_argument("--sound-font", type=existing_file, default=SOUND_FONT)
    parser.add_argument("--seed", type=int, default=100, help="the constants were searched on lower seeds")
    parser.add_argument("--offline", action="store_true", help="align each whole recording first")
    arguments = parser.parse_args()
    talks = itertools.cycle(np.random.default_rng(arguments.seed).permutation(sorted(arguments.speech.glob("*.flac"))))
    played = pianists(arguments.pianists) if arguments.pianists else ()
    rehearsals = {}
    header("", "muted", "talk's SDR, dB", "found after, s: the median take")
    for name, performance in itertools.chain(rendered(arguments.sound_font, arguments.seed), played):
        rehearsals[name] = rehearse(performance, read_audio(next(talks)))
        muted, talk_db, waits_s = judge(rehearsals[name], offline=arguments.offline)
        row(name, f"{muted:.0f}%", f"{talk_db:.0f}", f"{np.median(waits_s[1:]):.1f}")
    if not arguments.offline:
        header("chords", "one core", f"a block of {BLOCK_FRAMES} frames: 99.9th percentile")
        for bars in (LONG_SCORE_BARS // 10, LONG_SCORE_BARS, 10 * LONG_SCORE_BARS):
            cost(rehearsals["piano"], bars)


if __name__ == "__main__":
    main()
