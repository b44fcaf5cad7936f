import inspect
import io
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import soundfile

from sordino import NoiseTracker, SordinoError, Tracker, UsageError, track_noise
from sordino.rt.cli.noise import run as run_verb
from sordino.rt.cli.parser import parse
from sordino.rt.tasks.noise.analysis import Analysis, AudioTracker
from sordino.rt.ui.pictures.spectrogram import Columns

AUDIO = np.random.default_rng(0).normal(0, 0.1, (16000, 2)).astype(np.float32)
POWERS = np.random.default_rng(1).exponential(size=(60, 33))


class Echo(Tracker):
    window_steps = 8

    def update(self, power, spectra):
        for k in range(len(power)):
            self.noise[k] = spectra[0, k] ** 2 + spectra[1, k] ** 2


class Misspelt(Tracker):
    def update(self, power, spectra):
        self.noise[0] = self.nose[0]


class Allocating(Tracker):
    def update(self, power, spectra):
        self.noise[0] = np.zeros(3)[0]


class Vectorised(Tracker):
    def update(self, power, spectra):
        self.noise[:] = 0.9 * self.noise + 0.1 * power


def follow(powers):
    return NoiseTracker("spp", 2000, bins=33).follow(powers)


def noise(*arguments):
    run_verb(parse(["noise", *map(str, arguments)]))


@pytest.mark.parametrize(("size", "hop"), [(256, 128), (255, 100), (9, 9)])
def test_periodograms_are_unpadded_frames_under_a_window_of_unit_energy(size, hop):
    window = np.sqrt(np.hanning(size + 1)[:-1])
    frames = np.array([AUDIO[start : start + size].T for start in range(0, len(AUDIO) - size + 1, hop)])
    expected = np.mean(np.abs(np.fft.rfft(frames * window)) ** 2, axis=1) / np.sum(window**2)
    powers = Analysis(8000, size, hop).periodograms(AUDIO)
    assert powers.dtype == np.float32
    np.testing.assert_allclose(powers, expected, rtol=1e-3, atol=1e-7)


@pytest.mark.parametrize("hop", [7, 32, 100, 128])
def test_a_tracker_with_its_own_step_is_read_at_the_latest_step_that_has_ended(hop):
    estimate = Analysis(8000, 256, hop).track(AUDIO[:, 0], Echo)
    steps = np.arange(len(estimate)) * hop // 32
    expected = Analysis(8000, 256, 32).periodograms(AUDIO[:, 0])[steps]
    np.testing.assert_allclose(estimate[steps >= 16], expected[steps >= 16], rtol=1e-4)


@pytest.mark.parametrize("tracker", ["spp", Echo])
def test_block_sizes_do_not_change_the_estimate(tracker):
    analysis = Analysis(8000, 255, 90)
    follower, blocks = AudioTracker(analysis, tracker, 2), np.split(AUDIO, [0, 1, 200, 255, 256, 300, 301, 5000])
    parts = [part for block in blocks for part in follower.follow(block)]
    np.testing.assert_allclose(np.concatenate(parts), analysis.track(AUDIO, tracker), rtol=1e-3, atol=1e-7)


def test_frames_may_come_one_at_a_time_or_not_at_all():
    tracker = NoiseTracker("spp", 2000, bins=33)
    assert tracker.follow(POWERS[:0]).shape == (0, 33)
    np.testing.assert_array_equal([tracker.follow(power) for power in POWERS], follow(POWERS))
    assert track_noise(AUDIO[:100], 8000).psd.shape == (0, 129)


