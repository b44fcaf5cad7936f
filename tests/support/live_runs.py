"""Tools for the tests that run audio through a real JACK server."""

import contextlib
import ctypes.util
import subprocess
import sys

import numpy as np
import pytest
from helpers import SORDINO, SUPPORT

needs_portaudio = pytest.mark.skipif(not ctypes.util.find_library("portaudio"), reason="PortAudio is not installed")
BACKENDS = ["jack", pytest.param("portaudio", marks=needs_portaudio)]


@contextlib.contextmanager
def peer(tmp_path, audio, *options):
    """Play `audio`, and yield a function that waits for what came back."""
    np.save(tmp_path / "played.npy", audio.reshape(len(audio), -1))
    command = [sys.executable, SUPPORT / "jack_peer.py", tmp_path / "played.npy", tmp_path / "heard.npy", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:

        def heard():
            assert process.wait(120) == 0
            return np.load(tmp_path / "heard.npy").reshape(-1, *audio.shape[1:])

        try:
            assert process.stdout.readline() == b"ready\n"
            yield heard
        finally:
            process.terminate()


@contextlib.contextmanager
def running(*arguments):
    """Yield the live command once it says that it runs."""
    with subprocess.Popen([*SORDINO, *map(str, arguments)], stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any(line.startswith("running") for line in process.stderr)
            yield process
        finally:
            process.terminate()


def jack_lsp(*options):
    return subprocess.run(["jack_lsp", *options], capture_output=True, text=True, check=True).stdout


def delayed(audio, frames, length):
    return np.pad(audio, (frames, length - frames - len(audio)))
