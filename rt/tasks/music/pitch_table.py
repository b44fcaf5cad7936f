"""Pitches as CSV without a header: a row every 10 ms, with the seconds and then each fundamental in Hz."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from sordino.kernels.jit import Matrix
from sordino.rt.base.atomic import PIPE, is_stream, whole_or_nothing, writing
from sordino.rt.io.take_file import open_take
from sordino.rt.tasks.music.pitches import ROWS_PER_S, fundamentals_hz

TABLE_SUFFIX = ".csv"


class PitchTable:
    def __init__(self, put: Callable[[str], object]) -> None:
        self._put, self._rows = put, 0

    def write(self, rows: Matrix) -> None:
        numbered = enumerate(fundamentals_hz(rows), self._rows)
        lines = (
            ",".join(f"{value:.2f}" for value in (number / ROWS_PER_S, *row_hz.tolist())) for number, row_hz in numbered
        )
        self._put("".join(f"{line}\n" for line in lines))
        self._rows += len(rows)


@contextlib.contextmanager
def open_pitch_table(path: Path, *, is_live: bool = False) -> Iterator[PitchTable]:
    """A file appears only on success, unless it `is_live`. `-` is standard output."""
    if path == PIPE:
        with writing("standard output"):
            yield PitchTable(lambda text: print(text, end="", flush=True))  # The next program may be waiting.
    elif is_live and not is_stream(path):
        with open_take(path) as take:

            def append(text: str) -> None:
                if not take.failure:
                    with take.step():
                        take.put(take.whole_bytes, text.encode())

            yield PitchTable(append)
    else:
        with whole_or_nothing(path) as partial, partial.open("w", encoding="ascii") as file:
            yield PitchTable(file.write)
