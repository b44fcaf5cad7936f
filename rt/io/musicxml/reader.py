"""MusicXML files as scores: their printed bars are laid out in time, in the order in which they are played."""

import functools
from collections.abc import Sequence
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from sordino.rt.base.errors import Malformed
from sordino.rt.base.limits import MAX_NOTE_EVENTS, MAX_PARTS, MAX_SCORE_S
from sordino.rt.io.musicxml.document import partwise_tree
from sordino.rt.io.musicxml.signs import signs_of
from sordino.rt.music.part_names import safe_part_names
from sordino.rt.music.repeats import played_order
from sordino.rt.music.score import BEND, DRUM_S, NOTE, Score, key_of

DEFAULT_BPM = 120.0
VELOCITY = 80
GRACE_S = 0.06
DIGITS = 6  # Times are rounded to microseconds, so that those that are written alike are equal.
TOUCHING_S = 1e-5
PLACEHOLDER = "MusicXML Part"  # Finale's name for a staff that has none.
TIMED = np.dtype([*NOTE.descr, ("cents", "i8"), ("is_tied", "?")])


def score_of(data: bytes) -> Score:
    """Return the score in plain or compressed MusicXML, or raise `Malformed`."""
    root = partwise_tree(data)
    listings = {listing.get("id"): listing for listing in root.iterfind("part-list/score-part")}
    if len(listings) == 1:
        listings[None] = next(iter(listings.values()))  # A lone part may lack its id.
    parts = [(part.findall("measure"), listings.get(part.get("id"), Element(""))) for part in root.iterfind("part")]
    if not any(measures for measures, _ in parts):
        raise Malformed("has no notes")
    if len(parts) > MAX_PARTS:
        raise Malformed(f"has {len(parts)} parts, and the limit is {MAX_PARTS}")
    signs = signs_of([measures for measures, _ in parts])
    order = played_order(signs)
    notes, fermatas_s, lengths_s = _printed_bars(parts, len(signs))
    if sum(len(notes[bar]) + len(fermatas_s[bar]) for bar in order) > MAX_NOTE_EVENTS // 2:
        raise Malformed(f"has more than {MAX_NOTE_EVENTS // 2} notes with its repeats")
    lines_s = np.cumsum([0.0, *(lengths_s[bar] for bar in order)])
    played = np.concatenate([notes[bar] for bar in order])
    if not len(played):
        raise Malformed("has no notes")
    if not lines_s[-1] <= MAX_SCORE_S:
        raise Malformed(f"lasts more than {MAX_SCORE_S // 3600} hours")
    bar_of_note = np.repeat(np.arange(len(order)), [len(notes[bar]) for bar in order])
    lines_s -= min((played["start_s"] + lines_s[bar_of_note]).min(), 0)  # Makes room for opening grace notes.
    for name in ("start_s", "end_s"):
        played[name] = (played[name] + lines_s[bar_of_note]).round(DIGITS)
    held_s = np.concatenate([fermatas_s[bar] + line_s for bar, line_s in zip(order, lines_s, strict=False)])
    lines_s[0] = 0
    sounding, played["part"] = np.unique(played["part"], return_inverse=True)
    names = tuple(_name_of(parts[part][1]) for part in sounding)
    score_notes, bends = _notes_and_bends(_joined(played))
    onsets_s = score_notes["start_s"]
    last_onsets = np.searchsorted(onsets_s, held_s + TOUCHING_S) - 1  # A fermata can be on a rest, or after a tie.
    return Score(
        safe_part_names(name.replace("♭", "b").replace("♯", "#") for name in names),
        score_notes,
        bends,
        bar_starts_s=lines_s[:-1].round(DIGITS),
        bar_numbers=np.array([signs[bar].number for bar in order], np.int64),
        printed_bars=np.array(order, np.int64),
        fermatas_s=np.unique(onsets_s[last_onsets[last_onsets >= 0]]),
        track_names=names,
    )


