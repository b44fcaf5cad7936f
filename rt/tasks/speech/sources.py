"""Speech from files and arrays, as one channel at the rate that a model wants."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

import numpy as np
import soxr
from numpy.typing import ArrayLike

from sordino.kernels.jit import Floats
from sordino.rt.base.atomic import PIPE
from sordino.rt.base.errors import UsageError, check_positive
from sordino.rt.engine.stream import as_float32
from sordino.rt.graphs.chain import Chain
from sordino.rt.io.audiofile.formats import BLOCK_SAMPLES, Audio, check_limits
from sordino.rt.io.audiofile.reader import open_reader
from sordino.rt.plugins.mono import Mono
from sordino.rt.tasks.files import audio_files_in, finite_blocks

Recording: TypeAlias = str | os.PathLike[str] | ArrayLike  # A file's name, or samples.
RATE_HZ = 16_000  # At which words and voices are learned.
LOUDEST = 1e6  # Far above any float recording, and low enough for a power spectrum to stay finite.
HELD_S = 0.04  # Longer than the resampler rings, and whole frames at the usual rates.


class Mixdown:
    """Makes the channels one and changes the rate, block by block.

    The first and last samples are held beyond the ends, where zeros would turn a DC offset into clicks.
    """

    def __init__(self, from_hz: float, channels: int, to_hz: float) -> None:
        self._mono = Chain(Mono()).open(from_hz, channels)
        self._late_frames = self._mono.latency_frames
        self._resampler = soxr.ResampleStream(from_hz, to_hz, 1)
        self._held_in_frames, self._held_out_frames = round(HELD_S * from_hz), round(HELD_S * to_hz)
        self._frames_to_drop = self._held_out_frames
        self._last_frame: Audio = np.zeros((0, channels), np.float32)
        self._last: Floats = np.zeros(0, np.float32)

    def process(self, block: Audio) -> Floats:
        self._last_frame = block[-1:].copy() if len(block) else self._last_frame
        samples = self._mono.process(block.clip(-LOUDEST, LOUDEST))[self._late_frames :, 0]
        self._late_frames = max(self._late_frames - len(block), 0)
        if not len(self._last):
            samples = np.concatenate([samples[:1].repeat(self._held_in_frames), samples])
        if len(samples):
            self._last = samples[-1:]
        return self._resampled(samples)

    def finish(self) -> Floats:
        late = self.process(self._last_frame.repeat(self._mono.latency_frames, axis=0))
        held = self._resampled(self._last.repeat(self._held_in_frames), is_last=True)
        return np.concatenate([late, held])[: -self._held_out_frames]

    def _resampled(self, samples: Floats, is_last: bool = False) -> Floats:
        output, dropped = np.asarray(self._resampler.resample_chunk(samples, last=is_last)), self._frames_to_drop
        self._frames_to_drop = max(dropped - len(output), 0)
        return output[dropped:]


def path_of(recording: object) -> Path | None:
    return Path(recording) if isinstance(recording, str | os.PathLike) else None


def files_of(path: Path) -> list[Path]:
    """Return a folder's audio files, or else `path` itself."""
    return audio_files_in(path) if path != PIPE and path.is_dir() else [path]


def mono_blocks(recording: Recording, rate_hz: float | None, to_hz: float) -> Iterator[Floats]:
    """Yield a recording in flat memory. `rate_hz` is that of samples, shaped (frames,) or (frames, channels)."""
    if path := path_of(recording):
        with open_reader(path) as reader:
            yield from _mixed_down(reader.blocks(), Mixdown(reader.format.rate_hz, reader.format.channels, to_hz), path)
        return
    if rate_hz is None:
        raise UsageError("samples do not state their rate; give it as rate_hz")
    check_positive("rate_hz", rate_hz)
    samples = as_float32(np.asarray(recording))
    if samples.ndim not in (1, 2):
        raise UsageError(f"expected samples shaped (frames,) or (frames, channels), not {samples.shape}")
    frames = samples[:, None] if samples.ndim == 1 else samples
    check_limits("the samples", int(rate_hz), frames.shape[1])
    blocks = (frames[start : start + BLOCK_SAMPLES] for start in range(0, len(frames), BLOCK_SAMPLES))
    yield from _mixed_down(blocks, Mixdown(rate_hz, frames.shape[1], to_hz), "the samples")


def start_of(blocks: Iterator[Floats], frames: float) -> Floats:
    """Take blocks until they hold more than `frames`, or end, and return them joined."""
    taken, count = [np.zeros(0, np.float32)], 0
    for block in blocks:
        taken.append(block)
        count += len(block)
        if count > frames:
            break
    return np.concatenate(taken)


def _mixed_down(blocks: Iterable[Audio], mixdown: Mixdown, name: object) -> Iterator[Floats]:
    yield from map(mixdown.process, finite_blocks(blocks, name, float(np.finfo(np.float32).max)))
    yield mixdown.finish()
