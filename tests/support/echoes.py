"""Made-up talkers who have nothing in common, and the benchmark's rooms."""

import runpy

import numpy as np
import scipy.signal
from helpers import ROOT

echoes = runpy.run_path(str(ROOT / "bench/echo_scenes.py"))
echo_of, ratio_db, room, scenes = (echoes[name] for name in ("echo_of", "ratio_db", "room", "scenes"))


def talk(rate, seconds, seed, pitch_hz=120):
    """Syllables of a wandering pitch with breath, each with its own formant."""
    random, pieces = np.random.default_rng(seed), []
    while sum(map(len, pieces)) < seconds * rate:
        frames = int(random.uniform(0.15, 0.35) * rate)
        turns = np.cumsum(np.linspace(*pitch_hz * random.uniform(0.75, 1.3, 2), frames)) / rate
        source = 2 * (turns % 1) - 1 + 0.1 * random.standard_normal(frames)
        formant = scipy.signal.lfilter(*scipy.signal.iirpeak(random.uniform(400, 2500), 3, rate), source)
        pieces += [(0.05 * source + 0.3 * formant) * np.hanning(frames), np.zeros(int(random.uniform(0, 0.1) * rate))]
    return np.concatenate(pieces)[: int(seconds * rate)]
