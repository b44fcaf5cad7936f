"""The speech network, which is the denoiser's default."""

import pickle

import numpy as np
import pytest
import scipy.signal
import soundfile
import soxr
from denoising import PAIRS, change_db
from helpers import RATE, ROOT, level_db, noise, noisy_speech

from sordino import Chain, Denoise, UsageError, load_preset, save_preset
from sordino.kernels.network.enhancer import NetworkEnhancer
from sordino.rt.demo import CLIP
from sordino.rt.demo.quartet import perform, quartet
from sordino.rt.plugins.speech_weights import WEIGHTS_PATH


def denoise(audio, rate=RATE, **settings):
    return Chain(Denoise(**settings)).render(audio, rate)


def error_db(truth, output):
    return level_db(output - truth) - level_db(truth)


@pytest.fixture(scope="module")
def speech():
    """Nearly clean, and not by the network's own work."""
    return denoise(noisy_speech(seconds=7), tracker="spp", reduce_db=24)


def test_it_equals_pytorch():
    """The outputs were stored with the weights. A change to the features or to their tracker shows here too."""
    stored, (clip, rate) = np.load(ROOT / "tests/data/network_shares.npz"), soundfile.read(CLIP, dtype="float32")
    stream, shares, filtered = Chain(Denoise()).open(16_000), [], []
    enhancer = stream.state_of(Denoise).enhancer
    for hop in soxr.resample(clip, rate, 16_000)[:32_000].reshape(-1, 80):
        stream.process(hop)
        shares.append(enhancer.network.shares.copy())
        filtered.append(enhancer.filter.phases.taps[:2] + enhancer.filter.change)
    assert np.ptp(stored["shares"]) > 0.9
    np.testing.assert_allclose(np.array(shares)[stored["hops"]], stored["shares"], atol=1e-3)
    assert error_db(stored["filtered"], np.array(filtered)[stored["hops"]]) < -50
    assert WEIGHTS_PATH.stat().st_size < 1e6


@pytest.mark.parametrize(
    "settings",
    [{}, {"tracker": "spp"}, {"rule": "soft-knee"}, {"hold": "on"}, {"noise": (noise(RATE), RATE)}],
    ids=lambda each: "".join(each),
)
def test_it_runs_unless_something_else_is_named(settings):
    plugin = pickle.loads(pickle.dumps(Denoise(**settings)))
    assert (isinstance(plugin.enhancer, NetworkEnhancer), plugin.reduce_db) == ((False, 16) if settings else (True, 32))
    assert Denoise(reduce=9, **settings).reduce_db == 9


def test_a_preset_saved_while_the_noise_is_held_keeps_the_method(tmp_path):
    stream = Chain(Denoise()).open(RATE)
    stream.set("denoise.hold", True)
    stream.process(noise(RATE))
    save_preset(stream, tmp_path / "held.toml")
    again = load_preset(tmp_path / "held.toml").open(RATE)
    assert again.state_of(Denoise).hold
    again.set("denoise.hold", False)
    np.testing.assert_array_equal(again.render(noisy_speech()), denoise(noisy_speech()))


def test_a_preset_that_names_no_method_gets_the_one_that_its_settings_ask_for(tmp_path):
    (tmp_path / "old.toml").write_text('version = 1\n[[chain]]\nplugin = "denoise"\nsettings = { hold = true }')
    expected = denoise(noisy_speech(), tracker="spp", hold=True)
    np.testing.assert_array_equal(load_preset(tmp_path / "old.toml").render(noisy_speech(), RATE), expected)


def test_the_network_refuses_a_setting_of_the_other_method():
    with pytest.raises(UsageError, match="tracker belongs to the statistical method"):
        Denoise(method="network", tracker="ms")


@pytest.mark.parametrize("rate", [8000, 44_100, 192_000])
@pytest.mark.parametrize("reduce_db", [6, 16, 32])
def test_steady_noise_falls_by_the_reduction(rate, reduce_db):
    audio = noise(3 * rate)
    assert change_db(audio, denoise(audio, rate, reduce_db=reduce_db), 1, 3, rate) == pytest.approx(-reduce_db, abs=2)


@pytest.mark.parametrize(("rate", "latency_ms"), [(8000, 10), (22_050, 16), (37_800, 10), (48_000, 3), (192_000, 10)])
def test_it_takes_clicks_out_of_speech_at_any_rate_and_latency(speech, rate, latency_ms):
    random = np.random.default_rng(0)
    strikes = scipy.signal.lfilter([1], [1, -0.985], random.random(7 * 16_000) < 6 / 16_000)
    truth, clicks = soxr.resample(speech, RATE, rate), soxr.resample(strikes * noise(len(strikes)), 16_000, rate)
    noisy = truth + np.resize(clicks, len(truth)) * truth.std() / clicks.std()
    assert error_db(truth, denoise(noisy, rate, latency_ms=latency_ms)) < -7


def test_clean_speech_passes_with_its_top_octave(speech):
    above_12_khz = speech * np.resize([1, -1], len(speech))  # A mirror image, which comes and goes with the words.
    output = denoise(speech + 0.01 * above_12_khz)
    assert error_db(speech, output) < -18
    top = scipy.signal.butter(8, 12_000, "high", fs=RATE, output="sos")
    assert level_db(scipy.signal.sosfilt(top, output)) > level_db(0.01 * speech) - 3


@pytest.mark.parametrize("scale", [1e-5, 32_768])
def test_the_level_does_not_matter(scale):
    audio = noisy_speech() + noise(3 * RATE, level=0.002)
    np.testing.assert_allclose(denoise(scale * audio) / scale, denoise(audio), atol=1e-4)


