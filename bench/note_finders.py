"""Command lines that turn a folder of WAV files into a file of the same stem for each: ours, and the peers'.

A peer is the path of its own command, so that it can live in an environment of its own. It runs at its defaults.
"""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path


def ours(words: Sequence[str], source: Path, target: Path) -> None:
    _run(sys.executable, "-m", "sordino.host", *words, source, "-o", target)


def basic_pitch(command: Path, source: Path, target: Path) -> None:
    _run(command, target, *sorted(source.iterdir()), "--model-serialization", "onnx")
    for path in list(target.iterdir()):
        path.rename(path.with_stem(path.stem.removesuffix("_basic_pitch")))


def transkun(command: Path, source: Path, target: Path) -> None:
    """It takes one file at a time, and reads any integers as 16 bits."""
    for path in source.iterdir():
        _run(command, path, target / f"{path.stem}.mid")


PEERS = {"basic-pitch": basic_pitch, "transkun": transkun}


def _run(*words: object) -> None:
    result = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(f"{words[0]} failed:\n{result.stdout}{result.stderr}")
