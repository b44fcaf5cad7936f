import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from helpers import RATE, SORDINO, messages, sordino, wait_until
from sound_servers import PROGRAMS, SoundServer, add_microphone, add_sink, defaults, names, pactl, record

from sordino import Chain, Gain, Live, SordinoError
from sordino.rt.io.pulse.cable import Cable
from sordino.rt.io.pulse.virtual_mic import choose_source

TONE = 0.5 * np.sin(2 * np.pi * 500 * np.arange(60 * RATE) / RATE)


@pytest.fixture(params=PROGRAMS)
def server(request, monkeypatch):
    for program in ("pactl", "dbus-daemon", *(command[0] for command in PROGRAMS[request.param])):
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        server = SoundServer(request.param, Path(folder))
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        try:
            server.start()
            yield server
        finally:
            server.stop()


def halving():
    return Live(Chain(Gain(db=20 * np.log10(0.5))), virtual_mic=True)


def hears_half_the_tone():
    return np.abs(record("sordino", 0.2)).max() == pytest.approx(0.25, abs=0.005)


def test_programs_hear_the_chain_and_nothing_else_changes(server):
    before = names("sources"), names("modules"), defaults()
    server.play(TONE)
    with halving() as live:
        assert live.device.description.startswith(server.kind)
        wait_until(hears_half_the_tone, 10)
        ours = pactl("list", "sources").partition("Name: sordino\n")[2].partition("Source #")[0]
        assert "Description: Sordino\n" in ours
        assert "Monitor of Sink: n/a" in ours
        assert defaults() == before[2]
        assert not record("speakers.monitor", 0.2).any()
        with pytest.raises(SordinoError, match="another sordino already"), halving():
            pass
        assert "sordino" in names("sources")
    assert (names("sources"), names("modules"), defaults()) == before


def test_it_never_feeds_back_when_devices_vanish(server):
    server.play(TONE)
    with halving() as live:
        wait_until(lambda: server.choose("speakers", "sordino"))
        pactl("unload-module", server.mic_module)
        wait_until(lambda: live.is_waiting, 10)
        wait_until(lambda: not record("sordino", 0.2).any(), 10)
        assert live.is_waiting
        add_microphone("headset")
        wait_until(lambda: not live.is_waiting, 10)
        wait_until(hears_half_the_tone, 10)

        outages, modules = live.outages, pactl("list", "short", "modules").splitlines()
        with subprocess.Popen(["parec", "-d", "speakers.monitor", "--latency-msec=20"], stdout=subprocess.PIPE) as ear:
            pactl("unload-module", next(line.split()[0] for line in modules if "sink_name=sordino_feed" in line))
            heard = ear.stdout.read(4 * RATE // 2)
            ear.kill()
        assert heard
        assert not any(heard)
        wait_until(lambda: live.outages > outages and not live.is_waiting, 10)
        wait_until(hears_half_the_tone, 10)


def test_other_programs_are_kept_out_of_the_call(server, monkeypatch):
    def sinks_in_use():
        sinks = dict(line.split("\t")[:2] for line in pactl("list", "short", "sinks").splitlines())
        return sorted(sinks.get(line.split("\t")[1], "") for line in pactl("list", "short", "sink-inputs").splitlines())

    with halving():
        server.play(TONE, "sordino_feed")
        wait_until(lambda: sinks_in_use() == ["sordino_feed", "speakers"], 10)

        with monkeypatch.context() as patch:
            patch.setattr(Cable, "move_strangers", lambda *_: None)  # The server's own choice must be right.
            pactl("unload-module", server.mic_module)  # Without its room, PipeWire would point it at another output.
            for name in ("room", "speakers"):
                modules = pactl("list", "short", "modules").splitlines()
                pactl("unload-module", next(line.split()[0] for line in modules if f"sink_name={name}" in line))
            wait_until(lambda: "sordino_spare" in sinks_in_use(), 10)
            wait_until(lambda: defaults()[0] == "sordino_spare", 10)
            assert not record("sordino", 0.2).any()

        add_sink("headphones")
        pactl("set-default-sink", "sordino_feed")
        wait_until(lambda: defaults()[0] == "headphones" and "headphones" in sinks_in_use(), 10)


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

    cable = Cable(RATE, 1)
    cable.make()
    os.killpg(cable._keeper.pid, signal.SIGKILL)
    cable.close()
    assert "sordino" in names("sources")
    assert sordino("run", "gain", "--virtual-mic", "--seconds", 0.2).returncode == 0
    assert names("sources") == before

    add_sink("sordino_feed")
    with pytest.raises(SordinoError, match="did not make"), halving():
        pass
    assert "sordino_feed" in names("sinks")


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
    ("more", "cause"), [([], "virtual microphone needs"), (["--monitor"], "only one"), (["in.wav"], "for live audio")]
)
def test_refusals_name_the_cause(monkeypatch, tmp_path, more, cause):
    monkeypatch.setenv("PULSE_SERVER", f"unix:{tmp_path}/nobody")
    result = sordino("denoise", "--virtual-mic", *more)
    assert result.returncode
    assert [cause in line for line in messages(result)] == [True]
