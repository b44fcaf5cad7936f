"""Decodes an audio track past damage, and keeps what follows a gap at its time."""

import itertools
import math
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import av

from sordino.rt.io.audiofile import extents
from sordino.rt.io.audiofile.media import pictures_in

LOOKAHEAD = 8  # Packets. Time stamps may jitter, so a gap counts only if all of these agree on it.
SMALLEST_GAP_S, LARGEST_GAP_S = 0.005, 3600  # A longer gap is a clock that was set.
DRIFT_S = 0.1  # How far the sound may creep away from its time stamps.
RESTART_S = 1  # A video whose time stamps go back by more has another joined on.
# By how much each format may fall short of the length that it states. A lossy codec's delay and padding may be counted.
_SHORTFALL_S = {
    **dict.fromkeys(("aiff", "ape", "au", "flac", "tta", "wv"), 0.001),
    **dict.fromkeys(("matroska", "mov", "mp3", "wav"), 0.2),
}
_OGG_MAX_PAGE_BYTES, _OGG_END_OF_STREAM = 65_307, 4


class Track:
    """The first audio track in a `part` of a file. Its length and its faults are certain after the last piece."""

    def __init__(self, container: Any, path: Path, part: range) -> None:
        self._container, self._path, self._stream = container, path, container.streams.audio[0]
        self._part = part
        self._format = container.format.name.partition(",")[0]
        if self._stream.codec_context.name == "flac":
            self._stream.codec_context.options = {"err_detect": "crccheck+explode"}
        self._start_s = float((self._stream.start_time or 0) * self._stream.time_base)
        self.length_s = self._stated_s() or (container.duration or 0) / av.time_base
        self.first_sample_s = self._start_s  # On the file's clock, and exact after the first piece.
        self.damage_s: list[float] = []
        self.restarts_s: list[float] = []  # How far the time stamps went back at each join.
        self.is_cut_short = False

    def pieces(self) -> Iterator[tuple[float, Any]]:
        """Yield each decoded frame, with the seconds of silence that belong before it."""
        frames = self._frames()
        ahead = deque(itertools.islice(frames, LOOKAHEAD))
        # The lag that counts as on time. Damage may have taken the first frames.
        origin_s = last_lag_s = ahead[0][0] if ahead and not ahead[0][1] else self._start_s
        self.first_sample_s = origin_s
        restart_s, position_s = RESTART_S if pictures_in(self._container) else DRIFT_S, 0.0
        while ahead:
            lag_s, is_after_damage, frame = ahead[0]
            silence_s, late_s, frame_s = 0.0, lag_s - origin_s, frame.samples / frame.sample_rate
            if late_s > SMALLEST_GAP_S and (lag_s - last_lag_s > SMALLEST_GAP_S or late_s > DRIFT_S):
                is_sure = is_after_damage or len(ahead) == LOOKAHEAD
                if (gap_s := min(each[0] for each in ahead) - origin_s) > (SMALLEST_GAP_S if is_sure else DRIFT_S):
                    silence_s, origin_s, is_after_damage = gap_s * (gap_s < LARGEST_GAP_S), origin_s + gap_s, True
            elif late_s < -restart_s and max(each[0] for each in ahead) - origin_s < -restart_s:
                self.restarts_s.append(origin_s - lag_s)
                origin_s = lag_s
            if is_after_damage and not (self.damage_s and position_s - self.damage_s[-1] < 1):
                self.damage_s.append(position_s)
            if -restart_s <= late_s < -DRIFT_S:  # The sound would fall behind the picture.
                origin_s -= frame_s
            elif len(ahead) > 1 or self._format != "mp3" or not self._falls_short(position_s + frame_s):  # Else torn.
                position_s += silence_s + frame_s
                yield silence_s, frame
            last_lag_s = ahead.popleft()[0]
            ahead.extend(itertools.islice(frames, 1))
        self.length_s = position_s
        self.is_cut_short |= self._falls_short(position_s)
        self.is_cut_short |= self._format == "ogg" and not _ogg_is_finished(self._path, self._part)

    def _frames(self) -> Iterator[tuple[float, bool, Any]]:
        """Yield each frame after its lag (its time less all the sound before it) and whether it follows damage."""
        packets = self._container.demux(self._stream)
        packets = extents.with_unstated(packets, self._stream, self._format, self._path, self._part)
        if self._format in extents.BARE_FORMATS:
            packets = extents.restamped(packets, self._path)
        decoded_s, lag_s, is_after_damage = 0.0, self._start_s, False
        tick_s, is_pcm = float(self._stream.time_base), self._stream.codec_context.name.startswith("pcm_")
        try:
            for packet in packets:
                try:
                    frames = packet.decode()
                except av.FFmpegError:
                    frames, is_after_damage = [], True
                self.is_cut_short |= is_pcm and packet.is_corrupt
                for frame in frames:
                    lag_s = lag_s if frame.pts is None else frame.pts * tick_s - decoded_s
                    yield lag_s, is_after_damage, frame
                    decoded_s, is_after_damage = decoded_s + frame.samples / frame.sample_rate, False
        except av.FFmpegError:
            self.is_cut_short = True
        # Many MP3 files end in junk, and a FLAC file that states its length is judged by that.
        may_end_badly = decoded_s and (self._format == "mp3" or (self._format == "flac" and self._stated_s()))
        self.is_cut_short |= is_after_damage and not may_end_badly

    def _falls_short(self, length_s: float) -> bool:
        return length_s < self._stated_s() - _SHORTFALL_S.get(self._format, math.inf)

    def _stated_s(self) -> float:
        """Return the track's length as the file states it, or 0 if that is a guess."""
        container, stream = self._container, self._stream
        if container.duration_estimation_method != "stream":
            return 0
        if stream.duration:
            delay_s = stream.codec_context.initial_padding / stream.codec_context.sample_rate * (self._format == "ogg")
            return float(stream.duration * stream.time_base) - float(delay_s)
        with suppress(KeyError, ValueError):  # Matroska's tag.
            hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
            if 0 < (end_s := 3600 * hours + 60 * minutes + seconds) <= (container.duration or 0) / av.time_base + 1:
                return end_s - self._start_s
        is_alone = len(container.streams) == 1 and container.duration
        return float(container.duration / av.time_base - self._start_s) if is_alone else 0


def _ogg_is_finished(path: Path, part: range) -> bool:
    """Tell whether the last page is whole and ends a stream (RFC 3533, section 6). Ogg states no length."""
    with path.open("rb") as file:
        tail = file.read(part.stop - file.seek(max(part.start, part.stop - 2 * _OGG_MAX_PAGE_BYTES)))
    page = tail[tail.rfind(b"OggS\0") :]
    if len(page) < 27:
        return False
    body_offset = 27 + page[26]
    return bool(page[5] & _OGG_END_OF_STREAM) and len(page) >= body_offset + sum(page[27:body_offset])
