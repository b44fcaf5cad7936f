from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest

from sordino import adapt
from sordino.bench.spoken_digits import word_errors
from sordino.kernels.adapt.features import band_powers, deltas
from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.tasks.speech.model import align, train_words
from sordino.rt.tasks.speech.recogniser import enrol, recognise

SIZE, STREAMS, RATE_HZ = 4, 2, 8000
MISMATCH = adapt.Mismatch(adapt.cosine_transform(SIZE, 7))
IDENTITY = adapt.identity_transform(STREAMS, SIZE)


@pytest.fixture
def random():
    return np.random.default_rng(8)


@pytest.fixture
def clean(random):
    return adapt.Gaussians(random.normal(0, 3, (60, STREAMS * SIZE)), random.uniform(0.1, 0.3, (60, STREAMS * SIZE)))


def environment(random, level=0.0):
    noise = random.normal(0, 1, SIZE) + level * np.eye(SIZE)[0]
    return adapt.Environment(noise, random.uniform(0.2, 0.6, STREAMS * SIZE), random.normal(0, 0.5, SIZE))


def sampled(gaussians, random, each=300):
    owners = np.repeat(np.arange(len(gaussians.means)), each)
    frames = random.normal(gaussians.means[owners], np.sqrt(gaussians.variances[owners]))
    return adapt.Moments.of(frames, np.eye(len(gaussians.means))[owners])


