"""Recording of a live graph's outputs, each on a thread of its own so that a slow disk never reaches the audio."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import TypeAlias

import numpy as np

from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.base.remarks import log
from sordino.rt.engine.node import load_plugin
from sordino.rt.io.audiofile.formats import BLOCK_SAMPLES, Audio, AudioFormat
from sordino.rt.io.audiofile.writer import open_recording
from sordino.rt.live.tap import SteadyTap
from sordino.rt.plugins.limiter import Limiter, write_all

BUFFER_S = 10  # How long the disk, or a thread that holds the GIL, may stall before audio is lost.
WARNING_SHARE = 0.25  # Of the buffer.
POLL_S = 0.01
FileName: TypeAlias = str | os.PathLike[str]


class Segment:
    """The part of a take at one rate, in frames without the outputs' delays. It ends after `seconds`. [thread-safe]"""

    def __init__(self, taps: Sequence[SteadyTap], seconds: float | None) -> None:
        self.taps = taps
        self._last_tap = taps[-1]  # The callback fills the taps in order, so the others are as far on.
        self._latency_frames = max(tap.first_lag_frames for tap in taps)
        self.rate_hz = round(self._last_tap.rate_hz)
        self._end_frame = sys.maxsize if seconds is None else round(seconds * self.rate_hz)
        self._ending = threading.RLock()
        self.has_ended = threading.Event()

    def frames(self) -> int:
        """Return how many frames every tap has had."""
        with self._ending:
            return min(max(self._last_tap.end_frame() - self._latency_frames, 0), self._end_frame)

    @property
    def remaining_s(self) -> float:
        with self._ending:
            return (self._end_frame - self.frames()) / self.rate_hz

    def shorten(self, seconds: float) -> None:
        with self._ending:
            self._end_frame = max(self._end_frame - round(seconds * self.rate_hz), self.frames())

    def end(self) -> None:
        with self._ending:
            self._end_frame = self.frames()
        self.has_ended.set()


class Recorder:
    """Writes one output of `segments`, a list that may grow: as float where the format allows, which cannot clip."""

    def __init__(self, segments: Sequence[Segment], output: int, path: Path, *, raw_subtype: str | None) -> None:
        self._segments, self._output, self._path = segments, output, path
        self._place = (segments[0], 0)  # A segment, and how many of its frames have been read.
        self._lost_s = 0.0
        self._is_behind = self._is_discarded = False
        channels = segments[0].taps[output].channels
        self._format = AudioFormat(segments[0].rate_hz, channels, raw_subtype or "FLOAT")
        with contextlib.ExitStack() as stack:  # Opened here, so that a bad name is refused before any audio runs.
            self._writer = stack.enter_context(open_recording(path, self._format, raw=raw_subtype is not None))
            if not self._writer.holds_overs:
                load_plugin(Limiter)
            self._file = stack.pop_all()
        self._result: Future[None] = Future()
        # A daemon, or Python would wait for it before running the exit handler that stops it.
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return not self._result.done()

    def check(self) -> None:
        """Raise what stopped the recording, unless that was the disk: the audio goes on without it."""
        if not self.is_running:
            with contextlib.suppress(SordinoError):
                self._result.result()

    def tell_of_delay(self) -> None:
        """Call this from another thread, since the recorder's own is the one that is stuck."""
        segment, position = self._place
        backlog_s = (segment.frames() - position) / segment.rate_hz
        buffer_s = segment.taps[self._output].seconds
        if backlog_s > WARNING_SHARE * buffer_s and self.is_running and not self._is_behind:
            log.warning("%s: writing is falling behind; what waits over %g s is lost", self._path, buffer_s)
            self._is_behind = True
        elif backlog_s < WARNING_SHARE * buffer_s / 2:
            self._is_behind = False

    def finish(self) -> None:
        """Once the last segment has ended: finish the file, and raise if audio is missing."""
        self._thread.join()
        self._result.result()

    def discard(self) -> None:
        """Stop. If nothing has been recorded, an earlier file of that name is back in its place."""
        self._is_discarded = True
        self._thread.join()

    def _run(self) -> None:
        try:
            with self._file:
                write_all(self._blocks(), self._writer, self._format, self._path)
            if self._lost_s:
                cause = "are silent because writing fell behind; use a faster disk"
                raise SordinoError(f"{self._path}: {self._lost_s:.2f} s {cause}")
            self._result.set_result(None)
        except Exception as error:
            self._result.set_exception(error)

    def _blocks(self) -> Iterator[Audio]:
        for segment in self._segments:
            blocks = self._blocks_of(segment)
            is_converted = segment.rate_hz != self._format.rate_hz
            yield from _converted(blocks, segment.rate_hz, self._format) if is_converted else blocks

    def _blocks_of(self, segment: Segment) -> Iterator[Audio]:
        tap, position, is_last = segment.taps[self._output], 0, False
        while not is_last:
            is_last = segment.has_ended.wait(POLL_S)
            if self._is_discarded:
                raise InterruptedError
            end_frame = segment.frames()
            while position < end_frame:
                start_frame, frames = tap.first_lag_frames + position, min(end_frame - position, BLOCK_SAMPLES)
                block, gone_frames = tap.read(start_frame, start_frame + frames)
                position += frames
                self._place = (segment, position)
                self._lost_s += gone_frames / segment.rate_hz
                yield block


