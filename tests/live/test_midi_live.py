"""MIDI ports, the transport and several outputs, on a real JACK server."""

import ctypes
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from helpers import RATE, SUPPORT, needs_jackd, sordino, wait_until
from live_runs import BACKENDS, jack_lsp, needs_portaudio
from midi_files import logged, score_of
from toy_plugins import Clicker

from sordino import Chain, Gain, Graph, Limiter, Live, SordinoError, UsageError
from sordino.rt.contract.events import NOTE_END, NOTE_START
from sordino.rt.io.midi.ports import QUEUE_MESSAGES
from sordino.rt.plugins.midi_notes import MidiNotes
from sordino.rt.plugins.score_player import ScorePlayer
from sordino.rt.tools.latency.jack_server import dummy_jack_server


@pytest.fixture
def keyboard(jackd):
    """Yield a function that has tests/support/midi_peer.py carry out a command."""
    command = [sys.executable, SUPPORT / "midi_peer.py"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def tell(line, *, hold_gil=False):
            print(line, file=process.stdin, flush=True)
            answer = ctypes.create_string_buffer(1)
            (ctypes.PyDLL if hold_gil else ctypes.CDLL)(None).read(process.stdout.fileno(), answer, 1)
            assert answer.raw == b"."

        assert process.stdout.readline() == "ready\n"
        yield tell


@pytest.fixture(params=BACKENDS)
def backend(request, keyboard):
    """PortAudio binds to the server, and lists its clients, only when it is initialised."""
    if request.param == "portaudio":
        import sounddevice

        sounddevice._exit_handler()
        sounddevice._initialize()
    yield request.param
    if request.param == "portaudio":
        sounddevice._exit_handler()


def listening(plugin):
    graph = Graph()
    graph.output(graph.input, events=graph.add(plugin, graph.input))
    return graph


def notes_after(live, count):
    """Wait for this many note events, and return their statuses and pitches."""
    log = live.controller.plan.event_output.events
    wait_until(lambda: log.written >= count, timeout_s=20)
    return [(status, pitch) for _, status, _, pitch, _ in logged(log)]


def test_jack_midi_is_exact_to_the_sample(keyboard, tmp_path):
    with Live(Chain(Clicker()), input="keyboard", midi_in="KEYS", record=tmp_path / "take.wav") as live:
        assert live.midi_source == "keyboard:keys"
        keyboard("play 0:903c01 255:903c02 256:903c03 300:f8 301:f001020304f7 1001:903c04")
        wait_until(lambda: live.controller.engine.events.written == 4)
        end_frame = live.output_tap.end_frame() + 1024
        wait_until(lambda: live.output_tap.end_frame() > end_frame)
    take = soundfile.read(tmp_path / "take.wav")[0]
    frames = np.flatnonzero(take)
    assert (frames - frames[0]).tolist() == [0, 255, 256, 300, 301, 1001]
    assert take[frames].tolist() == [1.25, 2.25, 3.25, 0.25, 0.25, 4.25]


def test_unplugging_the_jack_port_ends_its_notes(keyboard):
    with Live(listening(MidiNotes([0])), midi_in="jack") as live:
        assert jack_lsp("--connections", "sordino:midi_in").split() == ["sordino:midi_in"]
        keyboard("connect sordino:midi_in")
        keyboard("play 2000:903c40")
        assert notes_after(live, 1) == [(NOTE_START, 60)]
        keyboard("disconnect")
        assert notes_after(live, 2) == [(NOTE_START, 60), (NOTE_END, 60)]


@pytest.fixture
def _rtmidi_on_jack(monkeypatch):
    """The machine's own ALSA sequencer, if it has one, stays out of the tests."""
    rtmidi = pytest.importorskip("rtmidi")

    monkeypatch.setattr(rtmidi, "get_compiled_api", lambda: [rtmidi.API_UNIX_JACK])


@pytest.mark.usefixtures("_rtmidi_on_jack")
@pytest.mark.parametrize("name", ["rtmidi:keyb", "virtual"])
def test_rtmidi_ports_are_heard(keyboard, backend, name):
    with Live(listening(MidiNotes([0])), midi_in=name, backend=backend) as live:
        if name == "virtual":
            keyboard(f"connect {live.midi_source}")
        keyboard("play 2000:903c40 2000:c001 2001:903e40 3000:803c00")
        assert notes_after(live, 3) == [(NOTE_START, 60), (NOTE_START, 62), (NOTE_END, 60)]
        assert live.statistics.lost_events == 0
    assert "sordino" not in jack_lsp()


@pytest.mark.usefixtures("_rtmidi_on_jack")
def test_an_rtmidi_queue_that_overflows_is_counted_and_ends_the_notes(keyboard):
    with Live(listening(MidiNotes([0])), midi_in="rtmidi:keys") as live:
        keyboard("play 2000:903c40")
        notes_after(live, 1)
        flood = " ".join(f"{RATE // 2 + frame}:d000" for frame in range(QUEUE_MESSAGES + 1000))
        keyboard(f"play {flood} {RATE}:803c00", hold_gil=True)
        assert notes_after(live, 2) == [(NOTE_START, 60), (NOTE_END, 60)]
        assert live.statistics.lost_events >= 1


def test_the_score_follows_the_transport(keyboard):
    score = score_of((0.1, 100, 0, 60), (200, 300, 1, 40))
    with Live(listening(ScorePlayer(score, start="transport"))) as live:
        player = live.state_of(ScorePlayer)
        assert not player.is_playing
        keyboard("roll")
        notes_after(live, 1)
        keyboard(f"locate {250 * RATE}")
        notes_after(live, 3)
        keyboard("stop")
        assert notes_after(live, 4) == [(NOTE_START, 60), (NOTE_END, 60), (NOTE_START, 40), (NOTE_END, 40)]
        keyboard(f"locate {7 * RATE}")
        wait_until(lambda: player.position_s == 7)
        (rolled_frame, *_), (first_frame, *_) = (
            logged(log)[0] for log in (live.controller.engine.events, live.controller.plan.event_output.events)
        )
        assert first_frame - rolled_frame == RATE // 10


def test_a_player_that_comes_later_joins_the_rolling_transport(keyboard):
    keyboard("roll")
    with Live(Chain()) as live:
        wait_until(lambda: live.statistics.callbacks > 2)
        live.replace(listening(ScorePlayer(score_of((0, 1000, 0, 60)), start="transport")))
        assert notes_after(live, 1) == [(NOTE_START, 60)]


def three_outputs():
    graph = Graph()
    graph.output(graph.input, graph.add(Limiter(), graph.input), graph.add(Gain(db=-20), graph.input))
    return graph


def test_several_outputs_are_metered_and_recorded_in_line(keyboard, tmp_path, backend):
    paths = [tmp_path / "dry.wav", tmp_path / "late.wav", None]
    with Live(three_outputs(), input="keyboard", monitor=True, backend=backend, record=paths) as live:
        keyboard("play 2000:f8")
        wait_until(lambda: live.output_taps[2].latest(RATE).max() == pytest.approx(0.025))
        end_frame = live.output_tap.end_frame() + 1024
        wait_until(lambda: live.output_tap.end_frame() > end_frame)
    dry, late = (soundfile.read(path)[0] for path in paths[:2])
    assert dry.max() == 0.25
    assert np.array_equal(dry, late)


def test_ports_are_named_and_only_the_first_output_is_monitored(jackd):
    with Live(three_outputs(), monitor=True, channels=2, output_names=["remix", "in", "residual"]):
        names = [name.removeprefix("sordino:") for name in jack_lsp("sordino").split()]
        assert names == [
            "in_1",
            "in_2",
            "out_1",
            "out_2",
            "in_2_1",
            "in_2_2",
            "residual_1",
            "residual_2",
            "midi_in",
            "midi_out",
        ]
    with Live(three_outputs(), monitor=True, output_names=["remix", "violin", "cello"]):
        assert jack_lsp("--connections", "system:playback").split()[1::2] == ["sordino:out_1"] * 2


def test_a_named_device_with_room_gets_every_output(jackd):
    graph = Graph()
    graph.output(graph.input, graph.input)
    with Live(graph, output="system", output_names=["remix", "violin"]):
        assert jack_lsp("--connections", "system:playback").split()[1::2] == ["sordino:out_1", "sordino:violin_1"]


@pytest.mark.parametrize(
    "options", [{"record": ["a.wav"]}, {"record": ["a.wav", None, "./a.wav"]}, {"output_names": []}]
)
def test_lists_that_do_not_fit_the_outputs_are_refused(options):
    with pytest.raises(UsageError, match="output"):
        Live(three_outputs(), **options)


def test_an_unknown_port_is_one_line_and_leaves_nothing_open(jackd, capfd):
    with pytest.raises(SordinoError, match="no MIDI port matches 'theremin'"), Live(Chain(), midi_in="theremin"):
        pass
    assert "sordino" not in jack_lsp()
    assert capfd.readouterr().err == ""


def test_without_rtmidi_one_line_says_what_to_install(jackd, monkeypatch):
    monkeypatch.setitem(sys.modules, "rtmidi", None)
    with pytest.raises(SordinoError, match=r"sordino\[midi\]"), Live(Chain(), midi_in="virtual"):
        pass


@needs_portaudio
def test_portaudio_has_no_transport():
    graph = listening(ScorePlayer(score_of(), start="transport"))
    with pytest.raises(UsageError, match="only the JACK back end"), Live(graph, backend="portaudio"):
        pass


def test_devices_lists_midi_ports(keyboard):
    result = sordino("devices")
    assert "midi:\n  keyboard:keys\n" in result.stdout
    assert "ALSA" not in result.stderr


@needs_jackd
@pytest.mark.slow
def test_a_score_skips_the_cycles_that_went_by_without_us():
    script = """
import os, subprocess, midi_files, sordino
graph = sordino.Graph()
graph.add(sordino.ScorePlayer(midi_files.score_of((0, 60, 0, 60))), graph.input)
with sordino.Live(graph, connect=False) as live:
    live.wait(0.2)
    subprocess.run(f"kill -STOP {os.getpid()}; sleep 0.5; kill -CONT {os.getpid()}", shell=True)
    live.wait(0.5)
print(live.state_of(sordino.ScorePlayer).position_s - live.statistics.seconds)
"""
    with dummy_jack_server(RATE, 256):  # It is asynchronous, and so does not wait for a client.
        ahead_s = float(subprocess.check_output([sys.executable, "-c", script], cwd=SUPPORT, timeout=100))
    assert ahead_s > 0.2
