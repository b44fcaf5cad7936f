"""`status`, `set`, `mute` and `unmute`, on runs under a real JACK server."""

import json
import signal
import socket
import stat
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from helpers import RATE, messages, needs_posix, noise, sordino, wait_until
from live_runs import peer, running
from live_trouble import keyboard

from sordino import Chain, Gain, Graph, Highpass, Live, UsageError
from sordino.rt.control.client import socket_path
from sordino.rt.control.server import MAX_REQUEST_BYTES

pytestmark = needs_posix
PATCHED = ["--input-device", "player", "--output-device", "recorder"]
LEVEL = np.full(60 * RATE, 0.5, np.float32)


def status(*options):
    return json.loads(sordino("status", "--json", *options).stdout)


def ask(pid, line):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(socket_path(pid)))
        connection.sendall(line)
        return json.loads(connection.makefile("rb").readline())


def test_settings_and_the_mute_are_heard_and_told(jackd, tmp_path):
    def output_db():
        return ask(process.pid, b'{"do": "status"}\n')["output_dbfs"]

    with peer(tmp_path, LEVEL), running("run", "gain | limiter", *PATCHED) as process:
        assert sordino("set", "db=-6dB", "limiter.lookahead=2ms").stdout == "gain.db=-6 limiter.lookahead_ms=2\n"
        wait_until(lambda: output_db() == pytest.approx(-12.02, abs=0.01), 10)
        (run,) = status()
        assert (run["pid"], run["delay_ms"], run["settings"]["gain.db"]) == (process.pid, pytest.approx(2, 0.1), -6)
        sordino("mute")
        sordino("set", "bypass=on")
        wait_until(lambda: output_db() == -200, 10)
        assert "running, muted, bypassed" in sordino("status").stdout
        sordino("unmute")
        wait_until(lambda: output_db() == pytest.approx(-6.02, abs=0.01), 10)
        process.terminate()
        told = [line.strip() for line in process.stderr if "dropout" not in line][:-1]
    assert told == ["set gain.db=-6 limiter.lookahead_ms=2", "set mute=on", "set bypass=on", "set mute=off"]
    assert not socket_path(process.pid).exists()


def test_a_pedal_mutes_while_it_is_down(jackd, tmp_path):
    def is_muted_at(level_db):
        run = ask(process.pid, b'{"do": "status"}\n')
        return run["output_dbfs"] == pytest.approx(level_db, abs=0.01) and run["muted"] == (level_db == -200)

    mapped = ["--midi-in", "keyboard", "--map", "cc64=mute"]
    with keyboard() as tell, peer(tmp_path, LEVEL), running("run", "gain", *PATCHED, *mapped) as process:
        tell("play 0:b0407f")
        wait_until(lambda: is_muted_at(-200), 10)
        tell("play 0:b04000")
        wait_until(lambda: is_muted_at(-6.02), 10)


def test_a_bad_message_gets_an_error_and_changes_nothing(jackd):
    bad_settings = [
        {"gain.db": -3, "limiter.ceiling": 99},
        {"gain.db": -3, "limiter.lookahead": "long"},
        {"gain.db": -3, "db": -4},
        {"gain.db": -3, "_mute0.on": True},
        {"mute": "perhaps"},
        {"gain.db": float("nan")},
        {"gain.db": [1]},
        {},
        "gain.db=3",
    ]
    lines = [
        b"",
        b"hello",
        b"\xff",
        b"[]",
        b"[" * 100_000,
        b'{"do": "stop"}',
        b'{"do": []}',
        b'{"do": "status", "x": 1}',
    ]
    lines += [json.dumps({"do": "set", "settings": each}).encode() for each in bad_settings]
    with running("run", "gain | limiter", "--no-connect") as process, socket.socket(socket.AF_UNIX) as idler:
        path = socket_path(process.pid)
        assert [stat.S_IMODE(each.stat().st_mode) for each in (path.parent, path)] == [0o700, 0o600]
        idler.connect(str(path))  # It never sends, and must hold nobody up.
        (before,) = status()
        for line in [*(line + b"\n" for line in lines), b"x" * MAX_REQUEST_BYTES]:
            assert ask(process.pid, line)["is_wrong_call"], line[:80]
        for setting, cause in [
            ("gain.dB=loud", "from -120 to 60 dB"),
            ("gian.db=1", "mean gain?"),
            ("db", "NAME=VALUE"),
        ]:
            result = sordino("set", setting)
            assert (result.returncode, cause in result.stderr, len(messages(result))) == (2, True, 1)
        (after,) = status()
    assert (after["settings"], after["muted"]) == (before["settings"], False)


