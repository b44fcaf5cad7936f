"""`sordino latency`: its measurements against known delays and jack_iodelay, and its verdicts on known timings."""

import contextlib
import ctypes.util
import dataclasses
import json
import os
import re
import signal
import subprocess
import sys

import matplotlib.image
import numpy as np
import pytest
import scipy.signal
from helpers import BUILT_INS, RATE, SORDINO, messages, needs_jackd, noise, sordino, wait_until
from toy_plugins import Clicker, JobCounter

from sordino import Chain, Follower, Gain, Graph, MidiNotes, ScorePlayer, Separate, host, measure_latency
from sordino.rt.demo.quartet import quartet
from sordino.rt.engine.callback import DURATION_NS, FIRST_SLOT_NS, FRAMES, START_FRAME
from sordino.rt.graphs.wiring import Delay
from sordino.rt.io.device import Request
from sordino.rt.plugins import PLUGINS
from sordino.rt.presets.chain_text import parse_chain
from sordino.rt.tools.latency import algorithmic, jack_server
from sordino.rt.tools.latency import timing as timing_module
from sordino.rt.tools.latency.algorithmic import measure_delay, measure_reactions
from sordino.rt.tools.latency.measure import advice_on, recommendation, recommended_block
from sordino.rt.tools.latency.report import Callbacks, RoundTrip, Timing
from sordino.rt.tools.latency.testbed import open_testbed
from sordino.rt.tools.latency.timing import LOADS, fed, find_lag, measure_round_trip, time_callbacks
from sordino.rt.ui.reports.latency import report_text

pytestmark = pytest.mark.slow

BLOCK = 256
BRIEF = ["--seconds", "0.05"]


class Liar(Delay):
    def layout(self, arena):
        self.line.layout(arena, self.channels, int(self.frames))
        self.latency_frames = 100


class Hog(JobCounter):
    """Does its slow work on the audio thread."""

    def layout(self, arena):
        self.hop_frames = 16

    def process(self, block):
        block.output(0)[:] = 0
        self.work()


@pytest.fixture
def latency(capsys, monkeypatch):
    """Run the verb in this process, and return its status, stdout and stderr."""
    monkeypatch.setattr(host, "on_stop_signals", lambda act: None)
    monkeypatch.setattr(host.logging.getLogger("sordino"), "handlers", [])
    return lambda *arguments: (host.main(["latency", *map(str, arguments)]), *capsys.readouterr())


@contextlib.contextmanager
def jack_client(*command, port):
    with subprocess.Popen(["stdbuf", "-oL", *map(str, command)], stdout=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: port in jack_lsp())
            yield process
        finally:
            process.terminate()


def jack_lsp(*options):
    return subprocess.run(["jack_lsp", *options], capture_output=True, text=True, check=True).stdout


def child_servers(pid):
    return subprocess.run(
        ["pgrep", "-P", str(pid), "jackd"], capture_output=True, text=True, check=False
    ).stdout.split()


@pytest.mark.parametrize("rate", [16_000, 44_100, 48_000])
@pytest.mark.parametrize(
    "text",
    [*BUILT_INS, "denoise reduce=40 latency=3", "highpass cutoff=7000", "highpass | denoise | gain db=40 | limiter"],
)
def test_built_ins_have_the_delay_that_they_declare(text, rate):
    declared, measured = measure_delay(parse_chain(text), rate)
    assert measured == declared
    assert (measured > 0) == any(
        name in text for name in ("denoise", "echo", "limiter", "loudness", "pitch", "separate")
    )


@pytest.mark.parametrize("source", ["port", "score", "follower"])
def test_separation_has_the_delay_that_it_declares(source):
    score, graph = quartet(), Graph()
    notes = {"port": MidiNotes(range(4)), "score": ScorePlayer(score), "follower": Follower(score)}[source]
    ports = graph.add(Separate(score.parts), graph.input, events=graph.add(notes, graph.input))
    graph.output(*(ports[name] for name in (*score.parts, "residual")))
    declared, measured = measure_delay(graph, RATE)
    assert measured == declared > 0
    assert bool(measure_reactions(graph, RATE)) == (source == "port")


@pytest.mark.parametrize("frames", [99, 101, 30_000])
def test_a_plugin_that_lies_about_its_delay_is_measured(frames):
    assert measure_delay(Chain(Liar(frames=frames)), RATE) == (100, frames)


