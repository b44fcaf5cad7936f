"""The bytes of a MusicXML file as a tree of bounded size, with only the elements that bear on the sound."""

import io
import zipfile
import zlib
from xml.etree.ElementTree import Element, SubElement, TreeBuilder
from xml.parsers import expat

from sordino.rt.base.errors import Malformed
from sordino.rt.base.limits import MAX_BAR_ELEMENTS, MAX_MUSICXML_BYTES, MAX_MUSICXML_ELEMENTS, MAX_WRITTEN_NOTES

CONTAINER = "META-INF/container.xml"
MAX_DEPTH = 64
_MUSIC = "attributes note backup forward direction sound barline"
COSTLY = frozenset(f"{_MUSIC} measure part fermata tied metronome ending repeat".split())  # Each is slow to read.
# The children that each element keeps. Engraving is left out: it is most of a file, and most of what is wrong in one.
KEPT = {
    parent: frozenset(children.split())
    for parent, children in {
        "container": "rootfiles",
        "rootfiles": "rootfile",
        "score-partwise": "part-list part",
        "score-timewise": "part-list measure",
        "part-list": "score-part",
        "score-part": "part-name score-instrument midi-instrument",
        "score-instrument": "instrument-name",
        "midi-instrument": "midi-unpitched",
        "part": f"measure {_MUSIC}",
        "measure": f"part {_MUSIC}",
        "attributes": "divisions time transpose",
        "time": "beats beat-type",
        "transpose": "chromatic octave-change",
        "note": "grace cue chord pitch unpitched rest duration tie accidental instrument staff notations",
        "pitch": "step alter octave",
        "notations": "fermata tied",
        "backup": "duration",
        "forward": "duration",
        "direction": "direction-type sound",
        "direction-type": "words segno coda metronome",
        "metronome": "beat-unit beat-unit-dot per-minute",
        "barline": "bar-style repeat ending segno coda",
    }.items()
}


def partwise_tree(data: bytes) -> Element:
    """Return the score in plain or compressed MusicXML, as parts that hold measures."""
    if not data:
        raise Malformed("is empty")
    root = _parse(_unpacked(data) if data.startswith(b"PK") else data)
    if root.tag == "opus":
        raise Malformed("is an opus, which only lists other files")
    if root.tag not in ("score-partwise", "score-timewise"):
        raise Malformed("is XML, but not a MusicXML score")
    parts: dict[str, Element] = {}
    for measure in root.findall("measure"):
        for music in measure.iterfind("part"):
            if (name := music.get("id", "")) not in parts:
                parts[name] = SubElement(root, "part", id=name)
            SubElement(parts[name], "measure", measure.attrib).extend(music)
    return root


def _unpacked(data: bytes) -> bytes:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if CONTAINER not in archive.namelist():
                raise Malformed("is a ZIP archive, but not compressed MusicXML")
            listed = _parse(_member(archive, CONTAINER)).find("rootfiles/rootfile")
            return _member(archive, "" if listed is None else listed.get("full-path", ""))
    except KeyError:
        raise Malformed("is damaged: the archive lacks the score that it lists") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, OverflowError, RuntimeError, ValueError):
        raise Malformed("is a damaged or encrypted archive") from None


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # Only these unpack in bounded steps.
        raise Malformed("is not compressed with DEFLATE, as MusicXML must be")
    if member.file_size > MAX_MUSICXML_BYTES:
        raise Malformed(f"unpacks to over {MAX_MUSICXML_BYTES >> 20} MiB")
    with archive.open(member) as file:
        return file.read(member.file_size)


def _parse(data: bytes) -> Element:
    """Expat fetches nothing by itself, so the DTD that a score names is never read."""
    parser, builder = expat.ParserCreate(), _Pruner()
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = _refuse_definitions
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.text
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        raise Malformed(f"is not well-formed XML ({error})") from None
    except (LookupError, ValueError):
        raise Malformed("is in an encoding other than UTF-8, UTF-16 or one of single bytes") from None
    return builder.tree.close()


def _refuse_definitions(name: str, system_id: str | None, public_id: str | None, has_definitions: int) -> None:
    if has_definitions:
        raise Malformed("defines XML entities or attributes of its own, which a score does not need")


class _Pruner:
    def __init__(self) -> None:
        self.tree = TreeBuilder()
        self._open: list[str] = []  # An element that is left out stands here as "".
        self._elements = self._notes = 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        is_kept = not self._open or tag in KEPT.get(self._open[-1], ())
        self._open.append(tag if is_kept else "")
        self._elements += 1
        self._notes += tag in COSTLY
        if len(self._open) > MAX_DEPTH:
            raise Malformed(f"nests XML elements over {MAX_DEPTH} deep")
        if self._elements > MAX_MUSICXML_ELEMENTS:
            raise Malformed(f"has more than {MAX_MUSICXML_ELEMENTS} XML elements")
        if self._notes > MAX_WRITTEN_NOTES:
            raise Malformed(f"has more than {MAX_WRITTEN_NOTES} notes, rests, bars and signs")
        if is_kept:
            self.tree.start(tag, attributes)

    def end(self, tag: str) -> None:
        if self._open.pop() and len(self.tree.end(tag)) > MAX_BAR_ELEMENTS and self._open[1:]:
            raise Malformed(f"has more than {MAX_BAR_ELEMENTS} elements in one bar")

    def text(self, text: str) -> None:
        if self._open[-1] and self._open[-1] not in KEPT:
            self.tree.data(text)
