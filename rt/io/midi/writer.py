"""Scores as MIDI files."""

import contextlib
import io
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sordino.rt.base.atomic import PIPE, is_special, whole_or_nothing, writing
from sordino.rt.base.errors import UsageError
from sordino.rt.contract.midi import CONTROL_VALUES, DRUM_CHANNEL, PORT_CHANNELS, SUSTAIN
from sordino.rt.music.performance import Performance
from sordino.rt.music.score import Score

QUARTER_S = 0.5
FINEST_DIVISION, COARSEST_DIVISION = 10_000, 1_000  # Ticks of 0.05 ms and of 0.5 ms.
MOST_TICKS = 9_000_000  # pretty_midi takes a file of ten million for damaged.
PITCHED_CHANNELS = [channel for channel in range(PORT_CHANNELS) if channel != DRUM_CHANNEL]


def check_midi_name(path: Path) -> None:
    if not (path.suffix.lower() in (".mid", ".midi") or is_special(path)):
        raise UsageError(f"{path}: only .mid can be written here; end its name so")


def write_score(score: Score, path: str | os.PathLike[str]) -> None:
    with whole_or_nothing(Path(path)) as partial:
        partial.write_bytes(score_bytes(score))


@contextlib.contextmanager
def score_output(path: Path) -> Iterator[Callable[[Score], None]]:
    """Refuse a bad name before the work, and yield what saves the score. `-` is a pipe."""
    if path == PIPE:
        if sys.stdout.isatty():
            raise UsageError("a MIDI file is not for the terminal; name a file, or pipe it to a program")
        yield _write_to_pipe
        return
    check_midi_name(path)
    with whole_or_nothing(path) as partial:
        yield lambda score: write_score(score, partial)


def _write_to_pipe(score: Score) -> None:
    with writing("standard output"):
        sys.stdout.buffer.write(score_bytes(score))
        sys.stdout.buffer.flush()


def score_bytes(score: Score) -> bytes:
    """Return each part's notes as a named track, at 120 beats a minute. Bends and bars are left out.

    A `Performance` also gets its pedal and wheel.
    Any reader gets every note back, in order: a note lasts a tick or more, and ends before its pitch is struck again.
    """
    import mido  # Late: few runs write MIDI.

    quarters = score.notes["end_s"].max(initial=QUARTER_S) / QUARTER_S
    division = int(np.clip(MOST_TICKS / quarters, COARSEST_DIVISION, FINEST_DIVISION))
    file, tick_hz = mido.MidiFile(ticks_per_beat=division, charset="utf-8"), division / QUARTER_S
    for part, name in enumerate(score.parts):
        channel = PITCHED_CHANNELS[part % len(PITCHED_CHANNELS)]
        track, now = file.add_track(name), 0
        notes = _events(score.notes[score.notes["part"] == part], channel, tick_hz)
        controls = _controls(score, part, channel, tick_hz) if isinstance(score, Performance) else []
        for tick, _, kind, values in sorted(notes + controls, key=lambda event: event[:2]):
            track.append(mido.Message(kind, **values, time=tick - now))
            now = tick
    file.tracks[0].insert(1, mido.MetaMessage("set_tempo", tempo=round(1e6 * QUARTER_S)))
    file.save(file=(content := io.BytesIO()))
    return content.getvalue()


def _events(notes: NDArray[np.void], part_channel: int, tick_hz: float) -> list[tuple[Any, ...]]:
    # Readers sort notes by time and then by pitch, so only a rising chord can share a tick and keep its order.
    nudges = np.cumsum(np.diff(notes["pitch"], prepend=-1) <= 0)
    starts = np.maximum.accumulate(np.rint(notes["start_s"].clip(0) * tick_hz).astype(int) - nudges) + nudges
    ends = np.maximum(np.rint(notes["end_s"] * tick_hz).astype(int), starts + 1)
    events, next_starts = [], dict[tuple[int, int], int]()
    for start, end, note in zip(starts[::-1].tolist(), ends[::-1].tolist(), notes[::-1], strict=True):
        key = int(note["pitch"]), DRUM_CHANNEL if note["is_drum"] else part_channel
        events.append((start, True, key, min(max(int(note["velocity"]), 1), 127)))
        events.append((min(end, next_starts.get(key, end)), False, key, 0))
        next_starts[key] = start
    return [
        (tick, 2 * is_on, "note_on" if is_on else "note_off", {"channel": channel, "note": pitch, "velocity": velocity})
        for tick, is_on, (pitch, channel), velocity in sorted(events)
    ]


def _controls(played: Performance, part: int, channel: int, tick_hz: float) -> list[tuple[Any, ...]]:
    """On one tick they come after the releases and before the strikes."""
    pedals = [
        (time_s, "control_change", {"control": SUSTAIN, "value": value})
        for start_s, end_s, _ in played.pedals[played.pedals["part"] == part].tolist()
        for time_s, value in ((start_s, CONTROL_VALUES - 1), (end_s, 0))
    ]
    turns = played.wheels[played.wheels["part"] == part].tolist()
    wheels = [(time_s, "pitchwheel", {"pitch": value}) for time_s, _, value in turns]
    return [(round(time_s * tick_hz), 1, kind, {"channel": channel, **rest}) for time_s, kind, rest in pedals + wheels]
