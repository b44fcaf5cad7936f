"""Plugins from users' files and packages."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from helpers import RATE, level_db, noise

from sordino import Chain, SordinoError, UsageError, find_plugin

LEVEL = """\
from sordino import Floats, Plugin, kernel, number
import numpy as np

@kernel
def shaped(sample):
    return sample

class Level(Plugin):
    factor = number(2, 0, 10)

    def process(self, block):
        for frame in range(block.frames):
            block.output(0)[frame] = self.factor * shaped(block.input(0)[frame])
"""
LOWPASS = """\
from sordino import Floats, SpectralPlugin, number

class Brickwall(SpectralPlugin):
    edge_hz = number(24000, 0, 24000)
    gains: Floats

    def layout(self, arena):
        self.gains = arena.floats(self.bins)

    def init(self):
        for index in range(self.bins):
            self.gains[index] = index * self.bin_hz <= self.edge_hz

    def process_frame(self, block):
        for channel in range(self.channels):
            for index in range(self.bins):
                self.scale(channel, index, self.gains[index])
"""
LOOP = "        for frame in"


@pytest.fixture
def saved(tmp_path):
    def save(text, name="my level.py"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


def test_a_file_from_a_windows_editor_runs_and_pickles_to_another_process(saved):
    path = saved(LEVEL.replace("\n", "\r\n").encode("utf-8-sig"))
    plugin = find_plugin(path)(factor=3)
    assert Chain(plugin).render([1.0], RATE) == 3
    assert (plugin.reference, plugin.files) == (str(path), [path])
    assert type(pickle.loads(pickle.dumps(plugin))) is type(plugin)
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer))"
    result = subprocess.run([sys.executable, "-c", script], input=pickle.dumps(plugin), capture_output=True, check=True)
    assert result.stdout == b"Level(factor=3.0)\n"


def test_a_quick_save_of_the_same_length_is_seen(saved):
    texts = (LEVEL.replace("number(2", f"number({default}") for default in (4, 5))
    assert [find_plugin(saved(text))().factor for text in texts] == [4, 5]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(sample):", "(sample)", "line 5: SyntaxError"),
        ("import numpy", "import nunpy", "line 2: ModuleNotFoundError"),
        ("import numpy as np", "raise SystemExit", "line 2: SystemExit"),
        ("factor = number(2, 0, 10)", "factor: float = 1.0", "line 8: TypeError.*starts as zeros"),
        ("factor = ", "rate_hz = ", "rate_hz hides"),
        ("10)\n\n", "10)\n    def check(self): 1 / 0\n", "line 10: ZeroDivisionError"),
        ("(Plugin)", "", "has none"),
        ("self, block", "self", r"line 8: .*write def process\(self, block\)"),
        ("self.factor", "self.factr", r"factr.*line 13\)"),
        ("return sample", "return sampel", r"sampel.*line 6\)"),
        ("return sample", "return np.ones(3)[0]", r"allocates.*line 6\)"),
        ("return sample", "assert sample < 1; return sample", r"raise.*line 6\)"),
        (LOOP, f"        print(1)\n{LOOP}", r"takes the GIL.*line 12\)"),
        (LOOP, f"        block.output(0)[:] = block.input(0)\n{LOOP}", r"line 12\)"),
    ],
)
def test_a_mistake_is_one_line_with_its_place(saved, old, new, message):
    path = saved(LEVEL.replace(old, new))
    with pytest.raises(SordinoError, match=message) as caught:
        Chain(find_plugin(path)()).open(RATE)
    assert path.name in str(caught.value)
    assert "\n" not in str(caught.value)


def test_what_is_no_plugin_file_is_refused(saved, tmp_path):
    with pytest.raises(UsageError, match="no such plugin file"):
        find_plugin(tmp_path / "absent.py")
    with pytest.raises(SordinoError, match="not UTF-8"):
        find_plugin(saved(LEVEL.encode("utf-16")))


def test_a_spectral_plugin_is_transparent_and_declares_its_delay(saved):
    brickwall, audio = find_plugin(saved(LOWPASS)), noise(RATE // 2, 2)
    assert Chain(brickwall(hop_ms=4)).open(RATE).latency_frames == 2 * 192
    np.testing.assert_allclose(Chain(brickwall()).render(audio, RATE), audio, atol=1e-6)
    quarter = Chain(brickwall(edge=6000)).render(audio, RATE)
    assert level_db(quarter) - level_db(audio) == pytest.approx(-6, abs=0.3)
    with pytest.raises(UsageError, match="3 times hop_ms"):
        Chain(brickwall(hop_ms=20)).open(RATE)


def test_a_package_adds_plugins_by_an_entry_point(saved, tmp_path, monkeypatch):
    saved(LEVEL, "level_package.py")
    (tmp_path / "levels-1.dist-info").mkdir()
    saved("Name: levels\nVersion: 1\n", "levels-1.dist-info/METADATA")
    entries = "louder = level_package:Level\ngain = level_package:Level\nbroken = level_package:Absent"
    saved(f"[sordino.plugins]\n{entries}\n", "levels-1.dist-info/entry_points.txt")
    monkeypatch.syspath_prepend(tmp_path)
    assert (find_plugin("Louder").__name__, find_plugin("louder").reference) == ("Level", "louder")
    assert find_plugin("gain").__name__ == "Gain"
    with pytest.raises(UsageError, match="did you mean louder"):
        find_plugin("loudr")
    with pytest.raises(SordinoError, match=r"broken .* cannot be imported"):
        find_plugin("broken")


def test_a_users_numba_settings_do_not_reach_the_compiler(saved, tmp_path):
    script = f"""import numba, sordino
print(sordino.Chain(sordino.find_plugin({str(saved(LEVEL))!r})()).render([1.0], 48000)[0], numba.config.DISABLE_JIT)"""
    settings = {f"NUMBA_{name}": "1" for name in ("DISABLE_JIT", "BOUNDSCHECK", "DEBUGINFO", "JIT_COVERAGE")}
    environment = os.environ | settings | {"SORDINO_CACHE": str(tmp_path / "cache")}
    result = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=False
    )
    assert (result.stdout, result.stderr) == ("2.0 1\n", "")
