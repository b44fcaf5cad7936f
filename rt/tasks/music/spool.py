"""Audio that offline methods go over several times without holding it in memory, and how long it may be."""

import io
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from sordino.rt.base.atomic import writing
from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.base.limits import MAX_OFFLINE_HOURS
from sordino.rt.engine.array_call import FLOAT32
from sordino.rt.engine.stream import Audio
from sordino.rt.io.audiofile.formats import BLOCK_SAMPLES


class Spool:
    """Frames in a file, as blocks shaped (frames, channels)."""

    def __init__(self, file: IO[bytes], channels: int) -> None:
        self._file, self.channels, self.frames = file, channels, 0
        self._frame_bytes = channels * FLOAT32.itemsize

    def read(self, start: int, end: int) -> Audio:
        """Frames that were never written are silent."""
        size = (end - start) * self._frame_bytes
        self._file.seek(start * self._frame_bytes)
        return np.frombuffer(self._file.read(size).ljust(size, b"\0"), FLOAT32).reshape(-1, self.channels)

    def write(self, start: int, block: Audio) -> None:
        self._file.seek(start * self._frame_bytes)
        self._file.write(block.tobytes())
        self.frames = max(self.frames, start + len(block))

    def fill(self, blocks: Iterable[Audio]) -> None:
        """Write from the beginning on. `blocks` may be made from this spool's own, if they never run ahead of those."""
        start = 0
        for block in blocks:
            self.write(start, block)
            start += len(block)

    def blocks(self, *, backwards: bool = False) -> Iterator[Audio]:
        """Yield at least one block, if only an empty one."""
        size = max(BLOCK_SAMPLES // self.channels, 1)
        for start in range(0, max(self.frames, 1), size):
            end = min(start + size, self.frames)
            yield self.read(self.frames - end, self.frames - start)[::-1] if backwards else self.read(start, end)


@contextmanager
def open_spool(folder: Path | None, channels: int) -> Iterator[Spool]:
    """Yield a spool in a nameless file in `folder`, which even a crash does not leave behind, or else in memory."""
    if folder is None:
        yield Spool(io.BytesIO(), channels)
    else:
        with writing(folder), tempfile.TemporaryFile(dir=folder) as file:
            yield Spool(file, channels)


def require_room(folder: Path, samples: int) -> None:
    needed_gb, free_gb = samples * FLOAT32.itemsize / 1e9, shutil.disk_usage(folder).free / 1e9
    if needed_gb > free_gb:
        raise SordinoError(
            f"{folder}: has {free_gb:.2f} GB free, and --offline needs {needed_gb:.2f} GB there; "
            "free some space or write somewhere else"
        )


def require_offline_length(frames: int, rate_hz: float) -> None:
    if frames > MAX_OFFLINE_HOURS * 3600 * rate_hz:
        raise UsageError(
            f"this offline method takes up to {MAX_OFFLINE_HOURS} hours; cut the recording, or use the live one"
        )


def within_offline_limit(blocks: Iterable[Audio], rate_hz: float) -> Iterator[Audio]:
    """For a pipe, which does not tell its length, and a file that understates it."""
    frames = 0
    for block in blocks:
        require_offline_length(frames := frames + len(block), rate_hz)
        yield block