def test_several_runs_of_which_one_is_suspended_and_then_killed(jackd):
    with running("run", "gain", "--no-connect") as first, running("run", "gain db=1", "--no-connect") as second:
        refused = sordino("set", "db=3")
        assert (refused.returncode, f"PID {first.pid}" in refused.stderr) == (2, True)
        sordino("set", "db=3", "--pid", second.pid)
        sordino("mute")
        found = {run["pid"]: (run["settings"]["gain.db"], run["muted"]) for run in status()}
        assert found == {first.pid: (0, True), second.pid: (3, True)}

        first.send_signal(signal.SIGSTOP)
        result = sordino("unmute")
        first.send_signal(signal.SIGCONT)
        assert (result.returncode, "suspended" in result.stderr) == (1, True)
        assert {run["pid"]: run["muted"] for run in status()} == {first.pid: True, second.pid: False}
        first.kill()
        first.wait()
        assert [run["pid"] for run in status()] == [second.pid]
        assert not socket_path(first.pid).exists()


def test_a_file_is_found_from_the_askers_folder(jackd, tmp_path):
    for name in ("fan.wav", "car.wav"):
        soundfile.write(tmp_path / name, noise(RATE), RATE)
    with running("denoise", "--noise-clip", tmp_path / "car.wav", "--no-connect"):
        assert sordino("set", "noise=fan.wav", cwd=tmp_path).returncode == 0
        assert status()[0]["settings"]["denoise.noise"] == str(tmp_path / "fan.wav")


@pytest.mark.parametrize("verb", [["status"], ["mute"], ["unmute"], ["set", "gain.db=1"]])
def test_with_no_run_one_line_says_so_and_little_is_imported(verb):
    script = "import sys, sordino.host; print(sordino.host.main(), *sys.modules)"
    result = subprocess.run([sys.executable, "-c", script, *verb], capture_output=True, text=True, check=True)
    exit_status, *modules = result.stdout.split()
    assert (exit_status, result.stderr.count("\n"), "no sordino is running" in result.stderr) == ("1", 1, True)
    assert not {"numpy", "platformdirs", "subprocess", "dataclasses"} & set(modules)


def test_a_folder_that_others_could_replace_is_refused_and_the_run_goes_on(jackd, tmp_path, monkeypatch):
    tmp_path.chmod(0o777)
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    result = sordino("run", "gain", "--no-connect", "--seconds", 0.1)
    assert (result.returncode, "cannot reach this run" in result.stderr) == (0, True)
    assert "another user" in sordino("mute").stderr


def test_a_mute_holds_on_every_output_from_the_first_sample_and_through_a_new_graph(jackd, tmp_path):
    graph, first = Graph(), Gain()
    graph.output(graph.add(first, graph.input), graph.add(Gain(), graph.input))
    with peer(tmp_path, LEVEL), Live(graph, input="player", output="recorder", mute=True) as live:
        wait_until(lambda: live.input_tap.latest(1).any())
        live.replace(graph.replaced(first, Gain(db=-1)))
        assert not any(tap.latest(RATE).any() for tap in live.output_taps)
        live.mute = False
        wait_until(lambda: all(tap.latest(256).min() > 0.44 for tap in live.output_taps))
        assert np.abs(np.diff(live.output_tap.latest(RATE // 2), axis=0)).max() < 1e-3


def test_a_stream_changes_all_or_nothing_too():
    stream = Chain(Gain(), Highpass()).open(RATE)
    for wrong in ({"highpass.cutoff": -1}, {"mute": True}):
        with pytest.raises(UsageError):
            stream.change({"gain.db": -6} | wrong)
    assert stream.get("gain.db") == 0
    assert stream.change({"Gain.DB": -6, "gain.bypass": "on"}) == {"gain.db": -6, "gain.bypass": True}
    assert (stream.get("gain.db"), stream.get("gain.bypass")) == (-6, True)
