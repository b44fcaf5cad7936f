"""What each part plays in each printed bar, as music21 reads it."""

import itertools
import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from music21.musicxml.xmlToM21 import MeasureParser, PartParser

from sordino.kernels.units import PITCHES
from sordino.rt.base.errors import Malformed

SNARE_DRUM = 38  # For percussion that names no General MIDI key.
ALL_STAVES = ""


class Written(NamedTuple):
    start: float  # In quarter notes from the bar line, as is `end`.
    end: float
    part: int
    pitch: float  # As it sounds, with any microtone.
    is_drum: bool
    is_tied: bool  # To the next note.
    graces: int  # For a grace note, how many are left before the main note, itself included.


@dataclass
class Bar:
    """All parts together. Places and lengths are in quarter notes."""

    notes: list[Written] = field(default_factory=list)
    fermatas: set[float] = field(default_factory=set)
    tempos_bpm: dict[float, float] = field(default_factory=dict)  # From a place on, in quarter notes a minute.
    played: float = 0.0  # The length of the longest part that has notes.
    rested: float = 0.0
    metre: float = 0.0
    is_filled: bool = False  # Whether some part is exactly as long as the metre.

    @property
    def quarters(self) -> float:
        """Programs write a whole bar's rest even in a pick-up, and a semibreve's in any metre, so notes count first."""
        quarters = self.played or self.rested or self.metre
        if self.is_filled and quarters > self.metre:
            return max([self.metre, *(note.end for note in self.notes)])
        return quarters


def read_part(measures: Sequence[Element], listing: Element, part: int, bars: Sequence[Bar]) -> None:
    """Add a part to `bars`. They are parsed one by one, since music21's whole scores take more than linear time."""
    reader = _PartReader(listing, part)
    for measure, bar in zip(measures, bars, strict=False):
        try:
            with warnings.catch_warnings(action="ignore"):
                reader.read(measure, bar)
        except Exception as error:  # music21 lets through whatever a bad value raises.
            cause = " ".join(str(error).split())[:80]
            raise Malformed(
                f"is damaged in bar {measure.get('number', '')[:9]!r} of part {part + 1} ({cause})"
            ) from None


class _MeasureParser(MeasureParser):
    """Remembers where each note came from, since music21 drops its instrument and whether it is a cue."""

    elements: dict[int, Element]

    def xmlToSimpleNote(self, mxNote: Element, freeSpanners: bool = True) -> Any:
        note = super().xmlToSimpleNote(mxNote, freeSpanners)
        self.elements[id(note)] = mxNote
        return note


