"""MIDI files made byte by byte, and scores made note by note."""

import struct

import numpy as np

from sordino.rt.music.score import BEND, NOTE, Score

DIVISION = 500  # At the default tempo, a tick is a millisecond.


def number(value):
    groups = [value >> shift & 0x7F for shift in (21, 14, 7) if value >> shift]
    return bytes([*(group | 0x80 for group in groups), value & 0x7F])


def chunk(name, body):
    return name + struct.pack(">I", len(body)) + body


def track(*events, name=None, end=True):
    """Each event is a tick and then its bytes, in hexadecimal."""
    body, now = b"" if name is None else b"\0\xff\x03" + number(len(name)) + name, 0
    for tick, message in events:
        body, now = body + number(tick - now) + bytes.fromhex(message), tick
    return chunk(b"MTrk", body + (b"\0\xff\x2f\0" if end else b""))


def midi(*tracks, format=1, division=DIVISION):
    return chunk(b"MThd", struct.pack(">HHh", format, len(tracks), division)) + b"".join(tracks)


def score_of(*notes, bends=(), parts=("violin", "cello"), **bars):
    """Each note is its start, end, part and pitch, and then True for a drum."""
    rows = [(start_s, end_s, part, pitch, 100, bool(drum)) for start_s, end_s, part, pitch, *drum in notes]
    return Score(parts, np.array(rows, NOTE), np.array(list(bends), BEND), **bars)


def spans_ms(score):
    return [
        (round(1000 * start_s), round(1000 * end_s), part, pitch) for start_s, end_s, part, pitch, *_ in score.notes
    ]


def logged(log):
    """Return a log's events as frame, status, part, pitch and value."""
    count = log.written
    rows = zip(log.frames[:count].tolist(), log.messages[:count].tolist(), strict=True)
    return [(frame, m & 0xFF, m >> 48, m >> 8 & 0xFF, ((m >> 16) + 2**31) % 2**32 - 2**31) for frame, m in rows]
