"""How soon a tracker follows a step, and what it costs."""

import functools
import math
import time
import timeit
from collections.abc import Callable

import numpy as np

from sordino.kernels.jit import Floats
from sordino.kernels.noise.trackers.tracker import LEAST_POWER, Frames
from sordino.kernels.units import amplitude_of
from sordino.rt.base.short_time import mean_power
from sordino.rt.compiled.native import load_methods
from sordino.rt.tasks.noise.analysis import Analysis
from sordino.rt.tasks.noise.tracker import NoiseTracker, tracker_class
from sordino.rt.tools.evaluation.candidates import Candidate
from sordino.rt.tools.evaluation.material import LEVEL, Mixture, Setup, Signal, white_noise

STEP_DB, WITHIN_DB, HOLD_S, REPEATS = 10.0, 2.0, 8.0, 3
COST_FRAMES, COST_RUNS = 500, 5


class Steps:
    """White noise that switches between the level of the speech and `STEP_DB` less."""

    def __init__(self, speech: Floats, setup: Setup) -> None:
        self._hop_s, self._hold_hops = setup.hop_s, round(HOLD_S / setup.hop_s)
        gains = np.repeat([1, *[amplitude_of(STEP_DB), 1] * REPEATS], self._hold_hops * setup.hop_frames)
        gains = np.pad(
            gains, (setup.hop_frames, 0), "edge"
        )  # So that a frame's newer half is the first to hear a step.
        noise = Signal.of((white_noise(len(gains)) * gains).astype(np.float32), setup)
        self._mixture = Mixture(Signal.of(np.resize(speech, len(gains)), setup), noise, STEP_DB)

    def rise_and_fall_s(self, candidate: Candidate) -> tuple[float, float]:
        """Return when the estimate's level, a mean in dB over bins and repeats, first comes near the new truth."""
        estimates = candidate.estimate(self._mixture)[self._hold_hops :, 1:-1]
        levels_db = 10 * np.log10(estimates / LEVEL**2 + LEAST_POWER).mean(axis=1)
        up_db, down_db = levels_db.reshape(REPEATS, 2, -1).mean(axis=0)
        return self._first_s(up_db >= STEP_DB - WITHIN_DB), self._first_s(down_db <= WITHIN_DB)

    def _first_s(self, is_near: np.ndarray) -> float:
        return float(np.argmax(is_near) + 1) * self._hop_s if is_near.any() else math.inf


def cost_of(candidate: Candidate, speech: Floats, setup: Setup) -> tuple[float, float]:
    """Return the least processor time for a spectrum in µs, without its FFT, and how many it takes a second."""
    method, step_frames = candidate.method, setup.hop_frames
    if isinstance(method, type) and (window_steps := tracker_class(method).window_steps):
        step_frames = round(setup.window_frames / window_steps)
    frames = (COST_FRAMES - 1) * step_frames + setup.window_frames
    audio = np.resize(speech, frames) + white_noise(frames)
    spectra = Analysis(setup.rate_hz, setup.window_frames, step_frames).spectra(audio)
    powers = mean_power(spectra)
    run: Callable[[], object]
    if isinstance(method, type):
        # Straight into the compiled code, as in a live stream: the checks of `follow` cost as much as a cheap tracker.
        tracker = NoiseTracker(method, setup.rate_hz, setup.window, step_frames)
        parts = np.stack([spectra.real, spectra.imag], axis=2).reshape(-1, powers.shape[1])
        rows = Frames(powers=powers, spectra=parts, estimates=powers.copy())
        follow_all = load_methods(method, ("reserve", "init", "follow_all")).functions["follow_all"]
        run = functools.partial(follow_all, tracker.state.address, rows.address)
    else:
        run = functools.partial(method, powers)
    best_s = min(timeit.repeat(run, timer=time.thread_time, repeat=COST_RUNS, number=1))
    return 1e6 * best_s / COST_FRAMES, setup.rate_hz / step_frames
