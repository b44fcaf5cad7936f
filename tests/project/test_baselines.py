"""The benchmark's copy of Hennequin, David and Badeau's method does what their paper says."""

import numpy as np
import pytest

from sordino.bench.separation_baselines import ITERATIONS, HarmonicModel, Stft
from sordino.rt.music.score import NOTE, Score

RATE_HZ = 11_025


def model_of(pitches, cents=0):
    """Return the unfitted model of a second of steady tones, one part each, in faint noise."""
    phases = 2 * np.pi * np.arange(RATE_HZ) / RATE_HZ * 440 * 2 ** (cents / 1200)
    audio = 1e-3 * np.random.default_rng(0).standard_normal(RATE_HZ)
    audio += sum(np.sin(n * phases * 2 ** ((pitch - 69) / 12)) / n**0.5 for pitch in pitches for n in range(1, 9))
    notes = np.array([(0, 1, part, pitch, 80, False) for part, pitch in enumerate(pitches)], NOTE)
    return HarmonicModel(audio.astype(np.float32), Stft(RATE_HZ), Score(tuple(map(str, pitches)), notes))


def test_activation_and_harmonic_updates_never_raise_the_cost():
    model = model_of([48, 55, 60], cents=10)
    costs = [model.cost()]
    for update in [model.update_activations, model.update_harmonic_powers] * ITERATIONS:
        update()
        costs.append(model.cost())
    assert np.diff(costs).max() < 1e-6 * costs[-1]
    assert costs[-1] < costs[0] / 2


def test_a_tone_30_cents_sharp_is_recovered():
    model = model_of([57], cents=30)
    model.fit(ITERATIONS)
    cents = 1200 * np.log2(model.f0_bins / model.written_f0_bins)
    assert cents[3:-5] == pytest.approx(30, abs=2)
