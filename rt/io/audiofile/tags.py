"""Carries tags from an input to its output.

Within a family (ID3, Vorbis comments, MP4) every tag is copied. Between families, the common ones and the cover are.
"""

import base64
import re
from contextlib import suppress
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any

import mutagen
from mutagen import flac, id3, mp4
from mutagen._vorbis import VComment

from sordino.rt.base.errors import SordinoError
from sordino.rt.base.remarks import remark
from sordino.rt.io.audiofile import wav
from sordino.rt.io.audiofile.formats import CHAPTER_MUXERS, MUXERS, NO_SPEAKERS_TAG, UnrecognisedError

# Each common tag by its name in Vorbis comments: ID3 frame, WAV INFO chunk, FFmpeg's key.
COMMON = {
    "title": ("TIT2", b"INAM", "title"),
    "artist": ("TPE1", b"IART", "artist"),
    "album": ("TALB", b"IPRD", "album"),
    "date": ("TDRC", b"ICRD", "date"),
    "genre": ("TCON", b"IGNR", "genre"),
    "tracknumber": ("TRCK", b"ITRK", "track"),
    "comment": ("COMM", b"ICMT", "comment"),
    "copyright": ("TCOP", b"ICOP", "copyright"),
    "albumartist": ("TPE2", None, "album_artist"),
    "composer": ("TCOM", None, "composer"),
    "discnumber": ("TPOS", None, "disc"),
}

# These describe the old samples or the old encoder: level, delay, checksum and speakers.
_STALE = re.compile(r"replaygain_|r128_|mp3gain_|itunnorm|itunsmpb|^rva[2d]|^rgad|_channel_mask$", re.IGNORECASE)
_VORBIS_PICTURE = "metadata_block_picture"


@dataclass
class Tags:
    text: dict[str, str] = field(default_factory=dict)  # By the keys of COMMON.
    pictures: list[flac.Picture] = field(default_factory=list)
    native: Any = None  # Everything, in mutagen's class for the source's family.
    source: Path | None = None
    codec: str = ""  # That of the source's sound.
    has_chapters: bool = False
    has_picture: bool = False


def is_stale(key: str) -> bool:
    return bool(_STALE.search(key))


def read(source: Path | None) -> Tags:
    """Return the tags of `source`. Damaged ones cost a remark, not the audio."""
    tags = Tags(source=source)
    if source is None:
        return tags
    _add_plain(tags, source)
    try:
        with source.open("rb") as file:
            if file.read(4) == b"RIFX":  # mutagen takes a big-endian WAV for a damaged one.
                return tags
            file.seek(0)
            # Without a name, mutagen goes by the content.
            tagged = mutagen.File(mutagen._util.FileThing(file, None, ""))
        if tagged is not None:
            _add_native(tags, tagged)
    except (mutagen.MutagenError, ValueError):
        remark(f"{source}: its tags are damaged, and some may not have been kept")
    tags.text = {key: text for key, text in tags.text.items() if text}
    return tags


def write(tags: Tags, partial: Path, path: Path) -> None:
    """Tag the finished FLAC, Ogg, MP3, AIFF or MP4 file `partial`, which will be named `path`."""
    if not (tags.text or tags.pictures or tags.native):
        return
    try:
        tagged = mutagen.File(partial)
        if tagged.tags is None:
            tagged.add_tags()
        if isinstance(tagged.tags, id3.ID3):
            _fill_id3(tagged.tags, tags)
        elif isinstance(tagged.tags, mp4.MP4Tags):
            _fill_mp4(tagged.tags, tags)
        else:
            _fill_vorbis(tagged, tags)
        tagged.save()
    except mutagen.MutagenError as error:
        raise SordinoError(f"{path}: its tags cannot be written ({error}); check the disk, or write .wav") from error


def read_for(source: Path | None, path: Path) -> Tags:
    """Like `read`, with a remark on what a file called `path` has no place for."""
    tags, muxer = read(source), MUXERS.get(path.suffix.lower(), "wav")
    family = {"mp3": id3.ID3, "aiff": id3.ID3, "wav": id3.ID3, "flac": VComment, "ogg": VComment}.get(muxer)
    has_own = any(key.lower().startswith("chap") for key in dict(tags.native or {}))
    is_kin = has_own and family and isinstance(tags.native, family)
    lost = ["chapters"] * (tags.has_chapters and muxer not in CHAPTER_MUXERS and not is_kin)
    lost += ["tags"] * (bool(tags.text) and muxer in ("adts", "w64"))
    remark(*(f"{path}: cannot hold the {what} of {source}" for what in lost))
    return tags


def wav_chunks(tags: Tags) -> bytes:
    """Return an INFO list, which most programs read, and an ID3 chunk if there is more than that can hold."""
    items = [wav.chunk(kind, text.encode() + b"\0") for key, text in tags.text.items() if (kind := COMMON[key][1])]
    chunks = wav.chunk(b"LIST", b"".join([b"INFO", *items])) if items else b""
    if tags.pictures or isinstance(tags.native, id3.ID3) or len(items) < len(tags.text):
        frames, body = id3.ID3(), BytesIO()
        _fill_id3(frames, tags)
        frames.save(body)
        chunks += wav.chunk(b"id3 ", body.getvalue())
    return chunks


