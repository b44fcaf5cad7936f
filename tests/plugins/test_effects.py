import numpy as np
import pytest
import scipy.signal
from helpers import RATE, floats, level_db, noise
from hypothesis import given
from hypothesis import strategies as st

from sordino import Chain, Gain, Highpass, Limiter, UsageError

TIME_S = np.arange(RATE) / RATE


def test_gain_is_in_decibels():
    audio = noise(1000, 3)
    np.testing.assert_allclose(Chain(Gain(db=-6)).render(audio, RATE), audio * 10 ** (-6 / 20), rtol=1e-6)
    assert not Chain(Gain(db=-120)).render(audio, RATE).any()


@pytest.mark.parametrize(("rate", "cutoff_hz"), [(8000, 300), (48_000, 80), (192_000, 5), (44_100, 15_000)])
def test_highpass_is_a_butterworth_filter(rate, cutoff_hz):
    audio = noise(20_000, 2) + 0.3
    expected = scipy.signal.sosfilt(scipy.signal.butter(2, cutoff_hz, "high", fs=rate, output="sos"), audio, axis=0)
    np.testing.assert_allclose(Chain(Highpass(cutoff_hz=cutoff_hz)).render(audio, rate), expected, atol=1e-6)


def test_highpass_refuses_a_cutoff_past_half_the_rate():
    with pytest.raises(UsageError, match="4000 Hz"):
        Chain(Highpass(cutoff_hz=5000)).open(8000)


@pytest.mark.parametrize(("plugin", "key", "value"), [(Highpass(), "cutoff", 800), (Limiter(), "ceiling", -20)])
def test_a_change_makes_no_click(plugin, key, value):
    tone = 0.5 * np.sin(2 * np.pi * 220 * TIME_S)
    stream = Chain(plugin).open(RATE)
    first = stream.process(tone[:24_050])
    stream.set(f"{plugin.name}.{key}", value)
    output = np.concatenate([first, stream.process(tone[24_050:])])
    assert level_db(output[-4800:]) < level_db(tone) - 12
    assert np.abs(np.diff(output[4800:], 2)).max() < 0.002  # The tone's own is 0.0004, and a jump's 0.3.


@given(st.integers(0, 999), floats(-40, 0), floats(1, 500), floats(0.1, 10))
def test_limiter_never_passes_its_ceiling(seed, ceiling_db, release_ms, lookahead_ms):
    audio = np.random.default_rng(seed).standard_cauchy((6000, 2)) * 0.01
    limiter = Limiter(ceiling_db=ceiling_db, release_ms=release_ms, lookahead_ms=lookahead_ms)
    assert np.abs(Chain(limiter).render(audio, RATE)).max() == np.float32(10 ** (ceiling_db / 20))


def test_limiter_attacks_in_a_line_shares_its_gain_and_lets_go_completely():
    audio = np.full((RATE, 2), 0.25, np.float32)
    audio[1000, 0] = 2
    gain = Chain(Limiter(ceiling_db=0, lookahead_ms=1, release_ms=10)).render(audio, RATE)[:, 1] / 0.25
    np.testing.assert_allclose(gain[:1001], np.interp(np.arange(1001), (951, 1000), (1, 0.5)), rtol=1e-6)
    assert (1 - gain[2480]) / (1 - gain[2000]) == pytest.approx(np.exp(-1), rel=1e-3)
    assert np.all(gain[RATE // 2 :] == 1)
