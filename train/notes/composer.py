"""Random music: enough harmony, doubling and rhythm that notes overlap as they do in real pieces."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from sordino.kernels.pitch.features import KEYS, LOWEST_KEY

CLIP_S = 6
SCALES = ((0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 11))


@dataclass
class Note:
    start_s: float
    end_s: float
    key: int
    velocity: float


class Harmony:
    """A scale, and a chord of it for each span of time."""

    def __init__(self, rng: Generator, span_s: float) -> None:
        self.rng, self.span_s = rng, span_s
        self.scale = (np.array(SCALES[rng.integers(2)]) + rng.integers(12)) % 12
        self.stray_share = rng.choice([0.02, 0.1, 0.6], p=[0.6, 0.28, 0.12])
        self.chords = [
            self.scale[(rng.integers(7) + 2 * np.arange(rng.choice([3, 3, 3, 4]))) % 7]
            for _ in range(int(CLIP_S / span_s) + 2)
        ]

    def key_near(self, key: float, time_s: float, *, passing: bool = False) -> int:
        if self.rng.random() < self.stray_share:
            return round(key)
        classes = self.scale if passing else self.chords[int(time_s / self.span_s + 1e-6)]
        distances = (classes - key + 6) % 12 - 6
        return round(key + float(distances[np.argmin(np.abs(distances))]))


def chorale(rng: Generator, ranges: list[tuple[float, float]]) -> list[list[Note]]:
    """Return a line for each range of pitches. They move mostly together and by step, and breathe together."""
    beat_s = rng.uniform(0.4, 1.1) if rng.random() < 0.75 else rng.uniform(0.18, 0.4)
    harmony, first_s, lines = Harmony(rng, beat_s), rng.uniform(0, 0.5), []
    breaths = rng.random(int(CLIP_S / beat_s) + 2) < 0.1
    for lowest, highest in ranges:
        key, time_s, notes = rng.uniform(lowest, highest), 0.0, []
        rest_share, gap_s, start_s = rng.choice([0, 0, 0.15]), rng.choice([0, 0, 0.02, 0.1]), first_s
        while time_s < CLIP_S:
            parts, beats = ((1, 1), (2, 1), (1, 2), (4, 1))[rng.choice(4, p=[0.6, 0.24, 0.13, 0.03])]
            for part in range(parts):
                wish = np.clip(key + rng.normal(0, 2.8), lowest, highest)
                key = harmony.key_near(wish, min(time_s, CLIP_S), passing=part > 0)
                time_s += beats * beat_s / parts
                next_s = first_s + time_s + rng.normal(0, 0.025)
                breath = part == parts - 1 and breaths[min(round(time_s / beat_s), len(breaths) - 1)]
                end_s = next_s - (0.4 * beat_s if breath else gap_s * rng.random())
                if rng.random() >= rest_share and end_s > start_s + 0.05:
                    notes.append(Note(start_s, end_s, int(key), float(np.clip(rng.normal(80, 12), 30, 127))))
                start_s = next_s
        lines.append(notes)
    return lines


def _figure(rng: Generator, harmony: Harmony, centre: float, pulse_s: float, loudness: float) -> list[Note]:
    """Return one hand's part: chords, a tune, a run, an arpeggio or a trill, at times in octaves."""
    style = rng.choice(["chords", "tune", "run", "arpeggio", "trill"], p=[0.36, 0.3, 0.12, 0.18, 0.04])
    pulses = {"chords": [1, 2, 2, 4, 4, 8], "tune": [1, 2, 2, 4]}.get(style, [1, 1, 2])
    usual, touch, in_octaves = rng.choice(pulses), rng.choice([0.4, 0.8, 1, 1.15]), rng.random() < 0.15
    key, direction, time_s, spread_s = centre, 1, 0.0, rng.choice([0.004, 0.01, 0.02])
    keys: list[int] = []
    notes = []
    while time_s < CLIP_S:
        length_s = pulse_s * (usual if rng.random() < 0.75 else rng.choice(pulses))
        if style == "trill" or rng.random() < 0.15 or direction * (key - centre) > 9:
            direction = -direction
        step = {"run": 1.8 * direction, "trill": 1.8 * direction, "arpeggio": 4.5 * direction}
        if not keys or rng.random() > (0.35 if style == "chords" else 0.08):  # Or else the same keys again.
            wish = key + step.get(style, rng.normal(0.3 * (centre - key), 3.5))
            key = harmony.key_near(wish, time_s, passing=style in ("run", "trill", "tune") and rng.random() < 0.8)
            others = rng.integers(1, 4) if style == "chords" else int(rng.random() < 0.1)
            keys = [key, *(harmony.key_near(key + rng.uniform(2, 13), time_s) for _ in range(others))]
            keys += [key + (12 if centre > 55 else -12)] * in_octaves
        accent = rng.normal(loudness, 6)
        for struck in set(keys) if rng.random() > 0.08 else ():
            start_s, velocity = time_s + rng.normal(0, spread_s), float(np.clip(rng.normal(accent, 7), 15, 127))
            notes.append(Note(start_s, start_s + max(length_s * touch * rng.uniform(0.8, 1.1), 0.05), struck, velocity))
        time_s += length_s
    return notes


def piano_piece(rng: Generator) -> list[Note]:
    """Return the notes of up to four figures. A note ends when its damper falls, or its key is struck again."""
    pulse_s = float(np.exp(rng.uniform(np.log(0.075), np.log(0.32))))
    harmony = Harmony(rng, pulse_s * rng.choice([4, 8]))
    centres = rng.normal([70, 47, 60, 80], [8, 7, 7, 11])[rng.permutation(4) if rng.random() < 0.25 else slice(4)]
    loudness, first_s, pedalled = rng.uniform(38, 95), rng.uniform(0, 0.5), rng.random() < 0.55
    notes = [
        note
        for centre in centres[: rng.choice([1, 2, 3, 4], p=[0.1, 0.45, 0.35, 0.1])]
        for note in _figure(rng, harmony, centre, pulse_s, rng.normal(loudness, 8))
        if 0 <= note.key - LOWEST_KEY < KEYS
    ]
    kept: list[Note] = []
    latest: dict[int, Note] = {}
    for note in sorted(notes, key=lambda note: note.start_s):
        if pedalled:
            note.end_s = max(note.end_s, (int(note.start_s / harmony.span_s + 0.05) + 1) * harmony.span_s + 0.03)
        note.start_s, note.end_s = note.start_s + first_s, note.end_s + first_s
        if before := latest.get(note.key):
            if note.start_s - before.start_s < 0.095:
                continue
            before.end_s = min(before.end_s, note.start_s)
        latest[note.key] = note
        kept.append(note)
    return kept
