"""Quality, delay and cost of separation on recorded ensembles, beside the baselines: python -m bench.separation DATA

DATA holds folders named `bach10-*` and `trios-*`, each with a mono `PART.flac` for every track of its `aligned.mid`.
Those to follow also hold `score.mid` and `onsets.csv`. PLCA needs fluidsynth. docs/benchmarks.md has the sources.
"""

import argparse
import csv
import functools
import os
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import mido
import numpy as np
import soundfile
from numpy.typing import NDArray

import sordino
from sordino import Score
from sordino.rt.contract.midi import DRUM_CHANNEL
from sordino.rt.io.midi.writer import PITCHED_CHANNELS

from . import separation_baselines as baselines
from .separation_baselines import Floats
from .tables import header, row

RATE_HZ = 44_100
SOUND_FONT = "/usr/share/sounds/sf2/FluidR3_GM.sf2"  # Where Debian's fluid-soundfont-gm puts it.
PROGRAMS = {  # General MIDI, counted from 0.
    **{"piano": 0, "guitar": 26, "bass": 32, "violin": 40, "viola": 41, "cello": 42, "contrabass": 43, "trumpet": 56},
    **{"trombone": 57, "tuba": 58, "horn": 60, "saxophone": 66, "oboe": 68, "bassoon": 70, "clarinet": 71, "flute": 73},
    **{"drums": 0, "soprano": 52, "alto": 52, "tenor": 52, "basso": 52},
}
TICKS_PER_BEAT, TICK_HZ = 5_000, 10_000  # At MIDI's default of 120 beats a minute.
BEND_STEPS_PER_CENT = 8192 / 200
WHOLE_FILE = "whole file"
VOICES = ("violin", "clarinet", "saxophone", "bassoon")  # Bach10's, from high to low.


@dataclass(frozen=True)
class Piece:
    score: Score
    stems: Floats  # Shaped (parts, frames), in the score's order.

    @property
    def mixture(self) -> Floats:
        return np.asarray(self.stems.sum(axis=0))


class Method(NamedTuple):
    split: Callable[[Piece], Floats]
    delay: str


