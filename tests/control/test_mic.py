"""`sordino mic`, on real sound servers. No systemd runs here: its unit is read by `systemd-analyze`."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.signal
import soundfile
from doc_examples import examples
from helpers import RATE, messages, needs_linux, require, sordino, wait_until
from made_up_words import say, spaced
from sound_servers import PROGRAMS, add_microphone, in_a_call, listening, names, pactl, private_server, record

from sordino.rt.control import login, mic_process

pytestmark = [needs_linux, pytest.mark.slow]
TONE = 0.5 * np.sin(2 * np.pi * 500 * np.arange(120 * RATE) / RATE)
ODD = "a b 'c' \"d\" %h $HOME ${X} `e` \\n ; é"


@pytest.fixture
def server(request):
    kind = getattr(request, "param", "PulseAudio")
    require("pactl", "dbus-daemon", *(command[0] for command in PROGRAMS[kind]))
    with private_server(kind) as server:
        try:
            yield server
        finally:
            mic_process.stop()


def succeed(*arguments, **options):
    result = sordino(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result


def status():
    (run,) = json.loads(succeed("status", "--json").stdout)
    return run


def hears(peak):
    wait_until(lambda: np.abs(record("sordino", 0.3)[-RATE // 10 :]).max() == pytest.approx(peak, abs=0.002), 15)


def log_in(server):
    require("gio")
    subprocess.run(["gio", "launch", server.folder / "autostart/sordino-mic.desktop"], check=True, cwd="/")
    wait_until(lambda: sordino("status").returncode == 0)


@pytest.mark.parametrize("server", PROGRAMS, indirect=True)
def test_it_is_set_muted_remembered_and_turned_off(server):
    server.play(TONE)
    succeed("mic", "on", "gain db=-6.0206")
    hears(0.25)
    succeed("set", "db=-12.0412")
    hears(0.125)
    succeed("mute")
    hears(0)

    mic_process.stop()
    log_in(server)
    with listening("sordino") as hear:
        assert not hear(0.5).any()
        run = status()
    assert (run["muted"], run["input_dbfs"], run["listeners"]) == (True, pytest.approx(-6, abs=0.1), ["parec"])
    succeed("unmute")
    hears(0.125)
    succeed("mute")
    assert pactl("get-source-mute", "sordino") == "Mute: yes"
    pactl("set-source-mute", "sordino", "0")
    hears(0.125)
    wait_until(lambda: status()["state"] == "asleep", 15)

    assert "is off" in succeed("mic", "off").stderr
    wait_until(lambda: "sordino" not in names("sources"), 10)
    assert (sordino("status").returncode, (server.folder / "autostart").exists()) == (1, False)
    assert "was not on" in succeed("mic", "off").stderr


@pytest.mark.parametrize("server", PROGRAMS, indirect=True)
def test_turning_it_off_names_who_is_left_in_silence(server):
    succeed("mic", "on", "gain")
    assert "unknown chain parameter 'x'" in sordino("set", "x=1").stderr
    with in_a_call():
        wait_until(lambda: status()["listeners"])
        assert "Call now hears silence" in succeed("mic", "off").stderr


def test_a_mute_from_the_desktop_is_told_and_outlasts_a_restart(server):
    succeed("mic", "on", "gain")
    succeed("set", "db=-1")
    pactl("set-source-mute", "sordino", "1")
    wait_until(lambda: status()["muted"], 10)
    succeed("mic", "on", "gain")
    assert status()["muted"]


def test_a_spoken_word_mutes_and_that_is_remembered(server, tmp_path):
    for word, vowels in {"quiet": "aie", "speak": "uoa"}.items():
        (tmp_path / "words" / word).mkdir(parents=True)
        for take in range(5):
            soundfile.write(tmp_path / f"words/{word}/{take}.wav", say(vowels, take), 16_000)
    succeed("learn-words", "words", "-o", "mine.words", cwd=tmp_path)
    succeed("mic", "on", "gain", "--words", "mine.words", "--on", "quiet=mute on", cwd=tmp_path)
    with in_a_call():
        server.play(scipy.signal.resample_poly(spaced([say("aie", 9)] * 4, 1.0), 3, 1))
        wait_until(lambda: status()["muted"], 20)
    assert "still muted" in succeed("mic", "on", "gain").stderr


def test_odd_paths_stay_text_at_the_next_login(server, tmp_path):
    (folder := tmp_path / ODD).mkdir()
    (folder / "python").symlink_to(sys.prefix)
    (folder / "my $1 100%.toml").write_text('version = 2\n[[chain]]\nplugin = "gain"\nsettings = { db = -3 }\n')
    command = [folder / "python/bin/python", "-m", "sordino.host", "mic", "on", '"my $1 100%.toml" | limiter']
    subprocess.run(command, cwd=folder, check=True)
    mic_process.stop()
    log_in(server)
    assert status()["settings"]["gain.db"] == -3
    assert Path(f"/proc/{mic_process.pid()}/cmdline").read_bytes().startswith(os.fsencode(command[0]))


def test_the_documented_commands_work(server):
    for line in (examples("text")["README.md"][0] + examples("text")["control.md"][0]).splitlines():
        succeed(*shlex.split(line, comments=True)[1:])


def test_echo_is_removed_by_default_and_the_option_outranks_what_was_set(server):
    succeed("mic", "on", "denoise")
    assert "echo=on" in succeed("status").stdout
    succeed("set", "echo=off", "reduce=20")
    assert "reduce_db=20" in succeed("mic", "on", "denoise", "--echo").stderr
    assert "echo=on" in succeed("status").stdout


def test_a_wrong_call_leaves_the_microphone_as_it_was(server):
    succeed("mic", "on", "gain")
    pid, entry = mic_process.pid(), (server.folder / "autostart/sordino-mic.desktop").read_text()
    for arguments in (["gian"], ["--input-device", "rode"], ["--channels", 3], ["--on", "a=mute"], ["gain\r"]):
        result = sordino("mic", "on", *arguments)
        assert (bool(result.returncode), len(messages(result))) == (True, 1)
    assert "on already" in sordino("mic", "run").stderr
    assert (mic_process.pid(), (server.folder / "autostart/sordino-mic.desktop").read_text()) == (pid, entry)


def test_at_login_it_waits_for_the_server_and_damaged_settings_leave_it_muted(server):
    succeed("mic", "on", "gain")
    succeed("set", "db=-1")
    mic_process.stop()
    server.stop()
    (server.folder / "sordino/mic.json").write_text("{")
    require("gio")
    subprocess.run(["gio", "launch", server.folder / "autostart/sordino-mic.desktop"], check=True)
    wait_until(lambda: "PipeWire or PulseAudio" in sordino("status").stderr)
    server.start()
    wait_until(lambda: sordino("status").returncode == 0)
    assert status()["muted"]


def test_devices_lists_the_names_that_are_taken(server):
    add_microphone("headset")
    section = succeed("devices").stdout.partition("--virtual-mic):\n")[2].partition("midi:")[0]
    assert [line.split()[0] for line in section.splitlines()] == ["mic", "headset"]
    succeed("mic", "on", "gain", "--input-device", "headset")
    assert "headset" in status()["command"]


def test_systemd_reads_the_unit_as_the_same_command(tmp_path, monkeypatch):
    require("systemd-analyze")
    calls, command = [], shlex.join(["printf", "%s", ODD + "\n\t#"])
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setattr(login, "_systemctl", lambda *arguments, **_: calls.append(arguments[0]) or "yes")
    (unit := login.Systemd()).start(command)
    verify = ["systemd-analyze", "--user", "--man=no", "verify", unit.file]
    assert subprocess.run(verify, capture_output=True, check=True).stderr == b""
    dump = subprocess.check_output(verify, env=os.environ | {"SYSTEMD_LOG_LEVEL": "debug"}, text=True)
    quoted = dump.partition("Command Line: /bin/sh -c ")[2].partition("\n")[0]
    # It is shown in double quotes, before systemd turns $$ into $.
    read = re.sub(r"\\(.)", lambda match: {"n": "\n", "t": "\t"}.get(match[1], match[1]), quoted[1:-1])
    assert read.replace("$$", "$") == command
    assert "$" not in read.replace("$$", "")
    unit.remove()
    assert (calls, list(tmp_path.iterdir())) == (
        ["enable", "restart", "show-environment", "disable", "daemon-reload", "reset-failed"],
        [],
    )
