import numpy as np
import pytest
import scipy.special
import soundfile
from helpers import ROOT, in_blocks, level_db, messages, noise, noisy_speech, sordino

from sordino import Chain, Denoise, load_preset, save_preset
from sordino.kernels.voice.features import MEL_BANDS
from sordino.kernels.voice.mixture import COMPONENTS, TEMPERATURE, TRACKER_VARIANCE, VARIANCE_FLOOR
from sordino.kernels.voice.recording import Frames
from sordino.rt.errors import SordinoError, UsageError
from sordino.rt.voice.enrolment import enrol_voice, estimate_transform, part_of
from sordino.rt.voice.hearing import hear, statistics_of
from sordino.rt.voice.profile import DENOISER, Part, Profile
from sordino.rt.voice.speech_model import IDENTITY, speech_model

RATE = 16_000
MODEL = speech_model()


@pytest.fixture(scope="module")
def voice(tmp_path_factory):
    path = tmp_path_factory.mktemp("voice") / "me.npz"
    Profile({DENOISER: enrol_voice([noisy_speech(RATE, 10)], RATE)}).save(path)
    return path


def moved(transform):
    padded = np.pad(MODEL.means, ((2, 2), (0, 0)), "edge")
    means = sum(transform[:, [tap]] * padded[tap : tap + MEL_BANDS] for tap in range(5)) + transform[:, [5]]
    return np.where(MODEL.is_speech, means, MODEL.means)


def drawn(transform, noise_means, count):
    """Frames from the model's own chain, for a known voice in a known noise."""
    random, path = np.random.default_rng(0), [0]
    for chance in random.random(count - 1):
        path.append(min(np.searchsorted(np.cumsum(MODEL.transitions[path[-1]]), chance), COMPONENTS - 1))
    speech = random.normal(moved(transform)[:, path], np.sqrt(MODEL.variances[:, path])).T
    noise_means = np.broadcast_to(noise_means, speech.shape)
    observed = np.logaddexp(speech, random.normal(noise_means, np.sqrt(TRACKER_VARIANCE)))
    return Frames(observed=observed, noise_means=noise_means, noise_variances=np.zeros(MEL_BANDS), band_count=MEL_BANDS)


def test_the_speech_model_is_frozen():
    assert MODEL.digest == "b595b195704b646926287274039cf2df098dae1575b8e74f9ad1bcbe32ea8020"


def test_the_mixture_equals_its_equations_in_numpy():
    transform = IDENTITY + np.float32([0, 0.2, -0.2, 0, 0, 0.5])
    frames = drawn(transform, np.linspace(-1, -6, MEL_BANDS), 20)
    means, posteriors, slopes, likelihood = moved(transform), np.full(COMPONENTS, 1 / COMPONENTS), 0, 0
    for observed, noise_mean in zip(frames.observed[..., None], frames.noise_means[..., None], strict=True):
        share, error = scipy.special.expit(means - noise_mean), observed - np.logaddexp(means, noise_mean)
        variance = share**2 * MODEL.variances + (1 - share) ** 2 * TRACKER_VARIANCE + VARIANCE_FLOOR
        priors = np.where(posteriors > 1e-3, posteriors, 0) @ MODEL.transitions + 1e-6
        scores = np.log(priors / priors.sum()) - np.sum(error**2 / variance + np.log(variance), 0) / 2 / TEMPERATURE
        posteriors = scipy.special.softmax(scores)
        slopes, likelihood = (
            slopes + posteriors * share * error / variance,
            likelihood + scipy.special.logsumexp(scores),
        )
    statistics = statistics_of(frames, transform)
    assert statistics.log_likelihood == pytest.approx(likelihood, abs=0.01)
    np.testing.assert_allclose(statistics.slopes, slopes, atol=2e-3)
    log_snrs = means - noise_mean + (share * MODEL.variances - (1 - share) * TRACKER_VARIANCE) * error / variance
    np.testing.assert_allclose(statistics.mixture.log_snrs, log_snrs, atol=2e-3)


@pytest.mark.parametrize("noise_means", [np.linspace(-3, -9, MEL_BANDS), np.linspace(-6, -7, MEL_BANDS)])
def test_a_known_voice_is_recovered_whatever_the_noise(noise_means):
    truth = IDENTITY + np.float32([0, 0.4, -0.4, 0, 0, 0])
    truth[:, 5] = np.cos(np.arange(MEL_BANDS) / 4)
    estimate = estimate_transform(drawn(truth, noise_means, 3000))
    is_audible = MODEL.is_speech & (moved(truth) > noise_means[:, None] + 1)
    before, after = (np.abs(moved(each) - moved(truth))[is_audible].mean() for each in (IDENTITY, estimate))
    assert after < before / 4


