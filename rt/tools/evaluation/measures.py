"""The measures of a tracker: the paper's errors, PESQ and STOI after one plain enhancer, its speed and its cost."""

import functools
import math
import time
import timeit
import warnings
from collections.abc import Callable
from importlib.util import find_spec

import numpy as np

from sordino.kernels.jit import Floats, Matrix
from sordino.kernels.noise.plain_enhancer import PlainEnhancer
from sordino.kernels.noise.trackers.log_error import LogError, Reference
from sordino.kernels.noise.trackers.tracker import LEAST_POWER, Frames
from sordino.kernels.units import amplitude_of
from sordino.rt.base.short_time import mean_power
from sordino.rt.compiled.native import load_methods
from sordino.rt.tasks.noise.analysis import Analysis
from sordino.rt.tasks.noise.tracker import NoiseTracker, tracker_class
from sordino.rt.tools.evaluation.material import LEVEL, Candidate, Mixture, Setup, Signal, white_noise
from sordino.rt.tools.evaluation.report import Scores

EXCERPT_S = 6.0
QUALITY_SNRS_DB = (0.0, 10.0)  # Or the nearest that are evaluated.
NARROW_HZ, WIDE_HZ = 8000, 16_000  # PESQ knows no other rates.
STOI_REFUSAL = 1e-5  # What pystoi returns for too little speech.

STEP_DB, WITHIN_DB, HOLD_S, REPEATS = 10.0, 2.0, 8.0, 3
COST_FRAMES, COST_RUNS = 500, 5


def reference_of(noise_periodogram: Matrix) -> Matrix:
    reference = Reference(powers=np.array(noise_periodogram, np.float32))
    load_methods(Reference, ("smooth",)).functions["smooth"](reference.address)
    return reference.powers


def errors_of(estimates: Matrix, reference: Matrix) -> Scores:
    """Score finite estimates of the reference's shape, which holds at least one tile. [thread-safe]"""
    frames, scored_bins = len(reference), reference.shape[1] - 2
    rows = {name: np.zeros(scored_bins) for name in ("errors_db", "sizes_db", "sums_db", "squares_db2")}
    sums = LogError(reference=reference, estimates=estimates, **rows)
    load_methods(LogError, ("add_all",)).functions["add_all"](sums.address)
    mean_db, bias_db = sums.size_sum_db / (frames * scored_bins), sums.signed_sum_db / (frames * scored_bins)
    return Scores(mean_db, (mean_db - bias_db) / 2, (mean_db + bias_db) / 2, sums.variance_sum_db2 / sums.tiles)


# We report that refusal ourselves. `catch_warnings` would not be thread-safe.
warnings.filterwarnings("ignore", "Not enough STFT frames", RuntimeWarning, "pystoi")


def can_score_quality() -> bool:
    return all(find_spec(name) for name in ("pesq", "pystoi"))


def enhancer_gains(powers: Matrix, estimates: Matrix, hop_s: float) -> Matrix:
    posterior_snr, prior_snr, speech_snr = np.zeros((3, powers.shape[1]), np.float32)
    enhancer = PlainEnhancer(powers=powers, estimates=estimates, gains=powers.copy(), posterior_snr=posterior_snr)
    enhancer.prior.prior_snr, enhancer.prior.speech_snr = prior_snr, speech_snr
    load_methods(PlainEnhancer, ("fill_gains",)).functions["fill_gains"](enhancer.address, hop_s)
    return enhancer.gains


class Excerpt:
    """A few seconds of a mixture, since PESQ is slow. `position` runs from 0 to 1 through its scored part."""

    def __init__(self, mixture: Mixture, setup: Setup, position: float) -> None:
        hops = round(EXCERPT_S / setup.hop_s)
        start = setup.skipped_hops + round(position * max(len(mixture.powers) - setup.skipped_hops - hops, 0))
        self._setup, self._hops = setup, slice(start, start + hops)
        self._rate_hz = NARROW_HZ if setup.rate_hz < WIDE_HZ else WIDE_HZ
        self._powers, self._spectra = mixture.powers[self._hops], mixture.spectra(self._hops)
        self._clean = self._audio(mixture.speech.spectra[self._hops])

    def unprocessed(self) -> tuple[float, float] | None:
        return self._scores(self._spectra)

    def enhanced(self, estimates: Matrix) -> tuple[float, float] | None:
        return self._scores(self._spectra * enhancer_gains(self._powers, estimates[self._hops], self._setup.hop_s))

    def _audio(self, spectra: np.ndarray) -> Floats:
        import soxr

        return np.asarray(soxr.resample(self._setup.audio_of(spectra), self._setup.rate_hz, self._rate_hz))

    def _scores(self, spectra: np.ndarray) -> tuple[float, float] | None:
        """Return None if the excerpt holds too little speech to be judged."""
        from pesq import PesqError, pesq
        from pystoi import stoi

        audio, band = self._audio(spectra), "nb" if self._rate_hz == NARROW_HZ else "wb"
        if not self._clean.any():
            return None
        try:
            quality = pesq(self._rate_hz, self._clean, audio, band)
        except PesqError:
            return None
        intelligibility = stoi(self._clean, audio, self._rate_hz)
        return None if intelligibility == STOI_REFUSAL else (float(quality), float(intelligibility))


class Steps:
    """White noise that switches between the level of the speech and `STEP_DB` less."""

    def __init__(self, speech: Floats, setup: Setup) -> None:
        self._hop_s, self._hold_hops = setup.hop_s, round(HOLD_S / setup.hop_s)
        gains = np.repeat([1, *[amplitude_of(STEP_DB), 1] * REPEATS], self._hold_hops * setup.hop_frames)
        gains = np.pad(gains, (setup.hop_frames, 0), "edge")  # A frame's newer half is then the first to hear a step.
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