def _name_of(listing: Element) -> str:
    names = (" ".join(listing.findtext(path, "").split()) for path in ("part-name", "*/instrument-name"))
    return next((name for name in names if name not in ("", PLACEHOLDER)), "")


def _printed_bars(
    parts: Sequence[tuple[list[Element], Element]], count: int
) -> tuple[list[NDArray[np.void]], list[NDArray[np.float64]], list[float]]:
    """Return the notes, the fermatas and the length of each bar, in seconds from its bar line."""
    from sordino.rt.io.musicxml.bars import Bar, read_part  # music21 is slow to import, so refusals come first.

    bars = [Bar() for _ in range(count)]
    for part, (measures, listing) in enumerate(parts):
        read_part(measures, listing, part, bars)
    notes, fermatas_s, lengths_s, bpm = [], [], [], DEFAULT_BPM
    for bar in bars:
        tempos_bpm = sorted(({0.0: bpm} | bar.tempos_bpm).items())
        places, bpm = np.array([*(place for place, _ in tempos_bpm), bar.quarters]), tempos_bpm[-1][1]
        places = places.clip(0, bar.quarters)
        with np.errstate(all="ignore"):
            times_s = np.cumsum([0, *(np.diff(places) * 60 / [tempo for _, tempo in tempos_bpm])])
        if not times_s[-1] <= MAX_SCORE_S:
            raise Malformed(f"lasts more than {MAX_SCORE_S // 3600} hours")
        seconds = functools.partial(np.interp, xp=places, fp=times_s)
        starts, ends, part_of, pitches, are_drums, are_tied, graces = np.array(bar.notes).reshape(-1, 7).T
        rows = np.zeros(len(starts), TIMED)
        rows["start_s"] = seconds(starts) - GRACE_S * graces
        rows["end_s"] = seconds(ends) - GRACE_S * np.maximum(graces - 1, 0)
        rows["part"], rows["pitch"], rows["cents"] = (
            part_of,
            pitches.round(),
            (100 * (pitches - pitches.round())).round(),
        )
        rows["velocity"], rows["is_drum"], rows["is_tied"] = VELOCITY, are_drums, are_tied
        notes.append(rows)
        fermatas_s.append(np.asarray(seconds(sorted(bar.fermatas))))
        lengths_s.append(float(times_s[-1]))
    return notes, fermatas_s, lengths_s


def _joined(notes: NDArray[np.void]) -> NDArray[np.void]:
    """Join ties, and unisons within a part. A pitch that is struck again while it sounds ends the earlier note."""
    keys = 2 * key_of(notes) + notes["is_drum"]
    order = np.lexsort((notes["start_s"], keys))
    notes, keys = notes[order], keys[order]
    starts_s, ends_s = notes["start_s"].tolist(), notes["end_s"].tolist()
    kept: list[int] = []
    last_key, tie_s = -1, -1.0
    for index, (key, is_tied) in enumerate(zip(keys.tolist(), notes["is_tied"].tolist(), strict=True)):
        start_s, end_s = starts_s[index], ends_s[index]
        if key != last_key:
            kept.append(index)
            last_key, tie_s = key, -1.0
        elif min(abs(start_s - tie_s), start_s - starts_s[kept[-1]]) < TOUCHING_S or start_s == starts_s[index - 1]:
            ends_s[kept[-1]] = max(ends_s[kept[-1]], end_s)
        else:
            ends_s[index], ends_s[kept[-1]] = max(end_s, ends_s[kept[-1]]), min(start_s, ends_s[kept[-1]])
            kept.append(index)
        if is_tied:
            tie_s = end_s
    notes["end_s"] = np.where(notes["is_drum"], notes["start_s"] + DRUM_S, ends_s)
    return notes[kept]


def _notes_and_bends(timed: NDArray[np.void]) -> tuple[NDArray[np.void], NDArray[np.void]]:
    timed = timed[np.lexsort((key_of(timed), timed["start_s"]))]
    bends = timed[timed["cents"] != 0][["start_s", "part", "pitch", "cents"]]
    return timed[list(NOTE.names or ())].astype(NOTE), bends.astype(BEND)
