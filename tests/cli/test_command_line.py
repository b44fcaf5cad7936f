import io
import os
import re
import signal
import subprocess

import numpy as np
import pytest
import soundfile
from helpers import RATE, SORDINO, level_db, messages, needs_posix, noise, noisy_speech, sordino, wait_until
from matplotlib.image import imread

from sordino import Chain, Denoise, UsageError
from sordino.rt.demo.quartet import perform, quartet
from sordino.rt.presets.chain_text import parse_chain

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("in.wav", noisy_speech(), RATE, "FLOAT")


def read(path):
    return soundfile.read(path, dtype="float32")[0]


def test_a_file_gives_the_samples_that_python_does():
    result = sordino("denoise", "in.wav", "-o", "out.wav", "--tracker", "SPP", "--reduce", 12, "--latency", 4)
    assert (result.returncode, messages(result)) == (0, [])
    assert np.array_equal(
        read("out.wav"), Chain(Denoise(tracker="spp", reduce_db=12, latency_ms=4)).render(noisy_speech(), RATE)
    )


@pytest.mark.parametrize(("name", "subtype"), [("a.wav", "PCM_16"), ("a.FLAC", "PCM_24"), ("a.aiff", "PCM_16")])
def test_output_keeps_rate_channels_length_format_and_tags(name, subtype):
    with soundfile.SoundFile(name, "w", 22_050, 3, subtype) as file:
        file.title = "Take 1"
        file.write(noise(9999, 3))
    assert sordino("denoise", name, "-o", f"out/{name}").returncode == 0
    with soundfile.SoundFile(f"out/{name}") as file:
        assert (file.samplerate, file.channels, file.frames, file.subtype) == (22_050, 3, 9999, subtype)
        assert file.title == "Take 1"


def test_full_scale_integers_pass_bit_for_bit_with_no_message():
    samples = np.tile(np.array([-32_768, 32_767, 0, 1], np.int16), 500)
    soundfile.write("loud.wav", samples, RATE)
    assert messages(sordino("run", "gain", "-o", "out.wav", "loud.wav")) == []
    assert np.array_equal(soundfile.read("out.wav", dtype="int16")[0], samples)


def test_overs_stay_in_float_and_are_limited_with_a_message_in_integers():
    tone = 0.5 * np.sin(np.arange(RATE) / 10)
    soundfile.write("tone.wav", tone, RATE, "FLOAT")
    assert messages(sordino("run", "gain db=12.0412", "tone.wav", "-o", "out.wav")) == []
    np.testing.assert_allclose(read("out.wav"), 4 * tone, atol=1e-5)
    (line,) = messages(sordino("run", "gain db=12.0412", "tone.wav", "-o", "out.flac"))
    assert "6.02 dB over full scale were limited" in line
    np.testing.assert_allclose(read("out.flac")[200:], 2 * tone[200:], atol=1e-3)


def test_nan_is_taken_as_zero_with_a_message():
    soundfile.write("nan.wav", [0.5, np.nan, np.inf], RATE, "FLOAT")
    (line,) = messages(sordino("run", "gain", "nan.wav", "-o", "out.wav", "--plot", "p.png"))
    assert "2 NaN" in line
    assert read("out.wav").tolist() == [0.5, 0, 0]


def test_pipes_give_the_files_samples(tmp_path):
    expected = Chain(Denoise()).render(noisy_speech(), RATE)
    wav = sordino("denoise", "-", "-o", "-", input=(tmp_path / "in.wav").read_bytes())
    assert np.array_equal(read(io.BytesIO(wav.stdout)), expected)
    raw = sordino("denoise", "-", "-o", "-", "--raw", "f32le", "--rate", RATE, input=noisy_speech().tobytes())
    assert raw.stdout == expected.tobytes()


