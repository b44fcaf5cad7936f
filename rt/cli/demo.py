"""The verb `demo`, which needs no device: a clip is denoised, a quartet separated and a piano transcribed."""

import argparse
import time
from pathlib import Path

import numpy as np

from sordino.rt.cli.chains import process_files
from sordino.rt.cli.options import path_argument
from sordino.rt.demo import CLIP
from sordino.rt.demo.quartet import perform, quartet
from sordino.rt.graphs.chain import Chain
from sordino.rt.io.audiofile.formats import Audio, AudioFormat
from sordino.rt.io.audiofile.reader import read_audio
from sordino.rt.io.audiofile.writer import open_writer
from sordino.rt.io.midi.reader import read_score
from sordino.rt.io.midi.writer import write_score
from sordino.rt.music.piano import Piano
from sordino.rt.music.score import Score
from sordino.rt.plugins.denoise import Denoise
from sordino.rt.tasks.files import render_file
from sordino.rt.tasks.music.separation import LATENCY_MS, Separation
from sordino.rt.tasks.music.transcription import Transcriber, write_performance
from sordino.rt.ui.runs.folders import Files
from sordino.rt.ui.runs.notes import write_notes
from sordino.rt.ui.runs.separation import separate_files

LEVEL_WINDOW_S = 0.05
QUARTET_RATE_HZ = 48_000
PIANO_RATE_HZ = 22_050
ONSET_REACH_S = 0.05


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", type=path_argument, default="sordino-demo", metavar="FOLDER", help="default: %(default)s")


def run(options: argparse.Namespace) -> None:
    print(*(step(options.output) for step in (_denoise, _separate, _transcribe)), sep="\n\n")


def _denoise(folder: Path) -> str:
    chain = Chain(Denoise())
    before, after, picture = folder / "noisy.wav", folder / "denoised.wav", folder / "denoise.png"
    render_file(Chain(), CLIP, before)
    process_files(chain, Files([before], after, plot=picture))
    noisy, rate_hz = read_audio(CLIP)
    stream, started_s = chain.open(rate_hz), time.perf_counter()
    clean = stream.render(noisy)
    speed = len(noisy) / rate_hz / (time.perf_counter() - started_s)
    (noisy_floor_db, noisy_top_db), (floor_db, top_db) = (_levels_db(audio, rate_hz) for audio in (noisy, clean))
    return (
        f"Denoised {len(noisy) / rate_hz:.1f} s of speech in fan noise.\n"
        f"  pauses  {noisy_floor_db:.0f} -> {floor_db:.0f} dBFS\n"
        f"  speech  {noisy_top_db:.0f} -> {top_db:.0f} dBFS\n"
        f"  delay   {1000 * stream.latency_frames / rate_hz:.1f} ms\n"
        f"  speed   {speed:.0f} times real time\n"
        f"Listen to {before} and {after}, and look at {picture}."
    )


def _separate(folder: Path) -> str:
    source, midi, play_along = folder / "quartet.wav", folder / "quartet.mid", folder / "play-along.wav"
    stems, picture, score = folder / "stems", folder / "separate.png", quartet()
    parts = perform(score, QUARTET_RATE_HZ)
    mixture = np.sum(list(parts.values()), axis=0)
    write_score(score, midi)
    with open_writer(source, AudioFormat(QUARTET_RATE_HZ, 1, "FLOAT")) as writer:
        writer.write(mixture[:, None])
    separate_files(Separation(score=score), Files([source], stems, plot=picture), is_remix=False)
    separate_files(Separation(score=score, mute=["violin"]), Files([source], play_along), is_remix=True)
    lines = [
        f"Separated {len(mixture) / QUARTET_RATE_HZ:.1f} s of a synthesised quartet, with {LATENCY_MS:g} ms of delay."
    ]
    for name, part in parts.items():
        stem = read_audio(stems / f"{name}.wav")[0][:, 0]
        lines.append(f"  {name:9} SDR {_sdr_db(part, mixture):5.1f} -> {_sdr_db(part, stem):4.1f} dB")
    lines.append(f"Listen to {source}, {stems}/ and {play_along} (no violin),\nand look at {picture}.")
    return "\n".join(lines)


def _transcribe(folder: Path) -> str:
    source, midi, picture, played = folder / "piano.wav", folder / "piano.mid", folder / "transcribe.png", quartet()
    write_performance(played, Piano.starting(), PIANO_RATE_HZ, source)
    write_notes(Transcriber().hear, Files([source], midi, plot=picture))
    heard = read_score(midi)
    return (
        "Transcribed the quartet's notes on a synthesised piano, with the live method.\n"
        f"  found   {_count_among(played, heard)} of {len(played.notes)} notes\n"
        f"  false   {len(heard.notes) - _count_among(heard, played)}\n"
        f"Listen to {source}, open {midi}, and look at {picture}."
    )


def _count_among(score: Score, other: Score) -> int:
    """Count the notes for which `other` strikes the same key at about the same time."""
    notes, others = score.notes[:, None], other.notes
    matches = (notes["pitch"] == others["pitch"]) & (abs(notes["start_s"] - others["start_s"]) <= ONSET_REACH_S)
    return int(matches.any(axis=1).sum())


def _sdr_db(truth: Audio, estimate: Audio) -> float:
    """Return the signal-to-distortion ratio: the power of `truth` over that of the error."""
    return float(10 * np.log10(np.sum(truth**2) / np.sum((truth - estimate) ** 2)))


def _levels_db(audio: Audio, rate_hz: int) -> tuple[float, float]:
    """Return the levels that a tenth of the clip stays under, and that a tenth passes."""
    size = round(LEVEL_WINDOW_S * rate_hz)
    powers = np.mean(audio[: len(audio) // size * size].reshape(-1, size) ** 2, axis=1)
    quiet_db, loud_db = 10 * np.log10(np.percentile(powers, (10, 90)))
    return quiet_db, loud_db
