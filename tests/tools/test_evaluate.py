"""The evaluation of noise trackers: its measures, its enhancer, users' trackers, the verb and bad input."""

import csv
import math
import sys
from dataclasses import astuple

import numpy as np
import pytest
import reference_trackers
import scipy.signal
import scipy.special
import soundfile
from helpers import messages, noise, noisy_speech, sordino

from sordino import SordinoError, UsageError, evaluate_trackers
from sordino.rt.tools.evaluation.material import LEVEL, Setup, load_noises, load_speech, white_noise
from sordino.rt.tools.evaluation.measures import enhancer_gains, errors_of, reference_of

RATE = 8000
SPEECH = noisy_speech(RATE, 6)
HOLDER = """
from sordino import Tracker

class Hold(Tracker):
    window_steps = 4
"""


def smoothed(powers, pole=0.9):
    return scipy.signal.lfilter([1 - pole], [1, -pole], powers, axis=0, zi=pole * powers[:1])[0]


def truth(powers):
    return np.full_like(powers, LEVEL**2)


def evaluate(trackers, speech=SPEECH, **options):
    return evaluate_trackers(speech, trackers=trackers, **{"snrs_db": [0], "quality": False, **options})


@pytest.mark.parametrize(("frames", "bins"), [(15, 12), (100, 129), (61, 257)])
def test_the_measures_match_plain_numpy(frames, bins):
    random = np.random.default_rng(frames)
    powers, estimates = random.exponential(1, (2, frames, bins)).astype(np.float32)
    assert reference_of(powers) == pytest.approx(smoothed(powers), rel=1e-4)
    error = 10 * np.log10(smoothed(powers) / estimates)[:, 1:-1]
    tiles = [error[t : t + 15, k : k + 10].var() for t in range(0, frames - 14, 15) for k in range(0, bins - 11, 10)]
    expected = np.abs(error).mean(), np.maximum(-error, 0).mean(), np.maximum(error, 0).mean(), np.mean(tiles)
    assert astuple(errors_of(estimates, reference_of(powers)))[:4] == pytest.approx(expected, abs=1e-3)


def test_white_noise_gives_the_known_errors():
    def wrong_where_unscored(powers):
        estimates = truth(powers)
        estimates[:125] = estimates[:, 0] = estimates[:, -1] = 1
        return estimates

    def spp_in_numpy(powers):
        return reference_trackers.track("spp", powers, reference_trackers.Setting(RATE, Setup(RATE).window, 128))

    evaluation = evaluate(
        [truth, wrong_where_unscored, "spp", spp_in_numpy, smoothed], np.tile(SPEECH, 5), snrs_db=[-100]
    )
    constant, unscored, spp, equations, reference = evaluation.select(noise="white")
    # The reference fluctuates: it smooths exponential powers, and those of neighbouring frames correlate by 1 / pi**2.
    spread_db = 10 / math.log(10) * math.sqrt((1 - 0.9) / (1 + 0.9) * (1 + 2 * 0.9 / math.pi**2))
    assert constant.mean_db == pytest.approx(spread_db * math.sqrt(2 / math.pi), abs=0.03)
    assert unscored.mean_db == constant.mean_db
    assert spp.mean_db == pytest.approx(equations.mean_db, abs=0.01)
    assert spp.under_db > 5 * spp.over_db
    assert reference.mean_db < 0.001


def test_mixtures_have_their_snr():
    means = []
    evaluate(lambda powers: means.append(powers.mean()) or powers, snrs_db=[10])
    assert means[:2] == pytest.approx([11 * LEVEL**2] * 2, rel=0.03)


def test_step_times_are_those_of_a_running_mean():
    # A click is speech that leaves the noise alone. A factor of 0.98 is a time constant of 0.792 s.
    click = np.r_[1.0, np.zeros(60 * RATE)]
    summaries = evaluate({"slow": lambda powers: smoothed(powers, 0.98), "still": truth}, click).summaries
    assert summaries["slow"].rise_s == pytest.approx(0.792 * math.log(9 / (10 - 10**0.8)), abs=0.05)
    assert summaries["slow"].fall_s == pytest.approx(0.792 * math.log(9 / (10**0.2 - 1)), abs=0.08)
    assert summaries["still"].rise_s == math.inf


def test_the_enhancer_matches_plain_numpy():
    setup = Setup(RATE)
    audio = SPEECH + white_noise(len(SPEECH))
    assert setup.audio_of(setup.spectra(audio)[:, 0])[:RATE] == pytest.approx(audio[128 : 128 + RATE], abs=1e-6)
    powers, last, expected = setup.periodograms(audio), 1, []
    for posterior in powers / LEVEL**2:
        prior = np.maximum(0.98 * last + 0.02 * np.maximum(posterior - 1, 0), 10**-2.5)
        wiener = prior / (1 + prior)
        expected.append(np.clip(wiener * np.exp(scipy.special.exp1(wiener * posterior) / 2), 0.1, 1))
        last = expected[-1] ** 2 * posterior
    assert np.abs(enhancer_gains(powers, truth(powers), setup.hop_s) - expected).max() < 2e-3


