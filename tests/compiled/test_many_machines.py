"""Pickles, shared caches and read-only installs. test_docs.py runs the example with Dask."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import BUILT_INS, RATE, ROOT, noise

from sordino import Chain, Denoise, Gain, Insert, Parallel, find_plugin
from sordino.rt.base.limits import MAX_PLUGINS
from sordino.rt.compiled.code_cache import read_code
from sordino.rt.demo.quartet import quartet
from sordino.rt.plugins import PLUGINS
from sordino.rt.presets.chain_text import parse_chain
from sordino.rt.presets.trust import remember_state
from sordino.rt.tasks.music.separation import Separation

pytestmark = pytest.mark.slow

LEVEL = """from sordino import Plugin, number
class Level(Plugin):
    factor = number(1, 0, 9)
    def process(self, block):
        for frame in range(block.frames):
            block.output(0)[frame] = self.factor * block.input(0)[frame]
"""
# The smallest code that goes through the cache.
CACHED = """from sordino.rt.compiled.native import load_methods
from sordino.rt.plugins.gain import Gain
assert load_methods(Gain, ["init"]).addresses["init"]
"""


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sent(thing):
    return pickle.loads(pickle.dumps(thing))


def wiring(graph):
    def named(sources):
        return [[(port.step and port.step.name, port.index) for port in ports] for ports in sources]

    steps = [
        (name, type(step.plugin), step.plugin.settings, step.mix, step.bypass, named([*step.inputs, [step.events]]))
        for name, step in graph.steps.items()
    ]
    return steps, named([*graph.outputs, [graph.event_output]]), graph.mappings


def test_every_built_in_pickles_with_branches_and_mappings():
    special = Denoise(tracker="mcra", rule="lsa"), Denoise(hold=True), PLUGINS["pitch"](method="duan-zhang")
    branches = Insert(Parallel(Chain(), *special), name="side", mix=0.3, bypass=True)
    chain = Chain(*parse_chain(" | ".join(BUILT_INS)), branches).mapped("ch2:cc7=gain.db:-20..6")
    assert (wiring(sent(chain)), repr(sent(chain))) == (wiring(chain), repr(chain))


def test_the_longest_chain_pickles():
    assert len(sent(Chain(*[Gain()] * MAX_PLUGINS))) == MAX_PLUGINS


def test_what_was_added_to_a_chain_survives_a_pickle_and_a_mapping():
    chain = Chain(Gain(db=-6))
    chain.output(chain.add(Gain(db=-14), chain.outputs[0]))
    for copy in (sent(chain), chain.mapped("cc7=gain2.db")):
        assert copy.render([1.0], RATE) == pytest.approx(0.1)


@pytest.mark.parametrize("notes", [{"score": quartet()}, {"score": quartet(), "follow": True}, {"voices": 4}])
def test_separation_graphs_pickle(notes):
    graph = Separation(**notes, latency_ms=6, gains_db=[("residual", -6)]).graph
    assert repr(wiring(sent(graph))) == repr(wiring(graph))  # A score equals only itself.
    audio = noise(RATE // 4)
    np.testing.assert_array_equal(sent(graph).render(audio, RATE), graph.render(audio, RATE))


def test_a_pickle_finds_its_noise_clip_from_another_folder(tmp_path, monkeypatch):
    soundfile.write("fan.wav", noise(RATE), RATE)
    data = pickle.dumps(Denoise(noise="fan.wav"))
    monkeypatch.chdir(tmp_path.parent)
    assert pickle.loads(data).files == [tmp_path / "fan.wav"]


def test_a_plugin_file_and_a_class_in_a_script_reach_a_worker_that_has_neither():
    Path("level.py").write_text(LEVEL)
    Path("chain").write_bytes(pickle.dumps(Chain(find_plugin("level.py")(factor=3))))
    Path("level.py").unlink()
    send = f"{LEVEL}import cloudpickle, sys; sys.stdout.buffer.write(cloudpickle.dumps(Level(factor=2)))"
    work = """import pickle, sys, sordino
print(sordino.Chain(pickle.load(open("chain", "rb")), pickle.load(sys.stdin.buffer)).render([1.0], 48_000))"""
    data = subprocess.check_output([sys.executable, "-c", send])
    assert subprocess.check_output([sys.executable, "-c", work], input=data) == b"[6.]\n"


def test_a_stream_says_why_it_does_not_pickle():
    with pytest.raises(TypeError, match="send its chain"):
        pickle.dumps(Chain(Gain()).open(RATE))


def test_processes_share_a_cold_cache():
    command, environment = [sys.executable, "-c", CACHED], os.environ | {"SORDINO_CACHE": "cache"}
    processes = [subprocess.Popen(command, env=environment, stderr=subprocess.PIPE) for _ in range(3)]
    assert [(process.communicate()[1], process.returncode) for process in processes] == [(b"", 0)] * 3
    (entry,) = Path("cache/code").iterdir()
    assert read_code(entry)


def test_nothing_is_written_to_the_install_and_an_unwritable_cache_is_one_line(tmp_path):
    unwanted = shutil.ignore_patterns(".*", "__pycache__", "bench", "build", "docs", "tests", "train")
    shutil.copytree(ROOT, "site/sordino", ignore=unwanted)
    before = set(Path("site").rglob("*"))
    Path("file").touch()  # Nobody can make a folder in it, not even root.
    script = f"import sys; sys.dont_write_bytecode = True; sys.path.insert(0, 'site')\n{CACHED}"
    script += "print(sys.modules['sordino'].__file__)"
    environment = os.environ | {"SORDINO_CACHE": "file/cache"}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True)
    assert Path(result.stdout.strip()).resolve().is_relative_to(tmp_path)
    (line,) = result.stderr.splitlines()
    assert "set SORDINO_CACHE" in line
    assert set(Path("site").rglob("*")) == before


def test_an_unwritable_cache_does_not_stop_a_preset_from_being_saved(monkeypatch, caplog):
    Path("file").touch()
    monkeypatch.setenv("SORDINO_CACHE", "file/cache")
    remember_state("lv2:urn:synth", "its state")
    assert "will need --trust-preset" in caplog.text
