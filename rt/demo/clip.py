"""The embedded clip of noisy speech."""

from pathlib import Path

import numpy as np

from sordino.rt.io.audiofile.formats import Audio
from sordino.rt.io.audiofile.reader import open_reader

CLIP = Path(__file__).parent / "clips" / "noisy_speech.flac"


def read_whole(path: Path) -> tuple[Audio, int]:
    with open_reader(path) as reader:
        return np.concatenate([block.copy() for block in reader.blocks()]), reader.format.rate_hz
