"""The verbs on files take several INPUTs and folders alike, and replace nothing but their own results."""

import os
import shutil
import threading
from pathlib import Path

import pytest
import soundfile
from helpers import RATE, messages, noise, sordino

from sordino.rt.ui.runs.folders import run_each

pytestmark = pytest.mark.slow

VERBS = {"run gain": ".wav", "denoise": ".wav", "pitch": ".csv", "transcribe": ".mid", "noise": ".npz"}


@pytest.fixture(autouse=True)
def _with_some_takes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("day/late").mkdir(parents=True)
    for seed, name in enumerate(("a.wav", "b.wav", "day/a.wav", "day/late/c.wav")):
        soundfile.write(name, noise(RATE // 4, seed=seed), RATE)


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob("*.*")}


@pytest.mark.parametrize(("verb", "suffix"), VERBS.items())
def test_several_inputs_give_what_each_gives_alone(verb, suffix):
    assert sordino(*verb.split(), "a.wav", "day", "-o", "out", "b.wav").returncode == 0
    results = files_in("out")
    assert results.keys() == {name + suffix for name in ("a", "b", "day/a", "day/late/c")}
    assert sordino(*verb.split(), "b.wav", "-o", "new/deeper/").returncode == 0
    (name, alone), *others = files_in("new/deeper").items()
    assert (name, others) == ("b" + suffix, [])
    assert alone == results[name] or suffix == ".npz"  # An archive holds the time.


def test_in_a_folder_only_earlier_results_are_replaced():
    assert sordino("run", "gain db=-6", "day", "-o", "out").returncode == 0
    first = files_in("out")
    Path("out").rename("moved")
    assert sordino("run", "gain db=-12", "day", "-o", "moved").returncode == 0
    assert not files_in("moved").items() & first.items()
    takes = files_in("day")
    swapped = sordino("run", "gain", "moved", "-o", "day")
    assert (swapped.returncode, files_in("day")) == (1, takes)
    assert "is not an earlier result" in messages(swapped)[0]
    shutil.copyfile("b.wav", "moved/a.wav")
    assert sordino("run", "gain", "a.wav", "-o", "moved").returncode == 2
    assert sordino("run", "gain", "a.wav", "-o", "moved/a.wav").returncode == 0


def test_a_plain_copy_of_wav_results_is_replaced_but_not_an_edit():
    assert sordino("run", "gain db=-6", "day", "-o", "out").returncode == 0
    shutil.copytree("out", "copy", copy_function=shutil.copyfile)
    with soundfile.SoundFile("copy/a.wav", "r+") as file:
        file.write([0.5])
    before = files_in("copy")
    assert sordino("run", "gain db=-12", "day", "-o", "copy").returncode == 1
    assert {name for name, _ in files_in("copy").items() & before.items()} == {"a.wav"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("denoise a.wav day/a.wav -o out", "would both give"),
        ("denoise a.wav b.wav -o out.wav", "name a folder"),
        ("denoise --hold on a.wav -o out.wav", "on: is taken for an INPUT"),
        ("pitch a.wav b.wav -o out.csv", "name a folder"),
        ("denoise a.wav -o b.wav/", "name a folder"),
        ("denoise a.wav b.wav -o -", "name a folder"),
        ("denoise a.wav - -o out", "a pipe has no name"),
        ("denoise day/late/c.wav b.wav -o new/..", "replace the input"),
        ("denoise a.wav b.wav -o out --plot p.png", "takes one file"),
        ("denoise a.wav b.wav", "with -o OUTPUT"),
        ("denoise a.wav out.wav", "say -o out.wav"),
        ("run highpass gain a.wav -o out", "one argument, in quotes"),
        ("separate a.wav b.wav --voices 2 -o out.wav", "name a folder"),
    ],
)
def test_a_wrong_call_is_one_line_and_writes_nothing(arguments, cause):
    before = set(Path().rglob("*")), files_in(".")
    result = sordino(*arguments.split())
    (line,) = messages(result)
    assert (result.returncode, cause in line) == (2, True)
    assert (set(Path().rglob("*")), files_in(".")) == before


def test_a_fault_of_the_chain_is_told_once():
    Path("idle.py").write_text("import sordino\nclass Idle(sordino.Plugin): pass")
    result = sordino("run", "idle.py", "a.wav", "b.wav", "day", "-o", "out")
    assert (result.returncode, result.stderr.count("needs process")) == (1, 1)


def test_files_run_side_by_side_and_are_reported_in_order(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    sources, reported, second_is_done = [Path("a.wav"), Path("b.wav")], [], threading.Event()

    def work(source, advance):
        return second_is_done.wait(30) if source == sources[0] else second_is_done.set()

    run_each(sources, work, lambda *report: reported.append(report), shows_bar=False)
    assert reported == [(sources[0], True), (sources[1], None)]
