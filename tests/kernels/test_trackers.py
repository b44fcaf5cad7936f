"""The noise trackers, against their equations and against what any tracker must do."""

import numpy as np
import pytest
import scipy.ndimage
import scipy.signal
from helpers import noise, noisy_speech
from reference_trackers import REFERENCES, Setting, track

from sordino.kernels.noise.trackers.table import TRACKERS
from sordino.rt.tasks.noise.tracker import NoiseTracker

pytestmark = pytest.mark.slow

every_tracker = pytest.mark.parametrize("name", TRACKERS)


class Analysis:
    def __init__(self, rate, window, size, hop):
        self.rate, self.window, self.hop = rate, scipy.signal.get_window(window, size), hop

    @classmethod
    def usual(cls, name):
        """The framing of the published comparison, at the overlap that this tracker asks for."""
        return cls(8000, "hann", 256, 256 // (TRACKERS[name].window_steps or 2))

    def steps(self, seconds):
        return round(seconds * self.rate / self.hop)

    def spectra(self, audio):
        frames = np.lib.stride_tricks.sliding_window_view(audio, len(self.window))[:: self.hop]
        return np.fft.rfft(frames * self.window / np.linalg.norm(self.window))

    def tracker(self, name):
        return NoiseTracker(name, self.rate, self.window, self.hop)

    def follow_db(self, name, audio):
        return db(self.tracker(name).follow(self.spectra(audio)))


def db(power):
    return 10 * np.log10(np.asarray(power, np.float64))


def voice(rate, seconds):
    """Syllables of unit power on a gliding pitch, four a second, with no pause longer than an eighth of a second."""
    time = np.arange(seconds * rate) / rate
    phase = 2 * np.pi * np.cumsum(160 + 50 * np.sin(2 * np.pi * 0.7 * time)) / rate
    harmonics = sum(np.sin(n * phase) / n for n in range(1, 18))
    syllables = harmonics * np.maximum(np.sin(2 * np.pi * 4 * time), 0)
    return syllables / syllables.std()


@pytest.mark.parametrize("framing", [(8000, "hann", 256, 128), (8000, "hamming", 512, 40)])
@pytest.mark.parametrize("name", REFERENCES)
def test_equals_its_equations(name, framing):
    analysis = Analysis(*framing)
    audio = noisy_speech(analysis.rate, 5)
    audio[2 * analysis.rate :] += noise(3 * analysis.rate, level=0.03)
    expected = track(name, abs(analysis.spectra(audio)) ** 2, Setting(analysis.rate, analysis.window, analysis.hop))
    errors_db = abs(analysis.follow_db(name, audio) - db(expected))
    assert errors_db.max() < 0.01


@every_tracker
def test_follows_a_rise_under_speech(name):
    analysis, rate = Analysis.usual(name), 8000
    rising = noise(9 * rate, level=1) * np.where(np.arange(9 * rate) < 3 * rate, 10**-0.5, 1)
    estimates_db = analysis.follow_db(name, rising + 10**0.25 * voice(rate, 9))[:, 1:-1]
    assert estimates_db[analysis.steps(2.9)].mean() < -5
    assert abs(estimates_db[analysis.steps(8) :].mean(axis=1)).max() < 2


def spp_bias_db(snr=10**1.5):
    """Where its update stands still, for exponential powers of mean 1: it takes the largest of them for speech."""
    powers, estimate = -np.log(np.linspace(0, 1, 2001)[1:] - 1 / 4000), 1.0
    for _ in range(50):
        absence = 1 / (1 + np.exp(powers / estimate * snr / (1 + snr)) / (1 + snr))
        estimate = np.average(powers, weights=absence)
    return db(estimate)


@pytest.mark.parametrize(
    "framing",
    [
        (8000, "hann", 256, 128),
        (8000, "hann", 256, 8),
        (8000, "boxcar", 64, 32),
        (16_000, "hann", 1024, 512),
        (44_100, "cosine", 1024, 441),
    ],
)
@every_tracker
def test_reads_the_level_of_white_noise(name, framing):
    analysis = Analysis(*framing)
    estimates = analysis.tracker(name).follow(analysis.spectra(noise(5 * analysis.rate, level=1)))
    bias_db = {"spp": spp_bias_db(), "subspace": -0.8}.get(name, 0)  # The second is what its documentation promises.
    assert db(estimates[analysis.steps(3) :, 1:-1].mean()) == pytest.approx(bias_db, abs=0.7)


@every_tracker
def test_digital_silence_changes_nothing(name):
    analysis = Analysis.usual(name)
    spectra, gap = analysis.spectra(noisy_speech(8000)), analysis.steps(1)
    silence = np.zeros_like(spectra[:gap])
    plain = analysis.tracker(name).follow(spectra)
    paused = analysis.tracker(name).follow(np.vstack([silence, spectra[:gap], silence, spectra[gap:]]))
    assert (paused[2 * gap : 3 * gap] == plain[gap - 1]).all()
    np.testing.assert_array_equal(paused[3 * gap :], plain[gap:])


@pytest.mark.parametrize("level_db", [-150, 40])
@every_tracker
def test_level_makes_no_difference(name, level_db):
    analysis, audio = Analysis.usual(name), noise(24_000, level=0.5) + voice(8000, 3)
    scaled_db = analysis.follow_db(name, audio * 10 ** (level_db / 20)) - level_db
    assert abs(scaled_db - analysis.follow_db(name, audio)).mean() < 0.01


@every_tracker
def test_recovers_from_the_widest_jumps(name):
    """Empty bins, then +40 dBFS, then -150 dBFS: no ratio may overflow into the state."""
    analysis = Analysis.usual(name)
    spectra, second = analysis.spectra(noise(12 * 8000, level=1)), analysis.steps(1)
    spectra[:second, 20:] = 0
    spectra[second : 3 * second] *= 100
    spectra[3 * second :] *= 10**-7.5
    estimates = analysis.tracker(name).follow(spectra)
    assert np.isfinite(estimates).all()
    assert (estimates > 0).all()
    assert np.median(db(estimates[-1])) < -50


@pytest.mark.parametrize("framing", [("hamming", 256, 64), ("hann", 256, 256), ("hann", 64, 8), ("cosine", 512, 128)])
def test_imcra_knows_the_bias_of_its_minimum(framing):
    analysis = Analysis(8000, *framing)
    setting = Setting(8000, analysis.window, analysis.hop)
    powers = scipy.ndimage.convolve1d(abs(analysis.spectra(noise(160_000, level=1))) ** 2, setting.weights)[:, 4:-4]
    pole = setting.pole(0.0759)
    levels = scipy.signal.lfilter([1 - pole], [1, -pole], powers, axis=0)[analysis.steps(1) :]
    measured = 1 / scipy.ndimage.minimum_filter1d(levels, analysis.steps(1.02), axis=0).mean()
    assert db(analysis.tracker("imcra").state.minimum_bias / measured) == pytest.approx(0, abs=0.4)