def test_a_lie_in_a_chain_fails_the_verb(latency, monkeypatch):
    monkeypatch.setitem(PLUGINS, "liar", Liar)
    status, out, err = latency("denoise | liar frames=101", "--backend", "simulated", *BRIEF)
    assert status == 1
    assert "581 frames, 12.10 ms: NOT as declared" in out
    assert "declares a delay of 580 frames, but has 581" in err


def test_a_chain_that_passes_nothing_has_no_measured_delay():
    assert measure_delay(Chain(Gain(db=-120)), RATE) == (0, None)


def test_the_answer_to_midi_is_found_to_the_frame():
    assert set(measure_reactions(Chain(Clicker(hop=64), Delay(frames=7)), RATE)) == {71}
    assert measure_reactions(Chain(Gain()), RATE) == []


def test_a_burst_is_found_through_a_noisy_room_and_not_in_noise_alone():
    played, frames = algorithmic.noise(6000), 6000 + RATE
    room = np.concatenate([np.zeros(1234), [-1], 0.3 * noise(8000) * np.exp(-np.arange(8000) / 2000)])
    heard = 0.05 * scipy.signal.fftconvolve(played, room)
    background = noise(frames, level=0.005, seed=1) + 0.3 * np.sin(2 * np.pi * 50 * np.arange(frames) / RATE)
    assert find_lag(played, background + np.pad(heard, (0, frames - len(heard)))) == 1234
    assert find_lag(played, background) is None
    assert find_lag(played, np.zeros(frames)) is None


def test_a_round_trip_needs_most_of_its_bursts():
    trip = RoundTrip("", 8, [300, 300, 301, 300, 556], None)
    assert (trip.frames, trip.spread_frames) == (300, 256)
    assert dataclasses.replace(trip, lags_frames=[300] * 4).frames is None


@pytest.mark.parametrize("added_frames", [0, 777])
def test_the_round_trip_equals_jack_iodelay(jackd, added_frames):
    with contextlib.ExitStack() as stack:
        device, patches = None, [("jack_delay:out", "jack_delay:in")]
        if added_frames:
            stack.enter_context(jack_client("jack_latent_client", added_frames, port="latent:output"))
            device = "latent"
            patches = [("jack_delay:out", "latent:input"), ("latent:output", "jack_delay:in")]
        with open_testbed("jack", request_for(device), loop=device is None) as testbed:
            trip = measure_round_trip(testbed, BLOCK)
        with jack_client("jack_iodelay", port="jack_delay:out") as iodelay:
            for patch in patches:
                wait_until(lambda patch=patch: subprocess.run(["jack_connect", *patch], check=False).returncode == 0)
            readings = (float(line.split()[0]) for line in iodelay.stdout if "total roundtrip" in line)
            settled = [next(readings) for _ in range(3)][-1]
            jackd.terminate()  # First: these clients do not say goodbye, which stalls a synchronous server.
            jackd.wait(10)
    assert trip.lags_frames == [round(settled)] * 8 == [BLOCK + added_frames] * 8
    assert ("patched by sordino" in trip.route) == (not added_frames)


def test_a_loop_that_is_open_gives_no_number_and_fails_a_limit(jackd):
    report = measure_latency(Chain(Gain()), monitor=True, seconds=0.05)
    assert (report.round_trip_frames, report.measured_frames) == (None, 0)
    assert "no loop: 0 of 8 bursts came back" in report_text(report, "gain")
    assert report.failures() == []
    assert "could not be measured" in report.failures(max_ms=1000)[0]


def test_a_users_server_keeps_its_block_size_and_connections(jackd):
    before, seen = jack_lsp("--connections"), set()
    with subprocess.Popen([*SORDINO, "latency", "gain", "--sweep", "--json", *BRIEF], stdout=subprocess.PIPE) as run:
        while run.poll() is None:
            seen |= {rate_and_block(), *re.findall(r"^ +\S+", jack_lsp("--connections"), re.M)}
        report = json.load(run.stdout)
    assert seen == {(RATE, BLOCK)}
    assert jack_lsp("--connections") == before
    assert [(each["block_frames"], each["load"]) for each in report["timings"]] == [(BLOCK, load) for load in LOADS]
    assert (report["backend"], report["recommended_block_frames"]) == ("jack", BLOCK)


