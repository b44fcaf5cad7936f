"""MIDI files as scores."""

import math
import os
from operator import itemgetter
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sordino.rt.base.errors import SordinoError
from sordino.rt.base.limits import MAX_BARS, MAX_MIDI_BYTES, MAX_PARTS, MAX_SCORE_S
from sordino.rt.io.midi.note_pairing import pair_notes
from sordino.rt.io.midi.smf import Malformed, MidiFile, Track, parse
from sordino.rt.music.midi_interpreter import NO_PART
from sordino.rt.music.part_names import safe_part_names
from sordino.rt.music.score import Score

DEFAULT_TEMPO_US = 500_000
DEFAULT_BAR_QUARTERS = 4.0
DROP_FRAME, DROP_FRAME_HZ = 29, 30_000 / 1001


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
    notes, bends = pair_notes(rows[:, 1:], times_s)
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


class TempoMap:
    """The tempos and metres of all tracks. In a file that counts SMPTE frames, they only place the bars."""

    def __init__(self, file: MidiFile) -> None:
        tempos = sorted((tempo for track in file.tracks for tempo in track.tempos_us), key=itemgetter(0))
        self._ticks, tempos_us = np.array([(0, DEFAULT_TEMPO_US), *tempos], float).T
        if file.division > 0:
            self._tick_s = tempos_us / 1e6 / file.division
        else:
            frames, ticks_per_frame = -(file.division >> 8), file.division & 0xFF
            frame_hz = DROP_FRAME_HZ if frames == DROP_FRAME else frames
            self._tick_s = np.full(len(tempos_us), 1 / (frame_hz * ticks_per_frame))
        self._tick_quarters = self._tick_s / (tempos_us / 1e6)
        metres = sorted((metre for track in file.tracks for metre in track.bar_quarters), key=itemgetter(0))
        self._metres = dict([(0, DEFAULT_BAR_QUARTERS), *metres])

    def seconds(self, ticks: ArrayLike) -> NDArray[np.float64]:
        return _integral(self._ticks, self._tick_s, ticks)

    def bar_starts_s(self, end_s: float) -> NDArray[np.float64]:
        """Return when the bars before `end_s` start. A time signature starts a new one."""
        starts_s = self.seconds(self._ticks)
        end = float(_integral(starts_s, self._tick_quarters / self._tick_s, end_s))
        changes = np.minimum(self._quarters(list(self._metres)), end).tolist()
        bars = [0.0]
        for first, last, quarters in zip(changes, [*changes[1:], end], self._metres.values(), strict=True):
            count = math.ceil(round((last - first) / quarters, 6))
            if len(bars) + count > MAX_BARS + 1:
                raise Malformed(f"has more than {MAX_BARS} bars")
            bars += (first + quarters * bar for bar in range(count))
        # By way of whole ticks, so that a note on a bar line has exactly the bar's time.
        return self.seconds(np.rint(_integral(self._quarters(self._ticks), 1 / self._tick_quarters, bars[1:] or bars)))

    def _quarters(self, ticks: ArrayLike) -> NDArray[np.float64]:
        return _integral(self._ticks, self._tick_quarters, ticks)


def _integral(edges: NDArray[np.float64], slopes: NDArray[np.float64], points: ArrayLike) -> NDArray[np.float64]:
    """Integrate, from 0 to each of `points`, the step function that takes each slope from its edge on."""
    at_edges = np.concatenate([[0], np.cumsum(np.diff(edges) * slopes[:-1])])
    steps = np.searchsorted(edges, np.asarray(points), "right") - 1
    return np.asarray(at_edges[steps] + (np.asarray(points) - edges[steps]) * slopes[steps])