def fresh_id3(body: bytes) -> bytes:
    """Return the ID3 tag `body` without its stale frames."""
    with suppress(mutagen.MutagenError):
        frames = id3.ID3(BytesIO(body))
        if _drop_stale(frames):
            frames.save(fresh := BytesIO())
            return fresh.getvalue()
    return body


def _drop_stale(native: Any) -> bool:
    stale = [key for key in native.keys() if is_stale(key)]  # noqa: SIM118 - Vorbis comments iterate as pairs.
    for key in stale:
        del native[key]
    return bool(stale)


def _add_plain(tags: Tags, source: Path) -> None:
    from sordino.rt.io.audiofile.media import open_media, pictures_in

    with suppress(UnrecognisedError), open_media(source) as container:
        # A tag that is not UTF-8 is most likely from an old Western program.
        found = {
            key.lower(): _decoded(text.encode(errors="surrogateescape")) for key, text in container.metadata.items()
        }
        found.setdefault("artist", found.get("author", ""))  # AIFF's name for it.
        tags.text = {key: text for key, (_, _, name) in COMMON.items() if (text := found.get(name) or found.get(key))}
        tags.codec = next((track.name or "" for track in container.streams.audio if track.codec_context), "")
        tags.has_chapters, tags.has_picture = bool(container.chapters()), bool(pictures_in(container))


def _decoded(text: bytes) -> str:
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text.decode("cp1252", "replace")


def _add_native(tags: Tags, tagged: Any) -> None:
    native = tags.native = tagged.tags
    if native is not None:
        _drop_stale(native)
    tags.pictures += getattr(tagged, "pictures", [])
    if isinstance(native, id3.ID3):
        for key, (frame_id, _, _) in COMMON.items():
            # A comment with a description is some program's private data.
            if frames := [frame for frame in native.getall(frame_id) if not getattr(frame, "desc", "")]:
                tags.text[key] = "; ".join(map(str, frames[0].text))
        tags.pictures += [_picture(frame.data, frame.mime, frame.type) for frame in native.getall("APIC")]
    elif isinstance(native, VComment):
        tags.text |= {key: "; ".join(tagged[key]) for key in COMMON if key in tagged}
        tags.pictures += [flac.Picture(base64.b64decode(text)) for text in tagged.get(_VORBIS_PICTURE, [])]
    elif isinstance(native, mp4.MP4Tags):
        for cover in tagged.get("covr", []):
            mime = "image/png" if cover.imageformat == mp4.MP4Cover.FORMAT_PNG else "image/jpeg"
            tags.pictures.append(_picture(bytes(cover), mime, id3.PictureType.COVER_FRONT))


def _picture(data: bytes, mime: str, role: int) -> flac.Picture:
    picture = flac.Picture()
    picture.data, picture.mime, picture.type = data, mime, role
    return picture


def _fill_id3(target: Any, tags: Tags) -> None:
    for key, text in tags.text.items():
        frame_id = COMMON[key][0]
        if not (isinstance(tags.native, id3.ID3) and tags.native.getall(frame_id)):
            target.add(id3.Frames[frame_id](encoding=id3.Encoding.UTF8, text=text))
    if isinstance(tags.native, id3.ID3):
        target.update(tags.native)
        return
    for number, picture in enumerate(tags.pictures):  # ID3 tells pictures apart by their descriptions.
        description = picture.desc or str(number or "")
        target.add(id3.Frames["APIC"](id3.Encoding.UTF8, picture.mime, picture.type, description, picture.data))


def _fill_vorbis(tagged: Any, tags: Tags) -> None:
    comments = tags.native if isinstance(tags.native, VComment) else tags.text.items()
    speakers = [(key, text) for key, text in tagged.tags if key.upper() == NO_SPEAKERS_TAG[0]]
    tagged.tags[:] = speakers + [(key, text) for key, text in comments if key.lower() != _VORBIS_PICTURE]
    for picture in tags.pictures:
        if isinstance(tagged, flac.FLAC):
            tagged.add_picture(picture)
        else:
            tagged.tags.append((_VORBIS_PICTURE, base64.b64encode(picture.write()).decode()))


def _fill_mp4(target: Any, tags: Tags) -> None:
    """FFmpeg has written the common text already."""
    if isinstance(tags.native, mp4.MP4Tags):
        target.update(tags.native)
    elif tags.pictures:
        png, jpeg = mp4.MP4Cover.FORMAT_PNG, mp4.MP4Cover.FORMAT_JPEG
        target["covr"] = [mp4.MP4Cover(art.data, png if art.mime == "image/png" else jpeg) for art in tags.pictures]
