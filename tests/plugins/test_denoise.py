"""The statistical enhancer, and what the network shares with it."""

import numpy as np
import pytest
import reference_denoiser
import scipy.signal
import soundfile
from denoising import BOTH, PAIRS, change_db, denoise
from helpers import RATE, level_db, noise, noisy_speech
from hypothesis import given
from hypothesis import strategies as st

from sordino import Chain, Denoise


def vowel(seconds, pitch_hz=140):
    """A voice-like tone with a falling spectrum and a little vibrato, at about -20 dBFS."""
    time_s = np.arange(int(seconds * RATE)) / RATE
    phase = 2 * np.pi * pitch_hz * time_s + np.sin(2 * np.pi * 5 * time_s)
    return 0.1 * sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 25))


@pytest.mark.parametrize(
    ("rate", "latency_ms", "reduce_db"),
    [(8000, 10, 16), (16_000, 4, 30), (22_050, 16, 6), (44_100, 10, 16), (48_000, 10, 40), (192_000, 7, 16)],
)
def test_it_equals_its_equations_in_numpy(rate, latency_ms, reduce_db):
    speech = noisy_speech(rate, seconds=2)
    audio = speech[:, None] * [1, 0.3] + noise(len(speech), 2, level=0.002)
    expected = reference_denoiser.denoise(audio.astype(float), rate, latency_ms, reduce_db)
    output = denoise(audio, rate, latency_ms=latency_ms, reduce_db=reduce_db)[: len(expected)]
    assert level_db(output - expected) < level_db(expected) - 80


