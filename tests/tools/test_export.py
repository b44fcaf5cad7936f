"""Exported libraries, run by ffmpeg, by sox and through the C interface."""

import ctypes
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from helpers import RATE, floats, needs_linux, noise, noisy_speech, require
from hypothesis import given
from toy_plugins import Clicker

from sordino import Chain, Denoise, Gain, Graph, Limiter, SordinoError, UsageError, export_ladspa
from sordino.kernels.jit import Floats
from sordino.rt.cli.export import run as run_verb
from sordino.rt.cli.parser import parse
from sordino.rt.contract.parameters import number
from sordino.rt.contract.plugin import Plugin
from sordino.rt.foreign import ladspa
from sordino.rt.foreign.catalog import find_foreign
from sordino.rt.graphs.chain import Insert, Parallel
from sordino.rt.tools.export.stages import ExportedPort

pytestmark = needs_linux
HOP = 64


class Shaper(Plugin):
    """A user's plugin with loaded data behind an array that the rate sizes, a job, and a rate that it refuses."""

    depth: float = number(0.3, 0, 1)

    by_rate: Floats
    shape: Floats
    offset: float
    jobs_done: int
    jobs_applied: int

    def check(self):
        if self.rate_hz > 96_000:
            raise UsageError("too fast")

    def layout(self, arena):
        self.hop_frames = HOP
        self.by_rate, self.shape = arena.floats(int(self.rate_hz / 100)), arena.floats(HOP)

    def load(self, state):
        state.shape[:], state.offset = np.hanning(HOP), 0.01

    def process(self, block):
        for channel in range(self.channels):
            for frame in range(HOP):
                scale = self.depth * self.shape[frame] + self.offset * (self.jobs_applied % 3)
                block.output(channel)[frame] = scale * block.input(channel)[frame]
        block.request_job(100)

    def work(self):
        self.jobs_done += 1

    def apply_work(self):
        self.jobs_applied = self.jobs_done


def branches(db=-7.3):
    """The limiter is the slower branch at 48 kHz, and the shaper at 16 kHz."""
    return Chain(Parallel(Insert(Shaper(), mix=0.7), Limiter(), Chain()), Gain(db=db))


@pytest.fixture(scope="module")
def denoiser(tmp_path_factory):
    require("cc")
    path = tmp_path_factory.mktemp("export") / "my voice.so"
    run_verb(parse(["export", "denoise reduce=13", "-o", str(path)]))
    return path


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    require("cc")
    path = tmp_path_factory.mktemp("export") / "branches.so"
    export_ladspa(branches(), path)
    return path


def piped(command, audio):
    require(command[0])
    result = subprocess.run(list(map(str, command)), input=audio.tobytes(), capture_output=True, check=True)
    return np.frombuffer(result.stdout, np.float32).reshape(audio.shape)


def in_ffmpeg(audio, rate, options):
    source = f"ffmpeg -v error -f f32le -ar {rate} -ac {audio.shape[1]} -i -".split()
    return piped([*source, "-af", f"ladspa={options}", "-f", "f32le", "-"], audio)


@contextmanager
def instance(path, rate):
    plugin = ladspa._descriptor(str(path), f"{path.stem}_mono")
    handle = plugin.instantiate(ctypes.addressof(plugin), rate)
    yield plugin, handle
    if handle:
        plugin.cleanup(handle)


@pytest.mark.parametrize(("rate", "layout"), [(16_000, "mono"), (44_100, "stereo")])
def test_ffmpeg_denoises_as_we_do(denoiser, rate, layout):
    speech = noisy_speech(rate)
    audio = np.stack([speech, speech[::-1]][: 1 + (layout == "stereo")], axis=1)
    theirs = in_ffmpeg(audio, rate, f"file={denoiser}:plugin=my_voice_{layout}:latency=1")
    assert np.abs(theirs - Chain(Denoise(reduce=13)).render(audio, rate)).max() < 1e-6