def synthesise(score: Score, sound_font: Path, frames: int) -> Floats:
    """Return each part as fluidsynth plays it, dry and mono, on the instrument that it is named after."""
    stems = np.zeros((len(score.parts), frames), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        midi, wav = Path(folder, "part.mid"), Path(folder, "part.wav")
        for part, stem in enumerate(stems):
            mido.MidiFile(ticks_per_beat=TICKS_PER_BEAT, tracks=[_track_of(score, part)]).save(midi)
            options = f"-niq -R 0 -C 0 -O float -r {RATE_HZ} -o synth.dynamic-sample-loading=1".split()
            subprocess.run(["fluidsynth", *options, "-F", wav, sound_font, midi], check=True, capture_output=True)
            audio = soundfile.read(wav, frames, dtype="float32")[0].mean(axis=1)
            stem[: len(audio)] = audio
    return stems


def _track_of(score: Score, part: int) -> mido.MidiTrack:
    """Spread a part over the channels by pitch, so that a note's bend leaves the tail of the last note alone."""
    channels = np.resize(PITCHED_CHANNELS, 128).tolist()
    program = PROGRAMS[score.parts[part]]
    events = [(0.0, mido.Message("program_change", channel=channel, program=program)) for channel in PITCHED_CHANNELS]
    for time_s, _, pitch, cents in score.bends[score.bends["part"] == part].tolist():
        events.append(
            (time_s, mido.Message("pitchwheel", channel=channels[pitch], pitch=round(cents * BEND_STEPS_PER_CENT)))
        )
    for start_s, end_s, _, pitch, velocity, is_drum in score.notes[score.notes["part"] == part].tolist():
        note = mido.Message("note_on", channel=DRUM_CHANNEL if is_drum else channels[pitch], note=pitch)
        events += [(start_s, note.copy(velocity=velocity)), (end_s, note.copy(velocity=0))]
    events.sort(key=lambda event: event[0])
    waits = np.diff([round(time_s * TICK_HZ) for time_s, _ in events], prepend=0).tolist()
    return mido.MidiTrack(message.copy(time=wait) for (_, message), wait in zip(events, waits, strict=True))


def ours(piece: Piece, *, follow: bool = False, offline: bool = False, latency_ms: float = 12) -> Floats:
    stems = sordino.separate(piece.mixture, RATE_HZ, piece.score, follow=follow, offline=offline, latency_ms=latency_ms)
    return np.stack([stems[part] for part in piece.score.parts])


def live(latency_ms: float, *, follow: bool = False) -> Method:
    frames = sordino.Chain(sordino.Separate(["part"], latency_ms=latency_ms)).open(RATE_HZ).latency_frames
    return Method(functools.partial(ours, follow=follow, latency_ms=latency_ms), f"{1000 * frames / RATE_HZ:.1f} ms")


def methods(sound_font: Path) -> dict[str, Method]:
    """Return every separator that is given the notes as played. PLCA learns the instruments from `sound_font`."""

    def plca(piece: Piece) -> Floats:
        return baselines.plca(piece.mixture, RATE_HZ, synthesise(piece.score, sound_font, len(piece.mixture)))

    window = f"{1000 * baselines.WINDOW_S:.0f} ms"
    return {
        "the mixture, evenly shared": Method(lambda piece: baselines.even_share(piece.mixture, len(piece.stems)), ""),
        "fixed comb": Method(lambda piece: baselines.parametric(piece.mixture, RATE_HZ, piece.score, 0), window),
        "PLCA (a reconstruction)": Method(plca, WHOLE_FILE),
        "Hennequin et al.": Method(lambda piece: baselines.parametric(piece.mixture, RATE_HZ, piece.score), WHOLE_FILE),
        "sordino": live(12),
        "sordino --latency 3": live(3),
        "sordino --offline": Method(functools.partial(ours, offline=True), WHOLE_FILE),
        "oracle Wiener mask": Method(
            lambda piece: baselines.wiener_oracle(piece.mixture, RATE_HZ, piece.stems), window
        ),
    }


def sdr_db(method: Method, piece: Piece) -> float:
    """Return the mean over the parts of the plain SDR, which forgives no gain and no filter."""
    truth = piece.stems.astype(float)
    errors = np.sum((truth - method.split(piece)) ** 2, axis=1)
    return float(np.mean(10 * np.log10(np.sum(truth**2, axis=1) / (errors + 1e-12))))


def sdrs_and_load(method: Method, pieces: Sequence[Piece]) -> tuple[NDArray[np.float64], str]:
    """Return each piece's SDR, and the share of a core that the method and its child processes took."""
    method.split(replace(pieces[0], stems=pieces[0].stems[:, : 3 * RATE_HZ]))  # The first call may compile.
    started_s = sum(os.times()[:4])
    sdrs_db = np.array([sdr_db(method, piece) for piece in pieces])
    load = (sum(os.times()[:4]) - started_s) * RATE_HZ / sum(piece.stems.shape[1] for piece in pieces)
    return sdrs_db, f"{100 * load:.1f}%"


def read_piece(midi: Path) -> Piece:
    score = sordino.read_score(midi)
    stems, rates_hz = zip(
        *(soundfile.read(midi.with_name(f"{part}.flac"), dtype="float32") for part in score.parts), strict=True
    )
    if set(rates_hz) != {RATE_HZ}:
        raise SystemExit(f"{midi.parent}: the parts must be at {RATE_HZ} Hz")
    return Piece(score, np.stack(stems))


def by_ear(piece: Piece, *, offline: bool = False, latency_ms: float | None = None) -> Floats:
    stems = sordino.separate(piece.mixture, RATE_HZ, voices=len(VOICES), offline=offline, latency_ms=latency_ms)
    return np.stack([stems[f"voice{VOICES.index(part) + 1}"] for part in piece.score.parts])


def onset_errors_s(piece: Piece, onsets: Path) -> NDArray[np.float64]:
    """Return how far from its labelled onset the follower placed each note, as it decided live."""
    score, graph = piece.score, sordino.Graph()
    graph.add(sordino.Follower(score), graph.input)
    stream = graph.open(RATE_HZ)
    stream.render(piece.mixture)
    return label_errors_s(score, stream.state_of(sordino.Follower).alignment(score), onsets)


def label_errors_s(score: sordino.Score, followed: sordino.Score, onsets: Path) -> NDArray[np.float64]:
    errors_s = []
    for label in csv.DictReader(onsets.read_text().splitlines()):
        part = score.parts.index(label["part"])
        written_s, heard_s = (notes["start_s"][notes["part"] == part] for notes in (score.notes, followed.notes))
        errors_s.append(heard_s[np.argmin(np.abs(written_s - float(label["score_s"])))] - float(label["performance_s"]))
    return np.abs(errors_s)


def existing_file(name: str) -> Path:
    """Check a sound font's path, because fluidsynth would fall back on its default."""
    if not Path(name).is_file():
        raise argparse.ArgumentTypeError(f"{name}: no such file")
    return Path(name)


def with_aligned_notes(data: Path, sound_font: Path) -> None:
    sets = {name: sorted(data.glob(f"{name}-*/aligned.mid")) for name in ("bach10", "trios")}
    if not all(sets.values()):
        raise SystemExit(f"{data}: expected bach10-*/aligned.mid and trios-*/aligned.mid")
    pieces, table = [read_piece(midi) for paths in sets.values() for midi in paths], methods(sound_font)
    header("", "Bach10: SDR, dB", "TRIOS: SDR, dB", "delay", "one core at 44.1 kHz")
    for name, method in table.items():
        sdrs_db, load = sdrs_and_load(method, pieces)
        row(name, *(f"{one.mean():.2f}" for one in np.split(sdrs_db, [len(sets["bach10"])])), method.delay, load)


def with_written_score(data: Path) -> None:
    pieces = {midi.with_name("onsets.csv"): read_piece(midi) for midi in sorted(data.glob("*/score.mid"))}
    errors_s = [onset_errors_s(piece, onsets) for onsets, piece in pieces.items()]
    within = (f"{100 * np.mean([np.mean(errors <= limit_s) for errors in errors_s]):.1f}%" for limit_s in (0.05, 0.1))
    method = live(12, follow=True)
    sdrs_db, load = sdrs_and_load(method, list(pieces.values()))
    header("", "notes within 50 / 100 ms", "SDR, dB", "delay", "one core at 44.1 kHz")
    row("sordino --follow", " / ".join(within), f"{sdrs_db.mean():.2f}", method.delay, load)


def with_no_notes(data: Path) -> None:
    pieces = [read_piece(midi) for midi in sorted(data.glob("bach10-*/aligned.mid"))]
    header("", "Bach10: SDR, dB", "one core at 44.1 kHz")
    table: dict[str, Callable[[Piece], Floats]] = {
        "sordino --voices 4": by_ear,
        **{f"--latency {ms}": functools.partial(by_ear, latency_ms=ms) for ms in (42, 12)},
        "--offline": functools.partial(by_ear, offline=True),
    }
    for name, split in table.items():
        sdrs_db, load = sdrs_and_load(Method(split, ""), pieces)
        row(name, f"{sdrs_db.mean():.2f}", load)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sound-font", type=existing_file, default=SOUND_FONT, help="for PLCA (default: %(default)s)")
    arguments = parser.parse_args()
    with_aligned_notes(arguments.data, arguments.sound_font)
    print()
    with_written_score(arguments.data)
    print()
    with_no_notes(arguments.data)


if __name__ == "__main__":
    main()