def test_quality_rewards_a_right_estimate():
    pytest.importorskip("pesq")
    times_s = np.arange(6 * RATE) / RATE  # Syllables with true silence between them, which the noisy clip lacks.
    syllables = scipy.signal.sawtooth(2 * np.pi * 130 * times_s) * np.maximum(np.sin(2 * np.pi * 1.5 * times_s), 0)
    evaluation = evaluate({"right": truth, "zero": np.zeros_like}, syllables, snrs_db=[0, 8, 20], quality=True)
    zero = evaluation.summaries["zero"]
    assert (zero.pesq, zero.stoi) == pytest.approx(evaluation.unprocessed, abs=0.01)
    right, zero = evaluation.select(noise="white", snr_db=8)  # Only there is the constant right.
    assert right.pesq > zero.pesq + 0.1
    assert {result.snr_db for result in evaluation.results if result.pesq} == {0, 8}


def test_without_the_extra_one_line_says_how_to_get_it(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "pesq", None)
    assert evaluate(truth, quality=True).summaries["truth"].pesq is None
    assert sum("sordino[evaluate]" in line for line in caplog.messages) == 1


def test_files_are_joined_resampled_and_looped(tmp_path):
    for name, rate, hz in (("a.wav", 44_100, 500), ("b.flac", 16_000, 1500), ("white.wav", RATE, 100)):
        tone = 0.5 * np.sin(2 * np.pi * hz * np.arange(rate) / rate)
        soundfile.write(tmp_path / name, np.c_[tone, tone], rate)
    speech = load_speech(tmp_path, RATE, 2 * RATE)
    assert np.abs(np.fft.rfft(speech.reshape(2, RATE))).argmax(axis=1).tolist() == [500, 1500]
    noises = load_noises(tmp_path, RATE, 3 * RATE)
    assert list(noises) == ["white", "modulated", "a", "b", "white 2"]
    assert np.array_equal(noises["a"][:RATE], noises["a"][2 * RATE :])


def test_the_verb_writes_tables_and_plots(tmp_path):
    soundfile.write(tmp_path / "speech.wav", SPEECH, RATE)
    soundfile.write(tmp_path / "=hum $x^$.wav", noise(RATE), RATE)
    (tmp_path / "hold.py").write_text(HOLDER)
    arguments = "evaluate --speech speech.wav --tracker spp hold.py --snr -5 10 --no-quality -o out --noise"
    result = sordino(*arguments.split(), "=hum $x^$.wav", cwd=tmp_path)
    assert (result.returncode, messages(result)) == (0, [])
    with (tmp_path / "out/results.csv").open() as results, (tmp_path / "out/summary.csv").open() as summary:
        rows, (spp, hold) = list(csv.DictReader(results)), csv.DictReader(summary)
    assert ",".join(rows[0]) == "tracker,noise,snr_db,mean_db,over_db,under_db,variance_db2,pesq,stoi"
    assert [row["noise"] for row in rows[::4]] == ["white", "modulated", "'=hum $x^$"]
    assert float(spp["mean_db"]) == pytest.approx(np.mean([float(row["mean_db"]) for row in rows[::2]]), abs=1e-3)
    assert f"{float(spp['mean_db']):.2f}" in result.stdout
    assert (hold["tracker"], hold["rise_s"], hold["frames_per_s"]) == ("Hold", "inf", "125")
    pictures = {path.stem for path in tmp_path.glob("out/*.png") if path.read_bytes().startswith(b"\x89PNG")}
    assert pictures == {"mean-error", "variance", "estimates"}


def test_the_verb_says_what_it_needs():
    result = sordino("evaluate")
    assert result.returncode == 2
    assert ["--speech" in line for line in messages(result)] == [True]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"speech": []}, "no speech"),
        ({"speech": SPEECH[:RATE]}, "at least 3 s"),
        ({"speech": 0 * SPEECH}, "silent"),
        ({"speech": SPEECH * np.nan}, "NaN"),
        ({"speech": SPEECH.astype(float) * 1e300}, "infinite"),
        ({"speech": SPEECH + 0j}, "real samples"),
        ({"speech": [0.1, 0.2]}, "NumPy array"),
        ({"speech": np.c_[SPEECH, SPEECH]}, "mono"),
        ({"speech": "missing.wav"}, "missing.wav: cannot be read"),
        ({"noises": {"gap": np.zeros(0)}}, "gap: is silent"),
        ({"noises": [SPEECH] * 65}, "at most 64"),
        ({"seconds": 1e9}, "seconds must be 3 to 1250"),
        ({"seconds": math.nan}, "seconds"),
        ({"snrs_db": [math.nan]}, "SNRs"),
        ({"rate_hz": 0}, "rate"),
        ({"frame_size": 255}, "even"),
        ({"frame_size": 8}, "from 64 to 800"),
        ({"trackers": []}, "no trackers"),
        ({"trackers": "sp"}, "did you mean spp"),
        ({"trackers": "missing.py"}, "missing.py: no such"),
        ({"trackers": lambda powers: powers.T}, "shape"),
        ({"trackers": lambda powers: -powers}, "negative"),
        ({"trackers": lambda powers: powers * np.nan}, "NaN"),
    ],
)
def test_bad_input_is_refused_with_its_cause(options, cause):
    with pytest.raises(SordinoError, match=cause):
        evaluate(**{"trackers": truth, **options})


def test_a_file_must_define_a_tracker(tmp_path):
    (tmp_path / "empty.py").write_text("from sordino import Tracker")
    with pytest.raises(UsageError, match="defines no subclass"):
        evaluate(tmp_path / "empty.py")
    (tmp_path / "quits.py").write_text("import sys\nsys.exit()")
    with pytest.raises(SordinoError, match="py, line 2: SystemExit"):
        evaluate(tmp_path / "quits.py")