@pytest.mark.parametrize("level", [1e-200, 1e-25, 1e-6, 2**30, 1e25, 1e200])
def test_the_estimate_has_the_scale_of_the_input(level):
    np.testing.assert_allclose(follow(level * POWERS) / level, follow(POWERS), rtol=1e-3)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_frame_that_is_not_finite_is_skipped(bad):
    spoilt = np.insert(POWERS, 30, POWERS[0], axis=0)
    spoilt[30, 5] = bad
    np.testing.assert_array_equal(np.delete(follow(spoilt), 30, axis=0), follow(POWERS))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: follow(-POWERS), "negative"),
        (lambda: follow(POWERS.T), r"\(frames, 33\)"),
        (lambda: follow(np.ones((4, 2, 33), complex)), r"\(frames, 1, 33\)"),
        (lambda: follow(1.0), "shaped"),
        (lambda: NoiseTracker("spp", 8000), "window or their number of bins"),
        (lambda: NoiseTracker("spp", 8000, np.ones(512), bins=129), "window's length"),
        (lambda: NoiseTracker("spp", 8000, bins=129, hop_frames=0.016), "hop_frames"),
        (lambda: NoiseTracker(Echo(), 8000, bins=129), "subclass"),
        (lambda: track_noise(AUDIO.T, 8000), "shaped"),
        (lambda: track_noise(AUDIO, 0), "rate_hz"),
        (lambda: track_noise(AUDIO, 8000, "sp"), "did you mean spp"),
        (lambda: track_noise(AUDIO, 8000, window_ms=0.032), "window"),
        (lambda: track_noise(AUDIO, 8000, hop_ms=40), "hop"),
    ],
)
def test_wrong_calls_are_refused_with_the_cause(call, cause):
    with pytest.raises(UsageError, match=cause):
        call()


@pytest.mark.parametrize("tracker", [Misspelt, Allocating, Vectorised])
def test_a_bad_tracker_is_refused_with_its_own_line(tracker):
    line = inspect.getsourcelines(tracker)[1] + 2
    with pytest.raises(
        SordinoError, match=rf"^tracker {tracker.__name__} is refused: .*test_noise.py, line {line}\); "
    ):
        track_noise(AUDIO, 8000, tracker)


def test_the_verb_writes_what_python_returns_from_a_file_or_a_pipe(tmp_path):
    soundfile.write(tmp_path / "in.wav", AUDIO, 8000, "FLOAT")
    noise(tmp_path / "in.wav", "-o", tmp_path / "file.npz", "--window", 20, "--hop", 5)
    options = ["--window", "20", "--hop", "5", "--raw", "f32le", "--rate", "8000", "--channels", "2"]
    command = [sys.executable, "-m", "sordino.host", "noise", "-", "-o", tmp_path / "pipe.npz", *options]
    subprocess.run(command, input=AUDIO.tobytes(), check=True)
    expected = track_noise(AUDIO, 8000, window_ms=20, hop_ms=5)
    assert (expected.times_s[0], expected.freqs_hz[-1]) == (0.01, 4000)
    for name in ("file.npz", "pipe.npz"):
        with np.load(tmp_path / name) as archive:
            for key, values in expected._asdict().items():
                np.testing.assert_allclose(archive[key], values, rtol=1e-3)


@pytest.mark.parametrize("name", ["out.npz", "out.png"])
def test_silent_spoilt_and_short_files(tmp_path, caplog, name):
    source, target = tmp_path / "in.wav", tmp_path / name
    soundfile.write(source, np.append(np.zeros(300), np.nan), 8000, "FLOAT")
    noise(source, "-o", target)
    remarks, result = caplog.text, target.read_bytes()
    assert "1 NaN" in remarks
    assert "digital silence" in remarks
    assert result.startswith(b"\x89PNG") if name == "out.png" else not np.load(io.BytesIO(result))["psd"].any()
    soundfile.write(source, AUDIO[:80], 8000)
    with pytest.raises(SordinoError, match="10 ms do not fill one window of 32 ms"):
        noise(source, "-o", target)
    assert target.read_bytes() == result
    assert set(tmp_path.iterdir()) == {source, target}


def test_the_verb_holds_much_less_than_it_writes(tmp_path):
    soundfile.write(tmp_path / "in.wav", np.tile(AUDIO[:, 0], 40), 8000)
    follow(POWERS)  # Compiling takes memory.
    tracemalloc.start()
    noise(tmp_path / "in.wav", "-o", tmp_path / "out.npz", "--hop", 2)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < (tmp_path / "out.npz").stat().st_size / 3


def test_a_long_picture_averages_neighbouring_frames():
    powers, columns = np.random.default_rng(2).random((9000, 5)), Columns(5)
    for part in np.array_split(powers, 7):
        columns.add(part)
    np.testing.assert_allclose(columns.means(), powers.reshape(-1, 8, 5).mean(axis=1))
