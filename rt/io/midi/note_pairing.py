"""Runs a file's messages through the interpreter, and pairs the note events that come out into notes."""

import numpy as np
from numpy.typing import NDArray

from sordino.kernels.jit import Arena, Doubles, Ints, Struct
from sordino.rt.base.limits import MAX_NOTE_EVENTS
from sordino.rt.compiled.native import laid_out, load_methods
from sordino.rt.contract.events import DRUM_HIT, NOTE_BEND, NOTE_END, NOTE_START
from sordino.rt.contract.midi import PORT_CHANNELS
from sordino.rt.io.midi.smf import PORTS, Malformed
from sordino.rt.music.midi_interpreter import MOST_RESULTS, Interpreter
from sordino.rt.music.score import BEND, NOTE, key_of

EVENT = np.dtype([(name, "i8") for name in ("message", "status", "part", "pitch", "value")])
EVENT_WORDS = EVENT.itemsize // 8
MESSAGE_WORDS = 5  # The kind, the channel, two values and the part.
DRUM_S = 0.1  # A hit has no end of its own.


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
