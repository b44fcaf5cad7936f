"""Harmonic tones with their score, and the separator over them."""

import numpy as np
from helpers import level_db

from sordino import Graph
from sordino.rt.music.score import BEND, NOTE, Score
from sordino.rt.plugins.score_player import ScorePlayer
from sordino.rt.plugins.separate import Separate

RATE = 22_050
# Octaves, fifths and twelfths throughout, so that most partials collide.
LINES = [[72, 74, 76, 79, 77, 76], [67, 67, 64, 67, 65, 64], [48, 55, 57, 55, 53, 48]]


def score_of(notes, parts=3, bends=()):
    """Take (start, end, part, pitch) and perhaps whether it is a drum."""
    rows = sorted((*note[:4], 80, len(note) > 4) for note in notes)
    return Score(tuple(f"part{n}" for n in range(parts)), np.array(rows, NOTE), np.array(list(bends), BEND))


def tone(pitch, seconds, rate=RATE, *, cents=0.0, slope=1.0, vibrato_cents=0.0, inharmonicity=0.0):
    time_s = np.arange(round(seconds * rate)) / rate
    hz = 440 * 2 ** ((pitch - 69) / 12 + (cents + vibrato_cents * np.sin(2 * np.pi * 5.5 * time_s)) / 1200)
    phase, numbers = 2 * np.pi * np.cumsum(hz) / rate, np.arange(1, min(16, 0.4 * rate / hz.max()))
    partials = (np.sin(n * np.sqrt(1 + inharmonicity * n**2) * phase + n**2) / n**slope for n in numbers)
    return 0.1 * sum(partials) * np.minimum(np.minimum(time_s, time_s[::-1]) / 0.03, 1)


def trio(rate=RATE, repeats=1):
    random = np.random.default_rng(0)
    stems = [
        np.concatenate(
            [
                tone(pitch, 0.6, rate, cents=random.normal(0, 8), slope=slope, vibrato_cents=vibrato)
                for pitch in line * repeats
            ]
        )
        for line, slope, vibrato in zip(LINES, (1.0, 2.0, 0.8), (12, 0, 3), strict=True)
    ]
    notes = [
        (0.6 * n, 0.6 * n + 0.6, part, pitch)
        for part, line in enumerate(LINES)
        for n, pitch in enumerate(line * repeats)
    ]
    return np.array(stems, np.float32), score_of(notes)


def opened(score, rate=RATE, channels=1, **options):
    graph, plugin = Graph(), Separate(score.parts, **options)
    stems = graph.add(plugin, graph.input, events=graph.add(ScorePlayer(score), graph.input))
    graph.output(*(stems[name] for name in plugin.audio_outputs))
    return graph.open(rate, channels)


def separated(mixture, score, rate=RATE, **options):
    """Return the parts and then the residual, each shaped like the mixture."""
    output = opened(score, rate, mixture[0].size, **options).render(mixture)
    return np.moveaxis(output.reshape(len(mixture), -1, *mixture.shape[1:]), 1, 0)


def sdr(stems, estimates):
    return np.mean(
        [level_db(stem) - level_db(stem - estimate) for stem, estimate in zip(stems, estimates, strict=False)]
    )
