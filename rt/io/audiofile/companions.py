"""What a source holds beside its sound: picture, subtitles, time code and chapters. Each is copied or named."""

import math
from collections.abc import Generator, Iterator
from contextlib import closing
from fractions import Fraction
from pathlib import Path
from typing import Any

import av

from sordino.rt.base.errors import SordinoError
from sordino.rt.base.remarks import remark
from sordino.rt.io.audiofile.extents import parts_of
from sordino.rt.io.audiofile.formats import CHAPTER_MUXERS, MP4_MUXERS, MUXERS, VIDEO_SUFFIXES
from sordino.rt.io.audiofile.media import open_media, pictures_in
from sordino.rt.io.audiofile.tags import is_stale
from sordino.rt.io.audiofile.track import RESTART_S, Track


class Companions:
    """Adds the streams of `source` to `output`, which will be named `path`, and later copies them in step."""

    def __init__(self, source: Any, source_path: Path, output: Any, path: Path) -> None:
        self._source, self._output = source, output
        self._copies: dict[int, Any] = {}
        self.audio_start_s = self._start_s = Fraction(0)
        self._end_byte: float = math.inf
        muxer, lost = MUXERS[path.suffix.lower()], []
        pictures = pictures_in(source) if path.suffix.lower() in VIDEO_SUFFIXES else []
        if muxer in (*CHAPTER_MUXERS, "avi", "mpegts", "caf"):
            output.metadata.update(_lasting(source.metadata))
        for stream in pictures:
            if not self._add(stream):
                remedy = "write .wav for the sound alone" if muxer == "matroska" else "write .mkv"
                raise SordinoError(f"{path}: {path.suffix} cannot hold the picture's codec, {stream.name}; {remedy}")
        if pictures:
            first, *joined = parts_of(source_path, source.format.name)
            self._end_byte = first.stop if joined else math.inf  # Their pictures may be coded in another way.
            lost += ["picture of the files that are joined to the end"] * bool(joined)
            self._start_s = Fraction(source.start_time or 0, av.time_base)
            self.audio_start_s = Fraction(_first_sample_s(source_path)) - self._start_s
            if muxer in MP4_MUXERS and any(key.startswith("com.") for key in source.metadata):
                output.container_options["movflags"] = "use_metadata_tags"  # A phone's own keys: place, date, model.
            holders = [source, *source.streams]
            if timecode := next((text for each in holders if (text := _timecode_of(each))), None):
                output.metadata["timecode"] = timecode
                lost += ["time code"] * (muxer not in ("mov", "mp4", "matroska", "webm"))
            lost += ["attachments" for each in source.streams.attachments if muxer != "matroska" or not self._add(each)]
            # MP4 keeps its time code and its chapters in tracks, which are made anew.
            is_made_anew = source.chapters() and "mp4" in source.format.name
            others = [each for each in source.streams.data if not _timecode_of(each)]
            lost += ["data tracks"] * (len(others) > bool(is_made_anew))
        if path.suffix.lower() in VIDEO_SUFFIXES:
            lost += ["subtitles" for stream in source.streams.subtitles if not self._add(stream)]
        if muxer in CHAPTER_MUXERS:
            output.set_chapters([self._moved(chapter) for chapter in source.chapters()])
        remark(*(f"{path}: cannot hold the {what} of {source_path}" for what in dict.fromkeys(lost)))
        self._packets = self._demuxed(source_path)
        self._next: Any = None

    def describe(self, audio: Any) -> None:
        """Give the new audio track the language and the title of the old."""
        for track in self._source.streams.audio[:1]:
            audio.metadata.update({key: track.metadata[key] for key in ("language", "title") if key in track.metadata})

    def copy_until(self, time_s: float) -> None:
        while (packet := self._next or next(self._packets, None)) is not None:
            if (packet.dts or packet.pts or 0) * float(packet.time_base) > time_s:
                self._next = packet
                return
            self._next = None
            self._output.mux(packet)

    def _add(self, stream: Any) -> bool:
        try:
            copy = self._output.add_stream_from_template(stream, opaque=True)
        except ValueError:  # The container has no place for the codec.
            return False
        copy.metadata.update(_lasting(stream.metadata))
        copy.disposition = stream.disposition
        if stream.type == "video" and stream.sample_aspect_ratio:
            copy.codec_context.sample_aspect_ratio = stream.sample_aspect_ratio
        if stream.type == "video" and self._output.format.name in (*MP4_MUXERS, "matroska"):
            tag = stream.codec_context.codec_tag
            # ProRes has its profile there, and Apple's players refuse HEVC under FFmpeg's default tag.
            if stream.name == "prores" or (tag == "hvc1" and self._output.format.name != "matroska"):
                copy.codec_context.codec_tag = tag
        self._copies[stream.index] = copy
        return True

    def _demuxed(self, path: Path) -> Iterator[Any]:
        """Where MPEG streams are joined, the time starts again. The picture then moves as far as the sound does."""
        if not self._copies:
            return
        start_s, last_ticks = float(self._start_s), dict[int, int]()
        with closing(_restarts_s(path)) as restarts_s:
            for packet in self._source.demux(*self._copies):
                if not packet.size or (packet.pos or 0) >= self._end_byte:
                    continue
                tick_s, index = float(packet.time_base), packet.stream_index
                ticks = packet.pts if packet.dts is None else packet.dts
                last = last_ticks.get(index) if packet.stream.type == "video" and ticks is not None else None
                if last is not None and (ticks - last) * tick_s - start_s < -RESTART_S:
                    start_s -= next(restarts_s, 0)
                shift = round(start_s / tick_s)
                packet.pts, packet.dts = (None if each is None else each - shift for each in (packet.pts, packet.dts))
                if start_s < float(self._start_s) and last is not None and (packet.dts is None or packet.dts <= last):
                    packet.dts = last + 1  # The picture before the join outlasted its sound.
                    packet.pts = max(packet.pts or 0, packet.dts)
                if packet.dts is not None:
                    last_ticks[index] = packet.dts
                packet.stream = self._copies[index]
                yield packet

    def _moved(self, chapter: dict[str, Any]) -> dict[str, Any]:
        shift = round(float(self._start_s) / float(chapter["time_base"]))
        return chapter | {edge: max(chapter[edge] - shift, 0) for edge in ("start", "end")}


def _first_sample_s(path: Path) -> float:
    with open_media(path) as container:
        track = Track(container, path, range(path.stat().st_size))
        next(track.pieces(), None)
        return track.first_sample_s


def _restarts_s(path: Path) -> Generator[float, None, None]:
    with open_media(path) as container:
        track = Track(container, path, range(path.stat().st_size))
        for _ in track.pieces():
            if track.restarts_s:
                yield track.restarts_s.pop()


def _timecode_of(holder: Any) -> str:
    return str(holder.metadata.get("timecode") or holder.metadata.get("TIMECODE", ""))


def _lasting(metadata: dict[str, str]) -> dict[str, str]:
    return {
        key: text for key, text in metadata.items() if not is_stale(key) and key.lower() not in ("duration", "encoder")
    }
