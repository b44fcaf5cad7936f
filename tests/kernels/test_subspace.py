import numpy as np
import pytest
import scipy.linalg
import scipy.signal

from sordino import NoiseTracker, UsageError, track_noise
from sordino.rt.base.short_time import short_time_spectra
from sordino.rt.tasks.noise.analysis import Analysis

pytestmark = pytest.mark.slow


def db(power):
    return 10 * np.log10(power)


def white(rate_hz, seconds, channels=1, seed=0):
    return 0.01 * np.random.default_rng(seed).standard_normal((round(rate_hz * seconds), channels))


def voice(rate_hz, seconds):
    """Syllables of a gliding harmonic tone, about 10 dB over `white`."""
    time_s = np.arange(round(rate_hz * seconds)) / rate_hz
    phase = 2 * np.pi * np.cumsum(170 + 30 * np.sin(2 * np.pi * 0.7 * time_s)) / rate_hz
    harmonics = sum(np.sin(n * phase) / n for n in range(1, 18))
    return (0.08 * harmonics * np.maximum(-np.sin(2 * np.pi * 2 * time_s), 0))[:, None]


def plain_subspace(spectra, window, hop, rate_hz):
    steps, _, bins = spectra.shape
    step_s, window = hop / rate_hz, window.astype(float)
    correlations = np.correlate(window, window, "full")[len(window) - 1 :: hop] / (window @ window)
    whitener = np.linalg.inv(np.linalg.cholesky(scipy.linalg.toeplitz(np.append(correlations, np.zeros(7))[:7])))
    turned = spectra * np.exp(-2j * np.pi * np.outer(np.arange(steps) * hop, np.arange(bins)) / len(window))[:, None]
    seeds, period = int(np.ceil(0.064 / step_s)), max(round(0.016 / step_s), 1)
    noise, held_s, estimates = np.zeros(bins), np.zeros(bins), []
    for step in range(steps):
        if step < seeds:
            noise = np.mean(np.abs(turned[: step + 1]) ** 2, axis=(0, 1))
        elif step >= seeds + 18:
            due = np.arange(bins) // 32 % period == (step - seeds + 1) % period
            vectors = np.lib.stride_tricks.sliding_window_view(turned[step - 18 : step + 1, :, due], 7, axis=0)
            vectors = np.concatenate(vectors @ whitener.T).transpose(1, 2, 0)
            values = np.linalg.eigvalsh(vectors @ vectors.conj().transpose(0, 2, 1) / vectors.shape[2])
            is_noise, update_s = values <= 2.5 * noise[due, None], period * step_s
            rank = is_noise.sum(axis=1)
            level = np.sum(values * is_noise, axis=1) / np.maximum(rank, 1) * 13 / (13 - (7 - rank))
            held_s[due] = np.where(rank < 4, held_s[due] + update_s, 0)
            followed = level + np.exp(-update_s / 0.07) * (noise[due] - level)
            noise[due] = np.where(rank < 4, noise[due] * (1 + 1.15 * held_s[due] * update_s), followed)
        estimates.append(noise.copy())
    return np.array(estimates)


@pytest.mark.parametrize(
    ("rate_hz", "size", "hop", "channels", "noise_gain"),
    [(8000, 256, 32, 1, 1), (8000, 256, 32, 1, 0.001), (16000, 512, 64, 2, 1), (11025, 353, 61, 3, 1)],
)
def test_matches_plain_numpy(rate_hz, size, hop, channels, noise_gain):
    analysis = Analysis(rate_hz, size, hop)
    spectra = analysis.spectra(noise_gain * white(rate_hz, 1.2, channels) + voice(rate_hz, 1.2))
    estimate = NoiseTracker("subspace", rate_hz, analysis.window, hop, channels).follow(spectra)
    assert np.abs(db(estimate / plain_subspace(spectra, analysis.window, hop, rate_hz))).max() < 0.01


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("hop", [9, 24, 64, 100, 256])
def test_white_noise_reads_its_variance_at_any_step_under_a_lopsided_window(hop, channels):
    window = np.concatenate([np.hanning(897)[:448], np.hanning(129)[64:-1]]) ** 0.5
    spectra = short_time_spectra(white(16000, 1.5, channels), window, hop)
    estimate = NoiseTracker("subspace", 16000, window, hop, channels).follow(spectra)
    assert db(estimate[len(estimate) // 2 :].mean() / 1e-4) == pytest.approx(0, abs=1)


@pytest.mark.parametrize(("rate_hz", "rise_db", "within_s"), [(8000, 10, 2), (44100, 10, 2), (8000, 50, 5)])
def test_follows_a_rise_under_speech(rate_hz, rise_db, within_s):
    noise = white(rate_hz, within_s + 1.5)
    noise[:rate_hz] *= 10 ** (-rise_db / 20)
    psd, times_s, _ = track_noise(noise + voice(rate_hz, within_s + 1.5), rate_hz, "subspace")
    assert np.mean(np.abs(db(psd[times_s > 1 + within_s] / 1e-4))) < 2


def test_follows_modulated_noise_more_closely_than_spp():
    noise = white(8000, 8) * (1 + 0.5 * np.sin(np.pi * np.arange(64000) / 8000))[:, None]
    analysis, audio = Analysis(8000, 256), noise + voice(8000, 8)
    reference = scipy.signal.lfilter([0.1], [1, -0.9], analysis.periodograms(noise), axis=0)
    subspace, spp = (np.abs(db(analysis.track(audio, name) / reference))[125:].mean() for name in ("subspace", "spp"))
    assert subspace < spp


@pytest.mark.parametrize("level", [1e-9, 1, 1e6])
def test_signals_of_low_rank_leave_it_finite_and_able_to_recover(level):
    frames = np.arange(4000)
    odd = [np.ones(4000), np.sin(frames * np.pi / 4), frames % 1000 == 0, np.zeros(4000), white(8000, 10)[:, 0]]
    psd = track_noise(level * np.concatenate(odd), 8000, "subspace").psd
    assert np.all(np.isfinite(psd) & (psd > 0))
    undisturbed = track_noise(level * odd[-1], 8000, "subspace").psd
    assert db(psd[-30:].mean() / undisturbed[-30:].mean()) == pytest.approx(0, abs=0.5)


def test_refuses_powers_and_a_hop_that_it_cannot_whiten():
    with pytest.raises(UsageError, match="complex spectra"):
        NoiseTracker("subspace", 8000, bins=129).follow(np.ones((3, 129)))
    with pytest.raises(UsageError, match="hop of at least 4"):
        NoiseTracker("subspace", 8000, bins=129, hop_frames=1)
