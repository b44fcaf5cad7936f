"""What a live run survives from a real JACK server and its devices."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import soundfile
from helpers import RATE, SORDINO, noise, wait_until
from live_runs import delayed, jack_lsp, needs_portaudio, peer, running
from live_trouble import BACK, STOPPED, Tone, connections, keyboard, kill, news, plays_on

from sordino import Chain, Denoise, Gain, Highpass, Limiter, Live, SordinoError
from sordino.kernels.jit.primitives import copy
from sordino.rt.contract.parameters import number
from sordino.rt.contract.plugin import Plugin
from sordino.rt.io.jack import client as jack_client
from sordino.rt.io.jack import client as jack_patchbay
from sordino.rt.io.jack.callbacks import load_callbacks
from sordino.rt.live import live as run
from sordino.rt.live import recovery as watch

pytest.importorskip("resource")


class Dawdler(Plugin):
    """Passes the sound on, but misses the deadline in a few blocks once it is told to."""

    late_blocks: float = number(0, 0, 10)
    done: int
    sum: float

    def process(self, block):
        if self.done < self.late_blocks:
            self.done += 1
            for _ in range(5_000_000):
                self.sum = np.cos(self.sum)
        copy(block.input(0), block.output(0))


def assert_jack_knows_the_delay(frames):
    wait_until(lambda: f"capture latency = [ {frames} {frames} ]" in jack_lsp("-l", "sordino:out_1"), 20)


def assert_an_impulse_is_late_by(frames, tmp_path, *options):
    impulse = np.array([0.5], np.float32)
    with peer(tmp_path, impulse, *options) as heard:
        output = heard()
    np.testing.assert_allclose(output, delayed(impulse, frames, len(output)), atol=1e-6)


@pytest.mark.parametrize(
    ("backend", "limits"),
    [
        ("jack", []),
        ("jack", ["prlimit", "--rtprio=0", "--memlock=65536"]),  # With none at all, libjack cannot connect.
        pytest.param("portaudio", [], marks=needs_portaudio),
    ],
)
def test_priority_and_locked_memory_are_taken_if_allowed_and_told_truly(jackd, backend, limits):
    script = f"""
import os, re, sordino
def is_locked(array):
    areas = re.findall(r"^(\\w+)-(\\w+) .*?^VmFlags:(.*?)$", open("/proc/self/smaps").read(), re.M | re.S)
    return any(int(start, 16) <= array[-1, -1:].ctypes.data < int(end, 16) and " lo" in f for start, end, f in areas)
with sordino.Live(sordino.Chain(), backend="{backend}") as live:
    live.replace(sordino.Chain(sordino.Denoise()))
    arrays = [live.output_tap.rings, live.controller.instance("denoise").outputs, live.controller.engine.inputs]
    urgent = [task for task in map(int, os.listdir("/proc/self/task")) if os.sched_getscheduler(task) == os.SCHED_FIFO]
    assert urgent == [live.device.audio_thread.native_id] * live.is_realtime != [os.getpid()]
    print(live.is_realtime, live.is_memory_locked, all(map(is_locked, arrays)))
