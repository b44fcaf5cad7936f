"""What the piano model gains by learning: onset precision, recall and F1 within 50 ms, offline and live.

python -m bench.piano FOLDER, which holds NAME.flac and NAME.mid for each recording.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import mir_eval
import numpy as np
import soundfile
from pretty_midi import PrettyMIDI

from sordino.kernels.jit import Doubles, Floats
from sordino.kernels.pitch.features import KEYS, LOWEST_KEY
from sordino.kernels.units import hz_of
from sordino.rt.music.piano import Piano
from sordino.rt.music.piano_learning import ROUNDS, Passes, transcribe_piano

from .tables import header, row

Onsets = list[tuple[float, int]]


def offline(audio: Floats, rate_hz: float, rounds: int) -> Onsets:
    return [(note.start_s, note.key) for note in transcribe_piano([audio], rate_hz, rounds=rounds)[0]]


def live(audio: Floats, rate_hz: float, learns: bool) -> Onsets:
    passes = Passes(rate_hz)
    state = passes.state
    Piano.starting().fill(state.live)
    state.live.learns, state.hops = learns, next(passes.whole_hops([audio]))
    state.velocities, state.released = np.zeros((2, len(state.hops), KEYS), np.float32)
    passes.call("run")
    return [
        (max(hop + 1 - state.live.ages_hops[key], 0) * passes.hop_s, LOWEST_KEY + key)
        for hop, key in np.argwhere(state.velocities).tolist()
    ]


def spans_and_hz(onsets: Onsets) -> tuple[Doubles, Doubles]:
    spans = np.array([(start_s, start_s + 1) for start_s, _ in onsets]).reshape(-1, 2)
    return spans, np.array([hz_of(key, 0) for _, key in onsets])


def measure(path: Path, method: Callable[[Floats, float], Onsets]) -> list[float]:
    audio, rate_hz = soundfile.read(path, dtype="float32", always_2d=True)
    parts = PrettyMIDI(str(path.with_suffix(".mid"))).instruments
    truth = spans_and_hz([(note.start, note.pitch) for part in parts for note in part.notes])
    began_s = time.process_time()
    found = method(audio.mean(axis=1), rate_hz)
    load = (time.process_time() - began_s) * rate_hz / len(audio)
    scores = mir_eval.transcription.precision_recall_f1_overlap(*truth, *spans_and_hz(found), offset_ratio=None)
    return [*scores[:3], load]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    paths = sorted(parser.parse_args().folder.glob("*.flac"))
    Passes(16_000)  # Compiling is not timed.
    methods: dict[str, Callable[[Floats, float], Onsets]] = {
        "offline, starting model": partial(offline, rounds=0),
        "offline, learning": partial(offline, rounds=ROUNDS),
        "live, starting model": partial(live, learns=False),
        "live, learning": partial(live, learns=True),
    }
    header("", "precision", "recall", "F1", "% of a core")
    for name, method in methods.items():
        means = 100 * np.mean([measure(path, method) for path in paths], axis=0)
        row(name, *(f"{mean:.1f}" for mean in means))


if __name__ == "__main__":
    main()
