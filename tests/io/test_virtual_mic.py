import contextlib
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile
from doc_examples import examples
from helpers import RATE, SORDINO, messages, needs_linux, sordino, wait_until
from sound_servers import (
    PROGRAMS,
    add_microphone,
    add_sink,
    defaults,
    in_a_call,
    listening,
    names,
    pactl,
    private_server,
    record,
    remove,
)

from sordino import Chain, Gain, Limiter, Live, SordinoError
from sordino.rt.base.runtime_folder import runtime_folder
from sordino.rt.io.pulse.connection import Connection
from sordino.rt.io.pulse.virtual_mic import choose_source

pytestmark = pytest.mark.slow

DOCUMENTED = examples("text")["virtual-mic.md"][0].splitlines()
TONE = 0.5 * np.sin(2 * np.pi * 500 * np.arange(60 * RATE) / RATE)


@pytest.fixture(params=PROGRAMS)
def server(request):
    for program in ("pactl", "dbus-daemon", *(command[0] for command in PROGRAMS[request.param])):
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    with private_server(request.param) as server:
        yield server


def halving():
    return Live(Chain(Gain(db=20 * np.log10(0.5))), virtual_mic=True)


def is_half_the_tone(audio):
    """Every sample of a sine follows from its neighbours, so a dropout shows too."""
    error = audio[2:] + audio[:-2] - 2 * np.cos(2 * np.pi * 500 / RATE) * audio[1:-1]
    return np.abs(audio).max() == pytest.approx(0.25, abs=0.005) and np.abs(error).max() < 1e-3