def _converted(blocks: Iterable[Audio], rate_hz: int, format: AudioFormat) -> Iterator[Audio]:
    import soxr

    resampler = soxr.ResampleStream(rate_hz, format.rate_hz, format.channels, quality="VHQ")
    yield from map(resampler.resample_chunk, blocks)
    yield resampler.resample_chunk(np.zeros((0, format.channels), np.float32), last=True)


class Take:
    """A file for each output, all of the same frames and at the first rate. It ends after `seconds`. [thread-safe]"""

    def __init__(self, taps: Sequence[SteadyTap], seconds: float | None) -> None:
        self._segments = [Segment(taps, seconds)]
        self.rate_hz = self._segments[0].rate_hz
        self._changing = threading.RLock()
        self.recorders: list[Recorder] = []

    def record(self, paths: Sequence[Path | None], raw_subtype: str | None) -> None:
        """Open a file for each output that has a path. If one is refused, `discard` the others."""
        for index, path in enumerate(paths):
            if path is not None:
                self.recorders.append(Recorder(self._segments, index, path, raw_subtype=raw_subtype))

    @property
    def is_complete(self) -> bool:
        return self.remaining_s == 0

    @property
    def remaining_s(self) -> float:
        with self._changing:
            return self._segments[-1].remaining_s

    def forfeit(self, seconds: float) -> None:
        """End this much sooner, for time that passed with no audio."""
        with self._changing:
            self._segments[-1].shorten(seconds)

    def go_on_with(self, taps: Sequence[SteadyTap]) -> None:
        """Change to the taps of an engine for another rate."""
        with self._changing:
            last = self._segments[-1]
            if not last.has_ended.is_set():
                self._segments.append(Segment(taps, last.remaining_s))  # First, or a recorder would finish.
                last.end()

    def finish(self) -> None:
        """End the take here, and finish every file even if one fails."""
        with self._changing:
            self._segments[-1].end()
        with contextlib.ExitStack() as stack:
            for recorder in reversed(self.recorders):
                stack.callback(recorder.finish)

    def discard(self) -> None:
        for recorder in self.recorders:
            recorder.discard()


def record_paths(record: FileName | Sequence[FileName | None] | None, outputs: int) -> list[Path | None]:
    names = [record, *[None] * (outputs - 1)] if record is None or isinstance(record, str | os.PathLike) else record
    if len(names) != outputs:
        raise UsageError(f"the graph has {outputs} output(s), so record needs as many files or None, not {len(names)}")
    files = [os.path.realpath(name) for name in names if name is not None]
    if len(set(files)) < len(files):
        raise UsageError("two outputs cannot be recorded to one file; give each its own")
    return [None if name is None else Path(name) for name in names]
