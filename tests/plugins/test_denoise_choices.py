"""The denoiser's other trackers and rules, its held noise, and listening to what it removes."""

import pickle

import numpy as np
import pytest
import reference_rules
import soundfile
from denoising import BOTH, change_db, denoise
from helpers import RATE, ROOT, level_db, messages, noise, noisy_speech, sordino

from sordino import Chain, Denoise, Live, render_file
from sordino.kernels.jit import f32
from sordino.kernels.noise.trackers.table import TRACKERS
from sordino.kernels.noise.trackers.tracker import Tracker
from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.cli.chains import process_files
from sordino.rt.presets.chain_text import parse_chain
from sordino.rt.ui.runs.folders import Files

pytestmark = pytest.mark.slow

MUSIC = ROOT.parent / "shared/data/music/piano"
RULES, PRIORS = ["wiener", "stsa", "lsa", "om-lsa"], ["decision-directed", "cepstral"]


class MeanOfSpectra(Tracker):
    name = "mean-of-spectra"
    window_steps = 8

    def update(self, power, spectra):
        for k in range(len(power)):
            self.noise[k] += f32(0.01) * (spectra[2, k] ** 2 + spectra[3, k] ** 2 - self.noise[k])


def chord(seconds):
    """Held notes, from the lowest E of a bass up."""
    time_s = np.arange(seconds * RATE) / RATE
    return sum(0.05 * np.sin(2 * np.pi * hz * time_s) for hz in (41.2, 164.8, 415.3, 1975.5, 9000))


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("rule", RULES)
def test_each_rule_equals_its_equations(rule, prior):
    stream, rows = Chain(Denoise(rule=rule, prior=prior, reduce_db=30)).open(16_000), []
    enhancer = stream.state_of(Denoise).enhancer
    for hop in (noisy_speech(16_000, 2) + noise(32_000, level=0.01)).reshape(-1, 80):
        stream.process(hop)
        rows.append([enhancer.power.copy(), 1 / enhancer.inverse_noise, enhancer.gains.copy()])
    powers, noises, gains = np.array(rows, float).swapaxes(0, 1)
    expected = reference_rules.gains(rule, prior, powers, noises, 0.005, 10**-1.5)
    assert np.quantile(np.abs(20 * np.log10(gains / expected)), 0.9999) < 0.01


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("rule", RULES)
def test_the_reduction_means_the_same_for_each_rule(rule, prior):
    audio = noise(3 * RATE)
    for reduce_db, within_db in ((10, 1), (24, 3)):
        output = denoise(audio, rule=rule, prior=prior, reduce_db=reduce_db)
        assert change_db(audio, output, 1, 3) == pytest.approx(-reduce_db, abs=within_db)
    for rate in (1000, 8000, 11_025, 192_000):
        unchanged = denoise(audio[: rate // 4], rate, rule=rule, prior=prior, reduce_db=0)
        np.testing.assert_allclose(unchanged, audio[: rate // 4], atol=1e-6)


def test_a_users_tracker_gets_each_channels_spectra_on_the_scale_of_the_powers():
    plugin = pickle.loads(pickle.dumps(Denoise(tracker=MeanOfSpectra)))
    stream = Chain(plugin).open(RATE, 2)
    stream.process(noise(3 * RATE, 2) * np.float32([0.1, 1]))
    state = stream.state_of(Denoise)
    floor, framing = state.noise_floor(), state.enhancer.estimator.framing
    assert [floor[:256].mean(), floor[256:].mean()] == pytest.approx([0.01, 0.01], rel=0.1)
    assert framing.step_s == pytest.approx(0.028 / 8)
    assert list(framing.frequencies_hz[256:259]) == [8000, 265 * 31.25, 281 * 31.25]


@pytest.mark.parametrize("name", TRACKERS)
def test_every_tracker_is_a_denoiser_that_survives_text_and_pickle(name):
    (plugin,) = parse_chain(f"denoise tracker={name.upper()} rule=lsa hold=ON")
    twin = pickle.loads(pickle.dumps(plugin))
    assert (type(twin), twin.name, twin.tracker, twin.hold) == (type(plugin), "denoise", name, True)
    assert isinstance(twin.enhancer.estimator.tracker, TRACKERS[name])
    assert repr(twin) == repr(Denoise(tracker=TRACKERS[name], rule="lsa", hold=True))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"prior": "cepstral"}, "has its own prior"),
        ({"rule": "weiner"}, "did you mean wiener"),
        ({"tracker": int}, "subclass of Tracker"),
        ({"hold": 0.5}, "on or off"),
        ({"noise": noise(RATE)}, "samples, rate_hz"),
        ({"noise": (noise(100), RATE)}, "under 0.2 s"),
        ({"noise": (np.zeros(RATE), RATE)}, "under 0.2 s"),
        ({"noise": (noise(RATE), RATE), "tracker": MeanOfSpectra}, "leave out one"),
        ({"noise": (noise(RATE), np.nan)}, "positive and finite"),
        ({"noise": "-"}, "pipe"),
        ({"noise": "no such.wav"}, "cannot be read"),
    ],
)
def test_what_makes_no_sense_is_refused(settings, cause):
    with pytest.raises((UsageError, SordinoError), match=cause):
        Denoise(**settings)