def test_sox_denoises_as_we_do(denoiser):
    audio, raw = noisy_speech(), f"-t f32 -r {RATE} -c 1 -".split()
    theirs = piped(["sox", *raw, *raw, "ladspa", "-l", denoiser, "my_voice_mono"], audio)
    assert np.abs(theirs - Chain(Denoise(reduce=13)).render(audio, RATE)).max() < 1e-6


def test_another_export_of_the_same_plugins_compiles_nothing(denoiser, tmp_path):
    script = "import sys, sordino.host; sys.modules['numba'] = None; sys.exit(sordino.host.main())"
    subprocess.run([sys.executable, "-c", script, "export", "denoise reduce=3", "-o", tmp_path / "a.so"], check=True)
    assert (tmp_path / "a.so").exists()


def test_it_needs_only_the_c_library_and_shows_one_symbol(denoiser):
    needed = subprocess.check_output(["readelf", "-d", denoiser], text=True).splitlines()
    assert {line.split("[")[1][:5] for line in needed if "NEEDED" in line} <= {"libc.", "libm."}
    assert subprocess.check_output(["nm", "-Dj", "--defined-only", denoiser]) == b"ladspa_descriptor\n"


@pytest.mark.parametrize("rate", [16_000, 48_000])
def test_branches_loaded_data_and_jobs_hold_at_each_rate(library, rate):
    audio = noise(5000, 2, level=0.4)
    theirs = in_ffmpeg(audio, rate, f"file={library}:plugin=branches_stereo:latency=1")
    assert np.abs(theirs - branches().render(audio, rate)).max() < 1e-6


def test_controls_in_place_runs_and_reactivation(library):
    audio = noise(6000)
    audio[10] = np.nan
    stream = branches(db=2).open(RATE)
    expected = [stream.process(audio[:3001])]
    stream.set("gain.db", 60)
    expected = np.concatenate([*expected, stream.process(audio[3001:])])
    with instance(library, RATE) as (plugin, handle):
        names = [name.decode() for name in plugin.port_names[: plugin.port_count]]
        db, latency = ctypes.c_float(), ctypes.c_float()
        plugin.connect_port(handle, names.index("gain.db"), ctypes.addressof(db))
        plugin.connect_port(handle, names.index("latency"), ctypes.addressof(latency))
        for _ in range(2):
            plugin.activate(handle)
            buffer = audio.copy()
            for block, db.value in zip(np.split(buffer, [1, 3001]), (2, 2, 1000), strict=True):
                for name in ("in", "out"):
                    plugin.connect_port(handle, names.index(name), block.ctypes.data)
                plugin.run(handle, len(block))
            np.testing.assert_allclose(buffer, expected, rtol=1e-6, atol=1e-7)
    assert latency.value == stream.latency_frames


def test_a_rate_that_a_plugin_refuses_gives_no_instance(library):
    with instance(library, 192_000) as (_, handle):
        assert not handle


@given(floats(-120, 60))
def test_a_default_is_the_exported_setting(value):
    hint = ExportedPort("db", 0, 0, value, -120, 60, False).hint
    assert ladspa._control(0, "db", hint).default == pytest.approx(value, abs=1e-6 * 180)
    assert hint.low <= -120 + 1e-9
    assert hint.high >= 60 - 1e-9


def test_what_cannot_be_exported_is_refused_and_nothing_is_written(tmp_path, monkeypatch):
    require("cc", Path("/usr/lib/ladspa/amp.so"))
    two_outputs = Graph()
    two_outputs.output(Graph.input, Graph.input)
    for graph, cause in [
        (Chain(Clicker()), "sends MIDI"),
        (Chain(find_foreign("ladspa:amp_mono")()), "another library"),
        (Chain(Denoise(noise=(noise(RATE), RATE))), "depends on the rate"),
        (two_outputs, "one output"),
    ]:
        with pytest.raises(UsageError, match=cause):
            export_ladspa(graph, tmp_path / "out.so")
    with pytest.raises(UsageError, match=r"must end in \.so"):
        export_ladspa(Chain(), tmp_path / "out.wav")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(SordinoError, match="needs `cc`"):
        export_ladspa(Chain(), tmp_path / "out.so")
    assert not list(tmp_path.iterdir())
