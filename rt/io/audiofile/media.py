"""Opens files with FFmpeg's libraries, and lets them open nothing but the local file that they are given."""

from pathlib import Path
from typing import Any

import av

from sordino.rt.io.audiofile.formats import UnrecognisedError

# No playlist format (hls, dash, concat) is listed: those name further files and addresses to open.
_DEMUXERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dsf,dts,eac3,flac,flv,ircam,matroska,mov,mp3,mpc,mpc8,mpeg,mpegts,mxf,"
    "nistsphere,ogg,rm,sox,tak,truehd,tta,voc,w64,wav,wv"
)


def url(path: Path) -> str:
    """Spell `path` so that no name can be taken for a protocol."""
    return f"file:{path.absolute()}"


def open_media(path: Path, part: range | None = None) -> Any:
    """Return PyAV's container for the regular file `path`, or for those bytes of it. Raises `UnrecognisedError`."""
    name = f"subfile,,start,{part.start},end,{part.stop},,:{url(path)}" if part else url(path)
    try:
        return av.open(name, container_options={"protocol_whitelist": "file,subfile", "format_whitelist": _DEMUXERS})
    except av.FFmpegError:
        raise UnrecognisedError("is not audio, or is cut short or damaged; check that it plays") from None


def pictures_in(container: Any) -> list[Any]:
    """Return the video streams, without the cover."""
    return [
        stream for stream in container.streams.video if av.stream.Disposition.attached_pic not in stream.disposition
    ]
