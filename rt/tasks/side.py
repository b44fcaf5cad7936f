"""A second file, read in step with the first."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sordino.rt.base.remarks import held_remarks, remark
from sordino.rt.io.audiofile.formats import Audio, AudioFormat, Reader
from sordino.rt.io.audiofile.reader import open_reader

SEARCH_S, SEARCH_RATE_HZ = 60, 4000
REACH_S = 0.5  # The canceller itself finds a delay from 0 to this.
LEAD_S = 0.1  # A reference that is moved comes this long before its echo.
ROOM_S = 0.2  # Lags this close to the best one belong to the same echo.
LEAST_CONTRAST = 2.2  # Of the best lag over every other. Unrelated recordings reach 2.


class SideTrack:
    """Gives a reader's sound in another's format, `delay_s` later, and silence after its end."""

    def __init__(self, reader: Reader, format: AudioFormat, delay_s: float = 0) -> None:
        self._blocks = _converted(reader, format.rate_hz, format.channels)
        delay_frames = round(delay_s * format.rate_hz)
        self._waiting = np.zeros((max(delay_frames, 0), format.channels), np.float32)
        self.take(max(-delay_frames, 0))

    def take(self, frames: int) -> Audio:
        pieces, missing = [self._waiting], frames - len(self._waiting)
        while missing > 0:
            block = next(self._blocks, None)
            pieces.append(np.zeros((missing, pieces[0].shape[1]), np.float32) if block is None else block.copy())
            missing -= len(pieces[-1])
        taken, self._waiting = np.split(np.concatenate(pieces) if len(pieces) > 1 else pieces[0], [frames])
        return taken


def delay_into_reach_s(microphone: Path, reference: Path, raw: AudioFormat | None) -> float:
    """Return how much to delay a reference that was not recorded in step, so that the canceller can find its echo.

    The files' beginnings are correlated with Knapp and Carter's phase transform (1976).
    """
    if not (microphone.is_file() and reference.is_file()):  # A pipe can be read only once.
        return 0
    heard, played = _beginning(microphone, raw), _beginning(reference, None)
    size = 2 << max(len(heard), len(played), SEARCH_RATE_HZ).bit_length()
    cross = np.fft.rfft(heard, size) * np.fft.rfft(played, size).conj()
    likeness = np.abs(np.fft.irfft(cross / (np.abs(cross) + 1e-20)))
    lags_s = np.fft.fftfreq(size) * size / SEARCH_RATE_HZ
    lag_s = float(lags_s[likeness.argmax()])
    if 0 <= lag_s <= REACH_S or likeness.max() <= LEAST_CONTRAST * likeness[np.abs(lags_s - lag_s) > ROOM_S].max():
        return 0
    side = "after" if lag_s > 0 else "before"
    remark(f"{microphone}: the echo comes {abs(lag_s):.2f} s {side} its place in {reference}; the two were lined up")
    return lag_s - LEAD_S


def _beginning(path: Path, raw: AudioFormat | None) -> Audio:
    pieces, frames = [np.zeros(0, np.float32)], 0
    with held_remarks(), open_reader(path, raw=raw) as reader, np.errstate(all="ignore"):  # The run itself remarks.
        for block in _converted(reader, SEARCH_RATE_HZ, 1):
            pieces.append(np.nan_to_num(block[:, 0]).clip(-1, 1))
            if (frames := frames + len(block)) >= SEARCH_S * SEARCH_RATE_HZ:
                break
    return np.concatenate(pieces)[: SEARCH_S * SEARCH_RATE_HZ]


def _converted(reader: Reader, rate_hz: int, channels: int) -> Iterator[Audio]:
    """Unlike channels are mixed to one."""
    blocks = reader.blocks()
    if reader.format.channels != channels:
        blocks = (block.mean(axis=1, keepdims=True).repeat(channels, axis=1) for block in blocks)
    if reader.format.rate_hz == rate_hz:
        yield from blocks
        return
    import soxr

    resampler = soxr.ResampleStream(reader.format.rate_hz, rate_hz, channels)
    yield from map(resampler.resample_chunk, blocks)
    yield resampler.resample_chunk(np.zeros((0, channels), np.float32), last=True)
