"""How well pitches and a piano's notes are found, and at what cost: python -m bench.notes pitch|transcribe PATH...

For `pitch`, each PATH is a folder with a FLAC file for each part, and the true fundamentals in `f0.csv`. For
`transcribe`, each is a recording with a MIDI file of the same name. Scores are mir_eval's, averaged over pieces.
Every row is a command line, given the same 16-bit files. Its processor time includes starting, but not compiling.
"""

import argparse
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import mir_eval
import numpy as np
import soundfile
from pretty_midi import PrettyMIDI

from sordino import read_score
from sordino.kernels.jit import Doubles
from sordino.kernels.units import hz_of
from sordino.rt.io.midi.outbox import SHORTEST_S

from .note_finders import PEERS, ours
from .tables import header, row

Finder = Callable[[Path, Path], None]
LOUDEST = 0.99


def notes_in(midi: Path) -> Doubles:
    """Return a row for each note: start, end, fundamental in Hz and velocity."""
    notes = (note for part in PrettyMIDI(str(midi)).instruments for note in part.notes)
    return np.array([(note.start, note.end, hz_of(note.pitch, 0), note.velocity) for note in notes]).reshape(-1, 4)


def sounds_in(midi: Path) -> Doubles:
    """Like `notes_in`, but a note lasts for as long as the pedal holds it."""
    notes = read_score(midi).notes
    ends_s = np.maximum(notes["end_s"], notes["start_s"] + SHORTEST_S)  # mir_eval refuses an empty note.
    return np.column_stack([notes["start_s"], ends_s, [hz_of(key, 0) for key in notes["pitch"]], notes["velocity"]])


def f1_with_ends(truth: Doubles, found: Doubles) -> float:
    """An end must be right within 50 ms, or a fifth of the note."""
    pairs = mir_eval.transcription.match_notes(truth[:, :2], truth[:, 2], found[:, :2], found[:, 2])
    return 200 * len(pairs) / (len(truth) + len(found))


def pitch_scores(folder: Path, result: Path) -> list[float]:
    """A peer's pitches are those of its notes."""
    times_s, truth = mir_eval.io.load_ragged_time_series(folder / "f0.csv", delimiter=",")
    if result.suffix == ".csv":
        found = mir_eval.io.load_ragged_time_series(result, delimiter=",")
    else:
        starts_s, ends_s, hz, _ = notes_in(result).T
        found = times_s, [hz[(starts_s <= time_s) & (time_s < ends_s)] for time_s in times_s]
    return [100 * score for score in mir_eval.multipitch.metrics(times_s, truth, *found)[:3]]


def note_scores(recording: Path, result: Path) -> list[float]:
    """Velocities are compared among the right notes, each side less its mean, since a recording's gain is arbitrary."""
    labels = recording.with_suffix(".mid")
    truth, found = notes_in(labels), notes_in(result)
    pairs = mir_eval.transcription.match_notes(truth[:, :2], truth[:, 2], found[:, :2], found[:, 2], offset_ratio=None)
    played, heard = np.array([(truth[true, 3], found[ours, 3]) for true, ours in pairs]).reshape(-1, 2).T
    shares = len(pairs) / np.array([max(len(found), 1), len(truth), (len(found) + len(truth)) / 2])
    ends = f1_with_ends(truth, found), f1_with_ends(sounds_in(labels), sounds_in(result)) if len(found) else 0
    return [*(100 * shares), np.corrcoef(played, heard)[0, 1], float(np.std(played - heard)), *ends]


JOBS = {
    "pitch": (pitch_scores, {"precision": ".1f", "recall": ".1f", "accuracy": ".1f"}),
    "transcribe": (
        note_scores,
        {"precision": ".1f", "recall": ".1f", "onset F1": ".1f", "velocity: correlation": ".2f", "RMS error": ".1f"}
        | {"F1 with key rises": ".1f", "F1 with sounding ends": ".1f"},
    ),
}


def write_inputs(paths: list[Path], folder: Path, seconds: float | None = None) -> float:
    """Write each recording, or each folder's mixture, under its number. Return their length in seconds."""
    folder.mkdir()
    for number, path in enumerate(paths):
        parts, rates_hz = zip(*map(soundfile.read, path.glob("*.flac") if path.is_dir() else [path]), strict=True)
        audio = np.sum(parts, axis=0)[: None if seconds is None else round(seconds * rates_hz[0])]
        soundfile.write(folder / f"{number}.wav", audio / max(abs(audio).max() / LOUDEST, 1), rates_hz[0], "PCM_16")
    return sum(soundfile.info(path).duration for path in folder.iterdir())


def processor_s(find: Finder, source: Path, target: Path) -> float:
    target.mkdir()
    before = os.times()
    find(source, target)
    return sum(os.times()[2:4]) - sum(before[2:4])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--method", default="network")
    parser.add_argument("--subset", metavar="TEXT", help="also sum up the pieces with this in their names")
    for name in PEERS:
        parser.add_argument(f"--{name}", dest=name, type=Path, metavar="COMMAND", help="run this peer too")
    options = parser.parse_args()
    (scores_of, columns), words = JOBS[options.job], [options.job, "--method", options.method]
    finders: dict[str, Finder] = {"live": partial(ours, words), "`--offline`": partial(ours, [*words, "--offline"])}
    finders |= {name: partial(peer, command) for name, peer in PEERS.items() if (command := vars(options)[name])}
    subset = [options.subset in path.name for path in options.paths] if options.subset else []
    header("", *columns, *[f"{list(columns)[2]} on `{options.subset}`"] * any(subset), "one core")
    with tempfile.TemporaryDirectory() as name:
        short, whole = Path(name, "short"), Path(name, "whole")
        write_inputs(options.paths[:1], short, seconds=2)
        length_s = write_inputs(options.paths, whole)
        for number, (label, find) in enumerate(finders.items()):
            processor_s(find, short, Path(name, f"warming{number}"))
            load = processor_s(find, whole, target := Path(name, f"results{number}")) / length_s
            results = sorted(target.iterdir(), key=lambda path: int(path.stem))
            scores = np.array([scores_of(*pair) for pair in zip(options.paths, results, strict=True)])
            of_subset = [f"{scores[subset, 2].mean():.1f}"] if any(subset) else []
            row(label, *map(format, scores.mean(axis=0), columns.values()), *of_subset, f"{load:.1%}")


if __name__ == "__main__":
    main()
