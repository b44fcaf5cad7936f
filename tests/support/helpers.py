"""Signals and small tools that several test files share."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import hypothesis.strategies
import numpy as np
import pytest
import scipy.signal
import soundfile

from sordino.rt.plugins import PLUGINS

ROOT = Path(__file__).parents[2]
DATA, SUPPORT = ROOT / "tests/data", ROOT / "tests/support"
SORDINO = [sys.executable, "-m", "sordino.host"]
RATE = 48_000
BUILT_INS = [name + " parts=high,low" * (name == "separate") for name in PLUGINS]  # Each as a chain.
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="this is for Linux only")
needs_posix = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals, pipes or programs")
needs_jackd = pytest.mark.skipif(not shutil.which("jackd"), reason="jackd is not installed")


def require(*needs):
    """Skip the test unless these programs, and these files or folders, are installed."""
    for need in needs:
        if not (need.exists() if isinstance(need, Path) else shutil.which(need)):
            pytest.skip(f"{need} is not installed")


def noise(frames, *channels, level=0.1, seed=0):
    return (level * np.random.default_rng(seed).standard_normal((frames, *channels))).astype(np.float32)


def noisy_speech(rate=RATE, seconds=3):
    """The embedded clip, from its first word on."""
    audio, clip_rate = soundfile.read(ROOT / "rt/demo/clips/noisy_speech.flac")
    return scipy.signal.resample_poly(audio, rate, clip_rate)[: int(seconds * rate)].astype(np.float32)


def level_db(audio):
    return 10 * np.log10(np.mean(np.square(audio, dtype=np.float64)) + 1e-300)


def in_blocks(stream, audio, sizes):
    """Process `audio` in blocks of these sizes, over and over."""
    edges = np.cumsum(np.resize(sizes, len(audio)))
    return np.concatenate([stream.process(block) for block in np.split(audio, edges[edges < len(audio)])])


def sordino(*arguments, **options):
    options.setdefault("text", "input" not in options)
    return subprocess.run([*SORDINO, *map(str, arguments)], capture_output=True, timeout=120, check=False, **options)


def messages(result):
    """The lines on stderr, but for the one about a first run."""
    return [line for line in result.stderr.splitlines() if "compiling" not in line]


def build_library(source, path, *options):
    """Compile one of the tests' C plugins."""
    require("cc")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", path, SUPPORT / source, *options], check=True)
    return path


def wait_until(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


def harmonic_tone(pitch, start_s, rate=16_000, seconds=1.5, decay_per_s=0.0):
    times = np.maximum(np.arange(round(seconds * rate)) / rate - start_s, 0)
    hz = 440 * 2 ** ((pitch - 69) / 12)
    partials = sum(np.sin(2 * np.pi * h * hz * times) / h**1.3 for h in range(1, int(3700 / hz) + 1))
    return (0.1 * partials * np.exp(-decay_per_s * times)).astype(np.float32)


def floats(low, high):
    """Some foreign plugins turn subnormals off for the process that loads them, which Hypothesis would refuse."""
    return hypothesis.strategies.floats(low, high, allow_subnormal=False)
