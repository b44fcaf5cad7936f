"""Rehearsals with a known course, spliced from recordings and from pieces of our own that fluidsynth plays."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from sordino import Score, read_score
from sordino.rt.music.score import BEND, NOTE

from .rendered import BEATS_PER_BAR, MAJOR_SCALE, Ensemble, Voice, in_hall, nearest
from .separation import RATE_HZ, synthesise
from .separation_baselines import Floats

BARS = 20
TALK_S = 4
TAKES = (0, 0.55), (0.2, 0.5), (0.7, 1), (0, 0.3)  # As shares of the performance.
REPEATED_SHARE = 0.15  # Of the notes: those that keep the pitch of the one before, if the harmony allows.
FERMATA_BARS, FERMATA_STRETCH = 4, 2.5
RUBATO, UNEVENNESS_S = 0.12, 0.012  # Standard deviations: of a bar's log length, and of an onset.
CHOIR = {"soprano": (60, 79), "alto": (55, 72), "tenor": (48, 67), "basso": (41, 60)}
ENSEMBLES = {
    "choir": Ensemble(0.8, 7, {name: Voice(*span, (1, 1, 2)) for name, span in CHOIR.items()}),
    "piano": Ensemble(0.5, 0, {"piano": Voice(45, 84, (0.5, 0.5, 1), chord_notes=3)}),
    "strings": Ensemble(
        0.6, 2, {"violin": Voice(64, 86, (0.5, 1)), "viola": Voice(53, 72, (1, 2)), "cello": Voice(38, 60, (1, 2))}
    ),
    "clarinet and piano": Ensemble(
        0.5, 5, {"clarinet": Voice(55, 82, (0.5, 1)), "piano": Voice(43, 72, (1, 2), chord_notes=3)}
    ),
    "flute": Ensemble(0.5, 9, {"flute": Voice(64, 91, (0.25, 0.5, 1))}),
}


class Performance(NamedTuple):
    score: Score
    audio: Floats
    marks_s: NDArray[np.float64]  # Rows of a time in the audio and that in the score.


class Rehearsal(NamedTuple):
    score: Score
    playing: Floats
    talking: Floats
    takes_s: NDArray[np.float64]  # Rows of a start and an end.
    marks_s: NDArray[np.float64]


def compose(ensemble: Ensemble, random: np.random.Generator, bars: int = BARS) -> Score:
    rows, bar_s = [], BEATS_PER_BAR * ensemble.beat_s
    triads = ensemble.tonic + MAJOR_SCALE[(random.integers(0, 6, (bars, 2, 1)) + np.array([0, 2, 4])) % 7]
    for part, voice in enumerate(ensemble.voices.values()):
        pitch = (voice.lowest + voice.highest) // 2
        for bar in range(bars):
            length_beats = random.choice(voice.lengths_beats)
            for beat in np.arange(0, BEATS_PER_BAR, length_beats):
                allowed = ensemble.tonic + MAJOR_SCALE if beat % 1 else triads[bar, int(beat) // 2]
                pitches = nearest(voice, allowed, pitch + random.normal(0, 4) * (random.random() > REPEATED_SHARE))
                pitch, start_s = pitches[0], bar * bar_s + beat * ensemble.beat_s
                end_s = start_s + 0.95 * length_beats * ensemble.beat_s
                rows += [(start_s, end_s, part, key, random.integers(60, 100), False) for key in pitches]
    return Score(tuple(ensemble.voices), np.array(sorted(rows), NOTE), bar_starts_s=np.arange(0.0, bars) * bar_s)


def perform(ensemble: Ensemble, sound_font: Path, seed: int, cents: int = 0) -> Performance:
    """Play a new piece in a hall, with rubato and with fermatas that the score does not show."""
    random = np.random.default_rng(seed)
    score, beats = compose(ensemble, random), np.arange(BARS * BEATS_PER_BAR + 1)
    stretches = np.exp(np.interp(beats, beats[::BEATS_PER_BAR], random.normal(random.normal(0, 0.2), RUBATO, BARS + 1)))
    stretches[:: FERMATA_BARS * BEATS_PER_BAR] *= FERMATA_STRETCH
    written_s, played_s = ensemble.beat_s * beats, ensemble.beat_s * (np.cumsum(stretches) - stretches[0]) + 0.1
    notes = score.notes.copy()
    for edge in ("start_s", "end_s"):
        notes[edge] = np.interp(notes[edge], written_s, played_s)
    notes["start_s"] += random.normal(0, UNEVENNESS_S, len(notes))
    notes = np.sort(notes, order="start_s")
    bends = np.array([(start_s, part, pitch, cents) for start_s, _, part, pitch, *_ in notes.tolist()], BEND)
    stems = synthesise(replace(score, notes=notes, bends=bends), sound_font, round(played_s[-1] * RATE_HZ))
    stems *= 0.05 / stems.std(axis=1, keepdims=True)
    return Performance(score, in_hall(stems, random).sum(axis=0), np.column_stack([played_s, written_s]))


def miswritten(performance: Performance, part: str, semitones: int) -> Performance:
    notes = performance.score.notes.copy()
    notes["pitch"][notes["part"] == performance.score.parts.index(part)] += semitones
    return performance._replace(score=replace(performance.score, notes=notes))


def rendered(sound_font: Path, seed: int) -> Iterator[tuple[str, Performance]]:
    plain = {name: perform(each, sound_font, seed + index) for index, (name, each) in enumerate(ENSEMBLES.items())}
    yield from plain.items()
    for name, cents in (("strings", -101), ("choir", -45), ("piano", 99)):
        yield f"{name}, {cents:+} cents", perform(ENSEMBLES[name], sound_font, seed + 10, cents)
    yield "clarinet written in B flat", miswritten(plain["clarinet and piano"], "clarinet", 2)
    yield "tenor written an octave up", miswritten(plain["choir"], "tenor", 12)
    yield "flute written a fourth up", miswritten(plain["flute"], "flute", 5)


def read_audio(path: Path) -> Floats:
    audio, rate_hz = soundfile.read(path, dtype="float32", always_2d=True)
    return np.asarray(soxr.resample(audio.mean(axis=1), rate_hz, RATE_HZ))


def pianists(folder: Path) -> Iterator[tuple[str, Performance]]:
    """Take what each recording's MIDI file holds for its score, at a tempo that wanders from the true one."""
    for index, midi in enumerate(sorted(folder.glob("*.mid"))):
        audio, score = read_audio(midi.with_suffix(".flac")), read_score(midi)
        played_s, notes = np.arange(0, len(audio) / RATE_HZ + 4, 2), score.notes.copy()
        written_s = np.cumsum(2 * np.exp(np.random.default_rng(index).normal(0, RUBATO, len(played_s))))
        for edge in ("start_s", "end_s"):
            notes[edge] = np.interp(notes[edge], played_s, written_s)
        yield midi.stem, Performance(Score(score.parts, notes), audio, np.column_stack([played_s, written_s]))


def rehearse(performance: Performance, talk: Floats, takes: Sequence[tuple[float, float]] = TAKES) -> Rehearsal:
    """Cut takes out of a performance, and put as loud a talk before each."""
    score, audio, marks_s = performance
    talk = talk[: TALK_S * RATE_HZ]
    talk = talk * audio.std() / talk.std() if len(talk) else talk
    playing, talking, takes_s, rows, done = [], [], [], [], 0
    for first, end in (np.array(takes) * len(audio)).astype(int):
        playing += [0 * talk, audio[first:end]]
        talking += [talk, 0 * audio[first:end]]
        times_s = np.arange(first, end, RATE_HZ // 100) / RATE_HZ
        rows.append(np.column_stack([times_s + (done + len(talk) - first) / RATE_HZ, np.interp(times_s, *marks_s.T)]))
        takes_s.append((done + len(talk), done := done + len(talk) + end - first))
    return Rehearsal(
        score, np.concatenate(playing), np.concatenate(talking), np.array(takes_s) / RATE_HZ, np.vstack(rows)
    )
