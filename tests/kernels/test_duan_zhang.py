import numpy as np
import pytest
from scipy.signal import lfilter

from sordino.bench.duan_zhang import estimate
from sordino.kernels.pitch.duan_zhang import likelihood
from sordino.kernels.pitch.duan_zhang.estimator import LIVE_AHEAD_HOPS, DuanZhang
from sordino.kernels.pitch.duan_zhang.runs import DuanZhangRun
from sordino.kernels.pitch.duan_zhang.search import BIC_WEIGHT, GAIN_SHARE, LEAST_GAIN, OFFSETS
from sordino.kernels.pitch.peaks import FFT_SAMPLES, MOST_PEAKS, WINDOW_SAMPLES
from sordino.rt.base.errors import SordinoError
from sordino.rt.compiled.native import new_run
from sordino.rt.plugins.pitch import TABLES, load_tables

RATE = 16_000
CHORD = [50.2, 60.9, 69.0]


def chord(pitches, rate=RATE, seconds=0.4):
    times, rng = np.arange(round(seconds * rate)) / rate, np.random.default_rng(0)
    sound = 1e-4 * rng.standard_normal(len(times))
    for hz in 440 * 2 ** ((np.array(pitches) - 69) / 12):
        for harmonic in range(1, int(min(7000, 0.45 * rate) / hz) + 1):
            sound += 0.05 * np.sin(2 * np.pi * (harmonic * hz * times + rng.random())) / harmonic**1.3
    return sound.astype(np.float32)


def present(row):
    return row[np.isfinite(row)]


def after_hearing(sound, is_2007=False):
    """Return the struct, to look into its last frame, and that frame's count."""
    run, library = new_run(DuanZhangRun, RATE)
    load_tables(run.method)
    run.method.is_2007, run.hops = is_2007, sound.reshape(-1, 160)
    run.pitches, run.greedy, run.gains = np.zeros((3, len(run.hops), 6), np.float32)
    run.counts = np.zeros(len(run.hops))
    library.functions["run"](run.address)
    return run.method, run.counts[-1]


def test_peaks_are_those_of_numpy():
    method, _ = after_hearing(chord([38.3, 45.1, *CHORD]))
    frame, peaks = method.frame - method.frame.mean(), method.peaks
    window = np.hamming(2 * WINDOW_SAMPLES + 1)[1::2]
    sine_size = np.sqrt(np.sum((frame * window) ** 2) / np.sum(window**2) / 2) * window.sum()
    db = 20 * np.log10(abs(np.fft.rfft(frame * window, FFT_SAMPLES))[: len(peaks.bins_db)] / sine_size)
    band = np.ones(103)
    floors = np.maximum(np.convolve(db, band, "same") / np.convolve(db * 0 + 1, band, "same") + 4, db.max() - 50)
    bins = [k for k in range(15, len(db) - 1) if db[k] > max(db[k - 1], db[k + 1], floors[k])]
    parabolas = np.array([np.polyfit([-1, 0, 1], db[k - 1 : k + 2], 2) for k in bins]).T
    shifts = -parabolas[1] / (2 * parabolas[0])
    levels = np.polyval(parabolas, shifts)
    kept = np.sort(np.argsort(-levels)[:MOST_PEAKS])
    np.testing.assert_allclose(peaks.hz[: peaks.count], (bins + shifts)[kept] * RATE / FFT_SAMPLES, atol=0.02)
    np.testing.assert_allclose(peaks.levels_db[: peaks.count], levels[kept], atol=0.01)


def log_likelihood(tables, peaks, notes, is_2007):
    pitches, notes = peaks.pitches[: peaks.count], np.array(notes)[:, None]
    cells = np.array([likelihood.cell_of(*peak) for peak in zip(pitches, peaks.levels_db, strict=False)])
    harmonics = np.maximum(np.round(2 ** ((pitches - notes) / 12)), 1).astype(int)
    steps = np.minimum(abs(pitches - notes - 12 * np.log2(harmonics)) * 500, 999).astype(int)
    true = tables.deviation_density[steps] * tables.level_density[cells, np.minimum(harmonics, 50) - 1]
    places = notes + 12 * np.log2(np.arange(1, 51))
    is_missing = (abs(places[..., None] - pitches).min(axis=2) > 0.5) & (440 * 2 ** ((places - 69) / 12) < peaks.top_hz)
    of_gaps = tables.log_missing[np.round(notes[:, 0]).astype(int) - 36][is_missing].sum()
    return np.log(true.max(axis=0, initial=0) + tables.false_density[cells]).sum() + (0 if is_2007 else of_gaps)


