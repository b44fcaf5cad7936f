"""MIDI files as scores."""

import os
from pathlib import Path

import numpy as np

from sordino.rt.base.errors import SordinoError
from sordino.rt.base.limits import MAX_MIDI_BYTES, MAX_PARTS, MAX_SCORE_S
from sordino.rt.io.midi.note_pairing import play_through
from sordino.rt.io.midi.smf import Malformed, MidiFile, Track, parse
from sordino.rt.io.midi.timing import TempoMap
from sordino.rt.music.midi_interpreter import NO_PART
from sordino.rt.music.part_names import safe_part_names
from sordino.rt.music.score import Score


def read_score(path: str | os.PathLike[str]) -> Score:
    """Return what a player would play from a MIDI file, or raise `SordinoError` with the cause.

    Each track with notes is a part. If only one track has notes, each of its channels is.
    """
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_MIDI_BYTES + 1)
    except OSError as error:
        raise SordinoError(f"{path}: cannot be read ({error.strerror}); name a MIDI file") from error
    try:
        if len(data) > MAX_MIDI_BYTES:
            raise Malformed(f"is over {MAX_MIDI_BYTES >> 20} MiB, too large for a MIDI file")
        return _score_of(parse(data))
    except Malformed as cause:
        raise SordinoError(f"{path}: {cause}; name another MIDI file, or export this one again") from None


def _score_of(file: MidiFile) -> Score:
    names, parts = _find_parts(file.tracks)
    rows = np.array(
        [
            (*message, parts.get((number, message.channel), NO_PART))
            for number, track in enumerate(file.tracks, 1)
            for message in track.messages
        ],
        np.int64,
    )
    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    tempo_map = TempoMap(file)
    times_s = tempo_map.seconds(np.append(rows[:, 0], max(track.end_tick for track in file.tracks)))
    notes, bends = play_through(rows[:, 1:], times_s)
    end_s = notes["end_s"].max(initial=0)
    if not len(notes):
        raise Malformed("has no notes within MIDI's range")
    if end_s > MAX_SCORE_S:
        raise Malformed(f"lasts more than {MAX_SCORE_S // 3600} hours")
    return Score(safe_part_names(names), notes, bends, tempo_map.bar_starts_s(end_s), track_names=tuple(names))


def _find_parts(tracks: list[Track]) -> tuple[list[str], dict[tuple[int, int], int]]:
    """Return the parts' names, and the part of each track number and channel that has notes."""
    playing = {number: track for number, track in enumerate(tracks, 1) if track.note_channels}
    lanes = [(number, channel) for number, track in playing.items() for channel in sorted(track.note_channels)]
    if not lanes:
        raise Malformed("has no notes")
    if len(playing) == 1 and len(lanes) > 1:
        names = [f"channel_{channel + 1}" for _, channel in lanes]
        parts = {lane: part for part, lane in enumerate(lanes)}
    else:
        names = [track.name for track in playing.values()]
        track_parts = {number: part for part, number in enumerate(playing)}
        parts = {(number, channel): track_parts[number] for number, channel in lanes}
    if len(names) > MAX_PARTS:
        raise Malformed(f"has {len(names)} parts, and the limit is {MAX_PARTS}")
    return names, parts
