import configparser
import os
import shlex
import shutil
import signal
import time

import numpy as np
import pytest
from doc_examples import examples
from helpers import RATE, SORDINO, messages, needs_linux, sordino, wait_until
from sound_servers import (
    PROGRAMS,
    add_microphone,
    defaults,
    listening,
    names,
    pactl,
    private_server,
    record,
    remove,
)

from sordino import Chain, Gain, Live, SordinoError
from sordino.rt.io.pulse.cable import Cable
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

        remove("sordino" if server.kind == "PulseAudio" else "sordino_spare")  # PipeWire has no module for the first.
        wait_until(lambda: live.outages == 2 and not live.is_waiting, 10)
        wait_until(hears_half_the_tone, 10)


def test_other_programs_are_kept_out_of_the_call(server):
    with halving(), listening("sordino") as hear:
        heard = [hear(0.1)]
        for target in ("sordino", "sordino_spare", "speakers"):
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

    def watched(*arguments):
        answer = pactl(*arguments)
        defaults_seen.append(defaults()[1])
        return answer

    monkeypatch.setattr("sordino.rt.io.pulse.cable.pactl", watched)
    with halving() as live, listening("sordino") as hear:
        assert set(defaults_seen) == {"mic"}
        hear(0.1)
        remove("mic")
        wait_until(lambda: live.is_waiting and defaults()[1] != "mic", 10)
        assert defaults()[1] != "sordino"
        add_microphone("headset")
        wait_until(lambda: server.choose("speakers", "headset") and not live.is_waiting, 10)
        remove("sordino_spare")
        wait_until(lambda: live.outages == 2 and not live.is_waiting, 10)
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


def test_a_killed_run_leaves_nothing_and_leftovers_are_replaced(server):
    before = names("sources")
    run = server.spawn(*SORDINO, "run", "gain", "--virtual-mic")
    wait_until(lambda: "sordino" in names("sources"))
    run.kill()
    wait_until(lambda: names("sources") == before, 10)
    assert [path.name for path in (server.folder / "sordino").iterdir()] == ["virtual-mic.lock"]

    cable = Cable(RATE, 1, 480)
    cable.make()
    os.killpg(cable._keeper.pid, signal.SIGKILL)
    cable.close()
    assert "sordino_spare" in names("sources")
    example = dict(zip(PROGRAMS, DOCUMENTED, strict=True))[server.kind]
    assert sordino(*shlex.split(example)[1:], "--seconds", 0.2).returncode == 0
    assert names("sources") == before

    add_microphone("sordino")
    with pytest.raises(SordinoError, match="did not make"), halving():
        pass
    assert "sordino" in names("sources")


@needs_linux
def test_the_pipes_are_kept_from_other_users(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    monkeypatch.setenv("PULSE_SERVER", f"unix:{tmp_path}/nobody")
    (tmp_path / "sordino").mkdir(mode=0o755)
    Cable(RATE, 1, 480).close()
    assert (tmp_path / "sordino").stat().st_mode & 0o777 == 0o700
    monkeypatch.setattr("platformdirs.user_runtime_path", lambda name: tmp_path / name)
    tmp_path.chmod(0o777)
    with pytest.raises(SordinoError, match="another user"):
        Cable(RATE, 1, 480)
    tmp_path.chmod(0o700)
    monkeypatch.setattr("os.getuid", lambda: tmp_path.stat().st_uid + 1)
    with pytest.raises(SordinoError, match="another user"):
        Cable(RATE, 1, 480)


def test_the_documented_unit_starts_a_documented_command():
    unit = configparser.ConfigParser(interpolation=None)
    unit.read_string(examples("ini")["virtual-mic.md"][0])
    assert unit["Service"]["ExecStart"].removeprefix("%h/.local/bin/") in DOCUMENTED


def test_the_choice_of_microphone():
    titles = {"sordino": "Sordino", "card.monitor": "Monitor of Card", "usb": "Blue Yeti", "card": "Blue Card"}
    assert choose_source(None, "card", titles) == "card"
    assert choose_source(None, "sordino", titles) == choose_source(None, "card.monitor", titles) == "usb"
    assert choose_source("yeti", "card", titles) == "usb"
    assert choose_source("card.monitor", "card", titles) == "card.monitor"
    for wanted, cause in [("Sordino", "itself"), ("blue", "several"), ("rode", "choose from: Blue Yeti")]:
        with pytest.raises(SordinoError, match=cause):
            choose_source(wanted, "card", titles)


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
