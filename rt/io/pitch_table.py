"""Pitches as CSV without a header: a row every 10 ms, with the seconds and then each fundamental in Hz."""

import contextlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from sordino.kernels.jit import Matrix
from sordino.rt.io.atomic import whole_or_nothing, writing
from sordino.rt.io.audiofile.formats import PIPE
from sordino.rt.music.pitches import ROWS_PER_S, fundamentals_hz

TABLE_SUFFIX = ".csv"
OPENING = re.compile(rb"0\.00(,\d+\.\d\d)*\r?\n(0\.01[,\r\n]|\Z)|\Z")


def is_pitch_table(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(OPENING.match(file.read(256)))


class PitchTable:
    def __init__(self, file: TextIO) -> None:
        self._file, self._rows = file, 0

    def write(self, rows: Matrix) -> None:
        for number, row_hz in enumerate(fundamentals_hz(rows), self._rows):
            self._file.write(",".join(f"{value:.2f}" for value in (number / ROWS_PER_S, *row_hz.tolist())) + "\n")
        self._rows += len(rows)
        self._file.flush()  # The next program in a pipe may be waiting.


@contextlib.contextmanager
def open_pitch_table(path: Path) -> Iterator[PitchTable]:
    """A file appears only on success. `-` is standard output."""
    if path == PIPE:
        with writing("standard output"):
            yield PitchTable(sys.stdout)
    else:
        with whole_or_nothing(path) as partial, partial.open("w", encoding="ascii") as file:
            yield PitchTable(file)
