"""Recording of live audio, on a thread of its own so that a slow disk never reaches the audio thread."""

import contextlib
import logging
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from pathlib import Path

import numpy as np

from sordino.rt.base.errors import SordinoError
from sordino.rt.engine.node import load_plugin
from sordino.rt.io.audiofile.formats import BLOCK_SAMPLES, AudioFormat, Block
from sordino.rt.io.audiofile.writer import open_recording
from sordino.rt.live.stretch import Stretch
from sordino.rt.plugins.limited_writing import write_all
from sordino.rt.plugins.limiter import Limiter

BUFFER_S = 10  # How long the disk, or a thread that holds the GIL, may stall before audio is lost.
WARNING_SHARE = 0.25  # Of the buffer.
POLL_S = 0.01
log = logging.getLogger("sordino")


class Recorder:
    """Writes one output of `stretches`, a list that may grow: as float where the format allows, which cannot clip."""

    def __init__(self, stretches: Sequence[Stretch], output: int, path: Path, *, raw_subtype: str | None) -> None:
        self._stretches, self._output, self._path = stretches, output, path
        self._place = (stretches[0], 0)  # A stretch, and how many of its frames have been read.
        self._lost_s = 0.0
        self._is_behind = self._is_discarded = False
        channels = stretches[0].outputs[output].tap.channels
        self._format = AudioFormat(stretches[0].rate_hz, channels, raw_subtype or "FLOAT")
        with contextlib.ExitStack() as stack:  # Opened here, so that a bad name is refused before any audio runs.
            self._writer = stack.enter_context(open_recording(path, self._format, raw=raw_subtype is not None))
            if not self._writer.holds_overs:
                load_plugin(Limiter)
            self._file = stack.pop_all()
        self._result: Future[list[str]] = Future()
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
        stretch, position = self._place
        backlog_s = (stretch.frames() - position) / stretch.rate_hz
        buffer_s = stretch.outputs[self._output].tap.seconds
        if backlog_s > WARNING_SHARE * buffer_s and self.is_running and not self._is_behind:
            log.warning("%s: writing is falling behind; what waits over %g s is lost", self._path, buffer_s)
            self._is_behind = True
        elif backlog_s < WARNING_SHARE * buffer_s / 2:
            self._is_behind = False

    def finish(self) -> list[str]:
        """Once the last stretch has ended: finish the file, and return remarks or raise if audio is missing."""
        self._thread.join()
        return self._result.result()

    def discard(self) -> None:
        """Stop. If nothing has been recorded, an earlier file of that name is back in its place."""
        self._is_discarded = True
        self._thread.join()

    def _run(self) -> None:
        try:
            self._result.set_result(self._record())
        except Exception as error:
            self._result.set_exception(error)

    def _record(self) -> list[str]:
        with self._file:
            notes = write_all(self._blocks(), self._writer, self._format, self._path)
        if self._lost_s:
            raise SordinoError(
                f"{self._path}: {self._lost_s:.2f} s are silent because writing fell behind; use a faster disk"
            )
        return notes + self._writer.notes

    def _blocks(self) -> Iterator[Block]:
        for stretch in self._stretches:
            blocks = self._blocks_of(stretch)
            is_converted = stretch.rate_hz != self._format.rate_hz
            yield from _converted(blocks, stretch.rate_hz, self._format) if is_converted else blocks

    def _blocks_of(self, stretch: Stretch) -> Iterator[Block]:
        tap, latency_frames, _ = stretch.outputs[self._output]
        position, is_last = 0, False
        while not is_last:
            is_last = stretch.has_ended.wait(POLL_S)
            if self._is_discarded:
                raise InterruptedError
            end_frame = stretch.frames()
            while position < end_frame:
                start_frame, frames = latency_frames + position, min(end_frame - position, BLOCK_SAMPLES)
                block, gone_frames = tap.read(start_frame, start_frame + frames)
                position += frames
                self._place = (stretch, position)
                self._lost_s += gone_frames / stretch.rate_hz
                yield block


def _converted(blocks: Iterable[Block], rate_hz: int, format: AudioFormat) -> Iterator[Block]:
    import soxr

    resampler = soxr.ResampleStream(rate_hz, format.rate_hz, format.channels, quality="VHQ")
    yield from map(resampler.resample_chunk, blocks)
    yield resampler.resample_chunk(np.zeros((0, format.channels), np.float32), last=True)