@pytest.mark.parametrize("clip_rate", [RATE, 96_000])
def test_with_a_noise_clip_held_notes_pass_and_the_noise_falls(clip_rate):
    clip = np.pad(noise(2 * clip_rate, level=0.003 * (clip_rate / RATE) ** 0.5, seed=1), (clip_rate, 0))
    hiss, music = noise(5 * RATE, level=0.003), np.pad(chord(3), (0, 2 * RATE))
    output = denoise(music + hiss, noise=(clip, clip_rate))
    assert level_db((output - music)[: 2 * RATE]) < level_db(hiss) - 6
    assert change_db(hiss, output, 3.5, 5) == pytest.approx(-16, abs=1.5)
    assert change_db(music, denoise(music + hiss), 2, 3) < -6


@pytest.mark.parametrize("tracker", BOTH)
def test_hold_keeps_the_noise_until_it_is_let_go(tracker):
    stream, hiss = Chain(Denoise(tracker=tracker, reduce_db=16)).open(RATE), noise(8 * RATE, level=0.003)
    stream.process(hiss[:RATE])
    stream.set("denoise.hold", True)
    assert change_db(hiss, stream.process(hiss[-RATE:]), 0.1, 1) == pytest.approx(-16, abs=1.5)
    assert change_db(chord(8), stream.process(chord(8) + hiss), 7, 8) == pytest.approx(0, abs=0.1)
    stream.set("denoise.hold", False)
    assert change_db(chord(8), stream.process(chord(8) + hiss), 7, 8) < -10


def test_hold_from_the_start_learns_the_lead_in():
    music = np.pad(chord(4), (RATE, 0))
    assert change_db(music, denoise(music + noise(5 * RATE, level=0.003), hold=True), 4, 5) == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize("rule", ["soft-knee", "om-lsa"])
def test_kept_and_removed_sum_to_the_input(rule):
    audio = noisy_speech()
    np.testing.assert_allclose(denoise(audio, rule=rule) + denoise(audio, rule=rule, removed=True), audio, atol=1e-6)


def test_switching_to_what_is_removed_does_not_click():
    hum = 0.1 * np.sin(2 * np.pi * 1000 * np.arange(3 * RATE) / RATE) + noise(3 * RATE, level=1e-4)
    stream = Chain(Denoise(music="remove")).open(RATE)
    first = stream.process(hum[:100_000])
    stream.set("denoise.removed", True)
    output = np.concatenate([first, stream.process(hum[100_000:])])
    assert change_db(hum, output, 1.5, 2) < -12 < -3 < change_db(hum, output, 2.5, 3)
    assert np.abs(np.diff(output[RATE:], 2)).max() < 2 * np.abs(np.diff(hum, 2)).max()


def test_a_noise_clip_on_the_command_line_is_used_and_never_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clip, audio = "room | tone.wav", noisy_speech()
    soundfile.write(clip, noise(44_100, 2, level=0.01), 44_100)
    soundfile.write("in.wav", audio, RATE, "FLOAT")
    for verb in (["denoise", "--noise-clip", clip, "--removed"], ["run", f"denoise noise='{clip}' removed=on | gain"]):
        assert sordino(*verb, "in.wav", "-o", "out.wav").returncode == 0
        assert np.array_equal(soundfile.read("out.wav")[0], denoise(audio, noise=tmp_path / clip, removed=True))
        for source in (["in.wav"], []):
            (line,) = messages(sordino(*verb, *source, "-o", clip))
            assert "would replace the input" in line


def test_no_file_folder_or_recording_from_python_replaces_the_noise_clip(tmp_path, monkeypatch):
    (takes := tmp_path / "takes").mkdir()
    clip = tmp_path / "room.wav"
    for path in (clip, takes / "a.wav", takes / "room.wav"):
        soundfile.write(path, noise(RATE, level=0.01), RATE)
    monkeypatch.chdir(tmp_path)
    chain, before = Chain(Denoise(noise=clip.name)), clip.read_bytes()
    monkeypatch.chdir(takes)
    for write in (
        lambda: render_file(chain, takes / "a.wav", clip),
        lambda: process_files(chain, Files([takes], tmp_path)),
        lambda: Live(chain, record=clip),
    ):
        with pytest.raises(UsageError, match="would replace the input"):
            write()
    assert clip.read_bytes() == before
    assert not (tmp_path / "a.wav").exists()


if MUSIC.is_dir():

    def test_with_a_noise_clip_real_music_comes_out_closer_to_itself():
        for path in sorted(MUSIC.glob("*.flac"))[::3]:
            music, rate = soundfile.read(path, frames=400_000)
            clip, hiss = noise(2, *music.shape, level=music.std() / 30)
            output = denoise(music + hiss, rate, noise=(clip, rate))
            assert level_db(output - music) < level_db(hiss) - 2
