"""The experiment of Hennequin, David and Badeau, on pieces of our own: python -m bench.rendered SOUND_FONT OTHER

fluidsynth plays four pieces from SOUND_FONT, dry and in a hall, and PLCA learns its instruments from OTHER.
These pieces guard against overfitting: tune no constant of any method on them.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.signal import fftconvolve

from sordino import Score
from sordino.rt.music.score import BEND, NOTE

from .separation import RATE_HZ, Piece, existing_file, methods, sdr_db, synthesise
from .separation_baselines import Floats
from .tables import header, row

PIECE_S = 15
LEVEL = 0.05  # Of each part, RMS.
MAJOR_SCALE = np.array([0, 2, 4, 5, 7, 9, 11])
ROOTS = (0, 5, 3, 4, 2, 5, 1, 4)  # Each bar's triad, as a degree of the scale.
BEATS_PER_BAR = 4
HELD_SHARE = 0.95  # Of the time to the next note.
KICK, SNARE, HI_HAT = 36, 38, 42
DRUM_BAR = ((KICK, HI_HAT), (HI_HAT,), (SNARE, HI_HAT), (HI_HAT,), (KICK, HI_HAT), (KICK,), (SNARE, HI_HAT), (HI_HAT,))

FIXED_PITCH = ("piano", "guitar", "bass", "drums")
PLAYER_DETUNING_CENTS = 8  # Standard deviations: of a player's tuning, and of each note about it.
NOTE_DETUNING_CENTS = 8
BEND_STEP_S = 0.01

REVERBERATION_S = 1.5  # To fall by 60 dB.
FIRST_REFLECTION_S = 0.02


class Voice(NamedTuple):
    lowest: int = 0
    highest: int = 0
    lengths_beats: tuple[float, ...] = (0.5,)  # Each bar picks one.
    chord_notes: int = 1
    vibrato_cents: float = 0  # Beside whatever the samples have.


class Ensemble(NamedTuple):
    beat_s: float
    tonic: int
    voices: dict[str, Voice]


ENSEMBLES = {
    "strings": Ensemble(
        0.6,
        2,
        {
            "violin": Voice(64, 86, (0.5, 1), vibrato_cents=15),
            "cello": Voice(48, 69, (1, 2), vibrato_cents=12),
            "contrabass": Voice(31, 50, (1, 2, 4)),
        },
    ),
    "brass": Ensemble(
        0.55,
        10,
        {
            "trumpet": Voice(60, 79, (0.5, 1)),
            "horn": Voice(53, 72, (1, 2)),
            "trombone": Voice(45, 64, (1, 2)),
            "tuba": Voice(33, 52, (1, 2)),
        },
    ),
    "winds and piano": Ensemble(
        0.5,
        5,
        {
            "flute": Voice(67, 91, (0.25, 0.5, 1), vibrato_cents=10),
            "oboe": Voice(60, 81, (0.5, 1, 2), vibrato_cents=8),
            "piano": Voice(43, 72, (0.5, 1, 2), chord_notes=3),
        },
    ),
    "band with drums": Ensemble(
        0.5,
        7,
        {
            "trombone": Voice(50, 69, (0.5, 1, 2)),
            "guitar": Voice(52, 74, (1, 2), chord_notes=3),
            "bass": Voice(28, 48, (1,)),
            "drums": Voice(),
        },
    ),
}


def compose(ensemble: Ensemble, random: np.random.Generator) -> Score:
    """Let each voice wander over one set of chords, so that unisons, octaves and fifths abound as in tonal music."""
    rows = []
    for part, (name, voice) in enumerate(ensemble.voices.items()):
        pitch = (voice.lowest + voice.highest) // 2
        for bar, root in enumerate(ROOTS):
            length_beats = random.choice(voice.lengths_beats)
            for step, beat in enumerate(np.arange(0, BEATS_PER_BAR, length_beats)):
                if name == "drums":
                    pitches = list(DRUM_BAR[step])
                else:
                    degrees = np.arange(7) if beat % 1 and voice.chord_notes == 1 else (root + np.array([0, 2, 4])) % 7
                    pitches = nearest(voice, ensemble.tonic + MAJOR_SCALE[degrees], pitch + random.normal(0, 3))
                    pitch = pitches[0]
                start_s = (bar * BEATS_PER_BAR + beat) * ensemble.beat_s
                end_s, velocity = start_s + HELD_SHARE * length_beats * ensemble.beat_s, random.integers(70, 100)
                rows += [(start_s, end_s, part, key, velocity, name == "drums") for key in pitches if start_s < PIECE_S]
    return Score(tuple(ensemble.voices), np.array(sorted(rows), NOTE))


def nearest(voice: Voice, pitch_classes: NDArray[np.int64], aim: float) -> list[int]:
    allowed = [pitch for pitch in range(voice.lowest, voice.highest + 1) if pitch % 12 in pitch_classes % 12]
    return sorted(allowed, key=lambda pitch: abs(pitch - aim))[: voice.chord_notes]


def intonation(score: Score, ensemble: Ensemble, random: np.random.Generator) -> NDArray[np.void]:
    """Return bends that put the notes as far out of tune as players do. No method is shown them."""
    rows, tunings_cents = [], random.normal(0, PLAYER_DETUNING_CENTS, len(score.parts))
    for start_s, end_s, part, pitch, *_ in score.notes.tolist():
        if score.parts[part] not in FIXED_PITCH:
            times_s, vibrato_hz = np.arange(start_s, end_s, BEND_STEP_S), random.uniform(5, 6.5)
            swing = np.sin(2 * np.pi * vibrato_hz * (times_s - start_s))
            cents = random.normal(tunings_cents[part], NOTE_DETUNING_CENTS)
            cents += ensemble.voices[score.parts[part]].vibrato_cents * swing
            rows += [(time_s, part, pitch, bend) for time_s, bend in zip(times_s, np.rint(cents), strict=True)]
    return np.array(sorted(rows), BEND)


def in_hall(
    stems: Floats, random: np.random.Generator, seconds: float = REVERBERATION_S, direct_db: float = 0
) -> Floats:
    """Give each part a tail of its own, of decaying noise, whose energy is `direct_db` under the direct sound's."""
    times_s = np.arange(int(seconds * RATE_HZ)) / RATE_HZ
    responses = random.standard_normal((len(stems), len(times_s))) * 1000 ** (-times_s / seconds)
    responses[:, times_s < FIRST_REFLECTION_S] = 0
    responses /= np.linalg.norm(responses, axis=1, keepdims=True)
    responses[:, 0] = 10 ** (direct_db / 20)
    return np.asarray(fftconvolve(stems, responses, axes=1)[:, : stems.shape[1]], np.float32)


