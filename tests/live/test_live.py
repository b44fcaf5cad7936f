"""Live audio on a real JACK server, fed and recorded by another program."""

import contextlib
import os
import re
import signal
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from helpers import RATE, SORDINO, level_db, messages, noise, noisy_speech, sordino, wait_until
from live_runs import BACKENDS, delayed, jack_lsp, peer, running
from toy_plugins import JobCounter

from sordino import Chain, Denoise, Gain, Limiter, Live, SordinoError

BLOCK = 256
PATCHED = ["--input-device", "player", "--output-device", "recorder"]


@pytest.mark.parametrize("backend", BACKENDS)
def test_live_samples_equal_the_files(jackd, tmp_path, backend):
    audio = np.stack([noisy_speech(seconds=2), 0.5 * noisy_speech(seconds=2)], axis=1)
    with peer(tmp_path, audio) as heard, running("denoise", "--backend", backend, "--channels", 2, *PATCHED):
        live = heard()
    # The sound began some whole blocks after sordino did. That sets where hops fall, like leading silence in a file.
    state = Chain(Denoise()).open(RATE).controller.instance("denoise")
    (tmp_path / "in").mkdir()
    leads = sorted({blocks * BLOCK % state.state.hop_frames for blocks in range(state.state.hop_frames)})
    for lead in leads:
        soundfile.write(tmp_path / f"in/{lead}.wav", np.pad(audio, ((lead, 0), (0, 0))), RATE, "FLOAT")
    assert sordino("denoise", tmp_path / "in", "-o", tmp_path / "out").returncode == 0
    files = [soundfile.read(tmp_path / f"out/{lead}.wav", dtype="float32")[0][lead:] for lead in leads]
    assert sum(np.array_equal(file, live[state.latency_frames :][: len(audio)]) for file in files) == 1
    assert level_db(live[-RATE:]) < level_db(audio[-RATE:])


@pytest.mark.parametrize("block", [32, 4096])
def test_an_impulse_arrives_as_late_as_declared_and_jack_is_told(jackd, tmp_path, block):
    impulse = np.array([0.5], np.float32)
    with Live(Chain(Denoise(reduce_db=0), Limiter()), connect=False, block_frames=block) as live:
        assert f"{block}-frame" in live.device.description
        with peer(tmp_path, impulse, "--patch", "sordino") as heard:
            output = heard()
        np.testing.assert_allclose(output, delayed(impulse, live.latency_frames, len(output)), atol=1e-6)
        frames = live.latency_frames
        assert f"capture latency = [ {frames} {frames} ]" in jack_lsp("-l", "sordino:out_1")
    assert subprocess.check_output(["jack_bufsize"], text=True).split()[-1] == str(BLOCK)


@pytest.mark.parametrize("backend", BACKENDS)
def test_audio_goes_on_while_a_thread_holds_the_gil(jackd, tmp_path, backend):
    script = f"""
import ctypes, threading, sordino
chain = sordino.Chain(sordino.Denoise(reduce_db=0))
with sordino.Live(chain, backend="{backend}", input="player", output="recorder") as live:
    wait_holding_the_gil = ctypes.PyDLL(None).getchar
    holder = threading.Thread(target=wait_holding_the_gil)
    holder.start()
    holder.join()
"""
    audio = noise(RATE)
    with (
        peer(tmp_path, audio) as heard,
        subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE) as host,
    ):
        output = heard()
    assert host.returncode == 0
    np.testing.assert_allclose(output, delayed(audio, 480, len(output)), atol=1e-5)


def test_parameters_bypass_and_the_graph_change_while_it_runs(jackd, tmp_path):
    def settles_at(level):
        wait_until(lambda: np.allclose(live.output_tap.latest(2000), level))

    gain = Gain(db=-20)
    with peer(tmp_path, np.full(60 * RATE, 0.5, np.float32)), Live(Chain(gain), input="play", output="rec") as live:
        settles_at(0.05)
        live.set("gain.db", -40)
        settles_at(0.005)
        live.bypass = True
        settles_at(0.5)
        live.bypass = False
        live.replace(Chain(gain, Gain(db=6.0206), Limiter()))
        settles_at(0.01)
        assert live.latency_frames == 72


