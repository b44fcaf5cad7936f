"""A short quartet and a small synthesiser for it, so that the demo has music whose true parts are known."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sordino.rt.engine.stream import Audio
from sordino.rt.music.score import NOTE, Score

BEAT_S = 0.5
GAP_S = 0.03  # Between two notes of a part.
RELEASE_S = 0.06
DETUNING_CENTS = 6  # The standard deviation from note to note.
NOISE_SHARE = 0.02  # Bow and breath, 34 dB under the tone.
HIGHEST_PARTIAL_HZ = 9_000
TABLE_SAMPLES = 4096
LEVEL = 0.06  # Of one part, RMS.
VELOCITY = 80


class Player(NamedTuple):
    """An instrument and its line, whose notes are `pitch:beats`."""

    rolloff: float  # Partial n has the amplitude n ** -rolloff,
    even_gain: float  # times this if n is even,
    formant_hz: float  # and up to three times that near this frequency.
    attack_s: float
    vibrato_hz: float
    vibrato_cents: float
    line: str


# The opening of Beethoven's Ode to Joy, in a setting made for this demo.
PLAYERS = {
    "violin": Player(1.1, 1.0, 2800, 0.05, 5.8, 18, "78 78 79 81 81 79 78 76 74 74 76 78 76:1.5 74:.5 74:2"),
    "clarinet": Player(1.2, 0.1, 1500, 0.03, 4.6, 3, "69:2 71 69 73:1.5 71:.5 69:2 66 69 71 69 67 69:.5 67:.5 66:2"),
    "horn": Player(2.0, 1.0, 500, 0.06, 4.9, 5, "62:3 66 64:2 62 61 59 62:3 61:2 57:2"),
    "cello": Player(1.3, 0.8, 220, 0.07, 5.2, 14, "50:2 43 50 45 49 50 45 47 42 43 50 45:2 50:2"),
}


def quartet() -> Score:
    """Return four bars, 8 s, for `PLAYERS`."""
    rows = []
    for part, player in enumerate(PLAYERS.values()):
        end_s = 0.0
        for note in player.line.split():
            pitch, _, beats = note.partition(":")
            start_s, end_s = end_s, end_s + BEAT_S * float(beats or 1)
            rows.append((start_s, end_s - GAP_S, part, int(pitch), VELOCITY, False))
    return Score(tuple(PLAYERS), np.array(sorted(rows), NOTE))


def perform(score: Score, rate_hz: int) -> dict[str, Audio]:
    """Return the mono sound of each part of a score for `PLAYERS`. It is the same every time."""
    random = np.random.default_rng(0)
    parts = np.zeros((len(score.parts), int((score.notes["end_s"].max() + 2 * RELEASE_S) * rate_hz)), np.float32)
    for start_s, end_s, part, pitch, *_ in score.notes.tolist():
        tone = _tone(PLAYERS[score.parts[part]], pitch, end_s - start_s, rate_hz, random)
        parts[part, round(start_s * rate_hz) :][: len(tone)] += tone
    return dict(zip(score.parts, parts, strict=True))


def _tone(player: Player, pitch: int, held_s: float, rate_hz: int, random: np.random.Generator) -> NDArray[np.float64]:
    times_s = np.arange(int((held_s + RELEASE_S) * rate_hz)) / rate_hz
    f0_hz = 440 * 2 ** ((pitch - 69) / 12 + random.normal(0, DETUNING_CENTS) / 1200)
    cents = player.vibrato_cents * np.sin(2 * np.pi * (player.vibrato_hz * times_s + random.random()))
    cycles = np.cumsum(f0_hz * 2 ** (cents / 1200)) / rate_hz
    table = _one_cycle(player, f0_hz, rate_hz, random)
    tone = np.interp(cycles, np.arange(TABLE_SAMPLES) / TABLE_SAMPLES, table, period=1)
    envelope = np.interp(times_s, (0, min(player.attack_s, held_s), held_s, held_s + RELEASE_S), (0, 1, 0.8, 0))
    return np.asarray(LEVEL * envelope * (tone + NOISE_SHARE * random.standard_normal(len(tone))))


def _one_cycle(player: Player, f0_hz: float, rate_hz: int, random: np.random.Generator) -> NDArray[np.float64]:
    """Return a period of the tone, with an RMS of 1 and no partial that vibrato could take past half the rate."""
    numbers = np.arange(1, min(HIGHEST_PARTIAL_HZ, 0.45 * rate_hz) // f0_hz + 1)
    formant = 1 + 2 * np.exp(-((2 * np.log2(numbers * f0_hz / player.formant_hz)) ** 2))
    amplitudes = numbers**-player.rolloff * np.where(numbers % 2, 1, player.even_gain) * formant
    table = np.fft.irfft(np.append(0, amplitudes * np.exp(2j * np.pi * random.random(len(numbers)))), TABLE_SAMPLES)
    return np.asarray(table / table.std())
