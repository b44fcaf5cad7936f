"""Runs every tracker in every noise at every SNR."""

import functools
import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from sordino.kernels.jit import Floats, Matrix
from sordino.kernels.noise.trackers.table import TRACKERS
from sordino.rt.base.errors import UsageError
from sordino.rt.base.remarks import log
from sordino.rt.tools.evaluation.material import (
    Candidate,
    Choices,
    Mixture,
    Setup,
    Signal,
    Source,
    Sources,
    candidates_of,
    load_noises,
    load_speech,
)
from sordino.rt.tools.evaluation.measures import (
    QUALITY_SNRS_DB,
    Excerpt,
    Steps,
    can_score_quality,
    cost_of,
    errors_of,
    reference_of,
)
from sordino.rt.tools.evaluation.report import MEASURES, Evaluation, Result, Summary, Trace, mean_of

SNRS_DB = (-5.0, 0.0, 5.0, 10.0, 15.0, 20.0)
LEAST_SPEECH_S, MAX_SAMPLES, MAX_SNRS, MAX_SNR_DB = 3.0, 10_000_000, 32, 100
TRACE_HZ, TRACE_S, TRACE_SNR_DB = 1000.0, 15.0, 5.0
MAX_THREADS = 6  # Each holds a mixture and an estimate.


class Condition(NamedTuple):
    noise_name: str
    noise: Signal
    reference: Matrix
    snr_db: float
    excerpt_position: float | None


class Outcome(NamedTuple):
    results: list[Result]
    trace: Trace
    unprocessed: tuple[float, float] | None


def evaluate_trackers(
    speech: Sources,
    noises: Sources | Mapping[str, Source] = (),
    trackers: Choices | None = None,
    *,
    seconds: float = 120.0,
    snrs_db: Iterable[float] = SNRS_DB,
    rate_hz: int = 8000,
    frame_size: int | None = None,
    quality: bool = True,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Evaluation:
    """Score noise trackers on clean speech mixed with known noises, as Taghia and others did (ICASSP 2011).

    `speech` and `noises` are files, folders, or mono arrays at `rate_hz`. The speech is joined and cut to `seconds`.
    White and modulated white noise are always among the noises. A tracker is a built-in's name, a `.py` file, a
    subclass of `Tracker`, or a function from a periodogram, shaped (frames, bins), to its estimate; the default is all
    built-in ones. A mapping names the noises or the trackers. Frames overlap by half, and last 32 ms unless
    `frame_size` gives their samples. `quality` adds PESQ and STOI, if the `evaluate` extra is installed.

    >>> sordino.evaluate_trackers("speech/", "babble.wav", ["spp", "mine.py"]).summaries["spp"].mean_db
    """
    setup, snrs = Setup(rate_hz, frame_size), _checked_snrs(snrs_db)
    if not LEAST_SPEECH_S <= seconds <= MAX_SAMPLES / rate_hz:
        limits = f"{LEAST_SPEECH_S:g} to {MAX_SAMPLES // rate_hz}"
        raise UsageError(f"seconds must be {limits} at {rate_hz} Hz, not {seconds:g}")
    audio = load_speech(speech, rate_hz, round(seconds * rate_hz))
    if len(audio) < LEAST_SPEECH_S * rate_hz:
        raise UsageError(f"the speech lasts {len(audio) / rate_hz:.2f} s; give at least {LEAST_SPEECH_S:g} s")
    recordings = load_noises(noises, rate_hz, len(audio))
    candidates = candidates_of(list(TRACKERS) if trackers is None else trackers, setup)
    if quality and not can_score_quality():
        log.warning("PESQ and STOI are left out; `pip install 'sordino[evaluate]'` adds them")
        quality = False

    # Each condition that is scored for quality gets its own excerpt, so that together they cover the speech.
    quality_snrs = sorted({_nearest(snrs, wanted) for wanted in QUALITY_SNRS_DB}) if quality else []
    excerpts = [(name, snr_db) for snr_db in quality_snrs for name in recordings]
    positions = dict(zip(excerpts, np.linspace(0, 1, len(excerpts)).tolist(), strict=True))
    score = functools.partial(_score, setup, Signal.of(audio, setup), candidates)
    outcomes: list[Outcome] = []
    threads = ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS))  # The kernels run without the GIL.
    try:
        for name, recording in recordings.items():  # One at a time, so that only its spectra are held.
            noise = Signal.of(recording, setup)
            reference = reference_of(np.abs(noise.spectra) ** 2)
            conditions = [Condition(name, noise, reference, snr, positions.get((name, snr))) for snr in snrs]
            for outcome in threads.map(score, conditions):
                outcomes.append(outcome)
                progress(len(outcomes), len(recordings) * len(snrs))
        step_times_s = list(threads.map(Steps(audio, setup).rise_and_fall_s, candidates))
    finally:
        threads.shutdown(cancel_futures=True)

    results = [result for outcome in outcomes for result in outcome.results]
    summaries = {
        each.name: _summary(each, results, times_s, audio, setup)
        for each, times_s in zip(candidates, step_times_s, strict=True)
    }
    traces = {
        each.results[0].noise: each.trace for each in outcomes if each.trace.snr_db == _nearest(snrs, TRACE_SNR_DB)
    }
    scores = [outcome.unprocessed for outcome in outcomes if outcome.unprocessed]
    if quality and not scores:
        log.warning("PESQ and STOI are left out, since they found too little speech to judge")
    unprocessed = (fmean(pesq for pesq, _ in scores), fmean(stoi for _, stoi in scores)) if scores else None
    return Evaluation(rate_hz, setup.window_frames, len(audio) / rate_hz, results, summaries, traces, unprocessed)