def test_jobs_take_effect_live_at_the_frames_they_do_on_files(jackd, tmp_path):
    chain = Chain(JobCounter(delay=RATE // 2))
    with Live(chain, record=tmp_path / "live.wav", seconds=1.2) as live:
        assert live.wait()
    assert np.array_equal(soundfile.read(tmp_path / "live.wav")[0], chain.render(np.zeros(57_600), RATE))
    assert live.statistics.late_jobs == 0


def test_a_late_job_is_counted_and_audio_does_not_wait(jackd):
    with Live(Chain(JobCounter(spins=1e8, delay=0))) as live:
        wait_until(lambda: live.output_tap.latest(1) >= 1)
        assert live.statistics.late_jobs >= 1
        assert live.statistics.callbacks > 10


def test_xruns_are_counted(jackd):
    with Live(Chain()) as live:
        before = live.statistics.xruns
        jackd.send_signal(signal.SIGSTOP)
        live.wait(0.2)
        jackd.send_signal(signal.SIGCONT)
        wait_until(lambda: live.statistics.xruns > before, timeout_s=10)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("monitor", [[], ["--monitor"]])
def test_the_microphone_reaches_the_loudspeakers_only_when_asked(jackd, backend, monitor):
    with running("denoise", "--backend", backend, *monitor):
        assert len(jack_lsp("--connections", "system:capture_1").splitlines()) == 2
        assert len(jack_lsp("--connections", "system:playback_1").splitlines()) == 1 + len(monitor)


@pytest.mark.parametrize(("stop", "name"), [(signal.SIGINT, "take.wav"), (signal.SIGTERM, "take.flac")])
def test_a_signal_stops_cleanly_and_finishes_the_recording(jackd, tmp_path, stop, name):
    audio = noise(RATE // 2)
    with peer(tmp_path, audio) as heard, running("run", "gain db=-6.0206", "-o", tmp_path / name, *PATCHED) as process:
        heard()
        process.send_signal(stop)
        assert process.wait(30) == 0
        assert "Traceback" not in process.stderr.read()
    recording = soundfile.read(tmp_path / name)[0]
    np.testing.assert_allclose(recording[np.flatnonzero(recording)[0] :][: len(audio)], audio / 2, atol=1e-6)


def test_seconds_gives_a_recording_of_that_length_and_plain_lines(jackd, tmp_path):
    result = sordino("denoise", "--seconds", 1.5, "-o", tmp_path / "take.wav", "--channels", 2)
    assert result.returncode == 0
    assert soundfile.read(tmp_path / "take.wav")[0].shape == (72_000, 2)
    device, start, end = (line for line in messages(result) if "dropout" not in line)
    assert (device[:4], start[:22]) == ("JACK", "running, delay 10.0 ms")
    assert re.search(r"delay 10\.0 ms.*CPU [\d.]+%.*xruns \d+$", end)
    assert "\x1b" not in result.stderr


def test_a_run_that_is_never_closed_still_finishes_its_recording(jackd, tmp_path):
    script = "import sordino; sordino.Live(sordino.Chain(), record='take.wav', seconds=0.1).__enter__().wait()"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, timeout=60, check=True)
    assert soundfile.info(tmp_path / "take.wav").frames == 4800


def test_the_terminal_view_draws_and_obeys_keys(jackd, tmp_path):
    terminal, programs_end = os.openpty()
    screen = bytearray()

    def shows(text):
        screen.extend(os.read(terminal, 65_536))
        return text.encode() in re.sub(rb"\x1b\[[\d;?]*[a-zA-Z]", b"", screen)

    command = ["setsid", "--ctty", *SORDINO, "denoise", "--reduce", "12", *PATCHED]
    ends = dict.fromkeys(("stdin", "stdout", "stderr"), programs_end)
    with (
        peer(tmp_path, noisy_speech()),
        subprocess.Popen(command, **ends, env=os.environ | {"TERM": "xterm"}) as process,
    ):
        os.close(programs_end)
        keys = [(b"b", "bypass: ON"), (b"+", "reduction: 15 dB"), (b"h", "hold: ON"), (b"r", "removed: ON")]
        keys.append((b"x", "mute: ON"))
        for key, text in [(b"", "noise floor"), (b"", "xruns"), *keys]:
            os.write(terminal, key)
            wait_until(lambda text=text: shows(text))
        os.write(terminal, b"q")
        with contextlib.suppress(OSError):  # Reading ends so when the program has left.
            wait_until(lambda: shows("never"))
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"input": "nothing"}, "no 'nothing' input"),
        ({"channels": 3}, "only 2 channel"),
        ({"rate_hz": 44_100}, "runs at 48000 Hz"),
    ],
)
def test_a_start_that_fails_keeps_the_earlier_recording(jackd, tmp_path, options, cause):
    (tmp_path / "take.wav").write_bytes(b"earlier")
    with pytest.raises(SordinoError, match=cause), Live(Chain(), record=tmp_path / "take.wav", **options):
        pass
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]
    assert "sordino" not in jack_lsp()


def test_devices_lists_the_server(jackd):
    assert re.search(r"jack:\n +system +2 in +2 out +48000 Hz", sordino("devices").stdout)


def test_with_no_server_one_line_says_what_to_do():
    result = sordino("denoise", "--backend", "jack")
    assert result.returncode == 1
    (line,) = messages(result)
    assert "jackd" in line


def test_with_no_portaudio_library_one_line_says_what_to_install(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import ctypes.util\nctypes.util.find_library = lambda name: None\n")
    result = sordino("denoise", env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert result.returncode == 1
    (line,) = messages(result)
    assert "apt install libportaudio2" in line
