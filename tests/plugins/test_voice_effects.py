import re
import subprocess

import numpy as np
import pytest
import scipy.signal
import soundfile
from helpers import RATE, ROOT, in_blocks, level_db, noise, noisy_speech, require

from sordino import Chain, Compressor, Deesser, Eq, Loudness
from sordino.rt.presets.naming import open_chain

TIME_S = np.arange(RATE) / RATE
BUSY = [Eq(low=6, bell1=-5, bell2=4, bell3=3, high=-6), Compressor(makeup=6), Deesser(), Loudness(target_lufs=-8)]
each_effect = pytest.mark.parametrize("plugin", BUSY, ids=lambda plugin: plugin.name)


def tone(hz, level=0.5):
    return (level * np.sin(2 * np.pi * hz * TIME_S)).astype(np.float32)


def ebur128(audio, rate):
    """Return ffmpeg's integrated loudness and true peak."""
    require("ffmpeg")
    source = ["-f", "f32le", "-ar", str(rate), "-ac", str(audio.size // len(audio)), "-i", "-"]
    meter = ["-af", "ebur128=peak=true:framelog=verbose", "-f", "null", "-"]
    done = subprocess.run(["ffmpeg", *source, *meter], input=audio.tobytes(), capture_output=True, check=True)
    return [float(re.findall(rf"{label}: +(\S+)", done.stderr.decode())[-1]) for label in (" I", "Peak")]


def half_a_minute_of_speech(rate):
    return np.resize(noisy_speech(rate, soundfile.info(ROOT / "rt/demo/clips/noisy_speech.flac").duration), 30 * rate)


@pytest.mark.parametrize("rate", [16_000, 96_000])
def test_eq_is_the_bilinear_transform_of_its_analogue_bands(rate):
    expected = audio = noise(8000, 2)
    settings = {}
    bands = [("low", 150, 9, 0.5**0.5), ("bell1", 400, 3, 1), ("bell2", 900, -12, 4), ("high", 5000, 5, 0.5**0.5)]
    for band, hz, db, q in bands:
        a = 10 ** (db / 40)
        rising, falling = np.array([1, a**0.5 / q, a]), np.array([a, a**0.5 / q, 1])
        shelves, bell = (
            {"low": (a * rising, falling), "high": (a * falling, rising)},
            ([1, a / q, 1], [1, 1 / a / q, 1]),
        )
        digital = scipy.signal.bilinear(*shelves.get(band, bell), fs=0.5 / np.tan(np.pi * hz / rate))
        expected = scipy.signal.lfilter(*digital, expected, axis=0)
        settings |= {f"{band}_hz": hz, band: db}
    np.testing.assert_allclose(Chain(Eq(bell2_q=4, **settings)).render(audio, rate), expected, atol=1e-6)


@pytest.mark.parametrize("plugin", [Eq(), Compressor(ratio=1), Deesser(reduce=0), Loudness(max_gain=0)], ids=repr)
def test_neutral_settings_change_no_bit_and_the_latency_is_true(plugin):
    audio = noise(20_000, 2, level=0.02)
    np.testing.assert_array_equal(Chain(plugin).render(audio, RATE), audio)


def test_compressor_follows_its_equations_on_the_louder_channel():
    audio = noise(6000, 2) * np.repeat([0.1, 5, 0.5], 2000)[:, None].astype(np.float32)
    over = 20 * np.log10(np.abs(audio).max(axis=1)) + 20
    wanted = 0.75 * np.select([over < -5, over < 5], [0, (over + 5) ** 2 / 20], over)
    attack, release = np.exp(-1000 / RATE / np.array([2, 30]))
    held = [0]
    for cut in wanted:
        held.append(max(cut, release * held[-1] + (1 - release) * cut))
    gain_db = 3 - scipy.signal.lfilter([1 - attack], [1, -attack], held[1:])
    plugin = Compressor(threshold=-20, ratio=4, knee=10, attack=2, release=30, makeup=3)
    np.testing.assert_allclose(Chain(plugin).render(audio, RATE), audio * 10 ** (gain_db[:, None] / 20), rtol=1e-4)


@pytest.mark.parametrize("level", [0.5, 0.005])
def test_deesser_dips_a_hiss_and_leaves_a_vowel_at_any_level(level):
    hiss, vowel = tone(6500, level), tone(300, level) + tone(6500, level / 10)
    chain = Chain(Deesser(reduce=9))
    assert level_db(chain.render(hiss, RATE)) - level_db(hiss) == pytest.approx(-9, abs=0.1)
    np.testing.assert_array_equal(chain.render(vowel, RATE)[500:], vowel[500:])


@pytest.mark.parametrize(("rate", "channels", "db"), [(48_000, 1, -25), (44_100, 2, 12), (16_000, 1, -10)])
def test_loudness_reaches_its_target_by_ffmpegs_meter(rate, channels, db):
    audio = np.tile(half_a_minute_of_speech(rate)[:, None], channels) * 10 ** (db / 20)
    lufs, peak_db = ebur128(Chain(Loudness(ceiling=-2)).render(audio, rate), rate)
    assert lufs == pytest.approx(-16, abs=1)
    assert peak_db <= -2


@pytest.mark.parametrize("hz", [40, 1000, 10_000])
def test_loudness_weighs_frequencies_as_ffmpeg_does(hz):
    output = Chain(Loudness(target_lufs=-30)).render(np.tile(tone(hz), 40), RATE)
    assert ebur128(output[-2 * RATE :], RATE)[0] == pytest.approx(-30, abs=0.15)


@pytest.mark.parametrize("rate", [8000, 48_000])
def test_the_true_peak_holds_on_hard_signals(rate):
    rng = np.random.default_rng(0)
    between_samples = np.sin(np.pi / 2 * np.arange(4000) + np.pi / 4)
    parts = [between_samples, rng.standard_cauchy(20_000) / 10, rng.choice([-1, 1], 20_000), np.zeros(500)]
    output = Chain(Loudness(target_lufs=-5, ceiling=-12)).render(np.concatenate([parts[-1], *parts]), rate)
    assert -12.5 < ebur128(output, rate)[1] <= -12


def test_loudness_raises_neither_noise_nor_a_pause():
    hiss, silence = noise(15 * RATE, level=0.003), np.zeros(RATE + 4000, np.float32)
    alone = np.concatenate([silence, hiss, silence])
    np.testing.assert_array_equal(Chain(Loudness()).render(alone, RATE), alone)
    output = Chain(Loudness()).render(np.concatenate([noisy_speech(seconds=5), hiss]), RATE)
    gain = output[-14 * RATE :] / hiss[-14 * RATE :]
    assert np.ptp(gain) < 1e-5 * gain[0]


@each_effect
def test_the_block_size_changes_no_bit_even_in_a_glide(plugin):
    audio, outputs = np.column_stack([noisy_speech(), noisy_speech()[::-1]]) * 4, []
    for sizes in ([1024], [1, 37, 500, 3]):
        stream = Chain(plugin).open(RATE, 2)
        first = in_blocks(stream, audio[:100_000], sizes)
        for name, parameter in plugin.parameters.items():
            if parameter.live:
                stream.set(f"{plugin.name}.{name}", (parameter.low + parameter.high) / 2)
        outputs.append(np.concatenate([first, in_blocks(stream, audio[100_000:], sizes)]))
    np.testing.assert_array_equal(*outputs)


@each_effect
def test_extreme_settings_and_rates_stay_finite(plugin):
    rng = np.random.default_rng(1)
    audio = np.concatenate([np.zeros(500), noise(3000, level=1e4), noise(3000, level=1e-30), np.ones(3000)])
    for rate in (1000, 8000, 768_000) * 4:
        settings = {name: rng.choice([each.low, each.high]) for name, each in plugin.parameters.items()}
        stream = Chain(type(plugin)(**settings)).open(rate)
        stream.process(audio)
        assert stream.statistics.bad_output_samples == 0


@pytest.mark.parametrize(
    ("plugin", "key", "value"),
    [(Eq(), "bell1", -24), (Compressor(threshold=0), "makeup", -20), (Loudness(target_lufs=-5), "ceiling", -20)],
)
def test_a_change_makes_no_click(plugin, key, value):
    audio, stream = tone(300), Chain(plugin).open(RATE)
    first = stream.process(audio[:24_050])
    stream.set(f"{plugin.name}.{key}", value)
    output = np.concatenate([first, stream.process(audio[24_050:])])
    assert level_db(output[-4800:]) < level_db(audio) - 12
    assert np.abs(np.diff(output[4800:], 2)).max() < 0.003  # The tone's own is 0.0008.


@pytest.mark.parametrize("spike", [300, 1e4])
@pytest.mark.parametrize("at_s", [6, 6.095])
def test_the_podcast_preset_is_back_at_its_level_a_second_after_a_spike(spike, at_s):
    podcast, speech = open_chain("podcast", trust=False), half_a_minute_of_speech(RATE)[: 12 * RATE] / 4
    frame = round(at_s * RATE)
    expected = podcast.render(speech, RATE)
    speech[frame] = spike
    after = slice(frame + RATE, frame + 3 * RATE)
    assert level_db(podcast.render(speech, RATE)[after]) == pytest.approx(level_db(expected[after]), abs=2.5)


def test_loudness_comes_down_for_a_leap_that_lasts():
    speech = half_a_minute_of_speech(RATE)
    output = Chain(Loudness()).render(np.r_[speech[: 6 * RATE] / 100, speech], RATE)
    assert ebur128(output[-10 * RATE :], RATE)[0] == pytest.approx(-16, abs=1.5)
