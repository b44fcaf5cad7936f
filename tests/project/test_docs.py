"""The examples in the docs run as written."""

import ast
import contextlib
import doctest
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import soundfile
from doc_examples import BLOCKS, NEEDS, PAGES, SCENES, examples
from helpers import RATE, ROOT, needs_posix, noisy_speech, require, sordino, wait_until

from sordino import Chain, Live, find_plugin, load_preset
from sordino.rt.demo.quartet import perform, quartet
from sordino.rt.io.midi.writer import write_score
from sordino.rt.live.reloader import Reloader
from sordino.rt.tools.validation.checks import CHECKS, NotApplicable

pytestmark = pytest.mark.slow

PLUGIN_FILES = dict(re.findall(r"```python\n# (\w+\.py)\n(.*?)```", PAGES["plugins.md"], re.S))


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


def set_scene(request, page, script):
    if page in SCENES:
        SCENES[page](request)
    for pattern, needs in NEEDS.items():
        if re.search(pattern, script):
            require(*needs)
    if re.search("measure_latency|sordino latency", script):
        request.getfixturevalue("jack_alone")
    if re.search("Live|--monitor", script):
        request.getfixturevalue("jackd")


def run_shell(script):
    """Return what the commands print on stdout. All must succeed; a live one is told to stop soon."""
    script = re.sub("--monitor|--virtual-mic", r"\g<0> --seconds 0.2", script)
    result = subprocess.run(["bash", "-eo", "pipefail", "-c", script], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("page", examples("python"))
def test_python_examples(request, page):
    script = "\n".join(examples("python")[page])
    set_scene(request, page, script)
    Path("example.py").write_text(script)
    result = subprocess.run([sys.executable, "example.py"], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (0, "")


@needs_posix
@pytest.mark.parametrize(
    ("page", "line"),
    [
        (page, line)
        for page, found in examples("sh").items()
        for line in "".join(found).splitlines()
        if "sordino " in line
    ],
)
def test_each_line_of_a_shell_example_writes_a_file(request, tmp_path, page, line):
    set_scene(request, page, line)
    before = set(tmp_path.iterdir())
    run_shell(line)
    assert set(tmp_path.iterdir()) > before


@needs_posix
@pytest.mark.parametrize("page", examples("console"))
def test_console_sessions_print_what_the_page_shows(request, page):
    """A page's sessions run in one shell. In the output that they show, `...` stands for any text."""
    lines = "".join(examples("console")[page]).splitlines(keepends=True)
    script = "".join(line.removeprefix("$ ") for line in lines if line.startswith("$ "))
    shown = "".join(line for line in lines if not line.startswith("$ "))
    set_scene(request, page, script)
    printed = run_shell(script)
    assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed


def test_the_preset_on_its_page_loads_and_a_slip_in_it_is_told_as_shown():
    [text], [told] = examples("toml")["presets.md"], examples("text")["presets.md"]
    Path("clips").mkdir()
    shutil.copy("noisy.wav", "clips/fan.wav")
    Path("mine.toml").write_text(text)
    assert load_preset("mine.toml").steps["clean"].plugin.reduce_db == 12
    Path("mine.toml").write_text(text.replace("branches =", "bypas = true\nbranches ="))
    assert sordino("run", "mine.toml", "noisy.wav", "-o", "out.wav").stderr == told


def test_the_tutorials_entry_point_names_its_plugin(monkeypatch):
    [text] = examples("toml")["plugins.md"]
    [(group, entries)] = tomllib.loads(text)["project"]["entry-points"].items()
    for folder in ("my_effects", "my_effects-1.dist-info"):
        Path(folder).mkdir()
    shutil.copy("tremolo.py", "my_effects")
    Path("my_effects-1.dist-info/METADATA").write_text("Name: my_effects\n")
    Path("my_effects-1.dist-info/entry_points.txt").write_text(f"[{group}]\ntremolo = {entries['tremolo']}\n")
    monkeypatch.syspath_prepend(Path.cwd())
    assert find_plugin("tremolo").__module__ == "my_effects.tremolo"


def test_a_bad_save_of_the_tutorials_plugin_is_told_as_shown(jackd, caplog):
    [told] = examples("text")["plugins.md"]
    with Live(Chain(find_plugin("tremolo.py")()), connect=False) as live, Reloader(live):
        Path("tremolo.py").write_text(re.sub("gain = .*", "gain = [1.0][0]", PLUGIN_FILES["tremolo.py"]))
        wait_until(lambda: "plays on" in caplog.text)
    assert f"sordino: {caplog.messages[-1]}\n".replace(f"{Path.cwd()}{os.sep}", "") == told


def is_plain_output(kind, block):
    if kind not in ("", "text") or re.search(r"^(\$|sordino) ", block, re.M):
        return False
    with contextlib.suppress(SyntaxError):
        return not any(isinstance(node, ast.Call) for node in ast.walk(ast.parse(block)))
    return True


def test_every_block_is_run_or_is_plain_output():
    """A block of another kind counts as run if a test asks for it, as `examples("KIND")["PAGE"]`."""
    tests = "".join(path.read_text() for path in ROOT.glob("tests/**/*.py"))
    assert [
        (page, kind)
        for page, kind, block in BLOCKS
        if kind not in ("python", "sh", "console")
        and not is_plain_output(kind, block)
        and f'examples("{kind}")["{page}"]' not in tests
    ] == []