def perform(ensemble: Ensemble, sound_font: Path, seed: int) -> tuple[Piece, Piece]:
    """Return a piece dry and reverberant, with its parts equally loud. A part's reverberation belongs to it."""
    random = np.random.default_rng(seed)
    score = compose(ensemble, random)
    stems = synthesise(replace(score, bends=intonation(score, ensemble, random)), sound_font, PIECE_S * RATE_HZ)
    stems *= LEVEL / stems.std(axis=1, keepdims=True)
    return Piece(score, stems), Piece(score, in_hall(stems, random))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sound_font", type=existing_file)
    parser.add_argument("other", type=existing_file)
    arguments = parser.parse_args()
    if arguments.sound_font.samefile(arguments.other):
        parser.error("name two different sound fonts, or PLCA is handed the answer")
    pairs = [perform(ensemble, arguments.sound_font, seed) for seed, ensemble in enumerate(ENSEMBLES.values())]
    header("", *ENSEMBLES, "mean SDR, dB: dry / reverberant")
    for name, method in methods(arguments.other).items():
        sdrs_db = np.array([[sdr_db(method, piece) for piece in pair] for pair in pairs])
        row(name, *("{:.2f} / {:.2f}".format(*pair) for pair in (*sdrs_db, sdrs_db.mean(axis=0))))


if __name__ == "__main__":
    main()