@given(st.integers(1000, 200_000), st.floats(2, 40), st.sampled_from(BOTH))
def test_with_no_reduction_the_input_comes_back_within_the_latency(rate, latency_ms, tracker):
    audio = noise(rate // 5)
    stream = Chain(Denoise(tracker=tracker, reduce_db=0, latency_ms=latency_ms)).open(rate)
    assert stream.latency_frames <= latency_ms * rate / 1000
    np.testing.assert_allclose(stream.render(audio), audio, atol=1e-6)


@pytest.mark.parametrize("rate", [16_000, 48_000, 192_000])
@pytest.mark.parametrize("reduce_db", [6, 16, 24])
def test_steady_noise_falls_by_the_reduction(rate, reduce_db):
    audio = noise(4 * rate)
    assert change_db(audio, denoise(audio, rate, reduce_db=reduce_db), 1, 4, rate) == pytest.approx(-reduce_db, abs=1.5)


def test_what_is_left_of_noise_is_steady_noise():
    """Musical noise is isolated peaks, which raise the kurtosis of the power. A gate would make the level jump."""

    def kurtosis(audio):
        power = scipy.signal.spectrogram(audio[32_000:], nperseg=512, window="hann")[2][10:-1]
        return np.mean((power / power.mean(axis=1, keepdims=True)) ** 2)

    audio = noise(12 * 16_000)
    output = denoise(audio, 16_000)
    assert kurtosis(output) < 1.25 * kurtosis(audio)
    assert np.ptp([level_db(part) for part in output[32_000:].reshape(-1, 1600)]) < 5


def test_a_word_keeps_its_beginning():
    audio = noise(2 * RATE, level=0.005) + np.pad(vowel(0.3), (RATE, 33_600))
    output = denoise(audio)
    assert change_db(audio, output, 1, 1.02) > -3
    assert change_db(audio, output, 1.02, 1.3) > -1.5


def test_it_needs_no_lead_in():
    audio, first_word = noisy_speech(seconds=7), int(0.45 * RATE)
    with_lead_in, without = denoise(audio)[first_word:], denoise(audio[first_word:])
    assert change_db(with_lead_in, without, 0, 1) > -3
    assert change_db(with_lead_in, without, 1, 6) == pytest.approx(0, abs=0.3)


@pytest.mark.parametrize("scale", [1e-5, 1e-2, 32_768])
def test_the_level_does_not_matter(scale):
    audio = noisy_speech() + noise(3 * RATE, level=0.002)
    np.testing.assert_allclose(denoise(scale * audio) / scale, denoise(audio), atol=1e-4)


@pytest.mark.parametrize(
    ("seconds", "filler"),
    [(3, 0), (3, np.nan), (3, noise(3 * RATE, level=1e-5, seed=1)), (0.001, np.inf), (0.005, 1e9)],
    ids=["zeros", "nan", "dither", "infinity", "knock"],
)
def test_it_recovers_at_once(seconds, filler):
    audio = noise(7 * RATE)
    audio[100_001 : 100_001 + int(seconds * RATE)] = filler
    back_s, output = 100_001 / RATE + seconds, denoise(audio)
    assert change_db(audio, output, back_s + 0.1, back_s + 0.4) < -12
    assert change_db(audio, output, back_s + 0.4, back_s + 1) < -15


@pytest.mark.parametrize("settings", [{"tracker": "auto"}, {}, {"noise": (0.3 + noise(RATE, level=1e-3), RATE)}])
def test_an_offset_is_turned_down_and_does_no_harm(settings):
    audio = 0.1 * noisy_speech()[:, None] * [1, 0.5]
    offsets, settings = np.array([0.3, -0.05]), settings | {"reduce_db": 20}
    output, expected = denoise(audio + offsets, **settings), denoise(audio, **settings)
    assert level_db(output - 0.1 * offsets - expected) < level_db(expected) - 25
    np.testing.assert_allclose(output + denoise(audio + offsets, removed=True, **settings), audio + offsets, atol=1e-6)


@pytest.mark.parametrize("phase", np.linspace(0, np.pi, 6, endpoint=False))
def test_a_low_note_at_the_very_start_is_no_offset(phase):
    note = 0.1 * np.sin(2 * np.pi * 55 * np.arange(RATE // 2) / RATE + phase)
    assert level_db(denoise(note, noise=(noise(RATE, level=1e-4), RATE)) - note) < level_db(note) - 40


def test_an_offset_that_goes_is_not_kept():
    audio = noisy_speech(seconds=7)
    output = denoise(audio + 0.3 * (np.arange(len(audio)) < RATE))[4 * RATE :]
    assert level_db(output - denoise(audio)[4 * RATE :]) < level_db(output) - 30


def test_silence_stays_zeros_and_leading_silence_changes_nothing():
    output = denoise(np.pad(noisy_speech(), (RATE, RATE)))
    assert not output[: RATE - 480].any()
    assert not output[-RATE + 2000 :].any()
    assert np.array_equal(output[RATE:-RATE], denoise(noisy_speech()))


@pytest.mark.parametrize(("step_db", "within_s"), [(10, 2), (40, 5), (-20, 0.5), (-50, 2)])
def test_it_follows_a_change_of_noise(step_db, within_s):
    audio = noise(9 * RATE, level=0.01)
    audio[2 * RATE :] *= 10 ** (step_db / 20)
    stream = Chain(Denoise(tracker="spp")).open(RATE)
    stream.process(audio[: int((2 + within_s) * RATE)])
    noise_db = 10 * np.log10(np.median(stream.state_of(Denoise).noise_floor()))
    assert noise_db == pytest.approx(-40 + step_db, abs=4)


def test_an_input_that_is_turned_far_down_is_not_taken_for_a_mute():
    audio = noisy_speech(seconds=7)
    turned_down = denoise(np.concatenate([audio, 1e-3 * audio]))[len(audio) :] / 1e-3
    assert change_db(denoise(audio), turned_down, 1, 7) == pytest.approx(0, abs=1)


def test_the_stereo_image_holds_still():
    output = denoise(noisy_speech()[:, None] * np.float32([1, -0.25, 0]))
    np.testing.assert_allclose(output, output[:, :1] * [1, -0.25, 0], atol=1e-7)


@pytest.mark.parametrize("tracker", BOTH)
def test_the_reduction_changes_without_a_click(tracker):
    hum = 0.1 * np.sin(2 * np.pi * 1000 * np.arange(3 * RATE) / RATE) + noise(3 * RATE, level=1e-4)
    stream = Chain(Denoise(tracker=tracker, music="remove" if tracker == "auto" else "keep", reduce_db=0)).open(RATE)
    first = stream.process(hum[:100_000])
    stream.set("denoise.reduce_db", 24)
    output = np.concatenate([first, stream.process(hum[100_000:])])
    assert change_db(hum, output, 2.5, 3) < -15
    assert np.abs(np.diff(output[RATE:], 2)).max() < 2 * np.abs(np.diff(hum, 2)).max()


if PAIRS.is_dir():

    def test_real_recordings_come_out_cleaner():
        def si_sdr(clean, output):
            target = clean * (clean @ output) / (clean @ clean)
            return level_db(target) - level_db(output - target)

        pairs = (
            (soundfile.read(path)[0], soundfile.read(PAIRS / "noisy" / path.name)) for path in PAIRS.glob("clean/*")
        )
        assert np.mean([si_sdr(clean, denoise(*noisy)) for clean, noisy in pairs]) > 16