assert not any(map(is_locked, arrays))
"""
    if limits and os.geteuid() == 0:  # Root has no limits until it gives these up.
        limits = [*limits, "setpriv", "--bounding-set=-sys_nice,-ipc_lock"]

    def python(script):
        return subprocess.run([*limits, sys.executable, "-c", script], capture_output=True, text=True, check=False)

    may_hurry = python("import os; os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))").returncode == 0
    may_lock = (
        python("import ctypes as c; exit(c.CDLL(None).mlock(c.create_string_buffer(2**22), 2**22))").returncode == 0
    )
    result = python(script)
    assert result.returncode == 0, result.stderr
    assert result.stdout.split() == [str(may_hurry), str(may_lock), str(may_lock)]


def test_a_changed_block_size_changes_no_sample(jackd, tmp_path):
    audio, chain = noise(2 * RATE), Chain(Highpass(), Limiter(ceiling_db=-12))
    with Live(chain, connect=False) as live, peer(tmp_path, audio, "--patch", "sordino") as heard:
        wait_until(lambda: live.input_tap.latest(1).any())
        for frames in (64, 2048, 128):
            subprocess.run(["jack_bufsize", str(frames)], check=True, capture_output=True)
            plays_on(live)
            assert f"{frames}-frame" in live.device.description
        output = heard()
        assert_jack_knows_the_delay(72)
    assert np.array_equal(output[72:][: len(audio)], chain.render(audio, RATE))


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_a_new_server_gets_the_ports_connections_parameters_and_recording(start_jackd, tmp_path, caplog, stop):
    server = start_jackd()
    with Live(Chain(Tone(), Gain(), Limiter()), monitor=True, block_frames=128, record=tmp_path / "take.wav") as live:
        subprocess.run(["jack_connect", "system:capture_2", "sordino:in_1"], check=True)
        live.set("gain.db", -20)
        plays_on(live)
        before, was_realtime = jack_lsp("-c", "-l"), live.is_realtime
        kill(server, stop)
        wait_until(lambda: news(caplog))
        assert live.is_waiting
        assert not live.is_realtime
        for _ in range(2000):  # More than the engine's queue holds.
            live.set("tone.level", 0.25)
        start_jackd()
        wait_until(lambda: len(news(caplog)) == 2)
        wait_until(lambda: sorted(jack_lsp("-c", "-l").split()) == sorted(before.split()), 20)
        assert connections("sordino:in_1") == {"system:capture_1", "system:capture_2"}
        assert live.is_realtime == was_realtime
        plays_on(live)
    assert news(caplog) == [STOPPED, BACK]
    take = soundfile.read(tmp_path / "take.wav")[0]
    tone = np.sin(2 * np.pi * 100 * np.arange(len(take)) / RATE)
    np.testing.assert_allclose(take[-2400:], 0.025 * tone[-2400:], atol=1e-6)  # In phase: not a frame is missing.


def test_clients_that_come_after_the_new_server_are_connected_too(start_jackd, tmp_path, caplog):
    server = start_jackd()
    with Live(Chain(Limiter()), connect=False) as live:
        with peer(tmp_path, np.full(60 * RATE, 0.25, np.float32), "--patch", "sordino"):
            wait_until(lambda: live.input_tap.latest(1).any())
            kill(server)
        start_jackd()
        wait_until(lambda: len(news(caplog)) == 2)
        assert_an_impulse_is_late_by(72, tmp_path)
        assert_jack_knows_the_delay(72)


def test_two_runs_in_one_process_both_come_back(start_jackd, caplog):
    server = start_jackd()
    with Live(Chain()) as first, Live(Chain()) as second:
        kill(server)
        start_jackd()
        wait_until(lambda: news(caplog).count(BACK) == 2)
        plays_on(first)
        plays_on(second)
        assert (first.device.name, second.device.name) == ("sordino", "sordino-01")


def test_at_a_new_rate_the_parameters_hold_and_the_recording_is_converted(start_jackd, tmp_path, caplog):
    server = start_jackd()
    with Live(Chain(Tone(), Gain(), Limiter()), connect=False, record=tmp_path / "take.wav") as live:
        live.set("gain.db", -20)
        plays_on(live)
        kill(server)
        wait_until(lambda: news(caplog))
        first_frames = live.output_tap.end_frame()
        start_jackd(32_000)
        wait_until(lambda: len(news(caplog)) == 2)
        plays_on(live, 0.3)
        assert (live.rate_hz, live.latency_frames) == (32_000, 48)
        assert live.statistics.seconds > first_frames / RATE + 0.3
        assert_jack_knows_the_delay(48)
    assert news(caplog) == [STOPPED, f"{BACK}, now at 32000 Hz; the recording goes on, converted to its 48000 Hz"]
    take, rate_hz = soundfile.read(tmp_path / "take.wav")
    tone = 0.05 * np.sin(2 * np.pi * 100 * np.arange(len(take)) / RATE)
    assert rate_hz == RATE
    np.testing.assert_allclose(take[first_frames - 480 : first_frames], tone[:first_frames][-480:], atol=1e-6)
    np.testing.assert_allclose(take[first_frames:][:9600], tone[:9600], atol=1e-4)


def test_a_rate_that_changes_under_a_running_client_silences_it_at_once(jackd, caplog):
    """Only PipeWire does this, so the test makes the call that it would make."""
    with Live(Chain(Tone()), connect=False) as live, Live(Chain(), input="sordino:out_1") as listener:
        wait_until(lambda: listener.input_tap.latest(256).any())
        with jack_client.lock:  # Holds back the recovery.
            load_callbacks().functions["on_rate"](44_100, live.device.context.address)
            wait_until(lambda: not listener.input_tap.latest(2048).any())
        wait_until(lambda: listener.input_tap.latest(256).any())
    assert [line for line in news(caplog) if "client" not in line] == [
        "the JACK server has changed its rate; waiting to connect again",
        BACK,
    ]


def test_a_rate_that_the_chain_cannot_take_ends_the_run_and_keeps_the_recording(start_jackd, tmp_path):
    class Picky(Tone):
        def check(self):
            if self.rate_hz != RATE:
                raise SordinoError("it needs 48000 Hz")

    server = start_jackd()
    live = Live(Chain(Picky()), record=tmp_path / "take.wav").__enter__()
    plays_on(live)
    kill(server)
    start_jackd(32_000)
    for step in (live.wait, live.close):
        with pytest.raises(SordinoError, match="now runs at 32000 Hz, where it needs 48000 Hz"):
            step()
    assert soundfile.info(tmp_path / "take.wav").duration > 0.1


@pytest.mark.parametrize("end", ["interrupt", "key", "seconds"])
def test_a_run_that_waits_for_the_server_still_ends_cleanly(start_jackd, tmp_path, end):
    server, (terminal, programs_end) = start_jackd(), os.openpty()
    options = ["--seconds", "3"] * (end == "seconds")
    command = ["setsid", "--ctty", *SORDINO, "run", "gain", "-o", tmp_path / "take.wav", *options]
    ends, screen = dict.fromkeys(("stdin", "stdout", "stderr"), programs_end), bytearray()

    def shows(pattern):
        screen.extend(os.read(terminal, 65_536))
        return re.search(pattern, screen)

    with subprocess.Popen(command, **ends, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(programs_end)
        try:
            wait_until(lambda: shows(rb"\.[2-9] s recorded"))
            kill(server)
            wait_until(lambda: shows(rb"has stopped"))
            os.write(terminal, {"interrupt": b"\x03", "key": b"q", "seconds": b""}[end])
            with contextlib.suppress(OSError):  # Reading ends so when the program has left.
                wait_until(lambda: shows(b"never"))
            assert process.wait(30) == 0
        finally:
            process.kill()
            start_jackd()  # Only a server of its name clears up after one that was killed.
    assert 0.1 < soundfile.info(tmp_path / "take.wav").duration < 3


def test_a_stalled_server_is_told_and_cannot_hold_up_the_end(jackd, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(watch, "PATIENCE_S", 0.3)
    monkeypatch.setattr(run, "CLOSING_S", 0.3)
    with Live(Chain(), record=tmp_path / "take.wav") as live:
        plays_on(live)
        jackd.send_signal(signal.SIGSTOP)
        wait_until(lambda: "the JACK server has stalled; waiting for it" in caplog.messages)
    jackd.send_signal(signal.SIGCONT)
    assert soundfile.info(tmp_path / "take.wav").duration > 0.1
    wait_until(lambda: not live.device._client.is_open)
    assert "sordino" not in jack_lsp()


def test_a_device_that_leaves_is_told_and_connected_when_it_returns(jackd, tmp_path, caplog):
    with contextlib.ExitStack() as stack:
        with keyboard():
            live = stack.enter_context(Live(Chain(), input="keyboard", record=tmp_path / "take.wav"))
        wait_until(lambda: news(caplog))
        with keyboard() as tell:
            wait_until(lambda: len(news(caplog)) == 2)
            tell("play 2000:f8")
            plays_on(live)
            live.close()
    assert news(caplog) == [
        "the JACK client 'keyboard' has left; it will be connected again if it returns",
        "the JACK client 'keyboard' is back, and connected again",
    ]
    assert soundfile.read(tmp_path / "take.wav")[0].sum() == 0.25


def test_what_the_user_unplugs_stays_unplugged(start_jackd, caplog, monkeypatch):
    monkeypatch.setattr(jack_patchbay, "GRACE_S", 0.1)
    server = start_jackd()
    with Live(Chain(), monitor=True) as live:
        subprocess.run(["jack_disconnect", "sordino:out_1", "system:playback_2"], check=True)
        wait_until(lambda: len(live.device._patchbay._seen_s) == 2)
        kill(server)
        start_jackd()
        wait_until(lambda: BACK in news(caplog))
        wait_until(lambda: connections("sordino:out_1") == {"system:playback_1"}, 20)


@needs_portaudio
def test_a_portaudio_device_that_vanishes_ends_the_run_and_keeps_the_recording(jackd, tmp_path):
    with running("run", "gain", "--backend", "portaudio", "-o", tmp_path / "take.wav") as process:
        time.sleep(1)
        jackd.terminate()
        assert process.wait(30) == 1
        (line,) = (line for line in process.stderr if line.startswith("sordino:"))
    assert "the audio device has stopped" in line
    assert soundfile.info(tmp_path / "take.wav").duration > 0.5


@needs_portaudio
def test_a_run_that_is_stopped_just_after_its_portaudio_device_has_gone_ends_cleanly(jackd):
    with running("run", "gain", "--backend", "portaudio") as process:
        kill(jackd, signal.SIGTERM)
        process.terminate()
        assert process.wait(30) == 0


def test_late_callbacks_are_counted_and_leave_the_delay_as_it_was(jackd, tmp_path):
    with Live(Chain(Dawdler(), Denoise(reduce_db=0)), connect=False) as live:
        assert_an_impulse_is_late_by(480, tmp_path, "--patch", "sordino")
        before = live.statistics.late_callbacks
        live.set("dawdler.late_blocks", 3)
        wait_until(lambda: live.statistics.late_callbacks >= before + 3)
        assert_an_impulse_is_late_by(480, tmp_path, "--patch", "sordino")
        assert_jack_knows_the_delay(480)


def test_a_graph_replaced_during_a_stall_takes_over_and_jack_is_told(jackd):
    with Live(Chain(Gain()), connect=False) as live:
        jackd.send_signal(signal.SIGSTOP)
        try:
            wait_until(lambda: live.is_waiting)
            live.replace(Chain(Denoise()))
        finally:
            jackd.send_signal(signal.SIGCONT)
        wait_until(lambda: "capture latency = [ 480 480 ]" in jack_lsp("-l", "sordino:out_1"), timeout_s=20)
        assert live.outages == 1


def test_a_latency_measurement_ends_when_its_server_does(jackd):
    command = [*SORDINO, "latency", "gain", "--backend", "jack", "--seconds", "100"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            # jack_lsp fails if a port goes while it lists them, and the measurement opens several clients in turn.
            wait_until(lambda: b"sordino:in_1" in subprocess.run(["jack_lsp"], capture_output=True, check=False).stdout)
            time.sleep(0.5)
            jackd.terminate()
            report, errors = process.communicate(timeout=30)
        finally:
            process.kill()
    assert (process.returncode, report) == (1, "")
    assert "JACK" in errors.splitlines()[-1]
