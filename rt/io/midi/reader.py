"""MIDI files as scores: their messages run through the interpreter, whose note events are paired into notes."""

import codecs
import math
import os
from operator import itemgetter
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sordino.kernels.jit import Arena, Doubles, Ints, Struct
from sordino.rt.base.errors import Malformed, SordinoError
from sordino.rt.base.limits import MAX_BARS, MAX_MIDI_BYTES, MAX_MUSICXML_BYTES, MAX_NOTE_EVENTS, MAX_PARTS, MAX_SCORE_S
from sordino.rt.compiled.native import laid_out, load_methods
from sordino.rt.contract.events import DRUM_HIT, NOTE_BEND, NOTE_END, NOTE_START
from sordino.rt.contract.midi import PORT_CHANNELS
from sordino.rt.io.midi.smf import PORTS, MidiFile, Track, parse
from sordino.rt.music.instruments import DRUMS, PROGRAM_NAMES
from sordino.rt.music.midi_interpreter import MOST_RESULTS, NO_PART, Interpreter
from sordino.rt.music.part_names import safe_part_names
from sordino.rt.music.score import BEND, DRUM_S, NOTE, Score, key_of

DEFAULT_TEMPO_US = 500_000
DEFAULT_BAR_QUARTERS = 4.0
DROP_FRAME, DROP_FRAME_HZ = 29, 30_000 / 1001

EVENT = np.dtype([(name, "i8") for name in ("message", "status", "part", "pitch", "value")])
EVENT_WORDS = EVENT.itemsize // 8
MESSAGE_WORDS = 5  # The kind, the channel, two values and the part.
MUSICXML_SUFFIXES = ".musicxml", ".mxl", ".xml"
MUSICXML_STARTS = b"PK", b"<", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE


def read_score(path: str | os.PathLike[str]) -> Score:
    """Return what a player would play from a MIDI or MusicXML file, or raise `SordinoError` with the cause.

    Each MIDI track with notes is a part. If only one track has notes, each of its channels is.
    """
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_MUSICXML_BYTES + 1)
    except OSError as error:
        raise SordinoError(f"{path}: cannot be read ({error.strerror}); name a MIDI file or a score") from error
    is_musicxml = data.startswith(MUSICXML_STARTS) or (
        Path(path).suffix.lower() in MUSICXML_SUFFIXES and data[:4] not in (b"MThd", b"RIFF")
    )
    kind, most_bytes = ("MusicXML", MAX_MUSICXML_BYTES) if is_musicxml else ("MIDI", MAX_MIDI_BYTES)
    try:
        if len(data) > most_bytes:
            raise Malformed(f"is over {most_bytes >> 20} MiB, too large for a {kind} file")
        if is_musicxml:
            from sordino.rt.io.musicxml.reader import score_of

            return score_of(data)
        return _score_of(parse(data))
    except Malformed as cause:
        raise SordinoError(f"{path}: {cause}; name another {kind} file, or export this one again") from None


def _score_of(file: MidiFile) -> Score:
    names, parts = _find_parts(file.tracks)
    instruments = _instruments(file.tracks, parts)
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
    pitched = np.bincount(notes["part"][~notes["is_drum"]], minlength=len(names))
    unnamed = [instruments[part] if count else DRUMS for part, count in enumerate(pitched)]
    stems = safe_part_names(names, fallbacks=unnamed)
    return Score(stems, notes, bends, tempo_map.bar_starts_s(end_s), track_names=tuple(names))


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


def _instruments(tracks: list[Track], parts: dict[tuple[int, int], int]) -> dict[int, str]:
    """Return the instrument of each part's lowest channel, or "". Another track may be the one that chooses it."""
    programs = {channel: program for track in reversed(tracks) for channel, program in track.programs.items()}
    instruments: dict[int, str] = {}
    for (number, channel), part in parts.items():
        program = tracks[number - 1].programs.get(channel, programs.get(channel))
        instruments.setdefault(part, "" if program is None else PROGRAM_NAMES[program])
    return instruments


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


class InterpreterRun(Struct):
    interpreter: Interpreter
    times_s: Doubles  # Of each message, and then of the end of the file.
    messages: Ints
    events: Ints

    def layout(self, arena: Arena) -> None:
        self.interpreter.layout(arena, PORTS * PORT_CHANNELS)

    def run(self) -> int:
        """Fill `events` and return their count, which passes MAX_NOTE_EVENTS if they were too many."""
        interpreter, results, count = self.interpreter, self.interpreter.results, 0
        interpreter.init()
        for index, time_s in enumerate(self.times_s):
            message = self.messages[MESSAGE_WORDS * index :]
            if len(message):
                interpreter.take(time_s, message[0], message[1], message[2], message[3], message[4])
            else:
                interpreter.end_all()
            for result in range(results.count):
                event = self.events[EVENT_WORDS * count :]
                event[0], event[1], event[2] = index, results.statuses[result], results.parts[result]
                event[3], event[4] = results.pitches[result], results.values[result]
                count += 1
            if count > MAX_NOTE_EVENTS:
                break
        return count


def pair_notes(messages: NDArray[np.int64], times_s: NDArray[np.float64]) -> tuple[NDArray[np.void], ...]:
    """Return the notes and bends of `messages`, a row each. `times_s` has one more entry: the file's end."""
    events = _interpret(messages, times_s)
    hits, events = events[events["status"] == DRUM_HIT], events[events["status"] != DRUM_HIT]
    events = events[np.argsort(key_of(events), kind="stable")]  # Now each note is a start, its bends and an end.
    is_start, is_bend = events["status"] == NOTE_START, events["status"] == NOTE_BEND
    ends_s = times_s[events["message"][events["status"] == NOTE_END]]

    starts = np.concatenate([events[is_start], hits])
    notes = np.zeros(len(starts), NOTE)
    notes["start_s"], notes["is_drum"] = times_s[starts["message"]], starts["status"] == DRUM_HIT
    notes["end_s"] = np.concatenate([ends_s, times_s[hits["message"]] + DRUM_S])
    notes["part"], notes["pitch"], notes["velocity"] = starts["part"], starts["pitch"], starts["value"]

    # A bend at its note's very end would seem to belong to the next note of that pitch.
    moves = events[is_bend]
    moves = moves[times_s[moves["message"]] < ends_s[np.cumsum(is_start)[is_bend] - 1]]
    bends = np.zeros(len(moves), BEND)
    bends["time_s"] = times_s[moves["message"]]
    bends["part"], bends["pitch"], bends["cents"] = moves["part"], moves["pitch"], moves["value"]
    return notes[np.lexsort((key_of(notes), notes["start_s"]))], bends[np.argsort(bends["time_s"], kind="stable")]


def _interpret(messages: NDArray[np.int64], times_s: NDArray[np.float64]) -> NDArray[np.void]:
    functions = load_methods(InterpreterRun, ["layout", "run"]).functions
    run = laid_out(InterpreterRun(), functions["layout"])
    events = np.empty(MAX_NOTE_EVENTS + MOST_RESULTS, EVENT)  # Only the pages that get filled take memory.
    run.times_s, run.messages, run.events = times_s, messages.ravel(), events.view(np.int64)
    count = functions["run"](run.address)
    if count > MAX_NOTE_EVENTS:
        raise Malformed(f"has more than {MAX_NOTE_EVENTS} starts, ends and bends of notes")
    return events[:count]