@pytest.mark.parametrize(("rate", "bands"), [(8000, 24), (44_100, 32), (192_000, 32)])
def test_the_features_hardly_depend_on_the_rate(rate, bands):
    frames, usual = hear(noisy_speech(rate), rate), hear(noisy_speech(RATE), RATE)
    assert frames.band_count == bands
    assert np.abs(frames.observed - usual.observed)[:, :bands].mean() < 0.2


@pytest.mark.parametrize("rate", [8000, 48_000])
def test_it_adds_no_delay_and_needs_no_particular_level_or_block(voice, rate):
    chain, plain, audio = Chain(Denoise(voice=voice)), Chain(Denoise(tracker="spp")), noisy_speech(rate)
    assert chain.open(rate).latency_frames == plain.open(rate).latency_frames
    output, delay = chain.render(audio, rate), chain.open(rate).latency_frames
    assert np.array_equal(in_blocks(chain.open(rate), audio, [1, 37, 500])[delay:], output[:-delay])
    assert level_db(1000 * chain.render(audio / 1000, rate) - output) < level_db(output) - 50
    assert level_db(output) > level_db(audio) - 4


@pytest.mark.parametrize(("rate", "reduce_db"), [(8000, 6), (RATE, 16), (RATE, 24), (48_000, 16)])
def test_steady_noise_falls_as_far_as_asked(voice, rate, reduce_db):
    hiss = noise(6 * rate)
    output = Chain(Denoise(voice=voice, reduce_db=reduce_db)).render(hiss, rate)
    assert level_db(hiss[rate:]) - level_db(output[rate:]) == pytest.approx(reduce_db, abs=2)


def test_with_the_noise_held_the_rule_acts_alone(voice):
    audio = noisy_speech(RATE)
    ours, plain = (
        Chain(Denoise(hold=True, **each)).render(audio, RATE) for each in ({"voice": voice}, {"tracker": "spp"})
    )
    assert level_db((ours - plain)[RATE:]) < level_db(plain) - 60


def test_the_level_moves_against_a_profile_that_is_too_loud_or_too_quiet(tmp_path):
    levels = []
    for bias in (-1, 1):
        Profile({DENOISER: part_of(IDENTITY + np.float32([0, 0, 0, 0, 0, bias]))}).save(tmp_path / "off.npz")
        stream = Chain(Denoise(voice=tmp_path / "off.npz")).open(RATE)
        stream.process(np.tile(noisy_speech(RATE), 5))
        levels.append(stream.controller.state_of(Denoise).enhancer.environment.level)
    assert levels[0] > 0.05
    assert levels[1] < -0.05


def test_the_command_and_presets_keep_the_profile(voice, tmp_path):
    audio, chain = noisy_speech(RATE), Chain(Denoise(voice=voice))
    expected = chain.render(audio, RATE)
    soundfile.write(tmp_path / "in.wav", audio, RATE, "FLOAT")
    result = sordino("denoise", tmp_path / "in.wav", "-o", tmp_path / "out.wav", "--voice", voice)
    assert result.returncode == 0, messages(result)
    assert np.array_equal(soundfile.read(tmp_path / "out.wav", dtype="float32")[0], expected)
    save_preset(chain, tmp_path / "mine.toml")
    assert np.array_equal(load_preset(tmp_path / "mine.toml").render(audio, RATE), expected)
    assert Denoise(voice=voice).files == [voice]
    first_release = Chain(Denoise(voice=ROOT / "tests/frozen_voice_1.npz")).render(audio, RATE)
    assert -50 < level_db(first_release - expected) - level_db(expected) < -10


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({DENOISER: Part("0" * 64, {"transform": IDENTITY})}, "made for another speech model"),
        ({}, "made with no speech model"),
        ({DENOISER: part_of(IDENTITY[1:])}, "has the shape"),
        ({DENOISER: part_of(1e30 * IDENTITY)}, "out of range"),
    ],
)
def test_an_unfit_profile_is_refused_with_the_cause(tmp_path, parts, cause):
    Profile(parts).save(tmp_path / "unfit.npz")
    with pytest.raises(SordinoError, match=cause):
        Denoise(voice=tmp_path / "unfit.npz")


def test_unfit_settings_and_speech_are_refused(voice):
    with pytest.raises(UsageError, match="leave out one"):
        Denoise(voice=voice, rule="lsa")
    for utterances, cause in ([], "under 1 s"), ([np.zeros(5 * RATE)], "under 1 s"), ([noise(RATE, 2)], "mono"):
        with pytest.raises(UsageError, match=cause):
            enrol_voice(utterances, RATE)