class _PartReader:
    def __init__(self, listing: Element, part: int) -> None:
        self._part, self._parser = part, PartParser()
        self._parser.lastDivisions = 1
        self._metre = 4.0
        self._semitones = {ALL_STAVES: 0.0}  # By the staff's number.
        self._drum_keys = {each.get("id"): each.findtext("midi-unpitched") for each in listing.iter("midi-instrument")}

    def read(self, measure: Element, bar: Bar) -> None:
        semitones = self._prepare(measure)
        parser = _MeasureParser(measure, parent=self._parser)
        parser.elements = {}
        parser.parse()  # type: ignore[no-untyped-call]
        count = len(bar.notes)
        chords = list(parser.stream.notesAndRests)
        for chord, graces in zip(chords, _graces_left(chords), strict=True):
            start = float(chord.offset)
            if any("Fermata" in expression.classes for expression in chord.expressions):
                bar.fermatas.add(start)
            for note in getattr(chord, "notes", [chord]):
                if note.isRest or (element := parser.elements[id(note)]).find("cue") is not None:
                    continue
                is_drum = element.find("unpitched") is not None
                pitch = self._drum_key(element) if is_drum else note.pitch.ps + semitones[element]
                if not 0 <= round(pitch) < PITCHES:
                    raise ValueError("a note is out of MIDI's range")
                is_tied = element.find(".//*[@type='start']") is not None  # Of <tie> or <tied>: some write only one.
                end = start + float(note.quarterLength)
                if end > start or graces:
                    bar.notes.append(Written(start, end, self._part, pitch, is_drum, is_tied, graces))
        for mark in parser.stream.getElementsByClass("MetronomeMark"):
            if (mark.number or mark.numberSounding) and 0 < (bpm := mark.getQuarterBPM()) < math.inf:
                bar.tempos_bpm.setdefault(float(mark.offset), bpm)
        quarters = float(max(parser.stream.highestTime, parser.offsetMeasureNote))
        if len(bar.notes) > count:
            bar.played = max(bar.played, quarters)
        bar.is_filled |= math.isclose(quarters, self._metre)
        bar.rested, bar.metre = max(bar.rested, quarters), max(bar.metre, self._metre)

    def _prepare(self, measure: Element) -> dict[Element, float]:
        """Return the transposition of each note, and leave in `measure` what music21 is to read."""
        semitones, kept = {}, list[Element]()
        chord_end = 0  # After the latest note.
        for element in measure:
            for amount in (*element.iter("duration"), *element.iter("divisions")):
                if not (0 < (size := float(amount.text or "")) < math.inf or (size, amount.tag) == (0, "duration")):
                    raise ValueError(f"the {amount.tag} is {amount.text}")
            if element.tag == "note":
                if element.find("duration") is None and element.find("grace") is None:
                    raise ValueError("a note has no duration")
                staff = element.findtext("staff", "1").strip()
                element.attrib, semitones[element] = {}, self._semitones.get(staff, self._semitones[ALL_STAVES])
                element[:] = [child for child in element if child.tag != "staff"]
                if element.find("pitch/alter") is not None:  # Only without it does the printed sign count.
                    element[:] = [child for child in element if child.tag != "accidental"]
            elif element.tag == "attributes":
                self._take_attributes(element)
            elif element.tag == "direction":
                element = _tempo_of(element)
            if element.tag != "barline":  # music21 would end a chord at a direction between its notes.
                place = chord_end if chord_end and element.find("chord") is not None else len(kept)
                kept.insert(place, element)
                chord_end = place + 1 if element.tag == "note" else chord_end
        measure[:] = kept
        return semitones

    def _take_attributes(self, attributes: Element) -> None:
        for shift in attributes.iterfind("transpose"):
            semitones = float(shift.findtext("chromatic") or 0) + 12 * int(shift.findtext("octave-change") or 0)
            staff = shift.get("number", ALL_STAVES)
            self._semitones = (self._semitones if staff else {}) | {staff: semitones}
        for time in attributes.iterfind("time"):
            pairs = zip(time.iterfind("beats"), time.iterfind("beat-type"), strict=False)
            quarters = (
                4 * sum(map(float, str(beats.text).split("+"))) / float(str(unit.text)) for beats, unit in pairs
            )
            self._metre = sum(quarters) or self._metre
        attributes[:] = attributes.findall("divisions")

    def _drum_key(self, note: Element) -> int:
        named = note.find("instrument")
        key = next(iter(self._drum_keys.values()), None) if named is None else self._drum_keys.get(named.get("id"))
        return max(int(key) - 1, 0) if key else SNARE_DRUM


def _tempo_of(direction: Element) -> Element:
    """Return the tempo that is to sound, or else a direction with only its metronome mark, if that is a number."""
    if (sound := direction.find("sound[@tempo]")) is not None:
        return sound
    for kind in direction.iterfind("direction-type"):
        kind[:] = kind.findall("metronome[per-minute]")
    return direction


def _graces_left(chords: Sequence[Any]) -> Iterator[int]:
    for (is_grace, _), run in itertools.groupby(chords, lambda chord: (chord.duration.isGrace, chord.offset)):
        count = len(list(run))
        yield from range(count, 0, -1) if is_grace else [0] * count
