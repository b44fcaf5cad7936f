"""How well pitches and a piano's notes are found: python -m bench.notes pitch|transcribe PATH... [--method NAME]

For `pitch`, each PATH is a folder with a FLAC file for each part, and the true fundamentals in `f0.csv`. For
`transcribe`, each is a recording with a MIDI file of the same name. Scores are mir_eval's, averaged over pieces.
"""

import argparse
from pathlib import Path

import mir_eval
import numpy as np
import soundfile
from pretty_midi import PrettyMIDI

import sordino

from .piano import spans_and_hz
from .tables import header, row


def pitch_scores(folder: Path, method: str, offline: bool) -> list[float]:
    parts, rates_hz = zip(*(soundfile.read(path, dtype="float32") for path in folder.glob("*.flac")), strict=True)
    found = sordino.track_pitches(np.sum(parts, axis=0), rates_hz[0], method=method, offline=offline)
    truth = mir_eval.io.load_ragged_time_series(folder / "f0.csv", delimiter=",")
    return list(mir_eval.multipitch.metrics(*truth, *found)[:3])


def note_scores(path: Path, method: str, offline: bool) -> list[float]:
    notes = sordino.transcribe(*soundfile.read(path, dtype="float32"), method=method, offline=offline).notes
    found = spans_and_hz(list(zip(notes["start_s"].tolist(), notes["pitch"].tolist(), strict=True)))
    parts = PrettyMIDI(str(path.with_suffix(".mid"))).instruments
    truth = spans_and_hz([(note.start, note.pitch) for part in parts for note in part.notes])
    return list(mir_eval.transcription.precision_recall_f1_overlap(*truth, *found, offset_ratio=None)[:3])


JOBS = {"pitch": (pitch_scores, "accuracy"), "transcribe": (note_scores, "onset F1")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--method", default="network")
    options = parser.parse_args()
    scores_of, summary = JOBS[options.job]
    header("", "precision", "recall", summary)
    for name, offline in (("live", False), ("`--offline`", True)):
        means = 100 * np.mean([scores_of(path, options.method, offline) for path in options.paths], axis=0)
        row(name, *(f"{mean:.1f}" for mean in means))


if __name__ == "__main__":
    main()
