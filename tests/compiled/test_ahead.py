"""`sordino compile`, and the use of its code on another processor."""

import os
import platform
import subprocess
import sys

import pytest
from helpers import messages, sordino

pytestmark = [pytest.mark.slow, pytest.mark.skipif(platform.machine() != "x86_64", reason="the families are x86's")]

# The processor is stood in for, so that it can lack what this one has.
ELSEWHERE = """import sys
import sordino
from sordino.rt.compiled import objects
objects.host_cpu = lambda: ("x86-64", sys.argv[1])
objects.object_code = lambda *_: sys.exit("it would compile")
stream = sordino.Chain(sordino.Gain(db=-20)).open(16000, 2)
assert stream.process(bytes([100, 0, 200, 0])) == bytes([10, 0, 20, 0])
stream.replace(sordino.Chain(sordino.Parallel(sordino.Chain(), sordino.Gain())))
stream.reset()
assert "numba" not in sys.modules
"""
V2 = "+cx16,+sahf,+popcnt,+sse3,+sse4.1,+sse4.2,+ssse3"


def test_the_code_is_used_on_the_family_and_on_no_lesser_processor(tmp_path, monkeypatch):
    monkeypatch.setenv("SORDINO_CACHE", str(tmp_path))
    assert sordino("compile", "gain", "--cpu", "x86-64-v2").returncode == 0
    for features, told in [(V2, ""), (V2 + ",+avx", ""), (V2.replace("+popcnt", "-popcnt"), "it would compile\n")]:
        result = subprocess.run(
            [sys.executable, "-c", ELSEWHERE, features], capture_output=True, text=True, check=False
        )
        assert result.stderr == told


def test_an_unknown_family_and_a_cache_that_cannot_be_written_fail(monkeypatch):
    unknown = sordino("compile", "gain", "--cpu", "pentium")
    assert (unknown.returncode, len(messages(unknown))) == (2, 1)
    monkeypatch.setenv("SORDINO_CACHE", f"{os.devnull}/cache")
    result = sordino("compile", "gain", "--cpu", "x86-64")
    assert (result.returncode, "could not be kept" in result.stderr) == (1, True)
