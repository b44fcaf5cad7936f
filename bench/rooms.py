"""Separation in rooms, and with only some of the notes: python -m bench.rooms ENSEMBLES PIANOS TALKERS [ROOM ...]

ENSEMBLES is the DATA of bench/separation.py. PIANOS holds NAME.flac and NAME.mid, and TALKERS files of clean speech.
A ROOM is a folder of measured impulse responses, one for each seat, which begin with the direct sound.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.signal import fftconvolve

import sordino

from .quality import read
from .rendered import in_hall
from .separation import RATE_HZ, Method, Piece, read_piece, sdr_db
from .separation_baselines import Floats
from .tables import header, row

OTHERS = "others"
HALLS = (0.8, 0), (1.5, 0), (2.5, -3)  # RT60 in seconds, and the direct sound over the tail in dB.


def in_room(piece: Piece, folder: Path) -> Piece:
    responses = [read(path, RATE_HZ) for path in sorted(folder.iterdir())]
    stems = [fftconvolve(stem, seat / np.linalg.norm(seat)) for stem, seat in zip(piece.stems, responses, strict=False)]
    return replace(piece, stems=np.array([stem[: piece.stems.shape[1]] for stem in stems], np.float32))


def one_part_at_a_time(piece: Piece) -> Iterator[Piece]:
    for part, (name, stem) in enumerate(zip(piece.score.parts, piece.stems, strict=True)):
        notes = piece.score.notes[piece.score.notes["part"] == part]
        notes["part"] = 0
        yield Piece(sordino.Score((name,), notes), np.stack([stem, piece.mixture - stem]))


def with_talker(piano: Path, talker: Path) -> Piece:
    music = read(piano, RATE_HZ)
    voice = np.resize(read(talker, RATE_HZ), len(music))
    return Piece(sordino.read_score(piano.with_suffix(".mid")), np.stack([music, voice * music.std() / voice.std()]))


def ours(*, offline: bool) -> Method:
    def split(piece: Piece) -> Floats:
        others = OTHERS * (len(piece.stems) > len(piece.score.parts))
        *stems, _ = sordino.separate(piece.mixture, RATE_HZ, piece.score, offline=offline, others=others).values()
        return np.stack(stems)

    return Method(split, "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("ensembles", "pianos", "talkers"):
        parser.add_argument(name, type=Path)
    parser.add_argument("rooms", type=Path, nargs="*")
    options, random = parser.parse_args(), np.random.default_rng(0)
    pieces = [read_piece(midi) for midi in sorted(options.ensembles.glob("*/aligned.mid"))]
    pieces = [replace(piece, stems=piece.stems - piece.stems.mean(axis=1, keepdims=True)) for piece in pieces]
    cases = {
        f"a made-up hall, RT60 {seconds} s, direct sound at {direct_db} dB": [
            replace(piece, stems=in_hall(piece.stems, random, seconds, direct_db)) for piece in pieces
        ]
        for seconds, direct_db in HALLS
    }
    cases |= {folder.name: [in_room(piece, folder) for piece in pieces] for folder in options.rooms}
    cases["one part's notes, and the others"] = [one for piece in pieces for one in one_part_at_a_time(piece)]
    pairs = zip(sorted(options.pianos.glob("*.flac")), sorted(options.talkers.iterdir()), strict=False)
    cases["a piano's notes, and a talker as loud"] = [with_talker(*pair) for pair in pairs]
    header("mean SDR, dB", "live", "`--offline`")
    for name, case in cases.items():
        row(
            name,
            *(
                f"{np.mean([sdr_db(ours(offline=is_offline), piece) for piece in case]):.2f}"
                for is_offline in (False, True)
            ),
        )


if __name__ == "__main__":
    main()