def _checked_snrs(snrs_db: Iterable[float]) -> list[float]:
    snrs = sorted({float(snr_db) for snr_db in snrs_db})
    if not (1 <= len(snrs) <= MAX_SNRS and all(abs(snr_db) <= MAX_SNR_DB for snr_db in snrs)):
        raise UsageError(f"give 1 to {MAX_SNRS} SNRs, each from -{MAX_SNR_DB} to {MAX_SNR_DB} dB")
    return snrs


def _nearest(values: list[float], wanted: float) -> float:
    return min(values, key=lambda value: abs(value - wanted))


def _score(setup: Setup, speech: Signal, candidates: list[Candidate], condition: Condition) -> Outcome:
    name, noise, reference, snr_db, position = condition
    mixture, first = Mixture(speech, noise, snr_db), setup.skipped_hops
    excerpt = None if position is None else Excerpt(mixture, setup, position)
    unprocessed = excerpt.unprocessed() if excerpt else None
    bin_hz = float(setup.freqs_hz[1])
    hops, k = np.arange(min(round(TRACE_S / setup.hop_s), len(reference))), round(TRACE_HZ / bin_hz)
    times_s = setup.times_s(len(hops)).astype(np.float32)
    trace = Trace(snr_db, k * bin_hz, times_s, mixture.powers[hops, k], reference[hops, k], {})
    results = []
    for candidate in candidates:
        estimates = candidate.estimate(mixture)
        scores = asdict(errors_of(estimates[first:], reference[first:]))
        if excerpt and unprocessed and (quality := excerpt.enhanced(estimates)):
            scores["pesq"], scores["stoi"] = quality
        results.append(Result(tracker=candidate.name, noise=name, snr_db=snr_db, **scores))
        trace.estimates[candidate.name] = estimates[hops, k]
    return Outcome(results, trace, unprocessed)


def _summary(
    candidate: Candidate, results: list[Result], step_times_s: tuple[float, float], speech: Floats, setup: Setup
) -> Summary:
    own = [result for result in results if result.tracker == candidate.name]
    means: dict[str, Any] = {measure: mean_of(own, measure) for measure in MEASURES}
    (rise_s, fall_s), (cost_us, frames_per_s) = step_times_s, cost_of(candidate, speech, setup)
    return Summary(
        tracker=candidate.name, rise_s=rise_s, fall_s=fall_s, cost_us=cost_us, frames_per_s=frames_per_s, **means
    )
