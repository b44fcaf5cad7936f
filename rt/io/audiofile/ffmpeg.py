"""Runs ffmpeg and ffprobe, and lets them open nothing but the local file that they are given."""

import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import IO, Any

from sordino.rt.io.atomic import stoppers
from sordino.rt.io.audiofile.formats import AudioFormat, UnrecognisedError
from sordino.rt.system import OWN_SESSION

INSTALL = "install ffmpeg (apt install ffmpeg, brew install ffmpeg or winget install ffmpeg)"

# No playlist format (hls, dash, concat) is listed: those name further files and addresses to open.
_DEMUXERS = "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dts,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,mxf,ogg,tta,w64,wav,wv"
_LOSSLESS_CODECS = ("alac", "ape", "flac", "pcm_s", "pcm_u", "tta", "wavpack")


@dataclass(frozen=True)
class Media:
    """What ffprobe says of a file and of its first audio track."""

    format: AudioFormat
    codec: str
    is_mp4: bool
    frames: int | None
    start_s: float  # The time stamp at which the file begins.
    audio_start_s: float  # That of the first decoded sample.
    audio_tracks: int
    has_video: bool
    tags: dict[str, str]


@dataclass(frozen=True)
class Run:
    """A running ffmpeg."""

    process: subprocess.Popen[bytes]
    log: IO[bytes]

    def wait(self) -> list[str]:
        """Wait for the end, and return the errors that it printed."""
        self.process.wait()
        self.log.seek(0)
        return _messages(self.log.read(65_536))


def is_installed() -> bool:
    return bool(shutil.which("ffmpeg") and shutil.which("ffprobe"))


def url(path: Path) -> str:
    """Spell `path` so that no name can be taken for an option or a protocol."""
    return f"file:{path.absolute()}"


def input_options(path: Path) -> list[str]:
    return ["-protocol_whitelist", "file", "-format_whitelist", _DEMUXERS, "-i", url(path)]


def probe(path: Path) -> Media:
    """Describe `path`, or raise `UnrecognisedError` with the cause and the remedy."""
    if not is_installed():
        raise UnrecognisedError(f"is not a whole WAV, FLAC, Ogg, MP3 or AIFF file; for M4A, video and others {INSTALL}")
    report = _ffprobe(path, "-show_format", "-show_streams")
    container, streams = report["format"], report["streams"]
    tracks = [stream for stream in streams if stream.get("codec_type") == "audio"]
    if not tracks:
        raise UnrecognisedError("has no audio track; choose a file with sound")
    track = tracks[0]
    if "codec_name" not in track or not track.get("channels"):
        raise UnrecognisedError("holds no audio that ffmpeg can decode; export it again as WAV or FLAC")
    rate_hz = int(track["sample_rate"])
    is_mp4 = "mp4" in container["format_name"]
    has_video = any(each.get("codec_type") == "video" and not each["disposition"]["attached_pic"] for each in streams)
    start_s = float(container.get("start_time", 0))
    if "duration_ts" in track:
        frames = round(track["duration_ts"] * Fraction(track["time_base"]) * rate_hz)
    else:
        frames = round(float(container.get("duration", 0)) * rate_hz)
    return Media(
        format=AudioFormat(rate_hz, track["channels"], _subtype(track)),
        codec=track["codec_name"],
        is_mp4=is_mp4,
        frames=frames or None,
        start_s=start_s,
        audio_start_s=_audio_start_s(path, rate_hz, start_s) if has_video else start_s,
        audio_tracks=len(tracks),
        has_video=has_video,
        tags={key.lower(): text for key, text in container.get("tags", {}).items()},
    )


@contextmanager
def run(options: list[str], *, stdin: int = subprocess.DEVNULL, stdout: int = subprocess.DEVNULL) -> Iterator[Run]:
    """Start ffmpeg, and kill it if it is still running at the end of the `with` block."""
    command = ["ffmpeg", "-nostdin", "-v", "error", *options]
    with tempfile.TemporaryFile() as log:  # A pipe could fill up and stall it.
        # In a session of its own it misses the terminal's Ctrl-C, so that a recording can be finished.
        process = subprocess.Popen(command, stdin=stdin, stdout=stdout, stderr=log, **OWN_SESSION)
        stoppers.add(process.kill)
        try:
            yield Run(process, log)
        finally:
            stoppers.remove(process.kill)
            process.kill()
            with suppress(BrokenPipeError), process:  # Closes the pipes and waits.
                pass
            process.wait()


def _ffprobe(path: Path, *options: str) -> Any:
    command = ["ffprobe", "-v", "error", "-of", "json", *options, *input_options(path)]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if result.returncode:
        cause = [*_messages(result.stderr.replace(url(path).encode(errors="replace") + b": ", b"")), "it failed"][0]
        cause = "a playlist or another format that is not read" if "whitelist" in cause else f"ffprobe: {cause}"
        raise UnrecognisedError(f"is not audio, or is cut short or damaged ({cause}); check that it plays")
    return json.loads(result.stdout.decode(errors="replace"))


def _audio_start_s(path: Path, rate_hz: int, default_s: float) -> float:
    """Count back from the second decoded frame: the stamps of the track and the first may include an encoder delay."""
    entries = ("-select_streams", "a:0", "-read_intervals", "%+#16", "-show_entries", "frame=pts_time,nb_samples")
    match _ffprobe(path, *entries).get("frames"):
        case [{"nb_samples": frames}, {"pts_time": second_s}, *_]:
            return float(second_s) - int(frames) / rate_hz
    return default_s


def _subtype(track: Any) -> str:
    codec = track["codec_name"]
    if codec.startswith(_LOSSLESS_CODECS):
        bits = int(track.get("bits_per_raw_sample") or track.get("bits_per_sample") or 16)
        return "PCM_16" if bits <= 16 else "PCM_24" if bits <= 24 else "PCM_32"
    return "OPUS" if codec == "opus" else "FLOAT"


def _messages(log: bytes) -> list[str]:
    return re.sub(r"\[[^]\n]* @ \w+\] ", "", log.decode(errors="replace")).strip().splitlines()