def test_cepstra_are_the_same_at_every_rate(random):
    hz, phases = random.uniform(100, 3700, (2, 300, 1))
    low, high = (np.sin(2 * np.pi * hz * np.arange(rate // 2) / rate + phases).sum(axis=0) for rate in (8000, 22050))
    assert np.abs(adapt.cepstra(low, 8000) - adapt.cepstra(high, 22050))[6:-6].mean() < 0.05


def test_white_noise_reads_its_variance_and_a_ramp_its_slope(random):
    assert band_powers(random.normal(0, 2, 10 * RATE_HZ), RATE_HZ).mean(axis=0) == pytest.approx(4, rel=0.15)
    assert deltas(3.0 * np.arange(9)[:, None])[2:-2] == pytest.approx(3)


@pytest.mark.parametrize("exponent", [1.0, 0.5])
def test_mismatch_adds_in_each_band(random, exponent):
    dct = adapt.cosine_transform(7, 7)
    speech, gain, noise = random.uniform(0.1, 5, (3, 7))
    noisy, _ = adapt.Mismatch(dct, exponent)(dct @ np.log(speech), dct @ np.log(gain), dct @ np.log(noise))
    assert np.exp(exponent * noisy @ dct) == pytest.approx((speech * gain) ** exponent + noise**exponent)


@pytest.mark.parametrize("exponent", [1.0, 0.5])
def test_jacobians_match_finite_differences(random, exponent):
    liftered = adapt.Mismatch(np.linspace(1, 4, 13)[:, None] * adapt.cosine_transform(), exponent)
    point = random.normal(0, 4, (3, 13))
    _, jacobian = liftered(*point)
    for which, expected in enumerate([jacobian, jacobian, np.eye(13) - jacobian]):
        nudge = 1e-5 * np.eye(3)[which][:, None, None] * np.eye(13)
        slopes = (liftered(*(point[:, None] + nudge))[0] - liftered(*(point[:, None] - nudge))[0]) / 2e-5
        assert pytest.approx(expected, abs=1e-6) == slopes.T


def test_compensation_matches_monte_carlo(random, clean):
    one, room = adapt.Gaussians(clean.means[:1], clean.variances[:1] / 20), environment(random)
    room = replace(room, noise_variances=room.noise_variances / 20)
    speech = random.normal(one.means, np.sqrt(one.variances), (40000, 2 * SIZE))
    noise = random.normal(np.append(room.noise, np.zeros(SIZE)), np.sqrt(room.noise_variances), speech.shape)
    now, later = (
        MISMATCH(speech[:, :SIZE] + t * speech[:, SIZE:], room.channel, noise[:, :SIZE] + t * noise[:, SIZE:])[0]
        for t in (0, 1e-4)
    )
    frames, noisy = np.hstack([now, (later - now) / 1e-4]), MISMATCH.compensate(one, room)
    assert frames.mean(axis=0) == pytest.approx(noisy.means[0], abs=0.02)
    assert frames.var(axis=0)[:SIZE] == pytest.approx(noisy.variances[0, :SIZE], rel=0.05)
    assert frames.var(axis=0)[SIZE:] == pytest.approx(noisy.variances[0, SIZE:], rel=0.3)  # J itself varies.


def test_faint_noise_leaves_the_channel_and_loud_noise_only_itself(random, clean):
    faint, loud = environment(random, -3000), environment(random, 3000)
    assert MISMATCH.compensate(clean, faint).means == pytest.approx(clean.means + np.pad(faint.channel, (0, SIZE)))
    drowned = MISMATCH.compensate(clean, loud)
    assert np.allclose(drowned.means, np.pad(loud.noise, (0, SIZE)))
    assert np.allclose(drowned.variances, loud.noise_variances)


def test_a_known_environment_is_recovered_and_the_likelihood_never_falls(random, clean):
    true, guesses = environment(random), [environment(random, 8)]
    moments = sampled(MISMATCH.compensate(clean, true), random)
    for _ in range(15):
        guesses.append(adapt.estimate_environment(clean, moments, guesses[-1], MISMATCH, steps=1))
    scores = [moments.log_likelihood(MISMATCH.compensate(clean, each)) for each in guesses]
    assert all(after >= before for before, after in pairwise(scores))
    assert guesses[-1].noise == pytest.approx(true.noise, abs=0.05)
    assert guesses[-1].channel == pytest.approx(true.channel, abs=0.05)
    assert guesses[-1].noise_variances == pytest.approx(true.noise_variances, rel=0.1)


def test_mllr_recovers_a_transform_alone_and_after_vts(random, clean):
    true, moved, room = IDENTITY + random.normal(0, 0.15, IDENTITY.shape), np.arange(60) >= 10, environment(random)
    moments = sampled(adapt.transformed(clean, true, moved), random)
    assert adapt.estimate_mllr([(moments, clean)], STREAMS, moved=moved) == pytest.approx(true, abs=0.02)
    moments = sampled(adapt.transformed(MISMATCH.compensate(clean, room), true), random)
    assert adapt.estimate_vts_mllr(clean, [(moments, room)], MISMATCH) == pytest.approx(true, abs=0.03)


def test_joint_recovers_a_speaker_through_noise_and_the_likelihood_never_falls(random, clean):
    true, moved = IDENTITY + random.normal(0, 0.15, IDENTITY.shape), np.arange(60) >= 10
    rooms, speaker = [environment(random, level) for level in (-2, 2)], adapt.transformed(clean, true, moved)
    heard = [(sampled(MISMATCH.compensate(speaker, room), random), room) for room in rooms]
    guess, scores = IDENTITY, []
    for _ in range(6):
        model = adapt.transformed(clean, guess, moved)
        scores.append(sum(moments.log_likelihood(MISMATCH.compensate(model, room)) for moments, room in heard))
        guess = adapt.estimate_joint(clean, heard, MISMATCH, start=guess, moved=moved, prior_frames=1e-9, steps=1)
    assert all(after >= before - 1e-6 for before, after in pairwise(scores))
    assert guess == pytest.approx(true, abs=0.03)


def test_joint_is_mllr_without_noise_and_the_identity_without_speech(random, clean):
    moments = sampled(adapt.transformed(clean, IDENTITY + random.normal(0, 0.2, IDENTITY.shape)), random, each=3)
    quiet = replace(environment(random, -300), channel=np.zeros(SIZE))
    joint = adapt.estimate_joint(clean, [(moments, quiet)], MISMATCH)
    assert joint == pytest.approx(adapt.estimate_mllr([(moments, clean)], STREAMS), abs=1e-6)
    assert adapt.estimate_joint(clean, [(moments, environment(random, 300))], MISMATCH) == pytest.approx(IDENTITY)


def test_wrong_shapes_are_refused(clean):
    with pytest.raises(ValueError, match="both be"):
        adapt.Gaussians(clean.means, clean.variances[1:])
    with pytest.raises(ValueError, match="whole streams of 13"):
        adapt.Mismatch().streams(clean.means)


def test_the_search_finds_the_best_of_all_paths(random):
    scores, stay = random.normal(0, 2, (7, 4)), random.uniform(0.2, 0.8, 4)
    paths = [start + np.cumsum([0, *moves]) for start in (0, 1) for moves in product((0, 1), repeat=5)]

    def total(path):
        moves = np.where(np.diff(path), 1 - stay[path[:-1]], stay[path[:-1]])
        return scores[np.arange(6), path].sum() + np.log(moves).sum()

    best = max((path for path in paths if path[-1] in (2, 3)), key=total)
    assert align(scores, np.array([0, 6, 7]), stay).tolist() == [*best, -1]  # One frame cannot hold two states.


def test_word_errors_count_edits():
    assert [word_errors("abc", heard) for heard in ("abc", "ac", "xabc", "axc", "")] == [0, 1, 1, 1, 3]


GLIDES = {"up": (0.4, 900, 2200), "down": (0.4, 2200, 900), "short": (0.15, 1400, 1500), "long": (1.1, 500, 1200)}


def spoken(word, random, tract=1.0):
    """A buzz under one moving formant."""
    length_s, first_hz, last_hz = GLIDES[word]
    times_s = np.arange(0, length_s * random.uniform(0.9, 1.1), 1 / RATE_HZ)
    hz = random.uniform(100, 130) * np.arange(1, 29)[:, None]
    gains = 1 / (1 + ((hz - tract * np.linspace(first_hz, last_hz, len(times_s))) / 200) ** 2)
    phases = 2 * np.pi * (hz * times_s + random.random(hz.shape))
    return 0.05 * (gains * np.sin(phases)).sum(axis=0) * np.hanning(len(times_s)) ** 0.3


def noisy_string(words, random, tract=1.0, noise=0.02):
    audio = np.concatenate([np.pad(spoken(word, random, tract), (0, 2000)) for word in words])
    return audio + random.normal(0, noise, len(audio))


@pytest.fixture(scope="module")
def model():
    random = np.random.default_rng(1)
    takes = [(1, 0), (1e-3, 2 * RATE_HZ), (0.1, 500)]  # Levels, and frames of digital silence.
    return train_words({w: [gain * np.pad(spoken(w, random), pad) for gain, pad in takes] for w in GLIDES}, RATE_HZ)


@pytest.mark.parametrize("gain", [1e-4, 3e4])
def test_a_string_in_noise_is_recognised_at_any_level_with_no_leading_silence(model, random, gain):
    heard = recognise(model, gain * noisy_string(["long", "up", "up", "short", "down"], random))
    assert heard.text == "long up up short down"
    assert (heard.words[0].start_s, heard.words[0].end_s) == pytest.approx((0, 1.1), abs=0.15)
    assert min(each.confidence for each in heard.words) > 0.5


def test_tight_clips_are_recognised(model, random):
    assert [recognise(model, spoken(word, random)).text for word in GLIDES] == list(GLIDES)


def test_silence_and_noise_hold_no_words(model, random):
    for audio in (np.zeros(0), np.zeros(1), np.zeros(4000), np.zeros(12000), random.normal(0, 0.1, 12000)):
        assert not recognise(model, audio).words
    with pytest.raises(SordinoError, match="none of the model's words"):
        enrol(model, [np.zeros(12000)])


@pytest.mark.parametrize(("scheme", "noise"), [("mllr", 0), ("vts-mllr", 0.02), ("joint", 0.02)])
def test_enrolment_makes_new_speech_of_that_voice_likelier(model, random, scheme, noise):
    *enrolment, test = (noisy_string(GLIDES, random, 1.12, noise) for _ in range(4))
    adapted = recognise(model, test, voice=enrol(model, enrolment, scheme))
    assert adapted.log_likelihood > recognise(model, test, "none" if scheme == "mllr" else "vts").log_likelihood


def test_bad_audio_is_refused(model):
    with pytest.raises(UsageError, match="NaN"):
        recognise(model, np.full(800, np.nan))
    with pytest.raises(UsageError, match="silent"):
        train_words({"stop": [np.zeros(800)]}, RATE_HZ)