@needs_posix
def test_a_bad_file_in_a_folder_does_not_stop_the_rest(tmp_path):
    (tmp_path / "in/sub").mkdir(parents=True)
    for name in ("a.wav", "sub/[b] é.FLAC", "z.ogg", ".hidden.wav"):
        soundfile.write(tmp_path / "in" / name, noise(5000), RATE, format=name.rpartition(".")[2])
    (tmp_path / "in/bad.wav").write_text("not audio")
    os.mkfifo(tmp_path / "in/pipe.wav")
    (tmp_path / "in/notes.txt").write_text("not audio")
    result = sordino("denoise", "in", "-o", "out")
    assert result.returncode == 1
    assert ["bad.wav" in line for line in messages(result)] == [True, False]
    written = {str(path.relative_to(tmp_path / "out")) for path in (tmp_path / "out").rglob("*") if path.is_file()}
    assert written == {"a.wav", "sub/[b] é.FLAC", "z.ogg"}


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["denoise", "in.wav", "-o", "./in.wav"], 2, "replace the input"),
        (["denoise", "in.wav", "-o", "."], 2, "replace the input"),
        (["denoise", ".", "-o", "."], 2, "replace the input"),
        (["denoise", ".", "-o", "in.wav"], 2, "name a folder"),
        (["denoise", "-", "-o", "in.wav"], 2, "replace the input"),
        (["denoise", "", "-o", "out"], 2, "empty"),
        (["denoise", "x" * 300, "-o", "out.wav"], 1, "too long"),
        (["denoise", "in.wav"], 2, "-o OUTPUT"),
        (["denoise", "missing\n.wav", "-o", "out.wav"], 1, "missing"),
        (["denoise", "in.wav", "-o", "out.xyz"], 2, "suffix"),
        (["denoise", "in.wav", "-o", "out.wav", "--plot", "in.wav"], 2, ".png"),
        (["denoise", "in.wav", "-o", "out.wav", "--reduce", "-3"], 2, "0 to 40 dB"),
        (["denoise", "in.wav", "-o", "out.wav", "--reduce", "much"], 2, "much"),
        (["denoise", "in.wav", "-o", "out.wav", "--tracker", "sp"], 2, "did you mean spp"),
        (["denoise", "in.wav", "-o", "out.wav", "--monitor"], 2, "for live audio"),
        (["denoise", "in.wav", "-o", "out.wav", "--rate", "8000"], 2, "keeps its own rate"),
        (["denoise", "-", "-o", "-", "--raw", "s16le"], 2, "--rate"),
        (["denoise", "--seconds", "0"], 2, "more than 0"),
        (["run", "gian", "in.wav", "-o", "out.wav"], 2, "did you mean gain"),
        (["denoize"], 2, "denoize"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(tmp_path, arguments, status, cause):
    before = (tmp_path / "in.wav").read_bytes()
    with (tmp_path / "in.wav").open("rb") as stdin:
        result = sordino(*arguments, stdin=stdin)
    (line,) = messages(result)
    assert (result.returncode, cause in line) == (status, True)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


@needs_posix
def test_a_job_that_is_stopped_leaves_no_half_written_file(tmp_path):
    command = [*SORDINO, "denoise", "-", "--raw", "f32le", "--rate", "48000", "-o", "out.wav"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(noise(RATE).tobytes())
        wait_until(lambda: len(list(tmp_path.iterdir())) == 2)
        process.terminate()
        assert process.wait(30) == 128 + signal.SIGTERM
    assert [path.name for path in tmp_path.iterdir()] == ["in.wav"]


@needs_posix
def test_nohup_keeps_a_job_running(tmp_path):
    command = ["nohup", *SORDINO, "run", "gain", "-", "--raw", "f32le", "--rate", "48000", "-o", "out.wav"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        wait_until(lambda: len(list(tmp_path.iterdir())) == 2)
        process.send_signal(signal.SIGHUP)
        process.communicate(noise(RATE).tobytes())
    assert np.array_equal(read("out.wav"), noise(RATE))


def test_the_demo_cleans_its_clip_and_separates_its_quartet():
    result = sordino("demo")
    assert (result.returncode, "delay" in result.stdout) == (0, True)
    noisy, clean = (np.sort(np.abs(read(f"sordino-demo/{name}.wav"))) for name in ("noisy", "denoised"))
    assert level_db(clean[:30_000]) < level_db(noisy[:30_000]) - 8
    assert level_db(clean) > level_db(noisy) - 3
    assert imread("sordino-demo/denoise.png").std() > 0.1
    violin, stem = perform(quartet(), RATE)["violin"], read("sordino-demo/stems/violin.wav")
    (printed_db,) = re.findall(r"violin .*-> +(\S+) dB", result.stdout)
    assert float(printed_db) == pytest.approx(level_db(violin) - level_db(violin - stem), abs=0.06)
    assert float(printed_db) > 6
    np.testing.assert_allclose(read("sordino-demo/play-along.wav") + stem, read("sordino-demo/quartet.wav"), atol=1e-5)
    assert imread("sordino-demo/separate.png").std() > 0.1
    found, played = map(int, re.findall(r"found +(\d+) of (\d+) notes", result.stdout)[0])
    assert found > 0.7 * played
    assert imread("sordino-demo/transcribe.png").std() > 0.1


def test_plugins_lists_names_defaults_and_ranges():
    assert "highpass: Remove rumble" in (listing := sordino("plugins").stdout)
    assert "cutoff_hz=80  1 to 20000 Hz" in listing


def test_only_the_first_run_compiles_and_a_damaged_cache_is_rebuilt(tmp_path):
    def run():
        environment = os.environ | {"SORDINO_CACHE": "cache", "PYTHONPROFILEIMPORTTIME": "1"}
        result = sordino("run", "gain", "in.wav", "-o", "out.wav", env=environment)
        assert result.returncode == 0
        return "sordino: compiling" in result.stderr, " numba\n" in result.stderr

    assert [run(), run()] == [(True, True), (False, False)]
    (cached,) = tmp_path.glob("cache/code/*Gain-*.o")
    cached.write_bytes(cached.read_bytes()[:500])
    assert run() == (True, True)


@pytest.mark.parametrize(
    "text",
    [
        "highpass cutoff_hz=100 | gain db=-3",
        "  HighPass  Cutoff = 100Hz|GAIN dB=-3.0dB ",
        "highpass cutoff=1e2 Hz |\r\n\tgain db = \N{MINUS SIGN}3 dB\n",
        "highpass cutoff=0.1k | gain db=\N{EN DASH}3dBFS",
        "highpass cutoff=.1 kHz | gain db=-3",
        "highpass\N{NO-BREAK SPACE}cutoff-hz=+100 | gain db=-3",
    ],
)
def test_a_chain_is_read_as_people_type_it(text):
    assert repr(parse_chain(text)) == "Chain(Highpass(cutoff_hz=100.0), Gain(db=-3.0))"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty place"),
        ("gain ||gain", "empty place"),
        ("gain 3", "name=value"),
        ("gain db=1,5", "not '1,5'"),
        ("gain db=3Hz", "not '3Hz'"),
        ("gain db=1 db=2", "twice"),
        ("limiter ceilnig=-1", "did you mean ceiling_db"),
        ("|".join(["gain"] * 1000), "at most 256"),
    ],
    ids=lambda text: text[:20],
)
def test_a_wrong_chain_is_refused_with_its_cause(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse_chain(text)


def test_portaudio_that_cannot_start_is_one_line(tmp_path):
    (tmp_path / "sounddevice.py").write_text(
        "class PortAudioError(Exception): pass\n"
        "raise PortAudioError('Error initializing PortAudio: Unanticipated host error', -9999)"
    )
    result = sordino("run", "gain", "--backend", "portaudio", env=os.environ | {"PYTHONPATH": str(tmp_path)})
    (line,) = messages(result)
    assert (result.returncode, "PortAudio cannot start: Unanticipated host error" in line) == (1, True)


def test_a_listing_comes_out_where_only_ascii_can_be_printed(tmp_path):
    source = 'import sordino\nclass Tiny(sordino.Plugin):\n    time = sordino.number(1, 0, 2, "µs")'
    (tmp_path / "plugin.py").write_bytes(source.encode())
    result = sordino("plugins", "plugin.py", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert (result.returncode, result.stderr) == (0, "")
    assert r"\xb5s" in result.stdout