@needs_jackd
def test_with_no_sound_card_a_private_server_is_used_and_removed(latency, tmp_path):
    options = ["--sweep", "--block", "128,512", "--rate", 44_100, "--plot", tmp_path / "plot.png"]
    status, out, _ = latency("--loop", "--json", *options, *BRIEF)
    report = json.loads(out)
    assert (status, report["backend"], report["declared_frames"], report["measured_frames"]) == (0, "dummy", 440, 440)
    assert report["block_frames"] == report["recommended_block_frames"] in report["round_trip_repeats_frames"]
    assert {each["block_frames"] for each in report["timings"]} == {128, 512}
    assert (report["sources"]["declared_frames"], report["sources"]["xruns"]) == ("reported", "measured")
    assert matplotlib.image.imread(tmp_path / "plot.png").std() > 0.05
    assert (child_servers(os.getpid()), os.environ["JACK_DEFAULT_SERVER"]) == ([], "sordino-test-none")


@pytest.mark.parametrize("stop", ["SIGTERM", "SIGKILL"])
@needs_jackd
def test_the_private_server_goes_when_the_run_is_killed(monkeypatch, stop):
    script = (
        "import os, time, sordino.rt.tools.latency.jack_server as j, sordino.rt.cli.signals as s\n"
        "s.on_stop_signals(exit)\n"
        "with j.dummy_jack_server(48000, 128): print(os.environ[j.SERVER_VARIABLE], flush=True); time.sleep(60)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as run:
        monkeypatch.setenv("JACK_DEFAULT_SERVER", run.stdout.readline().strip())
        (server,) = child_servers(run.pid)
        run.send_signal(signal.Signals[stop])
    state = ["ps", "-o", "stat=", "-p", server]
    wait_until(lambda: subprocess.run(state, capture_output=True, check=False).stdout[:1] in (b"", b"Z"), 20)


def test_with_no_jackd_the_clock_is_simulated():
    result = sordino("latency", "--json", *BRIEF, "--max-ms", 9.9, "--max-load", 0, env=os.environ | {"PATH": ""})
    report = json.loads(result.stdout)
    assert (report["backend"], report["measured_frames"], report["round_trip_frames"]) == ("simulated", 480, None)
    assert report["midi_to_sound_ms"]["median"] > report["total_ms"] == 10
    (timing,) = report["timings"]
    assert timing["chain"]["callback_us"]["max"] > timing["chain"]["plugins_us"]["denoise"]["max"] > 0
    (line,) = messages(result)
    assert result.returncode == 1
    assert re.search(r"10\.00 ms, over the limit of 9\.9 ms; the load is .*%, over the limit of 0%", line)


@pytest.mark.skipif(not ctypes.util.find_library("portaudio"), reason="PortAudio is not installed")
def test_the_round_trip_through_portaudio(jackd):
    with jack_client("jack_latent_client", 777, port="latent:output"):
        devices = ["--input-device", "latent", "--output-device", "latent"]
        result = sordino("latency", "gain", "--json", "--backend", "portaudio", "--block", BLOCK, *devices, *BRIEF)
        jackd.terminate()
        jackd.wait(10)
    assert json.loads(result.stdout)["round_trip_frames"] - 777 in (BLOCK, 2 * BLOCK)  # PortAudio may add a buffer.


def test_a_plugin_that_is_too_slow_has_xruns_and_is_named():
    with open_testbed("simulated", request_for(None), loop=False) as testbed:
        (slow,) = time_callbacks(testbed, Chain(Gain(), Hog(spins=1e6)), 16, ["idle"], 0.1)
    assert slow.chain.xruns > 0
    assert any("hog takes the most time" in line for line in advice_on([slow]))


def test_the_chain_is_fed_the_signal_in_place_of_its_input():
    audio, chain = noise(1000), parse_chain("highpass mix=0.5 | gain db=6 | gain db=3 bypass=on")
    assert np.array_equal(fed(chain, audio).render(np.zeros(3000), RATE), chain.render(np.tile(audio, 3), RATE))


def test_the_trace_keeps_the_latest_callbacks_and_each_slots_time():
    stream = parse_chain("gain | denoise").open(RATE)
    stream.process(noise(50))
    assert stream.controller.traced_callbacks == 0
    stream.controller.start_trace(4)
    for frames in (10, 20, 30, 3000, 40):
        stream.process(noise(frames))
    rows = stream.controller.trace_since(0)
    assert rows[:, [START_FRAME, FRAMES]].tolist() == [[80, 30], [110, 3000], [3110, 40]]
    assert rows[1, FIRST_SLOT_NS:].all()
    assert (rows[:, FIRST_SLOT_NS:].sum(axis=1) <= rows[:, DURATION_NS]).all()


def timing(block, load="idle", *, xruns=0, empty_xruns=0, took_us=10.0, **granted):
    granted.setdefault("upsets", 4 if took_us > 100 else xruns + empty_xruns)
    times_us = np.full(10, took_us)
    chain = Callbacks(1, xruns, times_us, times_us, {"gain": times_us / 10, "denoise": times_us / 2})
    return Timing(block, load, 1e6 * block / RATE, chain, Callbacks(1, empty_xruns, times_us, times_us, {}), **granted)


def test_the_recommendation_is_the_smallest_size_above_every_failure():
    idle = [timing(block) for block in (32, 64, 128, 256)]
    assert recommended_block(idle) == 32
    assert recommended_block([*idle, timing(32, took_us=400)]) == 64
    assert re.match(r"Use --block 128: .* idle, 32 was", recommendation([*idle, timing(64, "busy", empty_xruns=2)]))
    assert re.match(r"Use --block 64 or more", recommendation([timing(32, xruns=9), timing(64, xruns=2)]))


@pytest.mark.parametrize(("stalled_turns", "turns", "block"), [([], 2, 64), ([1], 6, 64), ([1, 4], 6, 128)])
def test_a_stall_counts_against_a_size_only_if_it_comes_again(monkeypatch, stalled_turns, turns, block):
    taken, take_turn = [], timing_module._take_turn

    def stalling(*arguments):
        """A real turn, with the machine's own trouble replaced by ours."""
        turn = take_turn(*arguments)._replace(xruns=5 * (len(taken) in stalled_turns))
        turn.rows[:, DURATION_NS] = 10_000
        taken.append(turn)
        return turn

    monkeypatch.setattr(timing_module, "_take_turn", stalling)
    with open_testbed("simulated", request_for(None), loop=False) as testbed:
        (case,) = time_callbacks(testbed, Chain(Gain()), 64, ["idle"], 0.01, confirm=True)
    assert (len(taken), case.chain.xruns + case.empty.xruns) == (turns, 5 * len(stalled_turns))
    advice = recommendation([case, timing(128)])
    assert advice.startswith(f"Use --block {block}:")
    assert ("1 stray upset" in advice) == (len(stalled_turns) == 1)


def test_advice_tells_the_machines_faults_from_the_chains():
    assert list(advice_on([timing(64, is_realtime=True, is_memory_locked=True)])) == []
    (machine,) = advice_on([timing(64, xruns=7, empty_xruns=5)])
    assert "are the machine's" in machine
    for slow in (timing(64, xruns=40), timing(64, took_us=1000)):
        (chain,) = advice_on([slow])
        assert "denoise takes the most time" in chain
    priority, memory = advice_on([timing(64, is_realtime=False, is_memory_locked=False)])
    assert "rtprio" in priority
    assert "memlock" in memory


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["denois"], 2, "did you mean denoise"),
        (["--seconds", "nan"], 2, "seconds must be"),
        (["--block", "0"], 2, "a block has 1 to"),
        (["--block", "big"], 2, "expected frames"),
        (["--block", "64,128"], 2, "make a sweep"),
        (["--rate", "0"], 2, "the rate must be"),
        (["--max-ms", "nan"], 2, "--max-ms must be"),
        (["--plot", "plot.jpg"], 2, "only .png"),
        (["--loop", "--monitor"], 2, "one or the other"),
        (["--loop", "--backend", "simulated"], 2, "cannot make that loop"),
        pytest.param(["--backend", "jack"], 1, "no JACK server is running", marks=needs_jackd),
    ],
)
def test_a_wrong_call_gets_one_line(latency, arguments, status, cause):
    result, out, err = latency(*arguments)
    (line,) = (line for line in err.splitlines() if "compiling" not in line)
    assert (result, out) == (status, "")
    assert cause in line


def request_for(device):
    return Request(device, device, False, True, 1, None, None)


def rate_and_block():
    with jack_server.visitor() as client:
        return client.rate_hz, client.block_frames
