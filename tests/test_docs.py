"""The examples in the docs run as written."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile
from helpers import RATE, ROOT, needs_posix, noisy_speech

from sordino import find_plugin
from sordino.rt.demo.quartet import perform, quartet
from sordino.rt.io.midi.writer import write_score
from sordino.rt.validation.checks import CHECKS, NotApplicable

PAGES = {path.name: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
PLUGIN_FILES = dict(re.findall(r"```python\n# (\w+\.py)\n(.*?)```", PAGES["plugins.md"], re.S))


def examples(language):
    return {
        name: found for name, text in PAGES.items() if (found := re.findall(f"```{language}\n(.*?)```", text, re.S))
    }


@pytest.fixture(autouse=True)
def _with_the_files_that_they_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    (tmp_path / "takes").mkdir()
    for name in ("noisy.wav", "takes/one.flac"):
        soundfile.write(name, noisy_speech(), RATE)
    soundfile.write("quartet.wav", sum(perform(quartet(), RATE).values())[: 2 * RATE], RATE)
    write_score(quartet(), "quartet.mid")
    for name, text in PLUGIN_FILES.items():
        Path(name).write_text(text)


@pytest.mark.parametrize("name", PLUGIN_FILES)
def test_the_tutorials_plugins_are_sound(name):
    plugin = find_plugin(name)()
    for check in CHECKS.values():
        with contextlib.suppress(NotApplicable):
            assert check(plugin)


@pytest.mark.parametrize("page", examples("python"))
def test_python_examples(request, tmp_path, page):
    script = "\n".join(examples("python")[page])
    if "measure_latency" in script:
        request.getfixturevalue("jack_alone")
    if "Live" in script:
        request.getfixturevalue("jackd")
    (tmp_path / "example.py").write_text(script)
    result = subprocess.run([sys.executable, "example.py"], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    "line", [line for found in examples("sh").values() for line in "".join(found).splitlines() if "sordino " in line]
)
@needs_posix
def test_shell_examples(request, tmp_path, line):
    for program in ("ffmpeg", "sox"):
        if f"{program} " in line and not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    if "sordino latency" in line:
        request.getfixturevalue("jack_alone")
    if "--monitor" in line:
        request.getfixturevalue("jackd")
        line = line.replace("--monitor", "--monitor --seconds 0.2")
    before = set(tmp_path.iterdir())
    result = subprocess.run(["bash", "-o", "pipefail", "-c", line], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert set(tmp_path.iterdir()) > before


def test_the_export_session_prints_what_the_page_shows(tmp_path):
    for program in ("cc", "ffmpeg", "sox"):
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    lines = examples("console")["export.md"][0].splitlines()
    script = "\n".join(line.removeprefix("$ ") for line in lines if line.startswith("$ "))
    result = subprocess.run(["bash", "-ec", script], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines() == [line for line in lines if not line.startswith("$ ")]
    assert soundfile.info(tmp_path / "clean.wav").frames == soundfile.info(tmp_path / "noisy.wav").frames