@pytest.mark.parametrize(
    "filler", [noise(20 * RATE, level=1e-6), np.full(240, 30.0), np.full(RATE, np.nan)], ids=["mute", "knock", "nan"]
)
def test_after_a_mute_or_a_knock_it_works_as_before(speech, filler):
    noisy = speech + noise(len(speech), level=speech.std() / 2)
    output = denoise(np.concatenate([noisy, filler, noisy]))
    assert error_db(speech[RATE:], output[RATE - len(speech) :]) < error_db(speech[RATE:], denoise(noisy)[RATE:]) + 2


@pytest.mark.parametrize("open_s", [0, 3], ids=["from the start", "in mid-run"])
def test_noise_does_not_burst_out_when_a_mute_ends(open_s):
    hiss = noise(3 * RATE)
    output = denoise(np.concatenate([hiss[: open_s * RATE], noise(5 * RATE, level=1e-5), hiss]))
    assert change_db(hiss, output[-len(hiss) :], 0, 1) < -15


def test_minutes_of_noise_alone_do_not_wear_it_out(speech):
    truth = soxr.resample(speech, RATE, 16_000)
    hiss = noise(180 * 16_000, level=truth.std() / 2)
    noisy = truth + hiss[: len(truth)]
    output = denoise(np.concatenate([hiss, noisy]), 16_000)
    assert change_db(hiss, output, 170, 180, 16_000) < -24
    assert error_db(truth, output[len(hiss) :]) < error_db(truth, denoise(noisy, 16_000)) + 1


def test_the_stereo_image_holds_still_and_what_is_removed_makes_up_the_input():
    audio = noisy_speech()[:, None] * np.float32([1, -0.25, 0])
    output = denoise(audio)
    np.testing.assert_allclose(output, denoise(audio[:, 0])[:, None] * [1, -0.25, 0], atol=1e-4)
    np.testing.assert_allclose(output + denoise(audio, removed=True), audio, atol=1e-6)


def test_a_microphone_on_each_channel_is_cleaned_as_if_it_were_alone(speech):
    both = np.stack([noise(len(speech)), 0.1 * speech], 1)
    np.testing.assert_allclose(denoise(both), np.stack([denoise(each) for each in both.T], 1), atol=1e-5)


def test_a_voice_keeps_its_place_in_noise_that_comes_from_all_round(speech):
    hiss = noise(2 * len(speech), level=speech.std() / 5).reshape(2, -1).T
    left, right = speech @ denoise(speech[:, None] * np.float32([1, 0.5]) + hiss)
    assert 20 * np.log10(left / right) == pytest.approx(6, abs=0.5)


@pytest.mark.parametrize("rate", [16_000, 48_000])
def test_the_first_second_is_as_clean_as_the_rest(rate):
    hiss = noise(3 * rate)
    output = denoise(hiss, rate)
    assert change_db(hiss, output, 0, 0.7, rate) < change_db(hiss, output, 2, 3, rate) + 5


def keypad_tones():
    times_s = np.arange(2 * RATE) / RATE
    low_hz, high_hz = np.array([[697, 852, 941, 770], [1209, 1477, 1336, 1209]])[:, (2 * times_s).astype(int)]
    return (np.sin(2 * np.pi * low_hz * times_s) + np.sin(2 * np.pi * high_hz * times_s)) * (times_s % 0.5 < 0.2)


def sung_note():
    times_s = np.arange(4 * RATE) / RATE
    phase = 2 * np.pi * 330 * times_s + np.sin(2 * np.pi * 5.5 * times_s)
    return sum(np.sin(order * phase) / order**1.5 for order in range(1, 15)) * np.minimum(20 * times_s, 1)


def ensemble():
    return sum(perform(quartet(), RATE).values())


def after_speech(speech, sound, **settings):
    """Return the sound at the level of the speech, and what comes out of it, with hiss 20 dB under both."""
    sound = sound * speech.std() / sound.std()
    audio = np.concatenate([speech, sound])
    return sound, denoise(audio + noise(len(audio), level=speech.std() / 10), **settings)[len(speech) :]


@pytest.mark.parametrize("make", [keypad_tones, sung_note, ensemble])
def test_wanted_sound_passes_and_the_hiss_under_it_goes(speech, make):
    assert error_db(*after_speech(speech, make())) < -22


@pytest.mark.parametrize("pitch_hz", [50, 60, 100, 120])
def test_the_buzz_of_the_mains_is_no_music(pitch_hz):
    turns = pitch_hz * np.arange(4 * RATE) / RATE
    buzz = sum(0.01 / k * np.sin(2 * np.pi * k * turns + k * k) for k in range(1, 20)) + noise(4 * RATE, level=1e-4)
    assert change_db(buzz, denoise(buzz), 2, 4) < -20


def test_music_goes_if_that_is_asked_for(speech):
    music, output = after_speech(speech, ensemble(), music="remove")
    assert level_db(output) < level_db(music) - 10
    with pytest.raises(UsageError, match="only the network can remove music"):
        Denoise(music="remove", tracker="spp")


if PAIRS.is_dir():

    def test_real_recordings_come_out_cleaner_than_by_the_rule():
        rows = []
        for path in sorted(PAIRS.glob("clean/*"))[::4]:
            clean, noisy = soundfile.read(path)[0], soundfile.read(PAIRS / "noisy" / path.name)
            rows.append([error_db(clean, denoise(*noisy, tracker=tracker)) for tracker in ("auto", "spp")])
        network_db, rule_db = np.mean(rows, axis=0)
        assert network_db < rule_db