@pytest.mark.parametrize("is_2007", [True, False])
def test_the_search_climbs_the_likelihood_of_the_equations(is_2007):
    method, count = after_hearing(chord(CHORD), is_2007)
    search, peaks = method.search, method.peaks
    found, gains = list(search.pitches[: search.found]), search.gains[: search.found]
    climb = np.array([log_likelihood(search.likelihood, peaks, found[:n], is_2007) for n in range(len(found) + 1)])
    np.testing.assert_allclose(gains, np.diff(climb), atol=0.5)
    rivals = (peaks.pitches[:4, None] + OFFSETS).ravel()
    for n in range(3):
        rivals = [rival for rival in rivals if all(abs(rival - taken) > 0.5 for taken in found[:n])]
        best = max(log_likelihood(search.likelihood, peaks, [*found[:n], rival], is_2007) for rival in rivals)
        assert climb[n + 1] > best - 0.5
    if is_2007:
        bic = climb - 0.5 * BIC_WEIGHT * np.arange(len(climb)) * np.log(peaks.count)
        assert count == np.argmax(np.diff(bic, append=-np.inf) < 0)
    else:
        enough = np.argmax(climb - climb[1] >= GAIN_SHARE * (climb.max() - climb[1]))
        assert count == min(enough, np.argmax(np.append(gains, 0) < LEAST_GAIN))


@pytest.mark.parametrize("ahead", [0, LIVE_AHEAD_HOPS, 9])
def test_refinement_is_a_weighted_vote(ahead):
    rng = np.random.default_rng(1)
    sound = np.concatenate([chord(rng.uniform(45, 80, size), seconds=0.13) for size in (1, 3, 2, 4, 1, 2)])
    result, distances = estimate(sound, RATE, ahead_hops=ahead), np.arange(-9, ahead + 1)
    weights = 10 - abs(distances)
    for hop in range(9, len(result.counts) - ahead):
        frames = [result.greedy[at, : result.counts[at]] for at in hop + distances]
        pitches, votes = np.concatenate(frames), np.repeat(weights, result.counts[hop + distances])
        keys, own = np.round(pitches).astype(int), {round(float(pitch)): pitch for pitch in frames[9]}
        heaviest = np.argsort(-np.bincount(keys, votes), kind="stable")[: int(votes.sum() / weights.sum() + 0.5)]
        expected = [own.get(key, np.average(pitches, weights=votes * (keys == key))) for key in sorted(heaviest)]
        np.testing.assert_allclose(present(result.pitches[hop + ahead]), expected, atol=1e-3)


@pytest.mark.parametrize("is_2007", [True, False])
@pytest.mark.parametrize(("rate", "gain"), [(8_000, 1), (22_050, 1e-3), (44_100, 3e4), (192_000, 1)])
def test_a_chord_is_heard_at_any_rate_and_level(rate, gain, is_2007):
    pitches = estimate(gain * chord(CHORD, rate), rate, is_2007=is_2007).pitches
    np.testing.assert_allclose(present(pitches[-1]), CHORD, atol=0.1)


@pytest.mark.parametrize("pitch", [36, 48.3, 72, 94])
def test_a_solo_note_stays_alone(pitch):
    np.testing.assert_allclose(present(estimate(chord([pitch]), RATE).pitches[-1]), [pitch], atol=0.15)


@pytest.mark.parametrize("is_2007", [True, False])
@pytest.mark.parametrize(("gain", "pole"), [(0, 0), (0.1, 0), (0.1, 0.9), (1e-3, 0.995)])
def test_silence_and_noise_have_no_pitch(gain, pole, is_2007):
    noise = lfilter([gain], [1, -pole], np.random.default_rng(2).standard_normal(10 * RATE))
    assert np.isnan(estimate(noise + 0.1, RATE, is_2007=is_2007).pitches).all()


def test_the_live_answer_lags_as_stated_and_by_70_ms_at_most():
    result = estimate(np.concatenate([chord([60]), chord([67])]), RATE, ahead_hops=LIVE_AHEAD_HOPS)
    ends = [np.flatnonzero((abs(result.pitches - pitch) < 0.5).any(axis=1))[[0, -1]] + 1 for pitch in (60, 67)]
    assert abs((ends[0][1] + ends[1][0]) / 2 - 40 - result.lag_hops) <= 2
    assert result.lag_hops <= 7


@pytest.mark.parametrize("bad", [np.nan, np.inf, 3e38])
def test_it_recovers_from_a_wild_sample(bad):
    sound = chord(CHORD, seconds=0.6)
    sound[1000] = bad
    np.testing.assert_allclose(present(estimate(sound, RATE).pitches[-1]), CHORD, atol=0.1)


def test_tables_of_another_version_are_refused(tmp_path):
    with np.load(TABLES) as arrays:
        np.savez(tmp_path / "old.npz", **{**arrays, "version": 0})
    with pytest.raises(SordinoError, match="version 0"):
        load_tables(DuanZhang(), tmp_path / "old.npz")