def hears_half_the_tone():
    return is_half_the_tone(record("sordino", 0.3)[-RATE // 10 :])


def test_programs_hear_the_chain_and_nothing_else_changes(server):
    before = names("sources"), names("modules"), defaults(), names("sinks")
    server.play(TONE)
    with halving() as live:
        assert live.device.description.startswith(server.kind)
        wait_until(hears_half_the_tone, 10)
        ours = pactl("list", "sources").partition("Name: sordino\n")[2].partition("Source #")[0]
        assert "Description: Sordino\n" in ours
        assert "Monitor of Sink: n/a" in ours
        assert (defaults(), names("sinks")) == before[2:]  # With no sink of ours, none can be picked or fallen back on.
        assert not record("speakers.monitor", 0.2).any()
        with pytest.raises(SordinoError, match="another sordino already"), halving():
            pass
        assert "sordino" in names("sources")
    assert (names("sources"), names("modules"), defaults(), names("sinks")) == before


def test_it_never_feeds_back_and_outlives_its_devices(server):
    server.play(TONE)
    with halving() as live:
        wait_until(lambda: server.choose("speakers", "sordino"))
        remove("mic")
        wait_until(lambda: live.is_waiting, 10)
        wait_until(lambda: not record("sordino", 0.2).any(), 10)
        assert live.is_waiting
        add_microphone("headset")
        wait_until(hears_half_the_tone, 10)

        remove("sordino")
        wait_until(lambda: "sordino" in names("sources"), 10)
        wait_until(hears_half_the_tone, 10)


def test_other_programs_are_kept_out_of_the_call(server):
    with halving(), listening("sordino") as hear:
        heard = [hear(0.1)]
        for target in ("sordino", "no_microphone", "speakers"):
            server.play(TONE, target)
        wait_until(lambda: record("speakers.monitor", 0.05).any(), 10)
        for name in ("mic", "room", "speakers"):  # The servers then look for other places for all those streams.
            remove(name)
            heard.append(hear(0.3))
    assert len(np.concatenate(heard)) == RATE
    assert not np.concatenate(heard).any()


def test_a_listener_is_never_moved_to_the_raw_microphone(server, monkeypatch):
    """It would be if Sordino became the default source, even for a moment, and the default then changed.

    It also would be if Sordino were made anew along with the silent source.
    """
    server.play(TONE)
    defaults_seen = []

    def watched(*arguments, load=Connection.load_module):
        load(*arguments)
        defaults_seen.append(defaults()[1])

    monkeypatch.setattr(Connection, "load_module", watched)
    with halving() as live, listening("sordino") as hear:
        assert set(defaults_seen) == {"mic"}
        hear(0.1)
        remove("mic")
        wait_until(lambda: live.is_waiting and defaults()[1] != "mic", 10)
        assert defaults()[1] != "sordino"
        add_microphone("headset")
        wait_until(lambda: server.choose("speakers", "headset") and not live.is_waiting, 10)
        remove("no_microphone")
        wait_until(lambda: "no_microphone" in names("sources"), 10)
        wait_until(lambda: is_half_the_tone(hear(0.1)), 10)
        sources = dict(line.split("\t")[:2] for line in pactl("list", "short", "sources").splitlines())
        streams = pactl("list", "short", "source-outputs").splitlines()
        assert "sordino" in {sources.get(line.split("\t")[1]) for line in streams}


def test_a_later_listener_gets_no_old_speech(server):
    run = server.spawn(*SORDINO, "run", "gain", "--virtual-mic", "--channels", "2")
    speaker = server.play(TONE)
    wait_until(lambda: "sordino" in names("sources") and record("sordino", 0.2).any())
    time.sleep(0.3)  # Sound that nobody listens to, then sound that piles up behind a stopped process.
    run.send_signal(signal.SIGSTOP)
    try:
        time.sleep(0.3)
        speaker.kill()
        time.sleep(0.5)
        with listening("sordino") as hear:
            time.sleep(0.1)
            run.send_signal(signal.SIGCONT)
            heard = hear(0.5)
    finally:
        run.send_signal(signal.SIGCONT)
    assert len(heard)
    assert not heard.any()


def test_it_comes_back_with_the_server(server):
    with halving() as live:
        server.stop()
        wait_until(lambda: live.is_waiting, 10)
        server.start()
        server.play(TONE)
        wait_until(lambda: not live.is_waiting, 10)
        wait_until(hears_half_the_tone, 10)


def started(server, *more):
    return server.spawn(*SORDINO, "run", "gain db=-6.0206", "--virtual-mic", *more)


def is_muted():
    return pactl("get-source-mute", "sordino") == "Mute: yes"


def test_a_call_gets_no_raw_sample_across_kill_stop_and_restart(server):
    before, heard = names("sources"), []

    def next_s(seconds):
        heard.append(call())
        first = len(heard)
        wait_until(lambda: heard.append(call()) or sum(map(len, heard[first:])) > seconds * RATE, 10)
        return np.concatenate(heard[first:])

    server.play(TONE)
    run = started(server)
    wait_until(lambda: "sordino" in names("sources"), 60)
    with in_a_call() as call:
        for stop in (signal.SIGKILL, signal.SIGTERM):
            wait_until(lambda: is_half_the_tone(next_s(0.1)), 20)
            run.send_signal(stop)
            run.wait()
            next_s(0.3)
            assert not next_s(0.5).any()  # It goes on, too: a listener that gets nothing may hang.
            run = started(server)
        wait_until(lambda: is_half_the_tone(next_s(0.1)), 20)

        pactl("set-source-mute", "sordino", "1")
        run.kill()
        run.wait()
        next_s(0.3)
        with halving() as live:
            assert (live.device.is_muted, live.device.listeners) == (True, ("Call",))
            assert not next_s(0.3).any()
            assert [name for name in names("sources") if "sordino" in name] == ["sordino"]
            live.device.set_muted(False)
            wait_until(lambda: is_half_the_tone(next_s(0.1)), 10)
            live.device.set_muted(True)
        with pytest.raises(SordinoError, match="Call still listens"), Live(Chain(), virtual_mic=True, channels=2):
            pass
        assert not next_s(0.3)[-RATE // 10 :].any()
    assert np.abs(np.concatenate(heard)).max() < 0.3  # The raw tone reaches 0.5.
    wait_until(lambda: names("sources") == before, 10)
    with halving():
        assert is_muted()


def test_a_stop_says_who_is_left_in_silence(server, caplog):
    with contextlib.ExitStack() as call, halving() as live:
        call.enter_context(in_a_call())
        wait_until(lambda: live.device.listeners, 10)
    assert "Call now hears silence" in caplog.text


def context_switches(process):
    return [
        re.findall(r"ctxt_switches:.*", path.read_text()) for path in Path(f"/proc/{process.pid}").glob("task/*/status")
    ]


def test_no_thread_wakes_while_nobody_listens(server):
    def is_still():
        before = context_switches(run)
        time.sleep(1.1)
        return context_switches(run) == before

    streams = len(names("source-outputs"))
    server.play(TONE)
    run = started(server)
    wait_until(lambda: "sordino" in names("sources"), 60)
    wait_until(hears_half_the_tone, 10)
    wait_until(is_still, 10)
    assert len(names("source-outputs")) == streams  # It has let go of the microphone.
    run.terminate()
    assert run.wait(5) == 0


def test_changes_hold_in_its_sleep_and_old_speech_does_not(server):
    speaker = server.play(TONE)
    with Live(Chain(Gain(), Limiter()), virtual_mic=True) as live:
        wait_until(lambda: record("sordino", 0.2).any(), 10)
        wait_until(lambda: live.device.is_asleep, 10)
        speaker.kill()
        wait_until(lambda: not record("mic", 0.3).any(), 10)
        assert not record("sordino", 0.5).any()  # The limiter's delay held the tone.
        wait_until(lambda: live.device.is_asleep, 10)
        live.replace(Chain(Gain()))
        live.set("gain.db", 20 * np.log10(0.5))
        server.play(TONE)
        wait_until(hears_half_the_tone, 10)


def test_a_recording_keeps_it_awake(server, tmp_path):
    server.play(TONE)
    wait_until(lambda: record("mic", 0.1).any(), 10)
    with Live(Chain(), virtual_mic=True, record=tmp_path / "take.wav", seconds=0.5) as live:
        assert live.wait(10)
    assert np.abs(soundfile.read(tmp_path / "take.wav")[0][-RATE // 10 :]).max() == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("named", [None, "mic"])
def test_it_follows_the_default_microphone_unless_one_is_named(server, named):
    add_sink("booth")
    wait_until(lambda: server.choose("speakers", "mic"))
    server.play(TONE / 2, "booth")
    with Live(Chain(), virtual_mic=True, input=named) as live, in_a_call() as call:
        wait_until(lambda: len(call()), 10)
        add_microphone("headset", "booth")
        wait_until(lambda: server.choose("speakers", "headset"))
        if named:
            time.sleep(1)
            assert not call().any()
        else:
            wait_until(hears_half_the_tone, 10)
            wait_until(lambda: server.choose("speakers", "sordino"))
            assert record("sordino", 0.5)[-RATE // 10 :].any()  # It stays with the last real one.
        assert live.outages == 0


@pytest.mark.parametrize("server", ["PipeWire"], indirect=True)
def test_a_program_patched_to_pipewires_ports_is_a_listener(server):
    with halving() as live:
        pactl("load-module", "module-null-sink", "sink_name=desk channel_map=mono")
        ports = ["sordino:capture_MONO", "desk:playback_MONO"]
        wait_until(lambda: subprocess.run(["pw-link", *ports], check=False).returncode == 0)
        wait_until(lambda: live.device.listeners == ("desk",), 10)
        server.play(TONE)
        wait_until(lambda: is_half_the_tone(record("desk.monitor", 0.3)[-RATE // 10 :]), 10)
        subprocess.run(["pw-link", "--disconnect", *ports], check=True)
        wait_until(lambda: live.device.is_asleep, 10)


STANDS_STILL = """
import os, subprocess, time, sordino
with sordino.Live(sordino.Chain(), virtual_mic=True, stay_awake=True) as live:
    time.sleep(0.3)
    xruns = live.statistics.xruns
    subprocess.run(["sh", "-c", f"kill -STOP {os.getpid()}; sleep 0.3; kill -CONT {os.getpid()}"])
    time.sleep(0.3)
    assert live.statistics.xruns > xruns
"""


def test_a_dropout_is_counted(server):
    assert server.spawn(sys.executable, "-c", STANDS_STILL).wait(30) == 0


def test_with_no_listener_a_killed_run_leaves_nothing(server):
    before = names("sources")
    run = started(server)
    wait_until(lambda: "sordino" in names("sources"), 60)
    run.kill()
    wait_until(lambda: names("sources") == before, 10)
    assert not any(path.is_fifo() for path in (server.folder / "sordino").iterdir())

    example = dict(zip(PROGRAMS, DOCUMENTED, strict=True))[server.kind]
    assert sordino(*shlex.split(example)[1:], "--seconds", 0.5).returncode == 0
    assert names("sources") == before

    add_microphone("sordino")
    with pytest.raises(SordinoError, match="did not make"), halving():
        pass
    assert "sordino" in names("sources")


@needs_linux
def test_the_pipes_are_kept_from_other_users(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    (tmp_path / "sordino").mkdir(mode=0o755)
    runtime_folder()
    assert (tmp_path / "sordino").stat().st_mode & 0o777 == 0o700
    tmp_path.chmod(0o777)
    with pytest.raises(SordinoError, match="another user"):
        runtime_folder()
    tmp_path.chmod(0o700)
    monkeypatch.setattr("os.getuid", lambda: tmp_path.stat().st_uid + 1)
    with pytest.raises(SordinoError, match="another user"):
        runtime_folder()


def test_the_choice_of_microphone():
    titles = {"sordino": "Sordino", "card.monitor": "Monitor of Card", "usb": "Blue Yeti", "card": "Blue Card"}
    assert choose_source(None, ["card"], titles) == "card"
    assert choose_source(None, ["sordino"], titles) == choose_source(None, ["card.monitor"], titles) == "usb"
    assert choose_source("yeti", ["card"], titles) == "usb"
    assert choose_source("card.monitor", ["card"], titles) == "card.monitor"
    for wanted, cause in [("Sordino", "itself"), ("blue", "several"), ("rode", "choose from: Blue Yeti")]:
        with pytest.raises(SordinoError, match=cause):
            choose_source(wanted, ["card"], titles)


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ([], "virtual microphone needs"),
        (["--monitor"], "only one"),
        (["in.wav"], "for live audio"),
        (["--rate", "0"], "the rate must be"),
    ],
)
def test_refusals_name_the_cause(monkeypatch, tmp_path, more, cause):
    monkeypatch.setenv("PULSE_SERVER", f"unix:{tmp_path}/nobody")
    result = sordino("denoise", "--virtual-mic", *more)
    assert result.returncode
    assert [cause in line for line in messages(result)] == [True]
